{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "fairq.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $changes := .Values.prometheusRule.alerts | default dict }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
  {{- $change := get $changes $rule.alert | default dict }}
  {{- if hasKey $change "threshold" }}
    {{- $_ := set $rule "expr" (regexReplaceAllLiteral "> [0-9.]+" $rule.expr (print "> " (toJson $change.threshold))) }}
  {{- end }}
  {{- $_ := mergeOverwrite $rule (pick $change "for") (dict "labels" (include "fairq.strings" $change.labels | fromYaml)) }}
  {{- $_ := set $rule.annotations "runbook_url" (replace "docs/runbook.md" $.Values.prometheusRule.runbookURL $rule.annotations.runbook_url) }}
  {{- if dig "enabled" true $change }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fairq-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- include "fairq.strings" . | trim | nindent 4 }}
  {{- end }}
data:
  fairq.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
