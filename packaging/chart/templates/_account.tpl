{{/* Not empty if the chart makes the ServiceAccount. `helm upgrade --reuse-values` from 0.1.0 leaves the key unset. */}}
{{- define "hubtether.createsAccount" }}
{{- if .Values.serviceAccount | default dict | dig "create" true }}true{{ end }}
{{- end }}
