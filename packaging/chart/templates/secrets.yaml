{{- if include "hubtether.runsAgent" . }}
{{- $secretNames := dict }}
{{- range .Values.config.hubs }}
  {{- $_ := set $secretNames .name (.secretName | default .name) }}
{{- end }}

{{- range $hub, $files := .Values.hubSecrets }}
{{- $name := get $secretNames $hub | required (printf "hubSecrets.%s names no hub of config.hubs." $hub) }}
{{- $data := dict }}
{{- range $key, $text := $files }}
  {{- $_ := set $data $key (b64enc $text) }}
{{- end }}
{{- /* `fleet enroll` gets no token from a hub that is down. An upgrade must not drop the one that works. */}}
{{- if not $data.token }}
  {{- with lookup "v1" "Secret" $.Release.Namespace $name | dig "data" "token" "" }}
    {{- $_ := set $data "token" . }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "hubtether.labels" $ | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}

{{- with .Values.updateKey }}
---
apiVersion: v1
kind: Secret
metadata:
  name: hubtether-update-key
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "hubtether.labels" $ | nindent 4 }}
data:
  update.key: {{ b64enc . | quote }}
{{- end }}
{{- end }}
