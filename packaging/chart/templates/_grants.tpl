{{/*
What the configuration needs on the worker, as a YAML list. A grant with no namespace is cluster-wide.
tests/packaging compares it with `hubtether manifests`.
*/}}
{{- define "hubtether.grants" }}
{{- $home := .Release.Namespace | quote }}
- {namespace: {{ $home }}, group: coordination.k8s.io, resource: leases, verbs: get list watch create update}
- {namespace: {{ $home }}, resource: configmaps, verbs: get list watch create update patch delete}
- {namespace: {{ $home }}, resource: events, verbs: create}
- {namespace: {{ $home }}, resource: secrets, name: hubtether-tokens, verbs: get list watch create patch}

{{- /* The kubelet renews a pod's own token. */}}
{{- with .Values.config.worker }}
  {{- if and .renew .kubeconfig }}
- {namespace: {{ $home }}, resource: serviceaccounts/token, name: hubtether, verbs: create}
  {{- end }}
{{- end }}

{{- /* For the bundles and sets that a standby lacks. */}}
{{- range .Values.config.sync }}
  {{- if and (gt (len ($.Values.config.hubs | default list)) 1) (or (hasKey . "bundle") (hasKey . "syncSets")) }}
    {{- range untilStep 1 9 1 }}
- {namespace: {{ $home }}, resource: secrets, name: hubtether-kept-{{ . }}, verbs: get create patch delete}
    {{- end }}
  {{- end }}
{{- end }}

{{- range .Values.config.sync }}
  {{- if .mirror }}
    {{- include "hubtether.grants.mirror" (dict "mirror" .mirror "values" $.Values) }}
  {{- else if hasKey . "bundle" }}
    {{- range (.bundle | default dict).namespaces | default (list "") }}
- {namespace: {{ quote . }}, group: "*", resource: "*", verbs: "*"}
    {{- end }}
  {{- else if hasKey . "kubeslice" }}
    {{- include "hubtether.grants.kubeslice" . }}
  {{- else if hasKey . "syncSets" }}
- {group: "*", resource: "*", verbs: "*"}
  {{- end }}
{{- end }}

{{- range .Values.config.publish }}
  {{- if .secret }}
    {{- include "hubtether.grants.publish" . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "hubtether.grants.mirror" }}
{{- $kind := get .values.rbac.kinds .mirror.kind | default dict }}
{{- $clusterScoped := include "hubtether.clusterScopedKinds" . | fromYamlArray | has .mirror.kind }}
{{- $source := .mirror.namespace | default .values.config.cluster.namespace }}
{{- $up := eq (.mirror.direction | default "down") "up" }}
{{- $group := regexReplaceAll "/?[^/]*$" .mirror.apiVersion "" }}
{{- $namespace := "" }}
{{- if dig "namespaced" (not $clusterScoped) $kind }}
  {{- $namespace = ternary $source (.mirror.toNamespace | default $source) $up | default "" }}
{{- end }}
- namespace: {{ quote $namespace }}
  group: {{ quote $group }}
  resource: {{ $kind.resource | default (include "hubtether.plural" .mirror.kind) }}
  verbs: get list watch {{- if not $up }} create patch delete {{- end }}
{{- if and (not $up) (eq $group "rbac.authorization.k8s.io") }}
  {{- include "hubtether.grants.delegation" (dict "kind" .mirror.kind "namespace" $namespace) }}
{{- end }}
{{- end }}

{{/* The API server lets no one hand out rights that they lack, short of these two verbs. */}}
{{- define "hubtether.grants.delegation" }}
{{- $where := printf "namespace: %q, group: rbac.authorization.k8s.io" .namespace }}
{{- if hasSuffix "Binding" .kind }}
- { {{ $where }}, resource: clusterroles, verbs: bind }
  {{- if eq .kind "RoleBinding" }}
- { {{ $where }}, resource: roles, verbs: bind }
  {{- end }}
{{- else }}
- { {{ $where }}, resource: {{ lower .kind }}s, verbs: escalate }
{{- end }}
{{- end }}

{{- define "hubtether.grants.publish" }}
{{- $namespace := .secret.namespace | quote }}
- {namespace: {{ $namespace }}, resource: secrets, verbs: create}
- {namespace: {{ $namespace }}, resource: secrets, verbs: get list watch patch, name: {{ quote .secret.name }}}
{{- range .restart }}
- {namespace: {{ $namespace }}, group: apps, resource: {{ dir . | lower }}s, verbs: get list watch patch, name: {{ base . | quote }}}
{{- end }}
{{- end }}

{{- define "hubtether.grants.kubeslice" }}
{{- $system := "namespace: kubeslice-system" }}
{{- $networking := "group: networking.kubeslice.io" }}
{{- $own := "verbs: get list watch create patch delete" }}
{{- $read := "verbs: get list watch" }}
- { {{ $system }}, {{ $networking }}, resource: slices, {{ $own }} }
- { {{ $system }}, {{ $networking }}, resource: slices/status, verbs: patch }
- { {{ $system }}, {{ $networking }}, resource: slices/finalizers, verbs: update }
- { {{ $system }}, {{ $networking }}, resource: slicegateways, {{ $own }} }
- { {{ $system }}, {{ $networking }}, resource: slicegateways/status, verbs: patch }
- { {{ $system }}, resource: secrets, {{ $own }} }
- { {{ $networking }}, resource: serviceimports, {{ $own }} }
- { {{ $networking }}, resource: serviceimports/status, verbs: patch }
- { {{ $networking }}, resource: serviceexports, {{ $read }} }
- { {{ $system }}, resource: configmaps, name: nsm-config, {{ $read }} }
- { {{ $system }}, group: apps, resource: daemonsets, {{ $read }} }
- { resource: namespaces, {{ $read }} create }
- { resource: nodes, {{ $read }} }
- { resource: pods, {{ $read }} }
{{- end }}

{{- define "hubtether.plural" }}
{{- $name := lower . }}
{{- if hasSuffix "endpoints" $name }}{{ $name }}
{{- else if regexMatch "(s|x|z|ch|sh)$" $name }}{{ $name }}es
{{- else if regexMatch "[^aeiou]y$" $name }}{{ trimSuffix "y" $name }}ies
{{- else }}{{ $name }}s
{{- end }}
{{- end }}

{{- define "hubtether.clusterScopedKinds" -}}
[APIService, CSIDriver, CSINode, CertificateSigningRequest, ClusterRole, ClusterRoleBinding, CustomResourceDefinition,
 DeviceClass, FlowSchema, IPAddress, IngressClass, MutatingWebhookConfiguration, Namespace, Node, PersistentVolume,
 PriorityClass, PriorityLevelConfiguration, ResourceSlice, RuntimeClass, SelectorSyncSet, ServiceCIDR, StorageClass,
 ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration, VolumeAttachment,
 VolumeAttributesClass]
{{- end }}
