# From Helm 3 to Helm 4's server-side apply.
# Helm 4 migrates `helm` by itself on --server-side=true, but not the name under which Helm wrote before 3.7.
# That upgrade takes the old entry whole, so neither `keep` nor a revert protects it: put replicas and finalizers that
# must stay into the chart first. A plain upgrade of a client-side release stays client-side.
# Don't give `helm` to another tool unless the release is to end: its next apply removes meta.helm.sh/*.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: helm
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: helm
    # Other programs write under this name too. Adopt only if the plan shows nothing but the chart's fields.
    - name: Go-http-client
      action: Release
  targetManager: helm
