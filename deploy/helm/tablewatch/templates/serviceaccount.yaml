{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "tablewatch.metadata" (dict "root" . "name" (include "tablewatch.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
