# Helm 4's server-side upgrade conflicts with `kubectl set`, `edit`, `patch` or `scale`.
# This gives the edits to Helm, so that its next upgrade overwrites or removes every one of them.
# Objects wait until Helm 4 has tried an upgrade with --server-side=true, even a failed one; a plain upgrade of a
# client-side release stays client-side. Only then can the plan tell what will go.
# It covers four kinds. For all of a chart's, and with no wait, give the output of `helm template` to
# `ssa-migrator audit --manifests FILE --to helm --suggest`.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: helm-by-hand
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - group: apps
      kind: Deployment
      labelSelector: &helms {matchLabels: {app.kubernetes.io/managed-by: Helm}}
    - {group: apps, kind: StatefulSet, labelSelector: *helms}
    - {kind: ConfigMap, labelSelector: *helms}
    - {kind: Service, labelSelector: *helms}
  legacyManagers:
    - name: "kubectl-*"
    # The upgrade then sets the chart's number of replicas, if it has one.
    - {name: kubectl, subresources: [scale], action: Drop}
  targetManager: helm
