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
