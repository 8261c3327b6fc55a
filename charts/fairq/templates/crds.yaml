{{- /*
The CRDs are templates because Helm never upgrades a chart's crds/ folder. Deleting a CRD deletes
all of its objects, so Helm and Argo CD are both told to keep them.
*/}}
{{- if .Values.crds.enabled }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- else }}
{{- fail "files/crds holds no CRD: it must be a symbolic link to the repository's crds/ (clone with core.symlinks=true)" }}
{{- end }}
{{- end }}
