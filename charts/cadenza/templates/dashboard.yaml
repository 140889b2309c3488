{{- if (.Values.dashboard).enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cadenza.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "cadenza.labels" . | fromYaml) (.Values.dashboard.labels | default (dict "grafana_dashboard" "1")) | toYaml | nindent 4 }}
data:
  cadenza.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
