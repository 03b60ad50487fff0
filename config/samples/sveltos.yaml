# CRDs that Sveltos applied, and that kubectl applies now. Its next apply removes every inherited field that it does not send.
# Other tools use that name too, so narrow the target with `names`. The conflict returns while the writer runs.
# The operator needs this kind in the chart's rbac.extraTargets.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: sveltos
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apiextensions.k8s.io, kind: CustomResourceDefinition}
  legacyManagers:
    - name: application/apply-patch
      operations: [Apply]
  targetManager: kubectl
