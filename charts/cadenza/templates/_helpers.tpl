{{- define "cadenza.name" -}}
{{- ternary .Release.Name (printf "%s-cadenza" .Release.Name) (contains "cadenza" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "cadenza.selector" -}}
app.kubernetes.io/name: cadenza
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "cadenza.labels" -}}
app.kubernetes.io/name: cadenza
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "cadenza.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* What the restricted Pod Security level asks of a container. The image names its own user. */}}
{{- define "cadenza.securityContext" -}}
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The pod fields that say where our own pods run and how they pull. */}}
{{- define "cadenza.placement" -}}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The kinds that gates may watch, checked, as a JSON list. */}}
{{- define "cadenza.gateKinds" -}}
{{- $kinds := list }}
{{- range $value := list "kinds" "extraKinds" }}
{{- range $index, $kind := get $.Values.gates $value | default list }}
{{- $field := printf "gates.%s[%d]" $value $index }}
{{- $group := $kind.group | default "" }}
{{- if contains "*" (print $group $kind.resource) }}
{{- fail (printf "%s: a wildcard would let gates read every kind; list each kind by name" $field) }}
{{- else if and (eq $group "") (eq (lower $kind.resource) "secrets") }}
{{- fail (printf "%s: gates may not watch Secrets; wait for the object that makes the Secret instead" $field) }}
{{- else if not (and (regexMatch "^[a-z0-9.-]*$" $group) (regexMatch "^[a-z0-9-]+$" $kind.resource)) }}
{{- fail (printf "%s: give a group with no version and a lower-case plural with no subresource, such as {group: apps, resource: deployments}" $field) }}
{{- end }}
{{- $kinds = append $kinds (dict "group" $group "resource" $kind.resource "clusterScoped" ($kind.clusterScoped | default false)) }}
{{- end }}
{{- end }}
{{- uniq $kinds | toJson }}
{{- end }}

{{/* volumeRelease.drivers as JSON. An upgrade with --reuse-values from an earlier release has no such key. */}}
{{- define "cadenza.releaseDrivers" -}}
{{ (.Values.volumeRelease).drivers | default list | toJson }}
{{- end }}
