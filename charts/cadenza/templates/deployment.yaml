apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "cadenza.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cadenza.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "cadenza.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "cadenza.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "cadenza.name" . }}
      {{- include "cadenza.placement" . | trim | nindent 6 }}
      # A standby on the leader's node would be cut off with it.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "cadenza.selector" . | nindent 14 }}
      containers:
        - name: controller
          image: {{ include "cadenza.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/cadenza, controller]
          args:
            - {{ printf "--image=%s" (include "cadenza.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            {{- with .Values.supervisor.pullSecret }}
            - --image-pull-secret={{ . }}
            {{- end }}
            {{- /* A quantity may be written as a number, but is a string in the API. */}}
            {{- $resources := dict }}
            {{- range $kind, $quantities := .Values.supervisor.resources }}
            {{- $strings := dict }}
            {{- range $name, $quantity := $quantities }}
            {{- $_ := set $strings $name (toString $quantity) }}
            {{- end }}
            {{- $_ := set $resources $kind $strings }}
            {{- end }}
            - {{ printf "--supervisor-resources=%s" (toJson $resources) | quote }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            - "--listen=[::]:8080"
            - --witness-port=8081
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range include "cadenza.gateKinds" . | fromJsonArray }}
            - --gate-kind={{ .group }}/{{ .resource }}
            {{- end }}
            {{- range include "cadenza.releaseDrivers" . | fromJsonArray }}
            - --volume-release-driver={{ . }}
            {{- end }}
            {{- if eq (toString (.Values.objectMetrics).enabled) "false" }}
            - --no-object-metrics
            {{- end }}
            {{- if .Values.imageLookup.readPullSecrets }}
            - --read-pull-secrets
            {{- end }}
            {{- if .Values.imageLookup.caConfigMap }}
            - --registry-ca-dir=/registry-ca
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: witness, containerPort: 8081, protocol: UDP}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ .Values.resources | default dict | toJson }}
          securityContext: {{- include "cadenza.securityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.imageLookup.caConfigMap }}
          volumeMounts:
            - {name: registry-ca, mountPath: /registry-ca, readOnly: true}
      volumes:
        - name: registry-ca
          configMap: {name: {{ quote . }}}
      {{- end }}
