# A version was removed from a CRD while entries still name it: every apply fails with HTTP 500, and any
# other update erases all entries. This moves them to the current version, whoever's they are.
# The operator needs these kinds in the chart's rbac.extraTargets.
apiVersion: ssa-migrator.io/v1alpha1
kind: ManagedFieldsMigration
metadata:
  name: removed-versions
spec:
  mode: DryRun # read the plan, then set Migrate
  targets:
    - {group: example.com, kind: "*"} # your CRDs' group
  staleVersions: Relabel
