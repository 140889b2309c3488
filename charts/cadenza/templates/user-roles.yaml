apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "cadenza.name" . }}-view
  labels:
    {{- include "cadenza.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # Whoever may read pods may read Allocations, sets and schedules.
  - apiGroups: [cadenza.dev]
    resources: [allocations, allocations/status, allocationsets, allocationsets/status, allocationsets/scale]
    verbs: [get, list, watch]
  - apiGroups: [cadenza.dev]
    resources: [cronallocations, cronallocations/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "cadenza.name" . }}-edit
  labels:
    {{- include "cadenza.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # Creating any of them is as strong as creating a pod. Status stays the controller's, since pods obey it.
  - apiGroups: [cadenza.dev]
    resources: [allocations, allocationsets, cronallocations]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [cadenza.dev]
    resources: [allocationsets/scale]
    verbs: [update, patch]
