{{/* Each is empty if the release lacks that part. `helm upgrade --reuse-values` can leave both keys unset. */}}
{{- define "hubtether.runsAgent" }}
{{- if .Values.agent | default dict | dig "enabled" true }}true{{ end }}
{{- end }}

{{- define "hubtether.runsFleetSync" }}
{{- if .Values.fleetSync | default dict | dig "enabled" false }}true{{ end }}
{{- end }}
