apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedfieldsmigrations.ssa-migrator.io
spec:
  group: ssa-migrator.io
  names:
    kind: ManagedFieldsMigration
    plural: managedfieldsmigrations
    shortNames:
    - mfm
    singular: managedfieldsmigration
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.summary.scanned
      name: Scanned
      type: integer
    - jsonPath: .status.summary.migrated
      name: Migrated
      type: integer
    - jsonPath: .status.summary.pending
      name: Pending
      type: integer
    - jsonPath: .status.summary.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.summary.retained
      name: Retained
      priority: 1
      type: integer
    - jsonPath: .status.summary.held
      name: Held
      type: integer
    - jsonPath: .status.summary.failed
      name: Failed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "Moves field ownership (metadata.managedFields) from legacy field managers to a server-side-apply manager. No value changes, but the target's next apply removes every inherited field that it does not send. Start with mode: DryRun."
        properties:
          spec:
            description: Which objects to migrate, from which managers, and to whom.
            properties:
              accept:
                default: []
                description: Hold reasons to override.
                items:
                  enum:
                  - Contested
                  - DeletesForeignFields
                  - DeletesMostFields
                  - ChangesObject
                  type: string
                maxItems: 16
                type: array
              keep:
                default:
                - .metadata.finalizers
                - .metadata.ownerReferences
                - .spec.replicas
                - .spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]
                description: Paths that Adopt leaves with the legacy manager until the target applies them, such as `.spec.template.spec.containers[name="proxy"]`; `[*]` is any item. A list given here replaces the default. `[]` adopts everything.
                items:
                  maxLength: 1024
                  minLength: 2
                  type: string
                maxItems: 128
                type: array
              legacyManagers:
                description: The managers to take fields from. Where several items match an entry, an exact name wins, then the first. May be empty if `staleVersions` is Drop or Relabel.
                items:
                  description: Entries to take fields from.
                  properties:
                    action:
                      description: Adopt (the default) moves its fields to the target. Release gives up only the fields that the target already applies. Drop removes the entry and leaves its fields unowned. Required for shared names like Go-http-client.
                      enum:
                      - Adopt
                      - Release
                      - Drop
                      type: string
                    name:
                      description: The manager's name, exact and case-sensitive. `*` is a wildcard, which never matches Kubernetes' own managers or names that unrelated writers share. `ssa-migrator audit` lists the names in a cluster.
                      maxLength: 128
                      minLength: 1
                      type: string
                    operations:
                      default:
                      - Update
                      description: Which of its entries. Add Apply to rename a server-side-apply manager.
                      items:
                        enum:
                        - Apply
                        - Update
                        type: string
                      maxItems: 2
                      minItems: 1
                      type: array
                    subresources:
                      default:
                      - main
                      - status
                      description: Which subresources; `main` is the resource itself. Each is handed over separately. `scale` can't be adopted.
                      items:
                        maxLength: 63
                        minLength: 1
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: "unrelated writers share this name, so choose an action: Release gives up only the fields that the target already applies, and is safe; Adopt takes every field, and the target's next apply deletes those that it does not send; Drop leaves them unowned"
                    rule: has(self.action) || !(self.name in ["before-first-apply","ancient-changes","Go-http-client","manager","unknown","node-fetch"])
                  - message: the scale subresource can't be adopted; set action to Release or Drop
                    rule: "!('scale' in self.subresources) || (has(self.action) && self.action != 'Adopt')"
                maxItems: 64
                type: array
              minAge:
                default: 0s
                description: Entries written more recently than this wait, such as `30m`, `24h` or `7d`.
                maxLength: 32
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                type: string
              mode:
                default: Migrate
                description: Migrate writes. DryRun only reports, and is also the way to pause. Revert puts ownership back from the journal.
                enum:
                - Migrate
                - DryRun
                - Revert
                type: string
              namespaceSelector:
                description: Only namespaces with these labels, for namespaced kinds. With `namespaces`, a namespace must satisfy both.
                properties:
                  matchExpressions:
                    description: Conditions on labels.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                type: object
              namespaces:
                description: Only these namespaces, for namespaced kinds. Omit it for all.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 1024
                minItems: 1
                type: array
              preflight:
                default: true
                description: Read each object and try the write as a dry run first. With false, the forecast's holds still apply.
                type: boolean
              requireTargetApplied:
                default: true
                description: Hand over to a different name only where that manager has already applied to the same subresource; other objects wait. False migrates ahead of the first apply, with no forecast of what that apply removes.
                type: boolean
              staleVersions:
                default: Hold
                description: What to do with any manager's entries at an apiVersion that the server can no longer convert. Hold leaves the object alone. Drop removes them. Relabel moves them, and entries at older served versions whose paths all still exist, to the current version.
                enum:
                - Hold
                - Drop
                - Relabel
                type: string
              targetManager:
                description: The server-side-apply manager that receives the fields. Omitted, each legacy manager becomes its own Apply entry. With `*`, it is the one Apply manager on the object that matches.
                maxLength: 128
                minLength: 1
                type: string
              targets:
                description: The kinds to migrate. An object is in scope if any item selects it.
                items:
                  description: A kind, or some objects of it.
                  properties:
                    group:
                      default: ""
                      description: The API group, such as `apps`. Empty or `core` is the core group.
                      maxLength: 253
                      type: string
                    kind:
                      description: The kind, such as `Deployment`. `*` is every kind in the group that can be listed, watched and patched.
                      maxLength: 63
                      minLength: 1
                      type: string
                    labelSelector:
                      description: Only objects with these labels.
                      properties:
                        matchExpressions:
                          description: Conditions on labels.
                          items:
                            description: A condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                          maxItems: 64
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must have these values.
                          type: object
                      type: object
                    names:
                      description: Only objects with these names. Omit it for all.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 1024
                      minItems: 1
                      type: array
                    version:
                      description: If given, this version must be served. Versions are views of the same objects, so it never narrows the set.
                      maxLength: 63
                      type: string
                  required:
                  - kind
                  type: object
                maxItems: 128
                minItems: 1
                type: array
            required:
            - targets
            type: object
            x-kubernetes-validations:
            - fieldPath: .legacyManagers
              message: list at least one legacy manager, or set staleVersions to Drop or Relabel to clean up versions only
              rule: (has(self.legacyManagers) && size(self.legacyManagers) > 0) || self.staleVersions != 'Hold'
          status:
            description: How far the migration is, and what stands in its way.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, by the kstatus rules.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nextApply:
                description: In DryRun mode, the commonest paths that the target's next apply would remove or change after the migration. Paths that the server would fill in again with the same value are left out.
                items:
                  description: A path that the next apply would take from some objects.
                  properties:
                    effect:
                      description: Removed, or Changed where the server would put another value in its place.
                      type: string
                    kind:
                      description: The objects' kind.
                      type: string
                    objects:
                      description: How many objects.
                      format: int64
                      type: integer
                    path:
                      description: The path, as `keep` takes it.
                      type: string
                  required:
                  - effect
                  - kind
                  - objects
                  - path
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              problems:
                description: At most 20 samples of objects that need attention, covering every reason present.
                items:
                  description: One object that needs attention.
                  properties:
                    kind:
                      description: The object's kind.
                      type: string
                    message:
                      description: What happened, and what to do.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                type: array
              summary:
                description: Counts of objects, over all kinds.
                properties:
                  failed:
                    default: 0
                    description: Objects whose write failed.
                    format: int64
                    type: integer
                  held:
                    default: 0
                    description: Objects held back as dangerous.
                    format: int64
                    type: integer
                  migrated:
                    default: 0
                    description: Objects written and not reverted, each counted once. Survives restarts.
                    format: int64
                    type: integer
                  pending:
                    default: 0
                    description: Objects still to be written. In DryRun mode, those that would be.
                    format: int64
                    type: integer
                  retained:
                    default: 0
                    description: Objects on which a legacy manager keeps some fields by design.
                    format: int64
                    type: integer
                  scanned:
                    default: 0
                    description: Objects in scope.
                    format: int64
                    type: integer
                  waiting:
                    default: 0
                    description: Objects that wait for the target's first apply, or for minAge.
                    format: int64
                    type: integer
                type: object
              targets:
                description: The same counts for each kind.
                items:
                  description: Counts of one kind's objects.
                  properties:
                    failed:
                      default: 0
                      description: Objects whose write failed.
                      format: int64
                      type: integer
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    held:
                      default: 0
                      description: Objects held back as dangerous.
                      format: int64
                      type: integer
                    kind:
                      description: The kind.
                      type: string
                    migrated:
                      default: 0
                      description: Objects written and not reverted, each counted once. Survives restarts.
                      format: int64
                      type: integer
                    pending:
                      default: 0
                      description: Objects still to be written. In DryRun mode, those that would be.
                      format: int64
                      type: integer
                    retained:
                      default: 0
                      description: Objects on which a legacy manager keeps some fields by design.
                      format: int64
                      type: integer
                    scanned:
                      default: 0
                      description: Objects in scope.
                      format: int64
                      type: integer
                    version:
                      description: The version through which objects are written.
                      type: string
                    waiting:
                      default: 0
                      description: Objects that wait for the target's first apply, or for minAge.
                      format: int64
                      type: integer
                  required:
                  - group
                  - kind
                  - version
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ManagedFieldsMigration
        type: object
    served: true
    storage: true
    subresources:
      status: {}
