apiVersion: v1
kind: Service
{{ include "tablewatch.metadata" (dict "root" .) }}
spec:
  selector:
    {{- include "tablewatch.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9877, targetPort: http}
    {{- range .Values.statsdPorts }}
    - {name: statsd-{{ . }}, port: {{ . }}, protocol: UDP}
    {{- end }}
