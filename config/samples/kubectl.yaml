# From `kubectl apply` to `kubectl apply --server-side`.
# kubectl migrates each object that it applies by itself, so this is for what that missed: entries of old
# releases, which wrote as `kubectl`, and objects that another client applies under that name.
# kubectl finds old entries by the last-applied annotation and takes them whole, with any replicas and finalizers
# that the manifest lacks. So don't add that annotation to `keep`, and don't count on a revert.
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
