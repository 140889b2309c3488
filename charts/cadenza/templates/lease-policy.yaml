# RBAC names a ServiceAccount, which many pods share. This narrows each Lease to its one pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "cadenza.name" . }}-leases
  labels: {{- include "cadenza.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [leases]}
    objectSelector:
      matchExpressions: [{key: cadenza.dev/allocation, operator: Exists}]
  matchConditions:
    # The selector also matches a Lease that is only now gaining the label.
    - name: was-a-pods-lease
      expression: "'cadenza.dev/allocation' in oldObject.metadata.?labels.orValue({})"
  variables:
    - name: podUID
      expression: request.userInfo.?extra['authentication.kubernetes.io/pod-uid'].orValue([''])[0]
    - name: isHolder
      expression: variables.podUID != '' && variables.podUID == oldObject.?spec.?holderIdentity.orValue('')
    # The garbage collector is a ServiceAccount too, in kube-system and bound to no pod.
    - name: isWorkload
      expression: >-
        variables.podUID != '' || (request.userInfo.username.startsWith('system:serviceaccount:')
        && !request.userInfo.username.startsWith('system:serviceaccount:kube-system:'))
    - name: podsAnnotations
      expression: "['cadenza.dev/renewal', 'cadenza.dev/report']"
    {{- range $name, $path := dict "Annotations" "metadata.?annotations" "Spec" "?spec" }}
    - name: old{{ $name }}
      expression: dyn(oldObject).{{ $path }}.orValue({})
    - name: new{{ $name }}
      expression: dyn(object).{{ $path }}.orValue({})
    # The keys that were changed or removed, and those that were added.
    - name: changed{{ $name }}
      expression: >-
        variables.old{{ $name }}.filter(key,
        !(key in variables.new{{ $name }}) || variables.new{{ $name }}[key] != variables.old{{ $name }}[key])
        + variables.new{{ $name }}.filter(key, !(key in variables.old{{ $name }}))
    {{- end }}
  validations:
    - expression: variables.isHolder || !variables.isWorkload
      reason: Forbidden
      message: a pod may update only its own Lease
    - expression: >-
        !('holderIdentity' in variables.changedSpec)
        && object.metadata.?labels['cadenza.dev/allocation'] == oldObject.metadata.?labels['cadenza.dev/allocation']
      reason: Forbidden
      message: spec.holderIdentity and the label cadenza.dev/allocation cannot change
    - expression: >-
        variables.isHolder || (!('renewTime' in variables.changedSpec)
        && !variables.changedAnnotations.exists(key, key in variables.podsAnnotations))
      reason: Forbidden
      message: only the pod that holds this Lease may renew it or write its report
    - expression: >-
        !variables.isHolder || (variables.changedSpec.all(key, key == 'renewTime')
        && variables.changedAnnotations.all(key, key in variables.podsAnnotations)
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?generateName == oldObject.metadata.?generateName
        && dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences)
      reason: Forbidden
      message: a pod may change only spec.renewTime and the annotations cadenza.dev/renewal and cadenza.dev/report
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "cadenza.name" . }}-leases
  labels: {{- include "cadenza.labels" . | nindent 4 }}
spec:
  policyName: {{ include "cadenza.name" . }}-leases
  validationActions: [Deny]
