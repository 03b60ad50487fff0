# Helm 4's server-side upgrade conflicts with `kubectl set`, `edit`, `patch` or `scale`.
# Dropping those entries leaves the edits in place with no owner: the upgrade overwrites those that the chart sets, and
# leaves the others. It works before Helm's first apply, and after a failed one.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: helm-by-hand
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - group: apps
      kind: Deployment
      labelSelector: &helms {matchLabels: {app.kubernetes.io/managed-by: Helm}}
    - {group: apps, kind: StatefulSet, labelSelector: *helms}
    - {kind: ConfigMap, labelSelector: *helms}
    - {kind: Service, labelSelector: *helms}
  legacyManagers:
    - {name: "kubectl-*", action: Drop}
    - {name: kubectl, subresources: [scale], action: Drop}
