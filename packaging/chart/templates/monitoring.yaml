{{- $labels := merge (include "hubtether.labels" . | fromYaml) .Values.monitoring.labels }}

{{- if and .Values.monitoring.podMonitor (include "hubtether.runsAgent" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hubtether
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hubtether.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 30s # so that a timed hold alerts within a minute
{{- end }}

{{- if and .Values.monitoring.podMonitor (include "hubtether.runsFleetSync" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hubtether-fleet-sync
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "hubtether.fleetSync.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hubtether.fleetSync.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 30s
{{- end }}

{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hubtether
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "docs/runbook.md" .Values.monitoring.runbookURL | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hubtether-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  hubtether.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
