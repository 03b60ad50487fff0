# Objects that Flux's kustomize-controller applies. Those marked kustomize.toolkit.fluxcd.io/ssa: Merge are left alone.
# Flux takes both entries by itself when it reconciles, so neither `keep` nor a revert protects their fields.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: flux-kustomize
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: kustomize-controller
    - name: kubectl-client-side-apply
  targetManager: kustomize-controller
---
# Objects of Flux's helm-controller, once it applies on the server side.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: flux-helm
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: apps, kind: Deployment}
    - {kind: ConfigMap}
    - {kind: Service}
  legacyManagers:
    - name: helm-controller
  targetManager: helm-controller
