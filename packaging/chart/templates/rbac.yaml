{{- if and (include "hubtether.runsAgent" .) .Values.rbac.create }}
{{- $rulesByNamespace := dict }}
{{- $worker := .Values.config.cluster.name | default "" | toString }}
{{- range include "hubtether.grants" . | replace "${worker}" $worker | fromYamlArray }}
  {{- $rule := dict "apiGroups" (list (.group | default "")) "resources" (list .resource) "verbs" (splitList " " .verbs) }}
  {{- with .name }}{{ $_ := set $rule "resourceNames" (list .) }}{{ end }}
  {{- $namespace := .namespace | default "" }}
  {{- $_ := set $rulesByNamespace $namespace (append (get $rulesByNamespace $namespace | default list) $rule | uniq) }}
{{- end }}

{{- /* As `hubtether manifests` names them, so that two installations do not replace each other's roles. */}}
{{- $name := ternary "hubtether" (print "hubtether-" .Release.Namespace) (eq .Release.Namespace "hubtether") }}
{{- range $namespace, $rules := $rulesByNamespace }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "hubtether.labels" $ | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: hubtether, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
