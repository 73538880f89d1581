{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "tablewatch.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "generated/rules/tablewatch.yaml" | nindent 2 }}
{{- end }}
