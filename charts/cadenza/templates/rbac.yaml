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
  # Make the leader's Lease. RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Follow, take, renew and release it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cadenza-controller]
    verbs: [get, list, watch, update]
---
{{ include "cadenza.binding" (dict "root" . "name" (printf "%s-election" $name) "namespace" .Release.Namespace) }}
