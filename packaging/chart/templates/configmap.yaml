{{- if include "hubtether.runsAgent" . -}}
{{- $config := deepCopy .Values.config }}
{{- if not (and $config.cluster $config.hubs) }}
  {{- fail "Set config.cluster and config.hubs; `helm show values` has an example." }}
{{- end }}
{{- if and (not $config.cluster.name) (toJson $config | contains "${worker}") }}
  {{- fail "${worker} stands for config.cluster.name, which is not set." }}
{{- end }}

{{- /* An account that was made beforehand is in worker.namespace, and a pod can use only one of its own namespace. */}}
{{- $home := ($config.worker | default dict).namespace | default .Release.Namespace | toString }}
{{- $home = replace "${worker}" ($config.cluster.name | default "" | toString) $home }}
{{- if and (not (include "hubtether.createsAccount" .)) (ne $home .Release.Namespace) }}
  {{- fail (printf "The agent's ServiceAccount is in config.worker.namespace; install with --namespace %s." $home) }}
{{- end }}
{{- $_ := set $config "worker" (merge (dict "namespace" .Release.Namespace) ($config.worker | default dict)) }}

{{- with $config.updates }}
  {{- $_ := merge . (dict "keyFile" "/run/secrets/updates/update.key") }}
{{- end }}

{{- range $hub := $config.hubs }}
  {{- $_ := unset $hub "secretName" }}
  {{- if not $hub.kubeconfig }}
    {{- $_ := merge $hub (dict "caFile" "ca.crt") (ternary dict (dict "tokenFile" "token") (hasKey $hub "certFile")) }}
  {{- end }}
  {{- range $key, $file := pick $hub "caFile" "tokenFile" "certFile" "keyFile" "kubeconfig" }}
    {{- if not (isAbs $file) }}
      {{- $_ := set $hub $key (printf "/run/secrets/hubs/%s/%s" $hub.name $file) }}
    {{- end }}
  {{- end }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: hubtether-config
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "hubtether.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
{{- end }}
