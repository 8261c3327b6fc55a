# Generated from src/api by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.fairq.dev
spec:
  group: fairq.dev
  names:
    categories:
    - fairq
    kind: Application
    plural: applications
    shortNames:
    - fqapp
    singular: application
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.queue
      name: Queue
      priority: 0
      type: string
    - jsonPath: .status.user
      name: User
      priority: 0
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: 0
      type: string
    - jsonPath: .status.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .status.allocated.cpu
      name: CPU
      priority: 1
      type: string
    - jsonPath: .status.allocated.memory
      name: Memory
      priority: 1
      type: string
    - jsonPath: .status.running
      name: Running
      priority: 0
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      priority: 0
      type: integer
    - jsonPath: .status.held
      name: Held
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Waiting")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An Application describes pods that something else creates, and that name it with the label fairq.dev/application. Pods need one only to name a request.
        properties:
          metadata:
            type: object
          spec:
            default: {}
            description: The application's queue, user and kinds of pod. Every field is optional.
            properties:
              gangTimeout:
                description: "How long room is held for members that do not exist yet. At most 1h. Default: 5m."
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: "type(self) == int ? self == 0 : self != '' && self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h)?([0-9]{1,7}(\\.[0-9]+)?m)?([0-9]{1,9}(\\.[0-9]+)?s)?([0-9]{1,9}ms)?)$')"
                - message: must be at most 1h
                  rule: type(self) == int || self == '' || !self.matches(r'^(0|([0-9]{1,5}(\.[0-9]+)?h)?([0-9]{1,7}(\.[0-9]+)?m)?([0-9]{1,9}(\.[0-9]+)?s)?([0-9]{1,9}ms)?)$') || duration(self) <= duration('1h')
              priority:
                description: "Its place among one user's applications; higher goes first. Default: its pods' priority."
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              queue:
                description: "The leaf queue to run in. Default: the label fairq.dev/queue of its pods, else that of its namespace, else the queue default."
                maxLength: 63
                pattern: ^(?<lower_case_name>[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              requests:
                description: Its kinds of pod. A pod names its request with the label fairq.dev/request.
                items:
                  properties:
                    locality:
                      description: The nodes that these pods wait for, before they take any other.
                      properties:
                        matchLabels:
                          additionalProperties:
                            pattern: ^(?<label_value>[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: The labels of the preferred nodes.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: each key must be a label key, such as team or example.com/team
                            rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                        relaxAfter:
                          description: "How long after its creation a pod takes any node. Default: 30s."
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: "type(self) == int ? self == 0 : self != '' && self.matches(r'^(0|([0-9]{1,5}(\\.[0-9]+)?h)?([0-9]{1,7}(\\.[0-9]+)?m)?([0-9]{1,9}(\\.[0-9]+)?s)?([0-9]{1,9}ms)?)$')"
                      type: object
                    minCount:
                      description: "How many of these pods the application cannot do without. All the minCounts together are its gang, which is placed whole or not at all. Default: 0."
                      format: int32
                      maximum: 100000
                      minimum: 0
                      type: integer
                    name:
                      description: Unique in the application.
                      maxLength: 63
                      pattern: ^(?<label_value>[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    priority:
                      description: "Its place among the application's requests; higher goes first. Default: 0."
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    resources:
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
                        pattern: ^(?<quantity_like_4_or_500m_or_16Gi>\+?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,3})?)$
                        x-kubernetes-preserve-unknown-fields: true
                      description: The size of a member that does not exist yet, as a quantity (4, 500m, 16Gi) for each resource. A pod that exists counts at its real size.
                      maxProperties: 32
                      type: object
                    role:
                      description: Driver, or Worker, the default. A driver counts against the queue's driver limit, and is evicted only with its whole application.
                      enum:
                      - Driver
                      - Worker
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: "InvalidRequest: two requests have the same name. A request has one size wherever it runs, so give each size a name of its own"
                  rule: self.all(a, self.exists_one(b, b.name == a.name))
              user:
                description: Whose application this is. It counts only in a namespace labelled fairq.dev/named-users=true; elsewhere the user is the namespace.
                maxLength: 253
                minLength: 1
                type: string
            type: object
          status:
            description: Where the application runs, and how far it has got.
            properties:
              allocated:
                additionalProperties:
                  type: string
                description: What its bound pods request, with the room held for absent workers.
                type: object
              conditions:
                description: Admitted, and Waiting, which has the reason that most of its waiting pods have.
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
              fairShare:
                additionalProperties:
                  type: string
                description: What it is owed now.
                type: object
              held:
                description: Members that do not exist yet, for which room is held.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                type: integer
              phase:
                description: Empty, with no pods; Pending, until it is admitted; Admitted; Running; or Finished.
                type: string
              priority:
                description: Its priority, whether set or taken from its pods.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              queue:
                description: The queue that it is charged to.
                type: string
              requests:
                description: The same counts for each request.
                items:
                  properties:
                    held:
                      description: Members that do not exist yet, for which room is held.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    name:
                      description: The request's name.
                      type: string
                    running:
                      description: Pods that are bound and have not ended.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    succeeded:
                      description: Pods that have succeeded.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    waiting:
                      description: Pods that are not bound yet.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                  type: object
                type: array
              running:
                description: Pods that are bound and have not ended.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              succeeded:
                description: Pods that have succeeded.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              user:
                description: The user that it is charged to.
                type: string
              waiting:
                description: Pods that are not bound yet.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
