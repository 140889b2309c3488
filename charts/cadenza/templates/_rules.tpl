{{/* What the controller may do in each namespace that it serves. */}}
{{- define "cadenza.namespacedRules" -}}
# Watch Allocations, keep their finalizer, and delete those that have expired. Make and edit a set's replicas and a
# schedule's runs.
- apiGroups: [cadenza.dev]
  resources: [allocations]
  verbs: [get, list, watch, create, update, patch, delete]
# Watch sets, and keep the finalizer of those that stop in order.
- apiGroups: [cadenza.dev]
  resources: [allocationsets]
  verbs: [get, list, watch, patch]
# Watch schedules.
- apiGroups: [cadenza.dev]
  resources: [cronallocations]
  verbs: [get, list, watch]
# Write the status of all three.
- apiGroups: [cadenza.dev]
  resources: [allocations/status, allocationsets/status, cronallocations/status]
  verbs: [update, patch]
# Make them the owners of what they make, where owner references are enforced.
- apiGroups: [cadenza.dev]
  resources: [allocations/finalizers, allocationsets/finalizers, cronallocations/finalizers]
  verbs: [update]
# Keep a set's revisions.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# Make, take over and grow a set's claims. It deletes none itself, but needs that verb to give one an owner.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, delete]
# Make each pod, lift its scheduling gate, edit its labels, and delete it.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
# Make, watch and revoke each pod's Lease. It holds patch in order to grant it.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch, delete]
# Let pods read their Allocations and renew their Leases, by name. With neither escalate nor bind,
# it can grant nothing that it does not hold.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, update, delete]
# Say what happened to an Allocation, a set or a schedule.
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
# Learn the names of a pod's pull secrets, to look up an image's command, and tell when a pod's token is void.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch]
# Fit the supervisor's resources to the namespace.
- apiGroups: [""]
  resources: [limitranges, resourcequotas]
  verbs: [list]
{{- with .Values.imageLookup }}
{{- if .readPullSecrets }}
# Log in to a registry, to look up an image's command.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
  {{- with .pullSecretNames }}
  resourceNames: {{ toJson . }}
  {{- end }}
{{- else if .pullSecretNames }}
{{- fail "imageLookup.pullSecretNames has no effect alone; set imageLookup.readPullSecrets=true, or empty the list" }}
{{- end }}
{{- end }}
{{- include "cadenza.gateRules" (list . false) }}
{{- end }}

{{/* What it needs across the cluster, whichever namespaces it serves. */}}
{{- define "cadenza.clusterRules" -}}
# Tell when a pod's node is unreachable.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- if include "cadenza.releaseDrivers" . | fromJsonArray }}
# Find a fenced pod's volume, and its entry in a Node's volumesInUse.
- apiGroups: [""]
  resources: [persistentvolumes, nodes]
  verbs: [get]
# Remove that entry. The policy in node-policy.yaml allows nothing else.
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
{{- end }}
# Tell when a namespace is being deleted, and create nothing there.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
# Ask whether an Allocation's ServiceAccount may read what its gate names in another namespace.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- include "cadenza.gateRules" (list . true) }}
{{- end }}

{{/* Takes the root context, and whether to list the cluster-scoped kinds or the namespaced ones. */}}
{{- define "cadenza.gateRules" -}}
{{- $clusterScoped := last . }}
{{- range include "cadenza.gateKinds" (first .) | fromJsonArray }}
{{- if eq .clusterScoped $clusterScoped }}
# Gates may wait for this kind.
- apiGroups: [{{ quote .group }}]
  resources: [{{ quote .resource }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- end }}

{{/* Binds a role to the controller. Takes the root context, the role's name, and its namespace if it has one. */}}
{{- define "cadenza.binding" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "cadenza.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "cadenza.name" .root }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
