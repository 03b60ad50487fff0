# From Pulumi's client-side mode. It applies under a name of its own for each object, which the wildcard finds.
# Pulumi takes these entries by itself in an update, so neither `keep` nor a revert protects their fields.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: pulumi
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: pulumi-kubernetes
    - name: pulumi-resource-kubernetes
  targetManager: pulumi-kubernetes-*
