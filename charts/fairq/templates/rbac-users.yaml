apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairq-application-viewer
  labels:
    {{- include "fairq.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [fairq.dev]
    resources: [applications]
    verbs: [get, list, watch]
---
# Kubernetes folds view into edit, and edit into admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairq-application-editor
  labels:
    {{- include "fairq.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [fairq.dev]
    resources: [applications]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairq-queue-viewer
  labels: {{- include "fairq.labels" . | nindent 4 }}
rules:
  - apiGroups: [fairq.dev]
    resources: [queues]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fairq-queue-viewer
  labels: {{- include "fairq.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairq-queue-viewer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# Bound to nobody. Bind it to those who manage queues without being cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairq-queue-admin
  labels: {{- include "fairq.labels" . | nindent 4 }}
rules:
  - apiGroups: [fairq.dev]
    resources: [queues]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
