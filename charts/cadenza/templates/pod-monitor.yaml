{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "cadenza.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "cadenza.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cadenza.selector" . | nindent 6 }}
  podMetricsEndpoints:
    # An object's series keep its own namespace.
    - {port: http, path: /metrics, honorLabels: true}
{{- end }}
