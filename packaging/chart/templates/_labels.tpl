{{/* Names are fixed: the agent's Lease and state allow one release in a namespace. */}}
{{- define "hubtether.selector" -}}
app.kubernetes.io/name: hubtether
{{- end }}

{{- define "hubtether.labels" -}}
{{ include "hubtether.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Another name, so that neither the DaemonSet nor its PodMonitor selects these pods. */}}
{{- define "hubtether.fleetSync.selector" -}}
app.kubernetes.io/name: hubtether-fleet-sync
{{- end }}

{{- define "hubtether.fleetSync.labels" -}}
{{ merge (include "hubtether.fleetSync.selector" . | fromYaml) (include "hubtether.labels" . | fromYaml) | toYaml }}
{{- end }}
