# From `kubectl apply` to `kubectl apply --server-side`.
# kubectl migrates each object that it applies by itself, so this is for what that missed: entries of old
# releases, which wrote as `kubectl`, and objects that another client applies under that name.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: kubectl
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: kubectl-client-side-apply
    - name: kubectl
  targetManager: kubectl
  keep:
    # Without this annotation, going back to client-side apply would stop pruning.
    - .metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]
    # A list replaces the default, so the default paths are repeated.
    - .metadata.finalizers
    - .metadata.ownerReferences
    - .spec.replicas
    - .spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]
