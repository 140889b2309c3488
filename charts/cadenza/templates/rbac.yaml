{{- $name := include "cadenza.name" . -}}
{{- $controller := printf "%s-controller" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $controller }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
rules:
  {{- include "cadenza.clusterRules" . | nindent 2 }}
  {{- if not .Values.namespaces }}
  {{- include "cadenza.namespacedRules" . | nindent 2 }}
  {{- end }}
---
{{ include "cadenza.binding" (dict "root" . "name" $controller) }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $controller }}
  namespace: {{ quote . }}
  labels: {{- include "cadenza.labels" $ | nindent 4 }}
rules: {{- include "cadenza.namespacedRules" $ | nindent 2 }}
---
{{ include "cadenza.binding" (dict "root" $ "name" $controller "namespace" .) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
rules:
  # Keep the leader's Lease and the witnesses'. Those are named after their pods' UIDs, so no list of names would do.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
---
{{ include "cadenza.binding" (dict "root" . "name" (printf "%s-election" $name) "namespace" .Release.Namespace) }}
