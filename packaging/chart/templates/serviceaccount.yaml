{{- if and (include "hubtether.runsAgent" .) (include "hubtether.createsAccount" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hubtether
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "hubtether.labels" . | nindent 4 }}
{{- end }}
