{{/*
Every object is named fairq, whatever the release. The queues are the cluster's, so a cluster has
one fairq, and the fixed names make Helm refuse a second.
*/}}

{{- define "fairq.selector" -}}
app.kubernetes.io/name: fairq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fairq.labels" -}}
{{ include "fairq.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The labels above, and those that the user adds. Takes (list $ labels). */}}
{{- define "fairq.labelsWith" -}}
{{- $own := include "fairq.labels" (first .) | fromYaml }}
{{- merge $own (include "fairq.strings" (last .) | fromYaml) | toYaml }}
{{- end }}

{{/* A map with every value as text, because YAML and --set read `1` and `true` as other types. */}}
{{- define "fairq.strings" -}}
{{- range $key, $value := . }}
{{ $key | quote }}: {{ include "fairq.text" $value | quote }}
{{- end }}
{{- end }}

{{/* Helm holds every number as a float, which would print 20270103 as 2.0270103e+07. */}}
{{- define "fairq.text" -}}
{{- kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{- define "fairq.image" -}}
{{- required "image.repository is required: no image is published, so build and push one (docs/install.md)" .Values.image.repository }}
{{- with .Values.image.digest }}@{{ . }}{{ else }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* YAML reads a bare `on` or `off` as a boolean. */}}
{{- define "fairq.preemption" -}}
{{- $mode := .Values.scheduler.preemption }}
{{- if kindIs "bool" $mode }}{{ ternary "on" "off" $mode }}{{ else }}{{ $mode }}{{ end }}
{{- end }}
