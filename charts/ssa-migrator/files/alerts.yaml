groups:
  - name: ssa-migrator
    rules:
      - alert: SsaMigratorStalled
        expr: max by (migration, reason) (ssa_migrator_migration_condition{type="Stalled", status="True"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Migration {{ $labels.migration }} is stalled with reason {{ $labels.reason }}.
          description: "`kubectl describe mfm {{ $labels.migration }}` names the cause and the cure."
      - alert: SsaMigratorNotProgressing
        expr: >-
          max by (migration) (ssa_migrator_migration_condition{type="Reconciling", status="True"}) == 1
          unless on (migration) sum by (migration) (changes(ssa_migrator_backlog_objects[5m])) > 0
          unless on (migration) sum by (migration) (rate(ssa_migrator_writes_total{outcome=~"written|reverted"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Migration {{ $labels.migration }} is not getting any further.
          description: "`kubectl get mfm {{ $labels.migration }} -o wide` tells what it is waiting for."
      - alert: SsaMigratorFailing
        expr: sum by (migration) (ssa_migrator_objects{state="failed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Migration {{ $labels.migration }} can't write {{ $value }} objects.
          description: Its status.problems names the webhook, policy or permission in the way.
      - alert: SsaMigratorContested
        # The hold lifts after each cool-down, which must not reset the alert.
        expr: sum by (migration) (max_over_time(ssa_migrator_held_objects{reason="Contested"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A legacy manager of migration {{ $labels.migration }} is still writing.
          description: Stop that writer, or take it out of spec.legacyManagers.
      - alert: SsaMigratorUnexpectedRemoval
        expr: sum by (migration) (ssa_migrator_objects{state="unexpected"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: After migration {{ $labels.migration }}, an apply removed more than was forecast from {{ $value }} objects.
          description: "`ssa-migrator status {{ $labels.migration }}` and its status.problems name the objects and paths."
      - alert: SsaMigratorAuditStale
        # Two scans in a row have been missed, or none has ever worked.
        expr: >-
          time() - max by (audit) (ssa_migrator_audit_last_scan_timestamp_seconds)
          > 3 * max by (audit) (ssa_migrator_audit_interval_seconds + ssa_migrator_audit_scan_duration_seconds)
          or (max by (audit) (ssa_migrator_audit_interval_seconds) unless on (audit) ssa_migrator_audit_last_scan_timestamp_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The figures of audit {{ $labels.audit }} are old or missing.
          description: "`kubectl describe mfa {{ $labels.audit }}` names what could not be listed."
      - alert: SsaMigratorNewFindings
        expr: >-
          max by (audit, count) (ssa_migrator_audit_summary{count=~"withFindings|handEdited"})
          > min by (audit, count) (min_over_time(ssa_migrator_audit_summary[1h]))
        for: 10m
        labels: {severity: info}
        annotations:
          summary: In audit {{ $labels.audit }}, the count {{ $labels.count }} has risen to {{ $value }} within the last hour.
          description: "`kubectl describe mfa {{ $labels.audit }}` shows the findings, and the dashboard their namespaces."
      - alert: SsaMigratorNoLeader
        expr: absent(ssa_migrator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No ssa-migrator replica is leading, so nothing is migrated and no status is updated.
          description: Check that a pod runs and is scraped; its log and /readyz tell why it can't take the Lease.
