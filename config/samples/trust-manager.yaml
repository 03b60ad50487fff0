# trust-manager's bundles. Its own migration was removed in 0.20.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: trust-manager
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - kind: ConfigMap
      labelSelector:
        matchExpressions: [{key: trust.cert-manager.io/bundle, operator: Exists}]
  legacyManagers:
    - name: trust-manager
    # Release 0.6.0 wrote under this shared name. The selector is what makes Adopt safe.
    - name: Go-http-client
      action: Adopt
  targetManager: trust-manager
