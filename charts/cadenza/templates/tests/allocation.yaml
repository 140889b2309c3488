{{- /* Helm does not wait for an Allocation that is a hook, so a pod, for which it does, waits in its place. */ -}}
{{- $name := printf "%s-test" (include "cadenza.name" .) -}}
{{- $namespace := first (.Values.namespaces | default (list .Release.Namespace)) -}}
{{- define "cadenza.testMetadata" -}}
name: {{ include "cadenza.name" (first .) }}-test
namespace: {{ last . | quote }}
labels: {{- include "cadenza.labels" (first .) | nindent 2 }}
annotations:
  helm.sh/hook: test
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata: {{- include "cadenza.testMetadata" (list . $namespace) | nindent 2 }}
spec:
  type: Batch
  {{- if and .Values.imagePullSecrets (eq $namespace .Release.Namespace) }}
  pod:
    imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  {{- end }}
  tasks:
    - name: version
      image: {{ include "cadenza.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [/cadenza, --version]
      resources: {{ .Values.supervisor.resources | default dict | toJson }}
      securityContext: {{- include "cadenza.securityContext" . | nindent 8 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "cadenza.testMetadata" (list . .Release.Namespace) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "cadenza.testMetadata" (list . $namespace) | nindent 2 }}
rules:
  # Follow the test's Allocation.
  - apiGroups: [cadenza.dev]
    resources: [allocations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "cadenza.testMetadata" (list . $namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "1"
    # Kept for `helm test --logs`.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "cadenza.placement" . | trim | nindent 2 }}
  containers:
    - name: wait
      image: {{ include "cadenza.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [/cadenza, wait, {{ $name }}, --namespace={{ $namespace }}, --for=complete, --timeout=3m]
      resources: {{ .Values.supervisor.resources | default dict | toJson }}
      securityContext: {{- include "cadenza.securityContext" . | nindent 8 }}
