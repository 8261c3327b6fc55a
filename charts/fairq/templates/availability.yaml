apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "fairq.selector" . | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: fairq
  labels: {{- include "fairq.labels" . | nindent 4 }}
value: 1000000000
description: For the fairq scheduler itself, so that it runs on a cluster that its own pods have filled.
{{- end }}
{{- if .Values.flowSchema.enabled }}
---
# A service account is one flow, so its lease renewals would queue behind its own bindings.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: fairq
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: fairq, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
{{- end }}
