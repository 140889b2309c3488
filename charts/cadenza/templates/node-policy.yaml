{{- with include "cadenza.releaseDrivers" . | fromJsonArray -}}
{{- $name := printf "%s-nodes" (include "cadenza.name" $) -}}
# RBAC can only grant a Node's whole status. This narrows the controller's right to dropping those drivers' volumes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "cadenza.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: is-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:{{ include "cadenza.name" $ }}'
  variables:
    - name: drivers
      expression: {{ toJson . | quote }}
    - name: before
      expression: oldObject.?status.?volumesInUse.orValue([])
    - name: after
      expression: object.?status.?volumesInUse.orValue([])
  validations:
    # The API server keeps the spec as it is in a write to the status, but not the metadata.
    {{- range $part, $free := dict "metadata" "managedFields" "status" "volumesInUse" }}
    - expression: >-
        dyn(object).{{ $part }}.all(key, key == '{{ $free }}' || key in dyn(oldObject).{{ $part }})
        && dyn(oldObject).{{ $part }}.all(key, key == '{{ $free }}'
        || (key in dyn(object).{{ $part }} && dyn(object).{{ $part }}[key] == dyn(oldObject).{{ $part }}[key]))
      reason: Forbidden
      message: the controller may change nothing of a Node but status.volumesInUse
    {{- end }}
    - expression: >-
        variables.after.all(volume, volume in variables.before)
        && variables.before.all(volume, volume in variables.after
        || variables.drivers.exists(driver, volume.startsWith('kubernetes.io/csi/' + driver + '^')))
      reason: Forbidden
      message: the controller may only remove volumes of the drivers in volumeRelease.drivers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "cadenza.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
