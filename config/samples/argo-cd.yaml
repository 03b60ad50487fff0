# Argo CD, once ServerSideApply=true is among the sync options of every Application that these targets reach.
# Its next sync removes every inherited field that is not in Git. It takes the entry of kubectl-client-side-apply by
# itself, so neither `keep` nor a revert protects that one.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: argo-cd
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: argocd-controller
    - name: kubectl-client-side-apply
  targetManager: argocd-controller
