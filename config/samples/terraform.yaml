# From the Kubernetes provider's typed resources to kubernetes_manifest.
# The next apply removes every inherited field that the manifest lacks.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: terraform
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: HashiCorp
  targetManager: Terraform
