{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "cadenza.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
spec:
  # Not minAvailable, which would block every drain of a single replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "cadenza.selector" . | nindent 6 }}
{{- end }}
