# Generated from src/api by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: allocationsets.cadenza.dev
spec:
  group: cadenza.dev
  names:
    kind: AllocationSet
    plural: allocationsets
    shortNames:
    - allocset
    singular: allocationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Desired
      priority: 0
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      priority: 0
      type: integer
    - jsonPath: .status.updatedReplicas
      name: Updated
      priority: 0
      type: integer
    - jsonPath: .status.reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.stableRevision
      name: Stable
      priority: 1
      type: string
    - jsonPath: .status.updateRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An AllocationSet runs replicas of an Allocation, each with a stable index, hostname and claims. It proves a new revision first, runs its migration once, and then rolls it out within a budget.
        properties:
          spec:
            description: How many replicas to run, what each runs, and how they are updated. An edit of template, serviceName or update.runOnce, or of the names of the claim templates, is a new revision, and rolls.
            properties:
              claimRetention:
                description: What becomes of a replica's claims when the replica goes.
                properties:
                  whenDeleted:
                    description: "When the set is deleted. Default: Retain."
                    enum:
                    - Retain
                    - Delete
                    type: string
                  whenScaled:
                    description: "When replicas is lowered. Default: Retain."
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
              replicas:
                default: 1
                description: "How many replicas there should be. Replica i is the Allocation NAME-i. Leave it out if an autoscaler sets it. Default: 1."
                format: int64
                maximum: 1000.0
                minimum: 0.0
                type: integer
              revisionHistoryLimit:
                description: "How many earlier revisions are kept, to go back to. Default: 10."
                format: int64
                maximum: 100.0
                minimum: 0.0
                type: integer
              selector:
                description: "Refused: it is not needed, since a set knows its replicas by name; remove it."
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: is not needed, since a set knows its replicas by name; remove it
                  reason: FieldValueForbidden
                  rule: "false"
              serviceName:
                description: The pods' subdomain. With a headless Service of this name, DNS knows each replica as NAME-i.SERVICE.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits and '-', with a letter or digit at each end
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              startOrder:
                description: "With Ordered, a new replica waits for the one before it to be ready, and the last is the first to stop. Default: Parallel."
                enum:
                - Parallel
                - Ordered
                type: string
              template:
                description: What each replica runs.
                properties:
                  metadata:
                    description: "Refused: it has no effect; move its labels and annotations to spec.template.spec.pod."
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: has no effect; move its labels and annotations to spec.template.spec.pod
                      reason: FieldValueForbidden
                      rule: "false"
                  spec:
                    description: An Allocation's spec, of type Service.
                    properties:
                      disconnect:
                        description: "Makes a pod that is cut off from the API server stop itself, so that it can be replaced with no overlap. Default: off."
                        properties:
                          grace:
                            description: "Whatever still runs this much later is killed. Default: 10s."
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a duration of at least 1s and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: type(self) == string && self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          outageTolerance:
                            description: "How long past its last heartbeat the pod may run while the controllers cannot reach the API server either. It needs UDP egress to them, and a stopAfter of at least 10s. Default: not at all."
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 10s and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('10s') && duration(self) <= duration('8760h')
                          stopAfter:
                            description: The pod begins its ordered stop this long after its last good heartbeat.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a duration of at least 5s and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: type(self) == string && self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('5s') && duration(self) <= duration('8760h')
                        required:
                        - stopAfter
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .stopAfter
                          message: must be at least 10s with outageTolerance, so that the witnesses notice an outage in time; raise it
                          rule: "!has(self.outageTolerance) || duration(self.stopAfter) >= duration('10s')"
                        - fieldPath: .outageTolerance
                          message: must be longer than stopAfter to have any effect; raise it, or remove it
                          rule: "!has(self.outageTolerance) || duration(self.outageTolerance) > duration(self.stopAfter)"
                      pod:
                        description: The pod's labels and annotations, and the fields of a Kubernetes PodSpec that Cadenza does not own.
                        properties:
                          activeDeadlineSeconds:
                            description: Optional duration in seconds the pod may be active on the node relative to StartTime before the system will actively try to mark it failed and kill associated containers.
                            format: int64
                            minimum: 1.0
                            type: integer
                          affinity:
                            description: If specified, the pod's scheduling constraints
                            properties:
                              nodeAffinity:
                                description: Describes node affinity scheduling rules for the pod.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions.
                                    items:
                                      description: An empty preferred scheduling term matches all objects with implicit weight 0 (i.e. it's a no-op).
                                      properties:
                                        preference:
                                          description: A node selector term, associated with the corresponding weight.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        weight:
                                          description: Weight associated with matching the corresponding nodeSelectorTerm, in the range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - preference
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: If the affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node.
                                    properties:
                                      nodeSelectorTerms:
                                        description: Required.
                                        items:
                                          description: A null or empty node selector term matches no objects.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        type: array
                                    required:
                                    - nodeSelectorTerms
                                    type: object
                                type: object
                              podAffinity:
                                description: Describes pod affinity scheduling rules (e.g. co-locate this pod in the same node, zone, etc.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions.
                                    items:
                                      description: The weights of all of the matched WeightedPodAffinityTerm fields are added per-node to find the most preferred node(s)
                                      properties:
                                        podAffinityTerm:
                                          description: Required.
                                          properties:
                                            labelSelector:
                                              description: A label query over a set of resources, in this case pods.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            matchLabelKeys:
                                              description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: A label query over the set of namespaces that the term applies to.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            namespaces:
                                              description: namespaces specifies a static list of namespace names that the term applies to.
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: If the affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node.
                                    items:
                                      description: Defines a set of pods (namely those matching the labelSelector relative to the given namespace(s)) that this pod should be co-located (affinity) or not co-located (anti-affinity) with, where co-located is defined as running on a node whose value of the label with key <topologyKey> matches that of any node on which a pod of the set of pods is running
                                      properties:
                                        labelSelector:
                                          description: A label query over a set of resources, in this case pods.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: A label query over the set of namespaces that the term applies to.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: namespaces specifies a static list of namespace names that the term applies to.
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                              podAntiAffinity:
                                description: Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in the same node, zone, etc.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: The scheduler will prefer to schedule pods to nodes that satisfy the anti-affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions.
                                    items:
                                      description: The weights of all of the matched WeightedPodAffinityTerm fields are added per-node to find the most preferred node(s)
                                      properties:
                                        podAffinityTerm:
                                          description: Required.
                                          properties:
                                            labelSelector:
                                              description: A label query over a set of resources, in this case pods.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            matchLabelKeys:
                                              description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: A label query over the set of namespaces that the term applies to.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            namespaces:
                                              description: namespaces specifies a static list of namespace names that the term applies to.
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: If the anti-affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node.
                                    items:
                                      description: Defines a set of pods (namely those matching the labelSelector relative to the given namespace(s)) that this pod should be co-located (affinity) or not co-located (anti-affinity) with, where co-located is defined as running on a node whose value of the label with key <topologyKey> matches that of any node on which a pod of the set of pods is running
                                      properties:
                                        labelSelector:
                                          description: A label query over a set of resources, in this case pods.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: A label query over the set of namespaces that the term applies to.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: namespaces specifies a static list of namespace names that the term applies to.
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                            type: object
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations for the pod.
                            type: object
                            x-kubernetes-validations:
                            - message: keys under cadenza.dev/ are set by Cadenza; use another prefix
                              rule: self.all(key, !key.startsWith('cadenza.dev/'))
                          automountServiceAccountToken:
                            description: AutomountServiceAccountToken indicates whether a service account token should be automatically mounted.
                            type: boolean
                          containers:
                            description: "Refused: it is set by Cadenza; list the containers under spec.template.spec.tasks."
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            x-kubernetes-validations:
                            - message: is set by Cadenza; list the containers under spec.template.spec.tasks
                              reason: FieldValueForbidden
                              rule: "false"
                          dnsConfig:
                            description: Specifies the DNS parameters of a pod.
                            properties:
                              nameservers:
                                description: A list of DNS name server IP addresses.
                                items:
                                  type: string
                                type: array
                              options:
                                description: A list of DNS resolver options.
                                items:
                                  description: PodDNSConfigOption defines DNS resolver options of a pod.
                                  properties:
                                    name:
                                      description: Name is this DNS resolver option's name.
                                      type: string
                                    value:
                                      description: Value is this DNS resolver option's value.
                                      type: string
                                  type: object
                                type: array
                              searches:
                                description: A list of DNS search domains for host-name lookup.
                                items:
                                  type: string
                                type: array
                            type: object
                          dnsPolicy:
                            description: Set DNS policy for the pod.
                            type: string
                          enableServiceLinks:
                            description: EnableServiceLinks indicates whether information about services should be injected into pod's environment variables, matching the syntax of Docker links.
                            type: boolean
                          ephemeralContainers:
                            description: "Refused: it cannot be set on a new pod; use kubectl debug."
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            x-kubernetes-validations:
                            - message: cannot be set on a new pod; use kubectl debug
                              reason: FieldValueForbidden
                              rule: "false"
                          evictionResponders:
                            description: evictionResponders reference responders that react to Evictions based on EvictionRequests.
                            items:
                              description: EvictionResponder allows you to specify the responder reacting to an Eviction.
                              properties:
                                name:
                                  description: name allows you to identify the responder responding to the Eviction.
                                  type: string
                                priority:
                                  description: priority for this responder.
                                  format: int32
                                  type: integer
                              required:
                              - name
                              - priority
                              type: object
                            type: array
                          hostAliases:
                            description: HostAliases is an optional list of hosts and IPs that will be injected into the pod's hosts file if specified.
                            items:
                              description: HostAlias holds the mapping between IP and hostnames that will be injected as an entry in the pod's hosts file.
                              properties:
                                hostnames:
                                  description: Hostnames for the above IP address.
                                  items:
                                    type: string
                                  type: array
                                ip:
                                  description: IP address of the host file entry.
                                  type: string
                              required:
                              - ip
                              type: object
                            type: array
                          hostIPC:
                            description: Use the host's ipc namespace.
                            type: boolean
                          hostNetwork:
                            description: Host networking requested for this pod.
                            type: boolean
                          hostPID:
                            description: Use the host's pid namespace.
                            type: boolean
                          hostUsers:
                            description: Use the host's user namespace.
                            type: boolean
                          hostname:
                            description: Specifies the hostname of the Pod If not specified, the pod's hostname will be set to a system-defined value.
                            type: string
                            x-kubernetes-validations:
                            - message: is set to each replica's name; remove it
                              rule: "false"
                          hostnameOverride:
                            description: HostnameOverride specifies an explicit override for the pod's hostname as perceived by the pod.
                            type: string
                          imagePullSecrets:
                            description: ImagePullSecrets is an optional list of references to secrets in the same namespace to use for pulling any of the images used by this PodSpec.
                            items:
                              description: LocalObjectReference contains enough information to let you locate the referenced object inside the same namespace.
                              properties:
                                name:
                                  description: Name of the referent.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          initContainers:
                            description: "Refused: it is set by Cadenza; list them under spec.template.spec.tasks with hook: Prestart, and keep their order by giving each but the first after: [{task: PREVIOUS, state: Succeeded}]. One with restartPolicy: Always takes sidecar: true, and is awaited as Started, or as Healthy if it has a startupProbe."
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            x-kubernetes-validations:
                            - message: "is set by Cadenza; list them under spec.template.spec.tasks with hook: Prestart, and keep their order by giving each but the first after: [{task: PREVIOUS, state: Succeeded}]. One with restartPolicy: Always takes sidecar: true, and is awaited as Started, or as Healthy if it has a startupProbe"
                              reason: FieldValueForbidden
                              rule: "false"
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels for the pod, by which a Kubernetes Service can select it.
                            type: object
                            x-kubernetes-validations:
                            - message: keys under cadenza.dev/ are set by Cadenza; use another prefix
                              rule: self.all(key, !key.startsWith('cadenza.dev/'))
                          nodeName:
                            description: "Refused: it bypasses the scheduler; use nodeSelector with kubernetes.io/hostname."
                            type: string
                            x-kubernetes-validations:
                            - message: bypasses the scheduler; use nodeSelector with kubernetes.io/hostname
                              reason: FieldValueForbidden
                              rule: "false"
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: NodeSelector is a selector which must be true for the pod to fit on a node.
                            type: object
                          os:
                            description: Specifies the OS of the containers in the pod.
                            properties:
                              name:
                                description: Name is the name of the operating system.
                                type: string
                            required:
                            - name
                            type: object
                          overhead:
                            additionalProperties:
                              description: Quantity is a fixed-point representation of a number.
                              pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            description: Overhead represents the resource overhead associated with running a pod for a given RuntimeClass.
                            type: object
                          preemptionPolicy:
                            description: PreemptionPolicy is the Policy for preempting pods with lower priority.
                            type: string
                          priority:
                            description: The priority value.
                            format: int32
                            type: integer
                          priorityClassName:
                            description: If specified, indicates the pod's priority.
                            type: string
                          readinessGates:
                            description: If specified, all readiness gates will be evaluated for pod readiness.
                            items:
                              description: PodReadinessGate contains the reference to a pod condition
                              properties:
                                conditionType:
                                  description: ConditionType refers to a condition in the pod's condition list with matching type.
                                  type: string
                              required:
                              - conditionType
                              type: object
                            type: array
                          resourceClaims:
                            description: ResourceClaims defines which ResourceClaims must be allocated and reserved before the Pod is allowed to start.
                            items:
                              description: PodResourceClaim references exactly one ResourceClaim, either directly or by naming a ResourceClaimTemplate which is then turned into a ResourceClaim for the pod.
                              properties:
                                name:
                                  description: Name uniquely identifies this resource claim inside the pod.
                                  type: string
                                resourceClaimName:
                                  description: ResourceClaimName is the name of a ResourceClaim object in the same namespace as this pod.
                                  type: string
                                resourceClaimTemplateName:
                                  description: ResourceClaimTemplateName is the name of a ResourceClaimTemplate object in the same namespace as this pod.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          resources:
                            description: Resources is the total amount of CPU and Memory resources required by all containers in the pod.
                            properties:
                              claims:
                                description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.
                                items:
                                  description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                  properties:
                                    name:
                                      description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used.
                                      type: string
                                    request:
                                      description: Request is the name chosen for a request in the referenced claim.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  description: Quantity is a fixed-point representation of a number.
                                  pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Limits describes the maximum amount of compute resources allowed.
                                type: object
                              requests:
                                additionalProperties:
                                  description: Quantity is a fixed-point representation of a number.
                                  pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Requests describes the minimum amount of compute resources required.
                                type: object
                            type: object
                          restartPolicy:
                            description: "Refused: it is set by Cadenza; use spec.template.spec.type and spec.template.spec.restart."
                            type: string
                            x-kubernetes-validations:
                            - message: is set by Cadenza; use spec.template.spec.type and spec.template.spec.restart
                              reason: FieldValueForbidden
                              rule: "false"
                          runtimeClassName:
                            description: RuntimeClassName refers to a RuntimeClass object in the node.k8s.io group, which should be used to run this pod.
                            type: string
                          schedulerName:
                            description: If specified, the pod will be dispatched by specified scheduler.
                            type: string
                          schedulingGates:
                            description: SchedulingGates is an opaque list of values that if specified will block scheduling the pod.
                            items:
                              description: PodSchedulingGate is associated to a Pod to guard its scheduling.
                              properties:
                                name:
                                  description: Name of the scheduling gate.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          schedulingGroup:
                            description: SchedulingGroup provides a reference to the immediate scheduling runtime grouping object that this Pod belongs to.
                            properties:
                              podGroupName:
                                description: PodGroupName specifies the name of the standalone PodGroup object that represents the runtime instance of this group.
                                type: string
                            type: object
                          securityContext:
                            description: SecurityContext holds pod-level security attributes and common container settings.
                            properties:
                              appArmorProfile:
                                description: appArmorProfile is the AppArmor options to use by the containers in this pod.
                                properties:
                                  localhostProfile:
                                    description: localhostProfile indicates a profile loaded on the node that should be used.
                                    type: string
                                  type:
                                    description: type indicates which kind of AppArmor profile will be applied.
                                    type: string
                                required:
                                - type
                                type: object
                              fsGroup:
                                description: A special supplemental group that applies to all containers in a pod.
                                format: int64
                                type: integer
                              fsGroupChangePolicy:
                                description: fsGroupChangePolicy defines behavior of changing ownership and permission of the volume before being exposed inside Pod.
                                type: string
                              runAsGroup:
                                description: The GID to run the entrypoint of the container process.
                                format: int64
                                type: integer
                              runAsNonRoot:
                                description: Indicates that the container must run as a non-root user.
                                type: boolean
                              runAsUser:
                                description: The UID to run the entrypoint of the container process.
                                format: int64
                                type: integer
                              seLinuxChangePolicy:
                                description: seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the Pod.
                                type: string
                              seLinuxOptions:
                                description: The SELinux context to be applied to all containers.
                                properties:
                                  level:
                                    description: Level is SELinux level label that applies to the container.
                                    type: string
                                  role:
                                    description: Role is a SELinux role label that applies to the container.
                                    type: string
                                  type:
                                    description: Type is a SELinux type label that applies to the container.
                                    type: string
                                  user:
                                    description: User is a SELinux user label that applies to the container.
                                    type: string
                                type: object
                              seccompProfile:
                                description: The seccomp options to use by the containers in this pod.
                                properties:
                                  localhostProfile:
                                    description: localhostProfile indicates a profile defined in a file on the node should be used.
                                    type: string
                                  type:
                                    description: type indicates which kind of seccomp profile will be applied.
                                    type: string
                                required:
                                - type
                                type: object
                              supplementalGroups:
                                description: A list of groups applied to the first process run in each container, in addition to the container's primary GID and fsGroup (if specified).
                                items:
                                  format: int64
                                  type: integer
                                type: array
                              supplementalGroupsPolicy:
                                description: Defines how supplemental groups of the first container processes are calculated.
                                type: string
                              sysctls:
                                description: Sysctls hold a list of namespaced sysctls used for the pod.
                                items:
                                  description: Sysctl defines a kernel parameter to be set
                                  properties:
                                    name:
                                      description: Name of a property to set
                                      type: string
                                    value:
                                      description: Value of a property to set
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              windowsOptions:
                                description: The Windows specific settings applied to all containers.
                                properties:
                                  gmsaCredentialSpec:
                                    description: GMSACredentialSpec is where the GMSA admission webhook (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named by the GMSACredentialSpecName field.
                                    type: string
                                  gmsaCredentialSpecName:
                                    description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                    type: string
                                  hostProcess:
                                    description: HostProcess determines if a container should be run as a 'Host Process' container.
                                    type: boolean
                                  runAsUserName:
                                    description: The UserName in Windows to run the entrypoint of the container process.
                                    type: string
                                type: object
                            type: object
                          serviceAccount:
                            description: DeprecatedServiceAccount is a deprecated alias for ServiceAccountName.
                            type: string
                          serviceAccountName:
                            description: ServiceAccountName is the name of the ServiceAccount to use to run this pod.
                            type: string
                          setHostnameAsFQDN:
                            description: If true the pod's hostname will be configured as the pod's FQDN, rather than the leaf name (the default).
                            type: boolean
                          shareProcessNamespace:
                            description: Share a single process namespace between all of the containers in a pod.
                            type: boolean
                          subdomain:
                            description: If specified, the fully qualified Pod hostname will be "<hostname>.<subdomain>.<pod namespace>.svc.<cluster domain>".
                            type: string
                          terminationGracePeriodSeconds:
                            description: The killTimeout of every task that has none of its own.
                            format: int64
                            minimum: 0.0
                            type: integer
                          tolerations:
                            description: If specified, the pod's tolerations.
                            items:
                              description: The pod this Toleration is attached to tolerates any taint that matches the triple <key,value,effect> using the matching operator <operator>.
                              properties:
                                effect:
                                  description: Effect indicates the taint effect to match.
                                  type: string
                                key:
                                  description: Key is the taint key that the toleration applies to.
                                  type: string
                                operator:
                                  description: Operator represents a key's relationship to the value.
                                  type: string
                                tolerationSeconds:
                                  description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint.
                                  format: int64
                                  type: integer
                                value:
                                  description: Value is the taint value the toleration matches to.
                                  type: string
                              type: object
                            type: array
                          topologySpreadConstraints:
                            description: TopologySpreadConstraints describes how a group of pods ought to spread across topology domains.
                            items:
                              description: TopologySpreadConstraint specifies how to spread matching pods among the given topology.
                              properties:
                                labelSelector:
                                  description: LabelSelector is used to find matching pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: MatchLabelKeys is a set of pod label keys to select the pods over which spreading will be calculated.
                                  items:
                                    type: string
                                  type: array
                                maxSkew:
                                  description: MaxSkew describes the degree to which pods may be unevenly distributed.
                                  format: int32
                                  type: integer
                                minDomains:
                                  description: MinDomains indicates a minimum number of eligible domains.
                                  format: int32
                                  type: integer
                                nodeAffinityPolicy:
                                  description: NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew.
                                  type: string
                                nodeTaintsPolicy:
                                  description: NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew.
                                  type: string
                                topologyKey:
                                  description: TopologyKey is the key of node labels.
                                  type: string
                                whenUnsatisfiable:
                                  description: WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint.
                                  type: string
                              required:
                              - maxSkew
                              - topologyKey
                              - whenUnsatisfiable
                              type: object
                            type: array
                          volumes:
                            description: List of volumes that can be mounted by containers belonging to the pod.
                            items:
                              description: Volume represents a named volume in a pod that may be accessed by any container in the pod.
                              properties:
                                awsElasticBlockStore:
                                  description: awsElasticBlockStore represents an AWS Disk resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type of the volume that you want to mount.
                                      type: string
                                    partition:
                                      description: partition is the partition in the volume that you want to mount.
                                      format: int32
                                      type: integer
                                    readOnly:
                                      description: readOnly value true will force the readOnly setting in VolumeMounts.
                                      type: boolean
                                    volumeID:
                                      description: volumeID is unique ID of the persistent disk resource in AWS (Amazon EBS volume).
                                      type: string
                                  required:
                                  - volumeID
                                  type: object
                                azureDisk:
                                  description: azureDisk represents an Azure Data Disk mount on the host and bind mount to the pod.
                                  properties:
                                    cachingMode:
                                      description: "cachingMode is the Host Caching mode: None, Read Only, Read Write."
                                      type: string
                                    diskName:
                                      description: diskName is the Name of the data disk in the blob storage
                                      type: string
                                    diskURI:
                                      description: diskURI is the URI of data disk in the blob storage
                                      type: string
                                    fsType:
                                      description: fsType is Filesystem type to mount.
                                      type: string
                                    kind:
                                      description: "kind expected values are Shared: multiple blob disks per storage account Dedicated: single blob disk per storage account Managed: azure managed data disk (only in managed availability set)."
                                      type: string
                                    readOnly:
                                      description: readOnly Defaults to false (read/write).
                                      type: boolean
                                  required:
                                  - diskName
                                  - diskURI
                                  type: object
                                azureFile:
                                  description: azureFile represents an Azure File Service mount on the host and bind mount to the pod.
                                  properties:
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    secretName:
                                      description: secretName is the name of secret that contains Azure Storage Account Name and Key
                                      type: string
                                    shareName:
                                      description: shareName is the azure share Name
                                      type: string
                                  required:
                                  - secretName
                                  - shareName
                                  type: object
                                cephfs:
                                  description: cephFS represents a Ceph FS mount on the host that shares a pod's lifetime.
                                  properties:
                                    monitors:
                                      description: "monitors is Required: Monitors is a collection of Ceph monitors More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it"
                                      items:
                                        type: string
                                      type: array
                                    path:
                                      description: "path is Optional: Used as the mounted root, rather than the full Ceph tree, default is /"
                                      type: string
                                    readOnly:
                                      description: "readOnly is Optional: Defaults to false (read/write)."
                                      type: boolean
                                    secretFile:
                                      description: "secretFile is Optional: SecretFile is the path to key ring for User, default is /etc/ceph/user.secret More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it"
                                      type: string
                                    secretRef:
                                      description: "secretRef is Optional: SecretRef is reference to the authentication secret for User, default is empty."
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    user:
                                      description: "user is optional: User is the rados user name, default is admin More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it"
                                      type: string
                                  required:
                                  - monitors
                                  type: object
                                cinder:
                                  description: cinder represents a cinder volume attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    secretRef:
                                      description: "secretRef is optional: points to a secret object containing parameters used to connect to OpenStack."
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    volumeID:
                                      description: volumeID used to identify the volume in cinder.
                                      type: string
                                  required:
                                  - volumeID
                                  type: object
                                configMap:
                                  description: configMap represents a configMap that should populate this volume
                                  properties:
                                    defaultMode:
                                      description: "defaultMode is optional: mode bits used to set permissions on created files by default."
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: "defaultUser is Optional: The owner UID of the created files by default."
                                      format: int64
                                      type: integer
                                    items:
                                      description: items if unspecified, each key-value pair in the Data field of the referenced ConfigMap will be projected into the volume as a file whose name is the key and content is the value.
                                      items:
                                        description: Maps a string key to a path within a volume.
                                        properties:
                                          key:
                                            description: key is the key to project.
                                            type: string
                                          mode:
                                            description: "mode is Optional: mode bits used to set permissions on this file."
                                            format: int32
                                            type: integer
                                          path:
                                            description: path is the relative path of the file to map the key to.
                                            type: string
                                          user:
                                            description: "user is Optional: The owner UID of the created file."
                                            format: int64
                                            type: integer
                                        required:
                                        - key
                                        - path
                                        type: object
                                      type: array
                                    name:
                                      description: Name of the referent.
                                      type: string
                                    optional:
                                      description: optional specify whether the ConfigMap or its keys must be defined
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                                csi:
                                  description: csi (Container Storage Interface) represents ephemeral storage that is handled by certain external CSI drivers.
                                  properties:
                                    driver:
                                      description: driver is the name of the CSI driver that handles this volume.
                                      type: string
                                    fsType:
                                      description: fsType to mount.
                                      type: string
                                    nodePublishSecretRef:
                                      description: nodePublishSecretRef is a reference to the secret object containing sensitive information to pass to the CSI driver to complete the CSI NodePublishVolume and NodeUnpublishVolume calls.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    readOnly:
                                      description: readOnly specifies a read-only configuration for the volume.
                                      type: boolean
                                    volumeAttributes:
                                      additionalProperties:
                                        type: string
                                      description: volumeAttributes stores driver-specific properties that are passed to the CSI driver.
                                      type: object
                                  required:
                                  - driver
                                  type: object
                                downwardAPI:
                                  description: downwardAPI represents downward API about the pod that should populate this volume
                                  properties:
                                    defaultMode:
                                      description: "Optional: mode bits to use on created files by default."
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: "defaultUser is Optional: The owner UID of the created files by default."
                                      format: int64
                                      type: integer
                                    items:
                                      description: Items is a list of downward API volume file
                                      items:
                                        description: DownwardAPIVolumeFile represents information to create the file containing the pod field
                                        properties:
                                          fieldRef:
                                            description: "Required: Selects a field of the pod: only annotations, labels, name, namespace and uid are supported."
                                            properties:
                                              apiVersion:
                                                description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                type: string
                                              fieldPath:
                                                description: Path of the field to select in the specified API version.
                                                type: string
                                            required:
                                            - fieldPath
                                            type: object
                                          mode:
                                            description: "Optional: mode bits used to set permissions on this file, must be an octal value between 0000 and 0777 or a decimal value between 0 and 511."
                                            format: int32
                                            type: integer
                                          path:
                                            description: "Required: Path is the relative path name of the file to be created."
                                            type: string
                                          resourceFieldRef:
                                            description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported."
                                            properties:
                                              containerName:
                                                description: "Container name: required for volumes, optional for env vars"
                                                type: string
                                              divisor:
                                                description: Specifies the output format of the exposed resources, defaults to "1"
                                                pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                                x-kubernetes-preserve-unknown-fields: true
                                              resource:
                                                description: "Required: resource to select"
                                                type: string
                                            required:
                                            - resource
                                            type: object
                                          user:
                                            description: "user is Optional: The owner UID of the created file."
                                            format: int64
                                            type: integer
                                        required:
                                        - path
                                        type: object
                                      type: array
                                  type: object
                                emptyDir:
                                  description: emptyDir represents a temporary directory that shares a pod's lifetime.
                                  properties:
                                    medium:
                                      description: medium represents what type of storage medium should back this directory.
                                      type: string
                                    mode:
                                      description: mode specifies the permission bits for the emptyDir directory, in numeric notation (e.g., 0755, 01777).
                                      format: int32
                                      type: integer
                                    sizeLimit:
                                      description: sizeLimit is the total amount of local storage required for this EmptyDir volume.
                                      pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                ephemeral:
                                  description: ephemeral represents a volume that is handled by a cluster storage driver.
                                  properties:
                                    volumeClaimTemplate:
                                      description: Will be used to create a stand-alone PVC to provision the volume.
                                      properties:
                                        metadata:
                                          description: May contain labels and annotations that will be copied into the PVC when creating it.
                                          properties:
                                            annotations:
                                              additionalProperties:
                                                type: string
                                              description: Annotations is an unstructured key value map stored with a resource that may be set by external tools to store and retrieve arbitrary metadata.
                                              type: object
                                            creationTimestamp:
                                              description: CreationTimestamp is a timestamp representing the server time when this object was created.
                                              format: date-time
                                              type: string
                                            deletionGracePeriodSeconds:
                                              description: Number of seconds allowed for this object to gracefully terminate before it will be removed from the system.
                                              format: int64
                                              type: integer
                                            deletionTimestamp:
                                              description: DeletionTimestamp is RFC 3339 date and time at which this resource will be deleted.
                                              format: date-time
                                              type: string
                                            finalizers:
                                              description: Must be empty before the object is deleted from the registry.
                                              items:
                                                type: string
                                              type: array
                                            generateName:
                                              description: GenerateName is an optional prefix, used by the server, to generate a unique name ONLY IF the Name field has not been provided.
                                              type: string
                                            generation:
                                              description: A sequence number representing a specific generation of the desired state.
                                              format: int64
                                              type: integer
                                            labels:
                                              additionalProperties:
                                                type: string
                                              description: Map of string keys and values that can be used to organize and categorize (scope and select) objects.
                                              type: object
                                            managedFields:
                                              description: ManagedFields maps workflow-id and version to the set of fields that are managed by that workflow.
                                              items:
                                                description: ManagedFieldsEntry is a workflow-id, a FieldSet and the group version of the resource that the fieldset applies to.
                                                properties:
                                                  apiVersion:
                                                    description: APIVersion defines the version of this resource that this field set applies to.
                                                    type: string
                                                  fieldsType:
                                                    description: FieldsType is the discriminator for the different fields format and version.
                                                    type: string
                                                  fieldsV1:
                                                    description: FieldsV1 holds the first JSON version format as described in the "FieldsV1" type.
                                                    type: object
                                                  manager:
                                                    description: Manager is an identifier of the workflow managing these fields.
                                                    type: string
                                                  operation:
                                                    description: Operation is the type of operation which lead to this ManagedFieldsEntry being created.
                                                    type: string
                                                  subresource:
                                                    description: Subresource is the name of the subresource used to update that object, or empty string if the object was updated through the main resource.
                                                    type: string
                                                  time:
                                                    description: Time is the timestamp of when the ManagedFields entry was added.
                                                    format: date-time
                                                    type: string
                                                type: object
                                              type: array
                                            name:
                                              description: Name must be unique within a namespace.
                                              type: string
                                            namespace:
                                              description: Namespace defines the space within which each name must be unique.
                                              type: string
                                            ownerReferences:
                                              description: List of objects depended by this object.
                                              items:
                                                description: OwnerReference contains enough information to let you identify an owning object.
                                                properties:
                                                  apiVersion:
                                                    description: API version of the referent.
                                                    type: string
                                                  blockOwnerDeletion:
                                                    description: If true, AND if the owner has the "foregroundDeletion" finalizer, then the owner cannot be deleted from the key-value store until this reference is removed.
                                                    type: boolean
                                                  controller:
                                                    description: If true, this reference points to the managing controller.
                                                    type: boolean
                                                  kind:
                                                    description: Kind of the referent.
                                                    type: string
                                                  name:
                                                    description: Name of the referent.
                                                    type: string
                                                  uid:
                                                    description: UID of the referent.
                                                    type: string
                                                required:
                                                - apiVersion
                                                - kind
                                                - name
                                                - uid
                                                type: object
                                              type: array
                                            resourceVersion:
                                              description: An opaque value that represents the internal version of this object that can be used by clients to determine when objects have changed.
                                              type: string
                                            selfLink:
                                              description: "Deprecated: selfLink is a legacy read-only field that is no longer populated by the system."
                                              type: string
                                            uid:
                                              description: UID is the unique in time and space value for this object.
                                              type: string
                                          type: object
                                        spec:
                                          description: The specification for the PersistentVolumeClaim.
                                          properties:
                                            accessModes:
                                              description: accessModes contains the desired access modes the volume should have.
                                              items:
                                                type: string
                                              type: array
                                            dataSource:
                                              description: "dataSource field can be used to specify either: * An existing VolumeSnapshot object (snapshot.storage.k8s.io/VolumeSnapshot) * An existing PVC (PersistentVolumeClaim) If the provisioner or an external controller can support the specified data source, it will create a new volume based on the contents of the specified data source."
                                              properties:
                                                apiGroup:
                                                  description: APIGroup is the group for the resource being referenced.
                                                  type: string
                                                kind:
                                                  description: Kind is the type of resource being referenced
                                                  type: string
                                                name:
                                                  description: Name is the name of resource being referenced
                                                  type: string
                                              required:
                                              - kind
                                              - name
                                              type: object
                                            dataSourceRef:
                                              description: dataSourceRef specifies the object from which to populate the volume with data, if a non-empty volume is desired.
                                              properties:
                                                apiGroup:
                                                  description: APIGroup is the group for the resource being referenced.
                                                  type: string
                                                kind:
                                                  description: Kind is the type of resource being referenced
                                                  type: string
                                                name:
                                                  description: Name is the name of resource being referenced
                                                  type: string
                                                namespace:
                                                  description: Namespace is the namespace of resource being referenced Note that when a namespace is specified, a gateway.networking.k8s.io/ReferenceGrant object is required in the referent namespace to allow that namespace's owner to accept the reference.
                                                  type: string
                                              required:
                                              - kind
                                              - name
                                              type: object
                                            resources:
                                              description: resources represents the minimum resources the volume should have.
                                              properties:
                                                limits:
                                                  additionalProperties:
                                                    description: Quantity is a fixed-point representation of a number.
                                                    pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  description: Limits describes the maximum amount of compute resources allowed.
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    description: Quantity is a fixed-point representation of a number.
                                                    pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  description: Requests describes the minimum amount of compute resources required.
                                                  type: object
                                              type: object
                                            selector:
                                              description: selector is a label query over volumes to consider for binding.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            storageClassName:
                                              description: storageClassName is the name of the StorageClass required by the claim.
                                              type: string
                                            volumeAttributesClassName:
                                              description: volumeAttributesClassName may be used to set the VolumeAttributesClass used by this claim.
                                              type: string
                                            volumeMode:
                                              description: volumeMode defines what type of volume is required by the claim.
                                              type: string
                                            volumeName:
                                              description: volumeName is the binding reference to the PersistentVolume backing this claim.
                                              type: string
                                          type: object
                                      required:
                                      - spec
                                      type: object
                                  type: object
                                fc:
                                  description: fc represents a Fibre Channel resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    lun:
                                      description: "lun is Optional: FC target lun number"
                                      format: int32
                                      type: integer
                                    readOnly:
                                      description: "readOnly is Optional: Defaults to false (read/write)."
                                      type: boolean
                                    targetWWNs:
                                      description: "targetWWNs is Optional: FC target worldwide names (WWNs)"
                                      items:
                                        type: string
                                      type: array
                                    wwids:
                                      description: "wwids Optional: FC volume world wide identifiers (wwids) Either wwids or combination of targetWWNs and lun must be set, but not both simultaneously."
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                flexVolume:
                                  description: flexVolume represents a generic volume resource that is provisioned/attached using an exec based plugin.
                                  properties:
                                    driver:
                                      description: driver is the name of the driver to use for this volume.
                                      type: string
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    options:
                                      additionalProperties:
                                        type: string
                                      description: "options is Optional: this field holds extra command options if any."
                                      type: object
                                    readOnly:
                                      description: "readOnly is Optional: defaults to false (read/write)."
                                      type: boolean
                                    secretRef:
                                      description: "secretRef is Optional: secretRef is reference to the secret object containing sensitive information to pass to the plugin scripts."
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                  required:
                                  - driver
                                  type: object
                                flocker:
                                  description: flocker represents a Flocker volume attached to a kubelet's host machine.
                                  properties:
                                    datasetName:
                                      description: datasetName is Name of the dataset stored as metadata -> name on the dataset for Flocker should be considered as deprecated
                                      type: string
                                    datasetUUID:
                                      description: datasetUUID is the UUID of the dataset.
                                      type: string
                                  type: object
                                gcePersistentDisk:
                                  description: gcePersistentDisk represents a GCE Disk resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    fsType:
                                      description: fsType is filesystem type of the volume that you want to mount.
                                      type: string
                                    partition:
                                      description: partition is the partition in the volume that you want to mount.
                                      format: int32
                                      type: integer
                                    pdName:
                                      description: pdName is unique name of the PD resource in GCE.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                  required:
                                  - pdName
                                  type: object
                                gitRepo:
                                  description: gitRepo represents a git repository at a particular revision.
                                  properties:
                                    directory:
                                      description: directory is the target directory name.
                                      type: string
                                    repository:
                                      description: repository is the URL
                                      type: string
                                    revision:
                                      description: revision is the commit hash for the specified revision.
                                      type: string
                                  required:
                                  - repository
                                  type: object
                                glusterfs:
                                  description: glusterfs represents a Glusterfs mount on the host that shares a pod's lifetime.
                                  properties:
                                    endpoints:
                                      description: endpoints is the endpoint name that details Glusterfs topology.
                                      type: string
                                    path:
                                      description: path is the Glusterfs volume path.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the Glusterfs volume to be mounted with read-only permissions.
                                      type: boolean
                                  required:
                                  - endpoints
                                  - path
                                  type: object
                                hostPath:
                                  description: hostPath represents a pre-existing file or directory on the host machine that is directly exposed to the container.
                                  properties:
                                    path:
                                      description: path of the directory on the host.
                                      type: string
                                    type:
                                      description: "type for HostPath Volume Defaults to \"\" More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath"
                                      type: string
                                  required:
                                  - path
                                  type: object
                                image:
                                  description: image represents an OCI object (a container image or artifact) pulled and mounted on the kubelet's host machine.
                                  properties:
                                    pullPolicy:
                                      description: Policy for pulling OCI objects.
                                      type: string
                                    reference:
                                      description: "Required: Image or artifact reference to be used."
                                      type: string
                                  type: object
                                iscsi:
                                  description: iscsi represents an ISCSI Disk resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    chapAuthDiscovery:
                                      description: chapAuthDiscovery defines whether support iSCSI Discovery CHAP authentication
                                      type: boolean
                                    chapAuthSession:
                                      description: chapAuthSession defines whether support iSCSI Session CHAP authentication
                                      type: boolean
                                    fsType:
                                      description: fsType is the filesystem type of the volume that you want to mount.
                                      type: string
                                    initiatorName:
                                      description: initiatorName is the custom iSCSI Initiator Name.
                                      type: string
                                    iqn:
                                      description: iqn is the target iSCSI Qualified Name.
                                      type: string
                                    iscsiInterface:
                                      description: iscsiInterface is the interface Name that uses an iSCSI transport.
                                      type: string
                                    lun:
                                      description: lun represents iSCSI Target Lun number.
                                      format: int32
                                      type: integer
                                    portals:
                                      description: portals is the iSCSI Target Portal List.
                                      items:
                                        type: string
                                      type: array
                                    readOnly:
                                      description: readOnly here will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                    secretRef:
                                      description: secretRef is the CHAP Secret for iSCSI target and initiator authentication
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    targetPortal:
                                      description: targetPortal is iSCSI Target Portal.
                                      type: string
                                  required:
                                  - iqn
                                  - lun
                                  - targetPortal
                                  type: object
                                name:
                                  description: name of the volume.
                                  type: string
                                nfs:
                                  description: "nfs represents an NFS mount on the host that shares a pod's lifetime More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs"
                                  properties:
                                    path:
                                      description: path that is exported by the NFS server.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the NFS export to be mounted with read-only permissions.
                                      type: boolean
                                    server:
                                      description: server is the hostname or IP address of the NFS server.
                                      type: string
                                  required:
                                  - path
                                  - server
                                  type: object
                                persistentVolumeClaim:
                                  description: persistentVolumeClaimVolumeSource represents a reference to a PersistentVolumeClaim in the same namespace.
                                  properties:
                                    claimName:
                                      description: claimName is the name of a PersistentVolumeClaim in the same namespace as the pod using this volume.
                                      type: string
                                    readOnly:
                                      description: readOnly Will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                  required:
                                  - claimName
                                  type: object
                                photonPersistentDisk:
                                  description: photonPersistentDisk represents a PhotonController persistent disk attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    pdID:
                                      description: pdID is the ID that identifies Photon Controller persistent disk
                                      type: string
                                  required:
                                  - pdID
                                  type: object
                                portworxVolume:
                                  description: portworxVolume represents a portworx volume attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fSType represents the filesystem type to mount Must be a filesystem type supported by the host operating system.
                                      type: string
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    volumeID:
                                      description: volumeID uniquely identifies a Portworx volume
                                      type: string
                                  required:
                                  - volumeID
                                  type: object
                                projected:
                                  description: projected items for all in one resources secrets, configmaps, and downward API
                                  properties:
                                    defaultMode:
                                      description: defaultMode are the mode bits used to set permissions on created files by default.
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: "defaultUser is Optional: The owner UID of the created files by default."
                                      format: int64
                                      type: integer
                                    sources:
                                      description: sources is the list of volume projections.
                                      items:
                                        description: Projection that may be projected along with other supported volume types.
                                        properties:
                                          clusterTrustBundle:
                                            description: ClusterTrustBundle allows a pod to access the `.spec.trustBundle` field of ClusterTrustBundle objects in an auto-updating file.
                                            properties:
                                              labelSelector:
                                                description: Select all ClusterTrustBundles that match this label selector.
                                                properties:
                                                  matchExpressions:
                                                    description: matchExpressions is a list of label selector requirements.
                                                    items:
                                                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                                      properties:
                                                        key:
                                                          description: key is the label key that the selector applies to.
                                                          type: string
                                                        operator:
                                                          description: operator represents a key's relationship to a set of values.
                                                          type: string
                                                        values:
                                                          description: values is an array of string values.
                                                          items:
                                                            type: string
                                                          type: array
                                                      required:
                                                      - key
                                                      - operator
                                                      type: object
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties:
                                                      type: string
                                                    description: matchLabels is a map of {key,value} pairs.
                                                    type: object
                                                type: object
                                              name:
                                                description: Select a single ClusterTrustBundle by object name.
                                                type: string
                                              optional:
                                                description: If true, don't block pod startup if the referenced ClusterTrustBundle(s) aren't available.
                                                type: boolean
                                              path:
                                                description: Relative path from the volume root to write the bundle.
                                                type: string
                                              signerName:
                                                description: Select all ClusterTrustBundles that match this signer name.
                                                type: string
                                              user:
                                                description: "user is Optional: The owner UID of the created file."
                                                format: int64
                                                type: integer
                                            required:
                                            - path
                                            type: object
                                          configMap:
                                            description: configMap information about the configMap data to project
                                            properties:
                                              items:
                                                description: items if unspecified, each key-value pair in the Data field of the referenced ConfigMap will be projected into the volume as a file whose name is the key and content is the value.
                                                items:
                                                  description: Maps a string key to a path within a volume.
                                                  properties:
                                                    key:
                                                      description: key is the key to project.
                                                      type: string
                                                    mode:
                                                      description: "mode is Optional: mode bits used to set permissions on this file."
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      description: path is the relative path of the file to map the key to.
                                                      type: string
                                                    user:
                                                      description: "user is Optional: The owner UID of the created file."
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - key
                                                  - path
                                                  type: object
                                                type: array
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: optional specify whether the ConfigMap or its keys must be defined
                                                type: boolean
                                            required:
                                            - name
                                            type: object
                                          downwardAPI:
                                            description: downwardAPI information about the downwardAPI data to project
                                            properties:
                                              items:
                                                description: Items is a list of DownwardAPIVolume file
                                                items:
                                                  description: DownwardAPIVolumeFile represents information to create the file containing the pod field
                                                  properties:
                                                    fieldRef:
                                                      description: "Required: Selects a field of the pod: only annotations, labels, name, namespace and uid are supported."
                                                      properties:
                                                        apiVersion:
                                                          description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                          type: string
                                                        fieldPath:
                                                          description: Path of the field to select in the specified API version.
                                                          type: string
                                                      required:
                                                      - fieldPath
                                                      type: object
                                                    mode:
                                                      description: "Optional: mode bits used to set permissions on this file, must be an octal value between 0000 and 0777 or a decimal value between 0 and 511."
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      description: "Required: Path is the relative path name of the file to be created."
                                                      type: string
                                                    resourceFieldRef:
                                                      description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported."
                                                      properties:
                                                        containerName:
                                                          description: "Container name: required for volumes, optional for env vars"
                                                          type: string
                                                        divisor:
                                                          description: Specifies the output format of the exposed resources, defaults to "1"
                                                          pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resource:
                                                          description: "Required: resource to select"
                                                          type: string
                                                      required:
                                                      - resource
                                                      type: object
                                                    user:
                                                      description: "user is Optional: The owner UID of the created file."
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - path
                                                  type: object
                                                type: array
                                            type: object
                                          podCertificate:
                                            description: Projects an auto-rotating credential bundle (private key and certificate chain) that the pod can use either as a TLS client or server.
                                            properties:
                                              certificateChainPath:
                                                description: Write the certificate chain at this path in the projected volume.
                                                type: string
                                              credentialBundlePath:
                                                description: Write the credential bundle at this path in the projected volume.
                                                type: string
                                              keyPath:
                                                description: Write the key at this path in the projected volume.
                                                type: string
                                              keyType:
                                                description: The type of keypair Kubelet will generate for the pod.
                                                type: string
                                              maxExpirationSeconds:
                                                description: maxExpirationSeconds is the maximum lifetime permitted for the certificate.
                                                format: int32
                                                type: integer
                                              signerName:
                                                description: Kubelet's generated CSRs will be addressed to this signer.
                                                type: string
                                              user:
                                                description: "user is Optional: The owner UID of the created file."
                                                format: int64
                                                type: integer
                                              userAnnotations:
                                                additionalProperties:
                                                  type: string
                                                description: userAnnotations allow pod authors to pass additional information to the signer implementation.
                                                type: object
                                            required:
                                            - keyType
                                            - signerName
                                            type: object
                                          secret:
                                            description: secret information about the secret data to project
                                            properties:
                                              items:
                                                description: items if unspecified, each key-value pair in the Data field of the referenced Secret will be projected into the volume as a file whose name is the key and content is the value.
                                                items:
                                                  description: Maps a string key to a path within a volume.
                                                  properties:
                                                    key:
                                                      description: key is the key to project.
                                                      type: string
                                                    mode:
                                                      description: "mode is Optional: mode bits used to set permissions on this file."
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      description: path is the relative path of the file to map the key to.
                                                      type: string
                                                    user:
                                                      description: "user is Optional: The owner UID of the created file."
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - key
                                                  - path
                                                  type: object
                                                type: array
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: optional field specify whether the Secret or its key must be defined
                                                type: boolean
                                            required:
                                            - name
                                            type: object
                                          serviceAccountToken:
                                            description: serviceAccountToken is information about the serviceAccountToken data to project
                                            properties:
                                              audience:
                                                description: audience is the intended audience of the token.
                                                type: string
                                              expirationSeconds:
                                                description: expirationSeconds is the requested duration of validity of the service account token.
                                                format: int64
                                                type: integer
                                              path:
                                                description: path is the path relative to the mount point of the file to project the token into.
                                                type: string
                                              user:
                                                description: "user is Optional: The owner UID of the created file."
                                                format: int64
                                                type: integer
                                            required:
                                            - path
                                            type: object
                                        type: object
                                      type: array
                                  type: object
                                quobyte:
                                  description: quobyte represents a Quobyte mount on the host that shares a pod's lifetime.
                                  properties:
                                    group:
                                      description: group to map volume access to Default is no group
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the Quobyte volume to be mounted with read-only permissions.
                                      type: boolean
                                    registry:
                                      description: registry represents a single or multiple Quobyte Registry services specified as a string as host:port pair (multiple entries are separated with commas) which acts as the central registry for volumes
                                      type: string
                                    tenant:
                                      description: tenant owning the given Quobyte volume in the Backend Used with dynamically provisioned Quobyte volumes, value is set by the plugin
                                      type: string
                                    user:
                                      description: user to map volume access to Defaults to serivceaccount user
                                      type: string
                                    volume:
                                      description: volume is a string that references an already created Quobyte volume by name.
                                      type: string
                                  required:
                                  - registry
                                  - volume
                                  type: object
                                rbd:
                                  description: rbd represents a Rados Block Device mount on the host that shares a pod's lifetime.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type of the volume that you want to mount.
                                      type: string
                                    image:
                                      description: image is the rados image name.
                                      type: string
                                    keyring:
                                      description: keyring is the path to key ring for RBDUser.
                                      type: string
                                    monitors:
                                      description: monitors is a collection of Ceph monitors.
                                      items:
                                        type: string
                                      type: array
                                    pool:
                                      description: pool is the rados pool name.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                    secretRef:
                                      description: secretRef is name of the authentication secret for RBDUser.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    user:
                                      description: user is the rados user name.
                                      type: string
                                  required:
                                  - image
                                  - monitors
                                  type: object
                                scaleIO:
                                  description: scaleIO represents a ScaleIO persistent volume attached and mounted on Kubernetes nodes.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    gateway:
                                      description: gateway is the host address of the ScaleIO API Gateway.
                                      type: string
                                    protectionDomain:
                                      description: protectionDomain is the name of the ScaleIO Protection Domain for the configured storage.
                                      type: string
                                    readOnly:
                                      description: readOnly Defaults to false (read/write).
                                      type: boolean
                                    secretRef:
                                      description: secretRef references to the secret for ScaleIO user and other sensitive information.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    sslEnabled:
                                      description: sslEnabled Flag enable/disable SSL communication with Gateway, default false
                                      type: boolean
                                    storageMode:
                                      description: storageMode indicates whether the storage for a volume should be ThickProvisioned or ThinProvisioned.
                                      type: string
                                    storagePool:
                                      description: storagePool is the ScaleIO Storage Pool associated with the protection domain.
                                      type: string
                                    system:
                                      description: system is the name of the storage system as configured in ScaleIO.
                                      type: string
                                    volumeName:
                                      description: volumeName is the name of a volume already created in the ScaleIO system that is associated with this volume source.
                                      type: string
                                  required:
                                  - gateway
                                  - secretRef
                                  - system
                                  type: object
                                secret:
                                  description: secret represents a secret that should populate this volume.
                                  properties:
                                    defaultMode:
                                      description: "defaultMode is Optional: mode bits used to set permissions on created files by default."
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: "defaultUser is Optional: The owner UID of the created files by default."
                                      format: int64
                                      type: integer
                                    items:
                                      description: items If unspecified, each key-value pair in the Data field of the referenced Secret will be projected into the volume as a file whose name is the key and content is the value.
                                      items:
                                        description: Maps a string key to a path within a volume.
                                        properties:
                                          key:
                                            description: key is the key to project.
                                            type: string
                                          mode:
                                            description: "mode is Optional: mode bits used to set permissions on this file."
                                            format: int32
                                            type: integer
                                          path:
                                            description: path is the relative path of the file to map the key to.
                                            type: string
                                          user:
                                            description: "user is Optional: The owner UID of the created file."
                                            format: int64
                                            type: integer
                                        required:
                                        - key
                                        - path
                                        type: object
                                      type: array
                                    optional:
                                      description: optional field specify whether the Secret or its keys must be defined
                                      type: boolean
                                    secretName:
                                      description: secretName is the name of the secret in the pod's namespace to use.
                                      type: string
                                  type: object
                                storageos:
                                  description: storageOS represents a StorageOS volume attached and mounted on Kubernetes nodes.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    secretRef:
                                      description: secretRef specifies the secret to use for obtaining the StorageOS API credentials.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    volumeName:
                                      description: volumeName is the human-readable name of the StorageOS volume.
                                      type: string
                                    volumeNamespace:
                                      description: volumeNamespace specifies the scope of the volume within StorageOS.
                                      type: string
                                  type: object
                                vsphereVolume:
                                  description: vsphereVolume represents a vSphere volume attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fsType is filesystem type to mount.
                                      type: string
                                    storagePolicyID:
                                      description: storagePolicyID is the storage Policy Based Management (SPBM) profile ID associated with the StoragePolicyName.
                                      type: string
                                    storagePolicyName:
                                      description: storagePolicyName is the storage Policy Based Management (SPBM) profile name.
                                      type: string
                                    volumePath:
                                      description: volumePath is the path that identifies vSphere volume vmdk
                                      type: string
                                  required:
                                  - volumePath
                                  type: object
                              required:
                              - name
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .name
                                message: names that start with cadenza- are kept for Cadenza's volumes; rename it
                                rule: "!self.name.startsWith('cadenza-')"
                            type: array
                            x-kubernetes-validations:
                            - message: has more than 1000 entries; join some in a projected volume
                              optionalOldSelf: true
                              rule: size(self) <= 1000 || (oldSelf.hasValue() && self == oldSelf.value())
                        type: object
                      progressDeadline:
                        description: "A Service that is not Ready by then reads Stalled. Nothing is stopped. Default: 10m."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1s and at most 8760h; write it with a unit, such as 30s or 1m30s
                          rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      reschedule:
                        description: How a pod that has failed or was disrupted is replaced by a new one.
                        properties:
                          attempts:
                            description: "How many new pods may follow failed ones. A disruption spends none. Default: unlimited for a Service, 0 for a Batch."
                            format: int64
                            maximum: 4294967295.0
                            minimum: 0.0
                            type: integer
                          delay:
                            description: "The wait before the first new pod. It doubles each time. Default: 5s."
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                          maxDelay:
                            description: "The longest wait before a new pod. Default: 5m."
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                          onDisruption:
                            description: "After an eviction, a deleted pod, a reboot or heartbeat loss, Replace makes a new pod and Fail ends the Allocation. Default: Replace."
                            enum:
                            - Replace
                            - Fail
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .maxDelay
                          message: is less than delay; raise it, or lower delay
                          rule: "!has(self.delay) || !has(self.maxDelay) || duration(self.delay) <= duration(self.maxDelay)"
                      reserve:
                        description: "The CPU and memory that the scheduler and a quota count. Sum adds up all tasks. Peak counts the most that can run at one time, by their hooks and after. Default: Sum."
                        enum:
                        - Sum
                        - Peak
                        type: string
                      restart:
                        description: How a task that fails is restarted in place, in the same pod. A task can override each field.
                        properties:
                          attempts:
                            description: "How many restarts are allowed in one interval. Default: 2 for a Service, 3 for a Batch."
                            format: int64
                            maximum: 4294967295.0
                            minimum: 0.0
                            type: integer
                          delay:
                            description: "The wait before each restart, to which up to 25% is added at random. Default: 15s."
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                          interval:
                            description: "The window in which attempts are counted. Default: 30m for a Service, 24h for a Batch."
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 1s and at most 8760h; write it with a unit, such as 30s or 1m30s
                              rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          mode:
                            description: "Once out of attempts, Fail fails the task and Delay waits for the next interval. Default: Fail."
                            enum:
                            - Fail
                            - Delay
                            type: string
                        type: object
                      stop:
                        description: True stops the tasks in order and keeps the record. False again runs the Allocation anew.
                        type: boolean
                        x-kubernetes-validations:
                        - message: would roll out stopped replicas; set spec.replicas to 0 instead
                          rule: "!self"
                      supervisor:
                        description: Settings for the container that Cadenza adds to the pod.
                        properties:
                          resources:
                            description: Overrides the chart's supervisor.resources, amount by amount.
                            properties:
                              limits:
                                additionalProperties:
                                  description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors. The serialization format is: ``` <quantity> ::= <signedNumber><suffix> (Note that <suffix> may be empty, from the \"\" case in <decimalSI>.) <digit> ::= 0 | 1 | ... | 9 <digits> ::= <digit> | <digit><digits> <number> ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign> ::= \"+\" | \"-\" <signedNumber> ::= <number> | <sign><number> <suffix> ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI> ::= Ki | Mi | Gi | Ti | Pi | Ei (International System of units; See: http://physics.nist.gov/cuu/Units/binary.html) <decimalSI> ::= m | \"\" | k | M | G | T | P | E (Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.) <decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ``` No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities. When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized. Before serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that: - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible. The sign will be omitted unless the number is negative. Examples: - 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\" Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise. Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.) This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                                  pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-preserve-unknown-fields: true
                                description: "The most that it may use, such as memory: 64Mi."
                                type: object
                              requests:
                                additionalProperties:
                                  description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors. The serialization format is: ``` <quantity> ::= <signedNumber><suffix> (Note that <suffix> may be empty, from the \"\" case in <decimalSI>.) <digit> ::= 0 | 1 | ... | 9 <digits> ::= <digit> | <digit><digits> <number> ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign> ::= \"+\" | \"-\" <signedNumber> ::= <number> | <sign><number> <suffix> ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI> ::= Ki | Mi | Gi | Ti | Pi | Ei (International System of units; See: http://physics.nist.gov/cuu/Units/binary.html) <decimalSI> ::= m | \"\" | k | M | G | T | P | E (Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.) <decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ``` No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities. When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized. Before serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that: - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible. The sign will be omitted unless the number is negative. Examples: - 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\" Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise. Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.) This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                                  pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-preserve-unknown-fields: true
                                description: "What the supervisor is sure of, such as cpu: 10m."
                                type: object
                            type: object
                        type: object
                      tasks:
                        description: The tasks, one container each. Hooks and after decide their order; their place in this list does not.
                        items:
                          description: "A task: the fields of a Kubernetes Container that Cadenza does not own, and its place in the lifecycle."
                          properties:
                            after:
                              description: What other tasks must have reached before this one first starts.
                              items:
                                properties:
                                  state:
                                    description: "Started: its process was launched, and any postStart hook has ended. Healthy: its Healthiness checks, and its startup and readiness probes, pass. Succeeded: it exited 0 by itself."
                                    enum:
                                    - Started
                                    - Healthy
                                    - Succeeded
                                    type: string
                                  task:
                                    description: The name of another task.
                                    maxLength: 63
                                    type: string
                                required:
                                - task
                                - state
                                type: object
                              maxItems: 32
                              type: array
                            args:
                              description: "Further arguments. Default, for a task with no command: the image's CMD."
                              items:
                                type: string
                              type: array
                            checks:
                              description: Health checks, which run while the task does. All must pass for the pod to be Ready.
                              items:
                                description: A health check. It has exactly one of http, tcp, grpc and exec.
                                properties:
                                  checkRestart:
                                    description: Restarts the task when this check keeps failing. That spends one of its restart attempts.
                                    properties:
                                      grace:
                                        description: "Failures do not count for this long after each start of the task, or until the first pass. Default: 1s."
                                        maxLength: 32
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                          rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                                      limit:
                                        description: How many failures in a row restart the task. 0 turns this off.
                                        format: int64
                                        maximum: 4294967295.0
                                        minimum: 0.0
                                        type: integer
                                    required:
                                    - limit
                                    type: object
                                  exec:
                                    description: Passes when a command exits 0. It runs in the task's container, as its user.
                                    properties:
                                      command:
                                        description: The program and its arguments. No shell reads them.
                                        items:
                                          type: string
                                        maxItems: 64
                                        minItems: 1
                                        type: array
                                    required:
                                    - command
                                    type: object
                                  failureThreshold:
                                    description: "How many failures in a row make a passing check fail. Default: 1."
                                    format: int64
                                    maximum: 4294967295.0
                                    minimum: 1.0
                                    type: integer
                                  grpc:
                                    description: Passes when the standard gRPC health service answers SERVING.
                                    properties:
                                      host:
                                        description: "The host name or IP address to dial. Default: the pod's own address."
                                        maxLength: 253
                                        type: string
                                      port:
                                        description: A number, or the name of one of the ports of this task or, failing that, of another.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        x-kubernetes-int-or-string: true
                                      service:
                                        description: "The service to ask about. Default: the server as a whole."
                                        maxLength: 253
                                        type: string
                                      tls:
                                        description: "Turns TLS on, even if it is empty. Default: plain text."
                                        properties:
                                          ca:
                                            description: "The PEM certificates to trust. Default: the public roots."
                                            maxLength: 16384
                                            type: string
                                          serverName:
                                            description: "The name that the certificate must have. Default: the host that is dialled."
                                            maxLength: 253
                                            type: string
                                          skipVerify:
                                            description: Accepts any certificate.
                                            type: boolean
                                        type: object
                                    required:
                                    - port
                                    type: object
                                  http:
                                    description: Passes on an HTTP status below 400. A 301, 302 or 303 to the same host is followed.
                                    properties:
                                      body:
                                        description: The request's body.
                                        maxLength: 8192
                                        type: string
                                      headers:
                                        description: Headers to send. Host may be among them.
                                        items:
                                          properties:
                                            name:
                                              description: The header's name.
                                              maxLength: 128
                                              type: string
                                              x-kubernetes-validations:
                                              - message: is not a header's name; use letters, digits and '-'
                                                rule: self.matches(r'^[-!#-\x27*+.0-9A-Z^-z|~]+$')
                                            value:
                                              description: The header's value, on one line. Whoever can read the Allocation or its pod can read it.
                                              maxLength: 2048
                                              type: string
                                              x-kubernetes-validations:
                                              - message: has a line break or a control character; write it on one line
                                                rule: "!self.matches('[\\r\\n]')"
                                          required:
                                          - name
                                          - value
                                          type: object
                                        maxItems: 16
                                        type: array
                                      host:
                                        description: "The host name or IP address to dial. Default: the pod's own address."
                                        maxLength: 253
                                        type: string
                                      method:
                                        description: "The request's method. Default: GET."
                                        enum:
                                        - GET
                                        - HEAD
                                        - POST
                                        - PUT
                                        - PATCH
                                        - DELETE
                                        - OPTIONS
                                        - TRACE
                                        type: string
                                      path:
                                        description: "The path, with any query. Default: /."
                                        maxLength: 2048
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must start with / and have no spaces; percent-encode what is not plain ASCII
                                          rule: self.matches('^/[!-~]*$')
                                      port:
                                        description: A number, or the name of one of the ports of this task or, failing that, of another.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        x-kubernetes-int-or-string: true
                                      scheme:
                                        description: "HTTPS verifies the server's certificate, unless tls says otherwise. Default: HTTP."
                                        enum:
                                        - HTTP
                                        - HTTPS
                                        type: string
                                      tls:
                                        description: How to verify the server, with scheme HTTPS.
                                        properties:
                                          ca:
                                            description: "The PEM certificates to trust. Default: the public roots."
                                            maxLength: 16384
                                            type: string
                                          serverName:
                                            description: "The name that the certificate must have. Default: the host that is dialled."
                                            maxLength: 253
                                            type: string
                                          skipVerify:
                                            description: Accepts any certificate.
                                            type: boolean
                                        type: object
                                    required:
                                    - port
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .tls
                                      message: "has no effect on plain HTTP; add scheme: HTTPS, or remove it"
                                      rule: "!has(self.tls) || self.?scheme.orValue('') == 'HTTPS'"
                                  initialDelay:
                                    description: "The wait from each start of the task to the first try. Default: 0s."
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                                  interval:
                                    description: "The wait between one try and the next. Default: 10s."
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                                  mode:
                                    description: "Both modes decide Ready. Only Healthiness counts for after, and may have checkRestart. Default: Healthiness."
                                    enum:
                                    - Healthiness
                                    - Readiness
                                    type: string
                                  name:
                                    description: A name that no other check of this task has.
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  successThreshold:
                                    description: "How many passes in a row make it pass. Default: 1."
                                    format: int64
                                    maximum: 4294967295.0
                                    minimum: 1.0
                                    type: integer
                                  tcp:
                                    description: Passes when a TCP connection is accepted.
                                    properties:
                                      host:
                                        description: "The host name or IP address to dial. Default: the pod's own address."
                                        maxLength: 253
                                        type: string
                                      port:
                                        description: A number, or the name of one of the ports of this task or, failing that, of another.
                                        maximum: 65535.0
                                        minimum: 1.0
                                        x-kubernetes-int-or-string: true
                                    required:
                                    - port
                                    type: object
                                  timeout:
                                    description: "The longest that one try may take. Default: 2s."
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: needs exactly one of http, tcp, grpc and exec; add one, or split the check
                                  rule: "(has(self.http) ? 1 : 0) + (has(self.tcp) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.exec) ? 1 : 0) == 1"
                                - fieldPath: .checkRestart
                                  message: "a Readiness check cannot restart its task; remove this, or use mode: Healthiness"
                                  rule: self.?mode.orValue('') != 'Readiness' || self.?checkRestart.limit.orValue(0) == 0
                              maxItems: 16
                              type: array
                              x-kubernetes-list-map-keys:
                              - name
                              x-kubernetes-list-type: map
                              x-kubernetes-validations:
                              - message: has the same name twice; give each its own
                                optionalOldSelf: true
                                rule: (oldSelf.hasValue() && self == oldSelf.value()) || self.all(a, self.exists_one(b, b.name == a.name))
                            command:
                              description: "The program and its first arguments. Default: the image's ENTRYPOINT, read from its registry."
                              items:
                                type: string
                              type: array
                            env:
                              description: List of environment variables to set in the container.
                              items:
                                description: EnvVar represents an environment variable present in a Container.
                                properties:
                                  name:
                                    description: Name of the environment variable.
                                    type: string
                                  value:
                                    description: Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables.
                                    type: string
                                  valueFrom:
                                    description: Source for the environment variable's value.
                                    properties:
                                      configMapKeyRef:
                                        description: Selects a key of a ConfigMap.
                                        properties:
                                          key:
                                            description: The key to select from the ConfigMap's Data field.
                                            type: string
                                          name:
                                            description: Name of the referent.
                                            type: string
                                          optional:
                                            description: Specify whether the ConfigMap or its key must be defined
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                      fieldRef:
                                        description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                        properties:
                                          apiVersion:
                                            description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                            type: string
                                          fieldPath:
                                            description: Path of the field to select in the specified API version.
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      fileKeyRef:
                                        description: FileKeyRef selects a key of the env file.
                                        properties:
                                          key:
                                            description: The key within the env file.
                                            type: string
                                          optional:
                                            description: Specify whether the file or its key must be defined.
                                            type: boolean
                                          path:
                                            description: The path within the volume from which to select the file.
                                            type: string
                                          volumeName:
                                            description: The name of the volume mount containing the env file.
                                            type: string
                                        required:
                                        - key
                                        - path
                                        - volumeName
                                        type: object
                                      resourceFieldRef:
                                        description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                        properties:
                                          containerName:
                                            description: "Container name: required for volumes, optional for env vars"
                                            type: string
                                          divisor:
                                            description: Specifies the output format of the exposed resources, defaults to "1"
                                            pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                            x-kubernetes-preserve-unknown-fields: true
                                          resource:
                                            description: "Required: resource to select"
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        description: Selects a key of a secret in the pod's namespace
                                        properties:
                                          key:
                                            description: The key of the secret to select from.
                                            type: string
                                          name:
                                            description: Name of the referent.
                                            type: string
                                          optional:
                                            description: Specify whether the Secret or its key must be defined
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .name
                                  message: Cadenza sets this variable; remove or rename it
                                  rule: "!(self.name in [\"CADENZA_ALLOCATION\", \"CADENZA_ALLOCATION_UID\", \"CADENZA_TASK\", \"CADENZA_EPOCH\", \"CADENZA_OUTCOME\", \"CADENZA_FAILED_TASK\", \"CADENZA_FAILED_EXIT_CODE\"])"
                                - fieldPath: .name
                                  message: is set by Cadenza for a set's tasks; choose another name
                                  rule: "!(self.name in [\"CADENZA_SET\", \"CADENZA_INDEX\"])"
                              type: array
                            envFrom:
                              description: List of sources to populate environment variables in the container.
                              items:
                                description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                                properties:
                                  configMapRef:
                                    description: The ConfigMap to select from
                                    properties:
                                      name:
                                        description: Name of the referent.
                                        type: string
                                      optional:
                                        description: Specify whether the ConfigMap must be defined
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                  prefix:
                                    description: Optional text to prepend to the name of each environment variable.
                                    type: string
                                  secretRef:
                                    description: The Secret to select from
                                    properties:
                                      name:
                                        description: Name of the referent.
                                        type: string
                                      optional:
                                        description: Specify whether the Secret must be defined
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                type: object
                              type: array
                            hook:
                              description: Prestart runs before the main tasks, Poststart once they have started, and Poststop after all other tasks have ended, whatever the outcome. A task with no hook is a main task.
                              enum:
                              - Prestart
                              - Poststart
                              - Poststop
                              type: string
                            image:
                              description: The container image. It is required on a cluster.
                              type: string
                            imagePullPolicy:
                              description: Image pull policy.
                              type: string
                            killSignal:
                              description: "The signal that asks the task to stop. Default: lifecycle.stopSignal, or the image's STOPSIGNAL for a task with no command, otherwise SIGTERM."
                              maxLength: 16
                              type: string
                              x-kubernetes-validations:
                              - message: is not a Linux signal; write a name such as SIGTERM, SIGINT or SIGQUIT
                                rule: self.matches('(?i)^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|KILL|USR[12]|SEGV|PIPE|ALRM|TERM|STKFLT|CHLD|CONT|STOP|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS|RTM(IN|AX)([-+][0-9]+)?|[1-5]?[1-9]|[1-6]0|6[1-4])$')
                            killTimeout:
                              description: "How long the preStop hook and killSignal have, before the task and its descendants get SIGKILL. The pod's terminationGracePeriodSeconds sets it for the tasks that do not. Default: 30s."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                            leader:
                              description: When the leader ends, all other tasks are stopped. In a stop, it goes first.
                              type: boolean
                            lifecycle:
                              description: Actions that the management system should take in response to container lifecycle events.
                              properties:
                                postStart:
                                  description: PostStart is called immediately after a container is created.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            description: HTTPHeader describes a custom header to be used in HTTP probes
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      description: Sleep represents a duration that the container should sleep.
                                      properties:
                                        seconds:
                                          description: Seconds is the number of seconds to sleep.
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      description: Deprecated.
                                      properties:
                                        host:
                                          description: "Optional: Host name to connect to, defaults to the pod IP."
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                  x-kubernetes-validations:
                                  - message: needs exactly one of exec, httpGet and sleep; keep one
                                    rule: "!has(self.tcpSocket) && (has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.sleep) ? 1 : 0) == 1"
                                preStop:
                                  description: PreStop is called immediately before a container is terminated due to an API request or management event such as liveness/startup probe failure, preemption, resource contention, etc.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            description: HTTPHeader describes a custom header to be used in HTTP probes
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      description: Sleep represents a duration that the container should sleep.
                                      properties:
                                        seconds:
                                          description: Seconds is the number of seconds to sleep.
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      description: Deprecated.
                                      properties:
                                        host:
                                          description: "Optional: Host name to connect to, defaults to the pod IP."
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                  x-kubernetes-validations:
                                  - message: needs exactly one of exec, httpGet and sleep; keep one
                                    rule: "!has(self.tcpSocket) && (has(self.exec) ? 1 : 0) + (has(self.httpGet) ? 1 : 0) + (has(self.sleep) ? 1 : 0) == 1"
                                stopSignal:
                                  description: StopSignal defines which signal will be sent to a container when it is being stopped.
                                  type: string
                              type: object
                            livenessProbe:
                              description: Periodic probe of container liveness.
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                  format: int32
                                  type: integer
                                grpc:
                                  description: GRPC specifies a GRPC HealthCheckRequest.
                                  properties:
                                    mode:
                                      description: mode specifies the connection mode for the gRPC health probe.
                                      type: string
                                    port:
                                      description: Port number of the gRPC service.
                                      format: int32
                                      type: integer
                                    service:
                                      description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    protocol:
                                      description: Protocol selects the wire protocol for the probe connection.
                                      type: string
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  description: Number of seconds after the container has started before liveness probes are initiated.
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  description: How often (in seconds) to perform the probe.
                                  format: int32
                                  type: integer
                                successThreshold:
                                  description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  description: TCPSocket specifies a connection to a TCP port.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  description: Number of seconds after which the probe times out.
                                  format: int32
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: needs exactly one of httpGet, tcpSocket, grpc and exec; keep one
                                rule: "(has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.exec) ? 1 : 0) == 1"
                            name:
                              description: The name of the task and of its container, as a DNS label.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: use lower-case letters, digits and '-', with a letter or digit at each end
                                rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                              - message: cadenza is the name of the supervisor's container; rename the task
                                rule: self != 'cadenza'
                            onChange:
                              description: Signals or restarts the task when files that it can see have new content.
                              items:
                                description: A path to watch. It has either signal or restart.
                                properties:
                                  path:
                                    description: A file or a folder in the task's container, such as the mountPath of a ConfigMap.
                                    maxLength: 256
                                    minLength: 1
                                    type: string
                                  restart:
                                    description: True restarts the task in place. That spends none of its restart attempts.
                                    type: boolean
                                  signal:
                                    description: The signal to send to the task's top process, such as SIGHUP.
                                    maxLength: 16
                                    type: string
                                    x-kubernetes-validations:
                                    - message: is not a Linux signal; write a name such as SIGTERM, SIGINT or SIGQUIT
                                      rule: self.matches('(?i)^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|KILL|USR[12]|SEGV|PIPE|ALRM|TERM|STKFLT|CHLD|CONT|STOP|TSTP|TTIN|TTOU|URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS|RTM(IN|AX)([-+][0-9]+)?|[1-5]?[1-9]|[1-6]0|6[1-4])$')
                                  splay:
                                    description: "Waits a random time of up to this long first, so that replicas do not all act at once. Default: 0s."
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                                required:
                                - path
                                type: object
                                x-kubernetes-validations:
                                - message: "needs either signal or restart: true; keep one"
                                  rule: has(self.signal) != self.?restart.orValue(false)
                              maxItems: 8
                              type: array
                            ports:
                              description: List of ports to expose from the container.
                              items:
                                description: ContainerPort represents a network port in a single container.
                                properties:
                                  containerPort:
                                    description: Number of port to expose on the pod's IP address.
                                    format: int32
                                    type: integer
                                  hostIP:
                                    description: What host IP to bind the external port to.
                                    type: string
                                  hostPort:
                                    description: Number of port to expose on the host.
                                    format: int32
                                    type: integer
                                  name:
                                    description: If specified, this must be an IANA_SVC_NAME and unique within the pod.
                                    type: string
                                  protocol:
                                    description: Protocol for port.
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                            readinessProbe:
                              description: Periodic probe of container service readiness.
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                  format: int32
                                  type: integer
                                grpc:
                                  description: GRPC specifies a GRPC HealthCheckRequest.
                                  properties:
                                    mode:
                                      description: mode specifies the connection mode for the gRPC health probe.
                                      type: string
                                    port:
                                      description: Port number of the gRPC service.
                                      format: int32
                                      type: integer
                                    service:
                                      description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    protocol:
                                      description: Protocol selects the wire protocol for the probe connection.
                                      type: string
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  description: Number of seconds after the container has started before liveness probes are initiated.
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  description: How often (in seconds) to perform the probe.
                                  format: int32
                                  type: integer
                                successThreshold:
                                  description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  description: TCPSocket specifies a connection to a TCP port.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  description: Number of seconds after which the probe times out.
                                  format: int32
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: needs exactly one of httpGet, tcpSocket, grpc and exec; keep one
                                rule: "(has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.exec) ? 1 : 0) == 1"
                            resizePolicy:
                              description: Resources resize policy for the container.
                              items:
                                description: ContainerResizePolicy represents resource resize policy for the container.
                                properties:
                                  resourceName:
                                    description: Name of the resource to which this resource resize policy applies.
                                    type: string
                                  restartPolicy:
                                    description: Restart policy to apply when specified resource is resized.
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                            resources:
                              description: Compute Resources required by this container.
                              properties:
                                claims:
                                  description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.
                                  items:
                                    description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                    properties:
                                      name:
                                        description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used.
                                        type: string
                                      request:
                                        description: Request is the name chosen for a request in the referenced claim.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                limits:
                                  additionalProperties:
                                    description: Quantity is a fixed-point representation of a number.
                                    pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: Limits describes the maximum amount of compute resources allowed.
                                  type: object
                                requests:
                                  additionalProperties:
                                    description: Quantity is a fixed-point representation of a number.
                                    pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: Requests describes the minimum amount of compute resources required.
                                  type: object
                              type: object
                            restart:
                              description: Overrides spec.restart for this task, field by field.
                              properties:
                                attempts:
                                  description: "How many restarts are allowed in one interval. Default: 2 for a Service, 3 for a Batch."
                                  format: int64
                                  maximum: 4294967295.0
                                  minimum: 0.0
                                  type: integer
                                delay:
                                  description: "The wait before each restart, to which up to 25% is added at random. Default: 15s."
                                  maxLength: 32
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                    rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                                interval:
                                  description: "The window in which attempts are counted. Default: 30m for a Service, 24h for a Batch."
                                  maxLength: 32
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration of at least 1s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                    rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                                mode:
                                  description: "Once out of attempts, Fail fails the task and Delay waits for the next interval. Default: Fail."
                                  enum:
                                  - Fail
                                  - Delay
                                  type: string
                              type: object
                            restartPolicy:
                              description: "Refused: it is set by Cadenza; use restart, or sidecar: true with a hook."
                              type: string
                              x-kubernetes-validations:
                              - message: "is set by Cadenza; use restart, or sidecar: true with a hook"
                                reason: FieldValueForbidden
                                rule: "false"
                            restartPolicyRules:
                              description: "Refused: it is not supported, since Cadenza restarts tasks itself; use restart."
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                              x-kubernetes-validations:
                              - message: is not supported, since Cadenza restarts tasks itself; use restart
                                reason: FieldValueForbidden
                                rule: "false"
                            securityContext:
                              description: SecurityContext defines the security options the container should be run with.
                              properties:
                                allowPrivilegeEscalation:
                                  description: AllowPrivilegeEscalation controls whether a process can gain more privileges than its parent process.
                                  type: boolean
                                appArmorProfile:
                                  description: appArmorProfile is the AppArmor options to use by this container.
                                  properties:
                                    localhostProfile:
                                      description: localhostProfile indicates a profile loaded on the node that should be used.
                                      type: string
                                    type:
                                      description: type indicates which kind of AppArmor profile will be applied.
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  description: The capabilities to add/drop when running containers.
                                  properties:
                                    add:
                                      description: Added capabilities
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      description: Removed capabilities
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  description: Run container in privileged mode.
                                  type: boolean
                                procMount:
                                  description: procMount denotes the type of proc mount to use for the containers.
                                  type: string
                                readOnlyRootFilesystem:
                                  description: Whether this container has a read-only root filesystem.
                                  type: boolean
                                runAsGroup:
                                  description: The GID to run the entrypoint of the container process.
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  description: Indicates that the container must run as a non-root user.
                                  type: boolean
                                runAsUser:
                                  description: The UID to run the entrypoint of the container process.
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  description: The SELinux context to be applied to the container.
                                  properties:
                                    level:
                                      description: Level is SELinux level label that applies to the container.
                                      type: string
                                    role:
                                      description: Role is a SELinux role label that applies to the container.
                                      type: string
                                    type:
                                      description: Type is a SELinux type label that applies to the container.
                                      type: string
                                    user:
                                      description: User is a SELinux user label that applies to the container.
                                      type: string
                                  type: object
                                seccompProfile:
                                  description: The seccomp options to use by this container.
                                  properties:
                                    localhostProfile:
                                      description: localhostProfile indicates a profile defined in a file on the node should be used.
                                      type: string
                                    type:
                                      description: type indicates which kind of seccomp profile will be applied.
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  description: The Windows specific settings applied to all containers.
                                  properties:
                                    gmsaCredentialSpec:
                                      description: GMSACredentialSpec is where the GMSA admission webhook (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named by the GMSACredentialSpecName field.
                                      type: string
                                    gmsaCredentialSpecName:
                                      description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                      type: string
                                    hostProcess:
                                      description: HostProcess determines if a container should be run as a 'Host Process' container.
                                      type: boolean
                                    runAsUserName:
                                      description: The UserName in Windows to run the entrypoint of the container process.
                                      type: string
                                  type: object
                              type: object
                            shutdownDelay:
                              description: "In a stop, how long the task keeps running before killSignal, so that traffic can move away. Default: 0s."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                                rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                            sidecar:
                              description: Makes a Prestart or Poststart task run for as long as the main tasks do. It is stopped after them.
                              type: boolean
                            startupProbe:
                              description: StartupProbe indicates that the Pod has successfully initialized.
                              properties:
                                exec:
                                  description: Exec specifies a command to execute in the container.
                                  properties:
                                    command:
                                      description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                  format: int32
                                  type: integer
                                grpc:
                                  description: GRPC specifies a GRPC HealthCheckRequest.
                                  properties:
                                    mode:
                                      description: mode specifies the connection mode for the gRPC health probe.
                                      type: string
                                    port:
                                      description: Port number of the gRPC service.
                                      format: int32
                                      type: integer
                                    service:
                                      description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  description: HTTPGet specifies an HTTP GET request to perform.
                                  properties:
                                    host:
                                      description: Host name to connect to, defaults to the pod IP.
                                      type: string
                                    httpHeaders:
                                      description: Custom headers to set in the request.
                                      items:
                                        description: HTTPHeader describes a custom header to be used in HTTP probes
                                        properties:
                                          name:
                                            description: The header field name.
                                            type: string
                                          value:
                                            description: The header field value
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      description: Path to access on the HTTP server.
                                      type: string
                                    port:
                                      description: Name or number of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                    protocol:
                                      description: Protocol selects the wire protocol for the probe connection.
                                      type: string
                                    scheme:
                                      description: Scheme to use for connecting to the host.
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  description: Number of seconds after the container has started before liveness probes are initiated.
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  description: How often (in seconds) to perform the probe.
                                  format: int32
                                  type: integer
                                successThreshold:
                                  description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  description: TCPSocket specifies a connection to a TCP port.
                                  properties:
                                    host:
                                      description: "Optional: Host name to connect to, defaults to the pod IP."
                                      type: string
                                    port:
                                      description: Number or name of the port to access on the container.
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  description: Number of seconds after which the probe times out.
                                  format: int32
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: needs exactly one of httpGet, tcpSocket, grpc and exec; keep one
                                rule: "(has(self.httpGet) ? 1 : 0) + (has(self.tcpSocket) ? 1 : 0) + (has(self.grpc) ? 1 : 0) + (has(self.exec) ? 1 : 0) == 1"
                            stdin:
                              description: Whether this container should allocate a buffer for stdin in the container runtime.
                              type: boolean
                            stdinOnce:
                              description: Whether the container runtime should close the stdin channel after it has been opened by a single attach.
                              type: boolean
                            terminationMessagePath:
                              description: "Optional: Path at which the file to which the container's termination message will be written is mounted into the container's filesystem."
                              type: string
                            terminationMessagePolicy:
                              description: Indicate how the termination message should be populated.
                              type: string
                            timeout:
                              description: "A task that is meant to end fails if it has not succeeded this long after its first start, retries included. Default: 5m for a Poststop task, otherwise no limit."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                                rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                            tty:
                              description: Whether this container should allocate a TTY for itself, also requires 'stdin' to be true.
                              type: boolean
                            volumeDevices:
                              description: volumeDevices is the list of block devices to be used by the container.
                              items:
                                description: volumeDevice describes a mapping of a raw block device within a container.
                                properties:
                                  devicePath:
                                    description: devicePath is the path inside of the container that the device will be mapped to.
                                    type: string
                                  name:
                                    description: name must match the name of a persistentVolumeClaim in the pod
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              description: Pod volumes to mount into the container's filesystem.
                              items:
                                description: VolumeMount describes a mounting of a Volume within a container.
                                properties:
                                  bindMountOptions:
                                    description: bindMountOptions is the list of additional bind mount options to apply when mounting this volume into the container.
                                    items:
                                      type: string
                                    type: array
                                  mountPath:
                                    description: Path within the container at which the volume should be mounted.
                                    type: string
                                  mountPropagation:
                                    description: mountPropagation determines how mounts are propagated from the host to container and the other way around.
                                    type: string
                                  name:
                                    description: This must match the Name of a Volume.
                                    type: string
                                  readOnly:
                                    description: Mounted read-only if true, read-write otherwise (false or unspecified).
                                    type: boolean
                                  recursiveReadOnly:
                                    description: RecursiveReadOnly specifies whether read-only mounts should be handled recursively.
                                    type: string
                                  subPath:
                                    description: Path within the volume from which the container's volume should be mounted.
                                    type: string
                                  subPathExpr:
                                    description: Expanded path within the volume from which the container's volume should be mounted.
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .mountPath
                                  message: Cadenza mounts its own files at /.cadenza; choose another path
                                  rule: self.mountPath != '/.cadenza' && !self.mountPath.startsWith('/.cadenza/')
                              type: array
                            waitFor:
                              description: Gates that hold back this task. Their wait begins once its hook and its after allow it to start.
                              items:
                                description: An object to wait for. It has at most one of until, condition and jsonPath.
                                properties:
                                  apiVersion:
                                    description: The object's apiVersion, such as apps/v1.
                                    maxLength: 317
                                    type: string
                                    x-kubernetes-validations:
                                    - message: is not an apiVersion; write one such as v1 or apps/v1
                                      rule: self.matches('^([-.a-z0-9]+/)?[-a-z0-9]+$')
                                  condition:
                                    description: Opens the gate when a condition in the object's status has a given value.
                                    properties:
                                      status:
                                        description: "The status to wait for, in quotes. Default: \"True\"."
                                        maxLength: 63
                                        minLength: 1
                                        type: string
                                      type:
                                        description: The condition's type, such as Available.
                                        maxLength: 316
                                        minLength: 1
                                        type: string
                                    required:
                                    - type
                                    type: object
                                  jsonPath:
                                    description: Opens the gate when a field of the object has a given value.
                                    properties:
                                      path:
                                        description: A JSONPath as kubectl wait takes it, such as {.status.phase}.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                      value:
                                        description: "The value to wait for, as a string. Default: any value."
                                        maxLength: 1024
                                        type: string
                                    required:
                                    - path
                                    type: object
                                  kind:
                                    description: The object's kind, such as Deployment.
                                    maxLength: 63
                                    type: string
                                    x-kubernetes-validations:
                                    - message: is not a kind; write it as in the object's manifest, such as Deployment
                                      rule: self.matches('^[-A-Za-z0-9]+$')
                                  name:
                                    description: The object's name.
                                    maxLength: 253
                                    type: string
                                    x-kubernetes-validations:
                                    - message: is not an object's name; write the name alone, with no kind or namespace
                                      rule: self.matches('^[^/%]+$')
                                  namespace:
                                    description: "The object's namespace. The pod's ServiceAccount must be allowed to get an object outside its own. Default: the Allocation's."
                                    maxLength: 63
                                    type: string
                                  timeout:
                                    description: "The waiter fails if the gate is still closed this long after its wait began. Default: no limit."
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                                  until:
                                    description: "What the object must be for the gate to open. Default: Ready."
                                    enum:
                                    - Ready
                                    - Exists
                                    - Deleted
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: may have only one of until, condition and jsonPath; use a gate for each
                                  rule: "(has(self.until) ? 1 : 0) + (has(self.condition) ? 1 : 0) + (has(self.jsonPath) ? 1 : 0) <= 1"
                              maxItems: 64
                              type: array
                            workingDir:
                              description: Container's working directory.
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .image
                            message: is required; name the image that the task runs in
                            rule: has(self.image) && self.image != ''
                          - fieldPath: .sidecar
                            message: "a main task cannot be a sidecar; add hook: Prestart or hook: Poststart"
                            rule: has(self.hook) || !self.?sidecar.orValue(false)
                          - fieldPath: .sidecar
                            message: a Poststop task runs to its end; remove sidecar, or change the hook
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.sidecar) || !self.sidecar
                          - fieldPath: .leader
                            message: a Poststop task runs after all others, so it cannot lead them; remove leader
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.leader) || !self.leader
                          - fieldPath: .after
                            message: a Poststop task runs once all others have ended, whatever they reached; remove after
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.after) || size(self.after) == 0
                          - fieldPath: .waitFor
                            message: a Poststop task must be able to run with no API server; remove waitFor
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.waitFor) || size(self.waitFor) == 0
                          - fieldPath: .checks
                            message: nothing acts on the health of a Poststop task; remove checks
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.checks) || size(self.checks) == 0
                          - fieldPath: .startupProbe
                            message: nothing acts on the health of a Poststop task; remove startupProbe
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.startupProbe) || false
                          - fieldPath: .readinessProbe
                            message: nothing acts on the health of a Poststop task; remove readinessProbe
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.readinessProbe) || false
                          - fieldPath: .livenessProbe
                            message: nothing acts on the health of a Poststop task; remove livenessProbe, and set timeout
                            rule: self.?hook.orValue('') != 'Poststop' || !has(self.livenessProbe) || false
                        maxItems: 32
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                        x-kubernetes-validations:
                        - message: has the same name twice; give each its own
                          optionalOldSelf: true
                          rule: (oldSelf.hasValue() && self == oldSelf.value()) || self.all(a, self.exists_one(b, b.name == a.name))
                        - message: has no main task; add a task with no hook
                          rule: self.exists(t, !has(t.hook))
                        - message: "may have only one leader; remove leader: true from the other tasks"
                          rule: size(self.filter(t, t.?leader.orValue(false))) <= 1
                        - message: have more than 10000 fields and list entries; move long text into a ConfigMap, or split the Allocation
                          optionalOldSelf: true
                          rule: "self.map(t, 1 * (has(t.command) ? size(t.command) : 0) + 1 * (has(t.args) ? size(t.args) : 0) + 2 * (has(t.env) ? size(t.env) : 0) + 3 * (has(t.volumeMounts) ? size(t.volumeMounts) : 0)).sum() < 10000 || (oldSelf.hasValue() && self == oldSelf.value())"
                        - message: their checks take more than 128 KiB; shorten their bodies, headers, commands and certificates, or have fewer
                          optionalOldSelf: true
                          rule: "self.map(t, (has(t.checks) ? t.checks.map(c, (has(c.http) ? (has(c.http.body) ? size(c.http.body) : 0) + (has(c.http.headers) ? c.http.headers.map(h, size(h.value)).sum() : 0) + (has(c.http.tls) ? (has(c.http.tls.ca) ? size(c.http.tls.ca) : 0) : 0) : 0) + (has(c.grpc) ? (has(c.grpc.tls) ? (has(c.grpc.tls.ca) ? size(c.grpc.tls.ca) : 0) : 0) : 0) + (has(c.exec) ? (has(c.exec.command) ? c.exec.command.map(w, size(w)).sum() : 0) : 0)).sum() : 0)).sum() <= 131072 || (oldSelf.hasValue() && self == oldSelf.value())"
                      ttlAfterFinished:
                        description: "Deletes the Allocation this long after it has become Complete, Failed or Lost. Default: never."
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                          rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                      type:
                        default: Service
                        description: "A Service's main tasks are meant to run for ever, so even exit 0 is a crash. A Batch's are meant to end. Default: Service."
                        enum:
                        - Service
                        - Batch
                        type: string
                        x-kubernetes-validations:
                        - message: must be Service, since replicas run for ever; run a Batch as an Allocation
                          rule: self == 'Service'
                      waitFor:
                        description: Gates that hold back the pod itself. An Allocation may have 64 gates in all.
                        items:
                          description: An object to wait for. It has at most one of until, condition and jsonPath.
                          properties:
                            apiVersion:
                              description: The object's apiVersion, such as apps/v1.
                              maxLength: 317
                              type: string
                              x-kubernetes-validations:
                              - message: is not an apiVersion; write one such as v1 or apps/v1
                                rule: self.matches('^([-.a-z0-9]+/)?[-a-z0-9]+$')
                            condition:
                              description: Opens the gate when a condition in the object's status has a given value.
                              properties:
                                status:
                                  description: "The status to wait for, in quotes. Default: \"True\"."
                                  maxLength: 63
                                  minLength: 1
                                  type: string
                                type:
                                  description: The condition's type, such as Available.
                                  maxLength: 316
                                  minLength: 1
                                  type: string
                              required:
                              - type
                              type: object
                            jsonPath:
                              description: Opens the gate when a field of the object has a given value.
                              properties:
                                path:
                                  description: A JSONPath as kubectl wait takes it, such as {.status.phase}.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                value:
                                  description: "The value to wait for, as a string. Default: any value."
                                  maxLength: 1024
                                  type: string
                              required:
                              - path
                              type: object
                            kind:
                              description: The object's kind, such as Deployment.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: is not a kind; write it as in the object's manifest, such as Deployment
                                rule: self.matches('^[-A-Za-z0-9]+$')
                            name:
                              description: The object's name.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: is not an object's name; write the name alone, with no kind or namespace
                                rule: self.matches('^[^/%]+$')
                            namespace:
                              description: "The object's namespace. The pod's ServiceAccount must be allowed to get an object outside its own. Default: the Allocation's."
                              maxLength: 63
                              type: string
                            timeout:
                              description: "The waiter fails if the gate is still closed this long after its wait began. Default: no limit."
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration of at least 100ms and at most 8760h; write it with a unit, such as 30s or 1m30s
                                rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
                            until:
                              description: "What the object must be for the gate to open. Default: Ready."
                              enum:
                              - Ready
                              - Exists
                              - Deleted
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: may have only one of until, condition and jsonPath; use a gate for each
                            rule: "(has(self.until) ? 1 : 0) + (has(self.condition) ? 1 : 0) + (has(self.jsonPath) ? 1 : 0) <= 1"
                        maxItems: 64
                        type: array
                    required:
                    - tasks
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .waitFor
                      message: has more than 64 gates, counting those of its tasks; remove some
                      rule: "(has(self.waitFor) ? size(self.waitFor) : 0) + self.tasks.map(t, has(t.waitFor) ? size(t.waitFor) : 0).sum() <= 64"
                    - fieldPath: .tasks
                      messageExpression: "\"task %s has restart.attempts 0 with mode Delay, so could never restart; allow 1, or use mode Fail\".format([self.tasks.filter(t, t.?restart.attempts.or(self.?restart.attempts).orValue(1) == 0 && t.?restart.mode.or(self.?restart.mode).orValue('') == 'Delay')[0].name])"
                      rule: "!self.tasks.exists(t, t.?restart.attempts.or(self.?restart.attempts).orValue(1) == 0 && t.?restart.mode.or(self.?restart.mode).orValue('') == 'Delay')"
                    - fieldPath: .tasks
                      messageExpression: "\"task %s is not meant to end, being a sidecar or a Service's main task; remove its timeout\".format([self.tasks.filter(t, has(t.timeout) && (has(t.hook) ? t.?sidecar.orValue(false) : self.type == 'Service'))[0].name])"
                      rule: "!self.tasks.exists(t, has(t.timeout) && (has(t.hook) ? t.?sidecar.orValue(false) : self.type == 'Service'))"
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for %s, which is not a task; name one of spec.template.spec.tasks\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, !self.tasks.exists(u, u.name == a.task)))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, !self.tasks.exists(u, u.name == a.task)), t.after.filter(a, !self.tasks.exists(u, u.name == a.task))[0].task)[0]])"
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, !self.tasks.exists(u, u.name == a.task)))
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for %s, which is itself; name another task\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, a.task == t.name))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, a.task == t.name), t.after.filter(a, a.task == t.name)[0].task)[0]])"
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, a.task == t.name))
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for %s, a Poststop task, which starts only once all others have ended; remove that entry\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Poststop')))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Poststop')), t.after.filter(a, self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Poststop'))[0].task)[0]])"
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Poststop')))
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for %s, a sidecar or a Service's main task, which never succeeds; use state Started or Healthy\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.?sidecar.orValue(false) : self.type == 'Service'))))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.?sidecar.orValue(false) : self.type == 'Service'))), t.after.filter(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.?sidecar.orValue(false) : self.type == 'Service')))[0].task)[0]])"
                      optionalOldSelf: true
                      rule: "(oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.?sidecar.orValue(false) : self.type == 'Service'))))"
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for %s, the leader, whose success stops all other tasks; use state Started or Healthy\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && u.?leader.orValue(false))))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && u.?leader.orValue(false))), t.after.filter(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && u.?leader.orValue(false)))[0].task)[0]])"
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, a.state == 'Succeeded' && self.tasks.exists(u, u.name == a.task && u.?leader.orValue(false))))
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for a task, which has no Healthiness check, startupProbe or readinessProbe, and is never Healthy; add one, or use state Started\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, a.state == 'Healthy' && self.tasks.exists(u, u.name == a.task && !(has(u.startupProbe) || has(u.readinessProbe) || has(u.checks) && u.checks.exists(c, c.?mode.orValue('') != 'Readiness')))))[0].name])"
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, a.state == 'Healthy' && self.tasks.exists(u, u.name == a.task && !(has(u.startupProbe) || has(u.readinessProbe) || has(u.checks) && u.checks.exists(c, c.?mode.orValue('') != 'Readiness')))))
                    - fieldPath: .tasks
                      messageExpression: "\"task %s waits in after for %s, a Prestart task that has ended by then; use state Succeeded, or make it a sidecar\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, a.state == 'Healthy' && self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Prestart' && !u.?sidecar.orValue(false) && t.?hook.orValue('') != 'Prestart')))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, a.state == 'Healthy' && self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Prestart' && !u.?sidecar.orValue(false) && t.?hook.orValue('') != 'Prestart')), t.after.filter(a, a.state == 'Healthy' && self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Prestart' && !u.?sidecar.orValue(false) && t.?hook.orValue('') != 'Prestart'))[0].task)[0]])"
                      optionalOldSelf: true
                      rule: (oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, a.state == 'Healthy' && self.tasks.exists(u, u.name == a.task && u.?hook.orValue('') == 'Prestart' && !u.?sidecar.orValue(false) && t.?hook.orValue('') != 'Prestart')))
                    - fieldPath: .tasks
                      messageExpression: "\"tasks wait for each other in a cycle: %s -> %s -> %s (an earlier stage); remove an entry of after, or change a hook\".format([self.tasks.filter(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.hook == 'Poststart' && t.?hook.orValue('') != 'Poststart' : t.?hook.orValue('') == 'Prestart'))))[0].name, self.tasks.map(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.hook == 'Poststart' && t.?hook.orValue('') != 'Poststart' : t.?hook.orValue('') == 'Prestart'))), t.after.filter(a, self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.hook == 'Poststart' && t.?hook.orValue('') != 'Poststart' : t.?hook.orValue('') == 'Prestart')))[0].task)[0], self.tasks.filter(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.hook == 'Poststart' && t.?hook.orValue('') != 'Poststart' : t.?hook.orValue('') == 'Prestart'))))[0].name])"
                      optionalOldSelf: true
                      rule: "(oldSelf.hasValue() && self.type == oldSelf.value().type && self.tasks == oldSelf.value().tasks) || !self.tasks.exists(t, has(t.after) && t.after.exists(a, self.tasks.exists(u, u.name == a.task && (has(u.hook) ? u.hook == 'Poststart' && t.?hook.orValue('') != 'Poststart' : t.?hook.orValue('') == 'Prestart'))))"
                    - fieldPath: .reserve
                      message: Peak sets the pod's own resources; remove it, or remove pod.resources
                      rule: self.?reserve.orValue('') != 'Peak' || !self.?pod.resources.hasValue()
                required:
                - spec
                type: object
              update:
                description: How a new revision, or a restart, goes through the replicas.
                properties:
                  autoPromote:
                    description: Promotes a revision as soon as its canaries are available.
                    type: boolean
                  autoRevert:
                    description: Takes the replicas back to the stable revision when a rollout stalls. The spec is left as it is.
                    type: boolean
                  canary:
                    description: "How many replicas get a new revision first. The rest wait for its promotion. Default: 0."
                    format: int64
                    maximum: 1000.0
                    minimum: 0.0
                    type: integer
                  maxSurge:
                    description: "How many extra replicas a rollout starts first, at the indexes above replicas. A percentage is rounded up. It is refused with disconnect or claim templates. Default: 0."
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a whole number from 0 to 1000, or a percentage of at most 100%, such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 1000 : self.matches('^(100|[1-9]?[0-9])%$')"
                  maxUnavailable:
                    description: "How many replicas a rollout may have down at once. A percentage is rounded down, but to at least 1 if there is no surge. Default: 1."
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a whole number from 0 to 1000, or a percentage of at most 100%, such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 1000 : self.matches('^(100|[1-9]?[0-9])%$')"
                  minHealthyTime:
                    description: "How long an updated replica must be ready, without a break, before it counts as available. Default: 10s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 0s and at most 8760h; write it with a unit, such as 30s or 1m30s
                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')
                  paused:
                    description: Holds a rollout where it is. Scaling and failover go on.
                    type: boolean
                  progressDeadline:
                    description: "The set reads Stalled once this long has passed since its last progress. Default: 10m."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s and at most 8760h; write it with a unit, such as 30s or 1m30s
                      rule: self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                  runOnce:
                    description: The Prestart tasks that run once for each revision, before any replica gets it, and not in the replicas.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxUnavailable
                  message: is 0 and so is maxSurge, so no replica could ever be updated; raise one of them
                  rule: "!has(self.maxUnavailable) || !(type(self.maxUnavailable) == int ? self.maxUnavailable == 0 : self.maxUnavailable == '0%') || has(self.maxSurge) && !(type(self.maxSurge) == int ? self.maxSurge == 0 : self.maxSurge == '0%')"
              volumeClaimTemplates:
                description: Claims for each replica, named TEMPLATE-NAME-i as a StatefulSet's are. A task mounts one by the template's name. Raising its storage request grows the claims.
                items:
                  properties:
                    apiVersion:
                      description: It may be left out.
                      enum:
                      - v1
                      type: string
                    kind:
                      description: It may be left out.
                      enum:
                      - PersistentVolumeClaim
                      type: string
                    metadata:
                      description: The name of the volume, and the claims' labels and annotations.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for new claims.
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for new claims.
                          type: object
                        name:
                          description: The name by which tasks mount the volume, as a DNS label.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: use lower-case letters, digits and '-', with a letter or digit at each end
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          - message: names that start with cadenza- are kept for Cadenza's volumes; rename it
                            rule: "!self.startsWith('cadenza-')"
                      required:
                      - name
                      type: object
                    spec:
                      description: The spec of a Kubernetes PersistentVolumeClaim.
                      properties:
                        accessModes:
                          description: accessModes contains the desired access modes the volume should have.
                          items:
                            type: string
                          type: array
                        dataSource:
                          description: "dataSource field can be used to specify either: * An existing VolumeSnapshot object (snapshot.storage.k8s.io/VolumeSnapshot) * An existing PVC (PersistentVolumeClaim) If the provisioner or an external controller can support the specified data source, it will create a new volume based on the contents of the specified data source."
                          properties:
                            apiGroup:
                              description: APIGroup is the group for the resource being referenced.
                              type: string
                            kind:
                              description: Kind is the type of resource being referenced
                              type: string
                            name:
                              description: Name is the name of resource being referenced
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        dataSourceRef:
                          description: dataSourceRef specifies the object from which to populate the volume with data, if a non-empty volume is desired.
                          properties:
                            apiGroup:
                              description: APIGroup is the group for the resource being referenced.
                              type: string
                            kind:
                              description: Kind is the type of resource being referenced
                              type: string
                            name:
                              description: Name is the name of resource being referenced
                              type: string
                            namespace:
                              description: Namespace is the namespace of resource being referenced Note that when a namespace is specified, a gateway.networking.k8s.io/ReferenceGrant object is required in the referent namespace to allow that namespace's owner to accept the reference.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        resources:
                          description: resources represents the minimum resources the volume should have.
                          properties:
                            limits:
                              additionalProperties:
                                description: Quantity is a fixed-point representation of a number.
                                pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                x-kubernetes-preserve-unknown-fields: true
                              description: Limits describes the maximum amount of compute resources allowed.
                              type: object
                            requests:
                              additionalProperties:
                                description: Quantity is a fixed-point representation of a number.
                                pattern: ^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                x-kubernetes-preserve-unknown-fields: true
                              description: Requests describes the minimum amount of compute resources required.
                              type: object
                          type: object
                        selector:
                          description: selector is a label query over volumes to consider for binding.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values.
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              type: object
                          type: object
                        storageClassName:
                          description: storageClassName is the name of the StorageClass required by the claim.
                          type: string
                        volumeAttributesClassName:
                          description: volumeAttributesClassName may be used to set the VolumeAttributesClass used by this claim.
                          type: string
                        volumeMode:
                          description: volumeMode defines what type of volume is required by the claim.
                          type: string
                        volumeName:
                          description: volumeName is the binding reference to the PersistentVolume backing this claim.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .accessModes
                        message: is required; add it, such as [ReadWriteOnce]
                        rule: has(self.accessModes) && size(self.accessModes) > 0
                  required:
                  - metadata
                  - spec
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: has the same name twice; give each its own
                  rule: self.all(a, self.exists_one(b, b.metadata.name == a.metadata.name))
            required:
            - template
            type: object
            x-kubernetes-validations:
            - fieldPath: .update.maxSurge
              message: would run an extra replica, which disconnect is there to prevent; set it to 0, or remove disconnect
              rule: "!has(self.update) || !has(self.update.maxSurge) || (type(self.update.maxSurge) == int ? self.update.maxSurge == 0 : self.update.maxSurge == '0%') || !has(self.template.spec.disconnect)"
            - fieldPath: .update.maxSurge
              message: would run an extra replica on empty claims; set it to 0, or remove volumeClaimTemplates
              rule: "!has(self.update) || !has(self.update.maxSurge) || (type(self.update.maxSurge) == int ? self.update.maxSurge == 0 : self.update.maxSurge == '0%') || !has(self.volumeClaimTemplates) || size(self.volumeClaimTemplates) == 0"
            - fieldPath: .update.runOnce
              message: "must name tasks of the template that have hook: Prestart and are not sidecars"
              rule: "!has(self.update) || !has(self.update.runOnce) || self.update.runOnce.all(name, self.template.spec.tasks.exists(t, t.name == name && t.?hook.orValue('') == 'Prestart' && !t.?sidecar.orValue(false)))"
            - fieldPath: .template.spec.pod.subdomain
              message: is set by spec.serviceName; remove one of them
              rule: "!has(self.serviceName) || !self.template.spec.?pod.subdomain.hasValue()"
          status:
            default:
              availableReplicas: 0
              observedGeneration: -1
              readyReplicas: 0
              replicas: 0
              updatedReplicas: 0
            description: What Cadenza has done with the set.
            properties:
              abort:
                description: The answer to the last request in the annotation cadenza.dev/abort.
                properties:
                  earlier:
                    description: Recent IDs before this one, which are not acted on again.
                    items:
                      type: string
                    type: array
                  id:
                    description: The ID in the annotation.
                    type: string
                  message:
                    description: Why it was refused.
                    type: string
                  state:
                    description: Accepted or Refused.
                    enum:
                    - Accepted
                    - Refused
                    type: string
                required:
                - id
                - state
                type: object
              availableReplicas:
                description: How many of them have been Ready for update.minHealthyTime.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                type: integer
              conditions:
                description: Ready, Reconciling and Stalled.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              differingClaims:
                description: The claims that differ from their template and cannot be made to match, up to 10 of them.
                items:
                  properties:
                    message:
                      description: How it differs.
                      type: string
                    name:
                      description: The claim's name.
                      type: string
                  required:
                  - name
                  - message
                  type: object
                type: array
              lastSerial:
                description: The serial number of the latest writes to replicas. It never goes back, even when they are deleted.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                type: integer
              message:
                description: That step in words, with whatever holds it up.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              progress:
                description: The last progress, while the set is working towards Ready.
                properties:
                  available:
                    description: The most replicas that have been up to date and available at once. Only one more is progress.
                    format: int64
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  time:
                    description: When it was. update.progressDeadline counts from here.
                    format: date-time
                    type: string
                required:
                - time
                - available
                type: object
              promote:
                description: The answer to the last request in the annotation cadenza.dev/promote.
                properties:
                  earlier:
                    description: Recent IDs before this one, which are not acted on again.
                    items:
                      type: string
                    type: array
                  id:
                    description: The ID in the annotation.
                    type: string
                  message:
                    description: Why it was refused.
                    type: string
                  state:
                    description: Accepted or Refused.
                    enum:
                    - Accepted
                    - Refused
                    type: string
                required:
                - id
                - state
                type: object
              readyReplicas:
                description: How many of them are Ready.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                type: integer
              reason:
                description: One word for the step that the set is at.
                type: string
              removals:
                description: The indexes that have been scaled away. A replica that is seen there from before then is not counted as serving.
                items:
                  properties:
                    index:
                      description: The lowest index whose replica was deleted. Those above it were too.
                      format: int64
                      maximum: 4294967295.0
                      minimum: 0.0
                      type: integer
                    serial:
                      description: The deleted replicas all had a lower serial number.
                      format: int64
                      maximum: 4294967295.0
                      minimum: 0.0
                      type: integer
                  required:
                  - index
                  - serial
                  type: object
                type: array
              replicas:
                description: How many replicas there are, a surge included, less those that are being removed.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                type: integer
              restart:
                description: The answer to the last request in the annotation cadenza.dev/restart.
                properties:
                  earlier:
                    description: Recent IDs before this one, which are not acted on again.
                    items:
                      type: string
                    type: array
                  id:
                    description: The ID in the annotation.
                    type: string
                  message:
                    description: Why it was refused.
                    type: string
                  state:
                    description: Accepted or Refused.
                    enum:
                    - Accepted
                    - Refused
                    type: string
                required:
                - id
                - state
                type: object
              restartId:
                description: The ID of the last restart that was accepted. A replica that has not had it is outdated.
                type: string
              rollout:
                description: How far the template's revision has come.
                properties:
                  evadesAntiAffinity:
                    description: The proof's pod lacks the labels by which the replicas' anti-affinity kept it off every node.
                    type: boolean
                  keepsResources:
                    description: Its stand-ins have their tasks' own resources, since a LimitRange refused smaller ones.
                    type: boolean
                  promoted:
                    type: boolean
                  proof:
                    description: Counts the set's proofs. An Allocation with an earlier number proves nothing.
                    format: int64
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  proven:
                    description: The proof has succeeded, or none was needed.
                    type: boolean
                  reverted:
                    description: Why the replicas were taken back to the stable revision. It holds until the template changes.
                    type: string
                  skipsImages:
                    description: The proof has no stand-ins for the tasks, since a quota has no room for them.
                    type: boolean
                  startedAt:
                    description: When it began, or when a restart or a revert last did.
                    format: date-time
                    type: string
                type: object
              selector:
                description: The selector of the replicas' pods, for an autoscaler.
                type: string
              stableRevision:
                description: The last revision that every replica had and was available with. A revert goes back to it.
                type: string
              surge:
                description: How many indexes above spec.replicas are in use for a surge.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                type: integer
              updateRevision:
                description: The template's revision.
                type: string
              updatedReplicas:
                description: How many of them have the template's revision.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                type: integer
              updating:
                description: The replicas that an update has taken down and that are not yet available again, and the canaries.
                items:
                  properties:
                    index:
                      description: The replica's index.
                      format: int64
                      maximum: 4294967295.0
                      minimum: 0.0
                      type: integer
                    revision:
                      description: The revision that it is given.
                      type: string
                    serial:
                      description: The number of the write that gives it. No other replica is chosen until this one is seen to have had it.
                      format: int64
                      maximum: 4294967295.0
                      minimum: 0.0
                      type: integer
                  required:
                  - index
                  - revision
                  - serial
                  type: object
                type: array
              waitingFor:
                description: The Allocation that holds the set up, if one does.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name leaves no room for the replicas' indexes; shorten it to at most 58 characters
          rule: size(self.metadata.name) <= 58
        - message: metadata.name is part of the replicas' hostnames, which have no dots; use '-' instead
          rule: "!self.metadata.name.contains('.')"
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
