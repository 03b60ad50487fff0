---
# For the apply by gitops to 1 object: Deployment shop/web.
# .spec.template.spec.containers[name="app"].livenessProbe.exec, of kubectl-client-side-apply (Update), moves, since the apply is rejected while it is there.
# kubectl-client-side-apply (Update) is a predecessor, and is adopted whole.
# The apply then removes .spec.template.spec.containers[name="app"].env[name="DEBUG"], .spec.template.spec.containers[name="app"].livenessProbe.exec.
# Give `plan` and `migrate` the same --manifests, or set spec.manifests. The plan lists all of that, with the values.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: shop-to-gitops-CHECKSUM
spec:
  mode: DryRun
  targets:
  - group: apps
    kind: Deployment
    names:
    - web
  namespaces:
  - shop
  legacyManagers:
  - name: kubectl-client-side-apply
    operations:
    - Update
    subresources:
    - main
    action: Adopt
  targetManager: gitops
# These stay, though the manifests lack them. Unless a controller needs one, its command lets the next apply remove it.
# Deployment.apps shop/web: .spec.minReadySeconds, of kubectl-edit (Update)
#   ssa-migrator fix deployment.apps/web -n shop --to gitops --path .spec.minReadySeconds --manifests next.json --state-namespace ssa-migrator
