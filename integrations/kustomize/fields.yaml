# Generated from src/api by hack/generate. Do not edit.
commonAnnotations:
- create: true
  group: cadenza.dev
  kind: Allocation
  path: spec/pod/annotations
- create: true
  group: cadenza.dev
  kind: AllocationSet
  path: spec/template/spec/pod/annotations
- create: true
  group: cadenza.dev
  kind: CronAllocation
  path: spec/template/spec/pod/annotations
commonLabels:
- create: true
  group: cadenza.dev
  kind: Allocation
  path: spec/pod/labels
- create: true
  group: cadenza.dev
  kind: AllocationSet
  path: spec/template/spec/pod/labels
- create: true
  group: cadenza.dev
  kind: AllocationSet
  path: spec/volumeClaimTemplates[]/metadata/labels
- create: true
  group: cadenza.dev
  kind: CronAllocation
  path: spec/template/spec/pod/labels
- group: cadenza.dev
  kind: Allocation
  path: >-
    spec/pod/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution[]/podAffinityTerm/labelSelector/matchLabels
- group: cadenza.dev
  kind: Allocation
  path: >-
    spec/pod/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: Allocation
  path: >-
    spec/pod/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution[]/podAffinityTerm/labelSelector/matchLabels
- group: cadenza.dev
  kind: Allocation
  path: >-
    spec/pod/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: Allocation
  path: spec/pod/topologySpreadConstraints[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: Allocation
  path: >-
    spec/pod/volumes[]/projected/sources[]/clusterTrustBundle/labelSelector/matchLabels
- group: cadenza.dev
  kind: AllocationSet
  path: >-
    spec/template/spec/pod/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution[]/podAffinityTerm/labelSelector/matchLabels
- group: cadenza.dev
  kind: AllocationSet
  path: >-
    spec/template/spec/pod/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: AllocationSet
  path: >-
    spec/template/spec/pod/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution[]/podAffinityTerm/labelSelector/matchLabels
- group: cadenza.dev
  kind: AllocationSet
  path: >-
    spec/template/spec/pod/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: AllocationSet
  path: spec/template/spec/pod/topologySpreadConstraints[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: AllocationSet
  path: >-
    spec/template/spec/pod/volumes[]/projected/sources[]/clusterTrustBundle/labelSelector/matchLabels
- group: cadenza.dev
  kind: CronAllocation
  path: >-
    spec/template/spec/pod/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution[]/podAffinityTerm/labelSelector/matchLabels
- group: cadenza.dev
  kind: CronAllocation
  path: >-
    spec/template/spec/pod/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: CronAllocation
  path: >-
    spec/template/spec/pod/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution[]/podAffinityTerm/labelSelector/matchLabels
- group: cadenza.dev
  kind: CronAllocation
  path: >-
    spec/template/spec/pod/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: CronAllocation
  path: spec/template/spec/pod/topologySpreadConstraints[]/labelSelector/matchLabels
- group: cadenza.dev
  kind: CronAllocation
  path: >-
    spec/template/spec/pod/volumes[]/projected/sources[]/clusterTrustBundle/labelSelector/matchLabels
images:
- group: cadenza.dev
  kind: Allocation
  path: spec/tasks[]/image
- group: cadenza.dev
  kind: AllocationSet
  path: spec/template/spec/tasks[]/image
- group: cadenza.dev
  kind: CronAllocation
  path: spec/template/spec/tasks[]/image
nameReference:
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/configMap/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/projected/sources[]/configMap/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/env[]/valueFrom/configMapKeyRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/envFrom[]/configMapRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/configMap/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/projected/sources[]/configMap/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/env[]/valueFrom/configMapKeyRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/envFrom[]/configMapRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/configMap/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/projected/sources[]/configMap/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/env[]/valueFrom/configMapKeyRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/envFrom[]/configMapRef/name
  kind: ConfigMap
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/imagePullSecrets[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/cephfs/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/cinder/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/flexVolume/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/iscsi/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/projected/sources[]/secret/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/rbd/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/scaleIO/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/secret/secretName
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/storageos/secretRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/env[]/valueFrom/secretKeyRef/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/envFrom[]/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/imagePullSecrets[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/cephfs/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/cinder/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/flexVolume/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/iscsi/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/projected/sources[]/secret/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/rbd/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/scaleIO/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/secret/secretName
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/storageos/secretRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/env[]/valueFrom/secretKeyRef/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/envFrom[]/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/imagePullSecrets[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/cephfs/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/cinder/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/flexVolume/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/iscsi/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/projected/sources[]/secret/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/rbd/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/scaleIO/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/secret/secretName
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/storageos/secretRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/env[]/valueFrom/secretKeyRef/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/envFrom[]/secretRef/name
  kind: Secret
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/serviceAccountName
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/serviceAccountName
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/serviceAccountName
  kind: ServiceAccount
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/persistentVolumeClaim/claimName
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/volumes[]/persistentVolumeClaim/claimName
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/volumes[]/persistentVolumeClaim/claimName
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  kind: PersistentVolumeClaim
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/volumes[]/ephemeral/volumeClaimTemplate/spec/storageClassName
  - group: cadenza.dev
    kind: AllocationSet
    path: >-
      spec/template/spec/pod/volumes[]/ephemeral/volumeClaimTemplate/spec/storageClassName
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/volumeClaimTemplates[]/spec/storageClassName
  - group: cadenza.dev
    kind: CronAllocation
    path: >-
      spec/template/spec/pod/volumes[]/ephemeral/volumeClaimTemplate/spec/storageClassName
  kind: StorageClass
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/pod/priorityClassName
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/pod/priorityClassName
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/pod/priorityClassName
  kind: PriorityClass
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/serviceName
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  kind: Service
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  kind: Deployment
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  kind: StatefulSet
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  kind: Job
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  kind: Allocation
- fieldSpecs:
  - group: cadenza.dev
    kind: Allocation
    path: spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: Allocation
    path: spec/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: AllocationSet
    path: spec/template/spec/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/tasks[]/waitFor[]/name
  - group: cadenza.dev
    kind: CronAllocation
    path: spec/template/spec/waitFor[]/name
  - kind: HorizontalPodAutoscaler
    path: spec/scaleTargetRef/name
  - kind: ScaledObject
    path: spec/scaleTargetRef/name
  - kind: VerticalPodAutoscaler
    path: spec/targetRef/name
  kind: AllocationSet
replicas:
- create: true
  group: cadenza.dev
  kind: AllocationSet
  path: spec/replicas
templateLabels:
- create: true
  group: cadenza.dev
  kind: Allocation
  path: spec/pod/labels
- create: true
  group: cadenza.dev
  kind: AllocationSet
  path: spec/template/spec/pod/labels
- create: true
  group: cadenza.dev
  kind: AllocationSet
  path: spec/volumeClaimTemplates[]/metadata/labels
- create: true
  group: cadenza.dev
  kind: CronAllocation
  path: spec/template/spec/pod/labels
