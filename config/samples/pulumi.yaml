# From Pulumi's client-side mode. It applies under a name of its own for each object, which the wildcard finds.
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
