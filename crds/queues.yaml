# Generated from src/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.fairq.dev
spec:
  group: fairq.dev
  names:
    categories:
    - fairq
    kind: Queue
    plural: queues
    shortNames:
    - fq
    singular: queue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.parent
      name: Parent
      priority: 0
      type: string
    - jsonPath: .status.activity
      name: Activity
      priority: 0
      type: string
    - jsonPath: .status.allocated.cpu
      name: CPU
      priority: 0
      type: string
    - jsonPath: .status.fairShare.cpu
      name: CPU-Share
      priority: 0
      type: string
    - jsonPath: .status.allocated.memory
      name: Memory
      priority: 0
      type: string
    - jsonPath: .status.fairShare.memory
      name: Memory-Share
      priority: 1
      type: string
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: number
    - jsonPath: .status.capacityPercent
      name: Capacity%
      priority: 1
      type: number
    - jsonPath: .status.admittedApplications
      name: Apps
      priority: 1
      type: integer
    - jsonPath: .status.activeUsers
      name: Users
      priority: 1
      type: integer
    - jsonPath: .spec.state
      name: State
      priority: 1
      type: string
    - jsonPath: .status.pendingPods
      name: Pending
      priority: 0
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Starved")].status
      name: Starved
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Queue is a part of the cluster that a team or a kind of work is owed. Queues form a tree under the queue root, and pods join a leaf with the label fairq.dev/queue.
        properties:
          metadata:
            type: object
          spec:
            default: {}
            description: The queue's place in the tree, and what it is given. Every field is optional.
            properties:
              guaranteed:
                additionalProperties:
                  maxItems: 0
                  maxLength: 64
                  maxProperties: 0
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                    - {}
                    - []
                  pattern: ^((?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)|(?<percent_up_to_100>100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$
                  x-kubernetes-preserve-unknown-fields: true
                description: What the queue gets ahead of any sharing by weight, whenever it wants it. For each resource, a quantity (40, 500m, 16Gi) or a percentage of the cluster (25%). Where max is lower, max wins.
                maxProperties: 32
                type: object
              max:
                additionalProperties:
                  maxItems: 0
                  maxLength: 64
                  maxProperties: 0
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                    - {}
                    - []
                  pattern: ^((?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)|(?<percent_up_to_100>100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$
                  x-kubernetes-preserve-unknown-fields: true
                description: The most that the queue may use. For each resource, a quantity (40, 500m, 16Gi) or a percentage of the cluster (25%). A resource that is not named is unlimited.
                maxProperties: 32
                type: object
              maxApplications:
                description: "How many applications may be admitted at once in this queue and those below it. Default: its part of its parent's limit, in proportion to its capacity of memory."
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              maxDriverPercent:
                description: "How much of the queue drivers may take, so that room is left for their workers. Default: 50."
                format: double
                maximum: 100
                minimum: 0
                type: number
              namespaceSelector:
                description: "The namespaces that may use this queue. A namespace must pass every ancestor's selector too. Default: all."
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^(?<label_key>([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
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
                            pattern: ^(?<label_value>[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 1000
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      pattern: ^(?<label_value>[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present, with these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as team or example.com/team
                      rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              ordering:
                description: The order among one user's applications of equal priority. Fair, the default, shares equally; FIFO serves the oldest first.
                enum:
                - Fair
                - FIFO
                type: string
              parent:
                description: "The queue that this one is part of. Default: root."
                maxLength: 63
                pattern: ^(?<lower_case_name>[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              pools:
                additionalProperties:
                  properties:
                    guaranteed:
                      additionalProperties:
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                          - {}
                          - []
                        pattern: ^((?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)|(?<percent_up_to_100>100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$
                        x-kubernetes-preserve-unknown-fields: true
                      description: What the queue gets ahead of any sharing by weight, whenever it wants it. For each resource, a quantity (40, 500m, 16Gi) or a percentage of the cluster (25%). Where max is lower, max wins.
                      maxProperties: 32
                      type: object
                    max:
                      additionalProperties:
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                          - {}
                          - []
                        pattern: ^((?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)|(?<percent_up_to_100>100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$
                        x-kubernetes-preserve-unknown-fields: true
                      description: The most that the queue may use. For each resource, a quantity (40, 500m, 16Gi) or a percentage of the cluster (25%). A resource that is not named is unlimited.
                      maxProperties: 32
                      type: object
                    weight:
                      description: "The queue's share relative to its siblings'. Decimals are allowed, and 0 gets only its guarantee and what nobody else wants. Default: 1, or under a pool the queue's own weight."
                      format: double
                      maximum: 1000000
                      minimum: 0
                      type: number
                  type: object
                description: Settings for single pools of nodes, by the pool's name. Percentages here are of the pool.
                maxProperties: 64
                type: object
              preemption:
                description: When this queue takes room from others, and gives room up. Each field is inherited from the nearest ancestor that sets it.
                properties:
                  enabled:
                    description: "Whether this queue may take room from others. Default: true."
                    type: boolean
                  fairShareAfter:
                    description: "How long the queue is starved below its fair share before it preempts. Default: 5m."
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: "type(self) == int ? self == 0 : self != '' && self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h)?([0-9]{1,7}(\\.[0-9]+)?m)?([0-9]{1,9}(\\.[0-9]+)?s)?([0-9]{1,9}ms)?)$')"
                  guaranteeAfter:
                    description: "How long the queue is starved below its guarantee before it preempts. Default: 1m."
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: "type(self) == int ? self == 0 : self != '' && self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h)?([0-9]{1,7}(\\.[0-9]+)?m)?([0-9]{1,9}(\\.[0-9]+)?s)?([0-9]{1,9}ms)?)$')"
                  maxGracePeriod:
                    description: "The longest that a victim in this queue may take to exit. Default: 5m."
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: "type(self) == int ? self == 0 : self != '' && self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h)?([0-9]{1,7}(\\.[0-9]+)?m)?([0-9]{1,9}(\\.[0-9]+)?s)?([0-9]{1,9}ms)?)$')"
                  minRuntime:
                    description: "Pods of this queue that have run for less than this are not victims. Default: 0s."
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: "type(self) == int ? self == 0 : self != '' && self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h)?([0-9]{1,7}(\\.[0-9]+)?m)?([0-9]{1,9}(\\.[0-9]+)?s)?([0-9]{1,9}ms)?)$')"
                  preemptible:
                    description: "Whether others may take room from this queue. Default: true."
                    type: boolean
                  thresholdPercent:
                    description: "The queue preempts for its fair share only while below this much of it. Default: 100."
                    format: double
                    maximum: 100
                    minimum: 0
                    type: number
                type: object
              state:
                description: Open, the default, or Closed. In a closed queue admitted applications finish and new ones wait.
                enum:
                - Open
                - Closed
                type: string
              users:
                description: How the queue's users share it. A user is a namespace, or user:NAME where users are named.
                properties:
                  max:
                    additionalProperties:
                      maxItems: 0
                      maxLength: 64
                      maxProperties: 0
                      minimum: 0
                      not:
                        enum:
                        - true
                        - false
                        - {}
                        - []
                      pattern: ^((?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)|(?<percent_up_to_100>100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$
                      x-kubernetes-preserve-unknown-fields: true
                    description: The most that one user may use. For each resource, a quantity or a percentage of the cluster.
                    maxProperties: 32
                    type: object
                  maxApplications:
                    description: How many applications of one user may be admitted at once.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  minPercent:
                    description: "The least part of the queue worth giving to a user. At most 100 / minPercent users are served at a time, oldest first, while they can use the whole queue. Default: all users share it."
                    exclusiveMinimum: true
                    format: double
                    maximum: 100
                    minimum: 0
                    type: number
                  weights:
                    additionalProperties:
                      format: double
                      maximum: 1000000
                      minimum: 0
                      type: number
                    description: Weights by user, such as team-a or user:ann. A user who is not named has 1.
                    maxProperties: 1000
                    type: object
                type: object
              weight:
                description: "The queue's share relative to its siblings'. Decimals are allowed, and 0 gets only its guarantee and what nobody else wants. Default: 1, or under a pool the queue's own weight."
                format: double
                maximum: 1000000
                minimum: 0
                type: number
            type: object
          status:
            description: What the queue is owed and what it uses, with the queues below it.
            properties:
              activeUsers:
                description: How many users have an admitted application with demand.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              activity:
                description: Active; Idle, with only drivers and nothing waiting; or Empty, with no demand.
                type: string
              admittedApplications:
                description: How many applications are admitted.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              allocated:
                additionalProperties:
                  type: string
                description: What its bound pods request, with the room held for absent workers.
                type: object
              capacity:
                additionalProperties:
                  type: string
                description: Its share when every queue wants everything.
                type: object
              capacityPercent:
                description: Its capacity of memory, as a percentage of the cluster's.
                format: double
                type: number
              conditions:
                description: Ready, Starved and GuaranteeReduced.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this condition reflects.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              demand:
                additionalProperties:
                  type: string
                description: Its running pods, and the waiting pods that could run.
                type: object
              fairShare:
                additionalProperties:
                  type: string
                description: What it is owed now. Never more than its demand.
                type: object
              guaranteed:
                additionalProperties:
                  type: string
                description: Its guarantee, after any shrinking to fit.
                type: object
              max:
                additionalProperties:
                  type: string
                description: Its cap. A resource that is not named is unlimited.
                type: object
              maxApplications:
                description: Its limit on admitted applications, whether set or derived from its parent's.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                type: integer
              parent:
                description: Its parent. Only root has none.
                type: string
              pendingPods:
                description: How many pods wait.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              pools:
                additionalProperties:
                  properties:
                    allocated:
                      additionalProperties:
                        type: string
                      description: What its bound pods request, with the room held for absent workers.
                      type: object
                    capacity:
                      additionalProperties:
                        type: string
                      description: Its share when every queue wants everything.
                      type: object
                    demand:
                      additionalProperties:
                        type: string
                      description: Its running pods, and the waiting pods that could run.
                      type: object
                    fairShare:
                      additionalProperties:
                        type: string
                      description: What it is owed now. Never more than its demand.
                      type: object
                    guaranteed:
                      additionalProperties:
                        type: string
                      description: Its guarantee, after any shrinking to fit.
                      type: object
                    max:
                      additionalProperties:
                        type: string
                      description: Its cap. A resource that is not named is unlimited.
                      type: object
                  type: object
                description: The same amounts for each pool of nodes.
                type: object
              scheduler:
                description: "On root only: how the scheduler is set up, so that the commands predict with the same settings."
                properties:
                  lease:
                    description: Its Lease, as NAMESPACE/NAME. Absent without leader election.
                    type: string
                  name:
                    description: Its --scheduler-name.
                    type: string
                  nodeSelector:
                    description: Its --node-selector.
                    type: string
                  packing:
                    description: "Its --packing: pack or spread."
                    type: string
                  poolLabel:
                    description: Its --pool-label.
                    type: string
                  preemption:
                    description: "Its --preemption: on, dry-run or off."
                    type: string
                type: object
              starvedSince:
                description: Since when it has been starved. Preemption's timeouts count from here, across restarts.
                properties:
                  fairShare:
                    description: Since when it has been starved below its fair share.
                    format: date-time
                    type: string
                  guarantee:
                    description: Since when it has been starved below its guarantee.
                    format: date-time
                    type: string
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .metadata
          message: metadata.name must be at most 63 characters, because pods name their queue in a label
          rule: size(self.metadata.name) <= 63
        - fieldPath: .spec.parent
          message: the queue root has no parent
          rule: self.metadata.name != 'root' || !has(self.spec) || !has(self.spec.parent)
        - fieldPath: .spec.parent
          message: a queue cannot be its own parent
          rule: "!has(self.spec) || !has(self.spec.parent) || self.spec.parent != self.metadata.name"
    served: true
    storage: true
    subresources:
      status: {}
