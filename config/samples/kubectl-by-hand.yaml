# Edits by hand, given to the tool that deploys the objects.
# Its next apply then reverts every hot fix that is not in the manifests.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: kubectl-by-hand
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: kubectl-create
    - name: kubectl-edit
    - name: kubectl-patch
    - name: kubectl-replace
    - name: kubectl-label
    - name: kubectl-annotate
    - name: kubectl-set
    - name: kubectl-rollout
    - name: kubectl-run
    - name: kubectl-expose
  targetManager: my-deployer # your tool's field manager
  minAge: 7d # time for a hot fix to reach the manifests
