apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairq
  labels: {{- include "fairq.labels" . | nindent 4 }}
rules:
  # The view of the cluster.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [fairq.dev]
    resources: [queues, applications]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # To learn what became of a binding whose reply was lost.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # Waiting reasons and nominations, and volumes that wait for their first consumer.
  - apiGroups: [""]
    resources: [pods/status, persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # `create` is for root and default. `bind` is what the admission policies ask of whoever stamps a pod.
  - apiGroups: [fairq.dev]
    resources: [queues]
    verbs: [create, bind]
  - apiGroups: [fairq.dev]
    resources: [queues/status, applications/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fairq
  labels: {{- include "fairq.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairq}
subjects:
  - {kind: ServiceAccount, name: fairq, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit `create` by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fairq]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fairq}
subjects:
  - {kind: ServiceAccount, name: fairq, namespace: {{ .Release.Namespace | quote }}}
