{{- define "tablewatch.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tablewatch" .Release.Name) (contains "tablewatch" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "tablewatch.selector" -}}
app.kubernetes.io/name: tablewatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tablewatch.labels" -}}
{{ include "tablewatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* An object's metadata. Takes a dict of root and, optionally, name, labels and annotations. */}}
{{- define "tablewatch.metadata" -}}
metadata:
  name: {{ .name | default (include "tablewatch.name" .root) | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- merge (include "tablewatch.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{- define "tablewatch.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "tablewatch.name" .) -}}
{{- end -}}
