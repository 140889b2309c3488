{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "cadenza.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "cadenza.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    # Pods with outageTolerance ask their witnesses here.
    - ports: [{port: witness, protocol: UDP}]
      {{- with .Values.networkPolicy.witnessFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress: {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
