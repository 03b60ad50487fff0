apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata: {name: shop}
spec:
  mode: DryRun
  targets: [{group: apps, kind: Deployment}]
  namespaces: [default]
  legacyManagers: [{name: helm}]
  targetManager: gitops
  manifests: [{configMap: {namespace: default, name: shop-manifests}}]
