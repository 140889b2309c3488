# README.md describes every value.

image:
  repository: cadenza.local/cadenza
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  install: true
  keep: true

namespaces: [] # all of them

supervisor:
  pullSecret: ""
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 64Mi}

gates:
  kinds:
    - {resource: configmaps}
    - {resource: persistentvolumeclaims}
    - {resource: pods}
    - {resource: services}
    - {resource: namespaces, clusterScoped: true}
    - {resource: nodes, clusterScoped: true}
    - {group: apiextensions.k8s.io, resource: customresourcedefinitions, clusterScoped: true}
    - {group: apps, resource: daemonsets}
    - {group: apps, resource: deployments}
    - {group: apps, resource: replicasets}
    - {group: apps, resource: statefulsets}
    - {group: batch, resource: cronjobs}
    - {group: batch, resource: jobs}
    - {group: cadenza.dev, resource: allocations}
    - {group: cadenza.dev, resource: allocationsets}
    - {group: discovery.k8s.io, resource: endpointslices}
    - {group: networking.k8s.io, resource: ingresses}
    - {group: policy, resource: poddisruptionbudgets}
  extraKinds: []

imageLookup:
  readPullSecrets: false
  pullSecretNames: []
  caConfigMap: ""

volumeRelease:
  drivers: []

replicas: 2
log:
  format: json
  level: info
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
env: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

podDisruptionBudget:
  enabled: true
flowSchema:
  enabled: true
  shares: 30
networkPolicy:
  enabled: false
  metricsFrom: []
  witnessFrom: []
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 53, protocol: TCP}
        - {port: 53, protocol: UDP}
objectMetrics:
  enabled: true
podMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {} # grafana_dashboard: "1"
