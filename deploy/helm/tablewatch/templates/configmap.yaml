{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
{{ include "tablewatch.metadata" (dict "root" $) }}
data:
  tablewatch.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
