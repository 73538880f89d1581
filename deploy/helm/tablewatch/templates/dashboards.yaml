{{- if .Values.grafanaDashboards.enabled }}
{{- range $path, $json := .Files.Glob "generated/dashboards/*.json" }}
{{- $name := printf "%s-%s" (include "tablewatch.name" $) (base $path | trimSuffix ".json" | replace "_" "-") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tablewatch.metadata" (merge (dict "root" $ "name" $name) (pick $.Values.grafanaDashboards "labels" "annotations")) }}
data:
  {{- dict (base $path) (toString $json) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
