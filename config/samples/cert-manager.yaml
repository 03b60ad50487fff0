# cert-manager, only with its ServerSideApply feature gate on.
# There is no targetManager, so each controller keeps its own name. Merged into one, each would delete the others' status.
# The operator needs these kinds in the chart's rbac.extraTargets.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: cert-manager
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: cert-manager.io, kind: "*"}
  legacyManagers:
    - name: cert-manager-*
