{{- /* Values that fit the schema but cannot work together. Renders nothing. */ -}}
{{- if not .Values.image.repository }}
{{- fail "image.repository is not set: build deploy/container/Dockerfile, push it and name it here" }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.postgresql.existingSecret) }}
{{- fail "replicas is above 1, but SQLite state serves one daemon: set postgresql.existingSecret, or replicas=1" }}
{{- end }}
{{- if eq (empty .Values.config) (empty .Values.existingConfigMap) }}
{{- fail "set exactly one of config and existingConfigMap" }}
{{- end }}
{{- if and (hasKey .Values.config "state") .Values.postgresql.existingSecret }}
{{- fail "config.state would be ignored, since postgresql.existingSecret is set: remove one of them" }}
{{- end }}
{{- if hasKey .Values.config "listen" }}
{{- fail "config.listen would be ignored: remove it; the pod listens on port 9877" }}
{{- end }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create is false: set serviceAccount.name to an account that exists" }}
{{- end }}
{{- $dashboards := and .Values.grafanaDashboards.enabled (not (.Files.Glob "generated/dashboards/*.json")) }}
{{- $rules := and .Values.prometheusRule.enabled (not (.Files.Get "generated/rules/tablewatch.yaml")) }}
{{- if or $dashboards $rules }}
{{- fail "the chart has no dashboards or rules yet: run `tablewatch dashboards --out deploy/helm/tablewatch/generated`" }}
{{- end }}
