{{- if include "hubtether.runsFleetSync" . }}
{{- $sync := .Values.fleetSync }}
{{- $fleetFile := required "Give the fleet file: --set-file fleetSync.fleetFile=fleet.yaml" $sync.fleetFile }}
{{- $kubeconfig := required "Set fleetSync.kubeconfigSecret to a Secret with the key kubeconfig." $sync.kubeconfigSecret }}
{{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository }}
{{- $listen := $sync.listen | default "0.0.0.0:9441" }}
{{- $labels := include "hubtether.fleetSync.labels" . | fromYaml }}
---
# Not a ConfigMap, which an agent in this namespace could rewrite.
apiVersion: v1
kind: Secret
metadata:
  name: hubtether-fleet-file
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
data:
  fleet.yaml: {{ b64enc $fleetFile | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubtether-fleet-sync
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $sync }}
  selector:
    matchLabels: {{- include "hubtether.fleetSync.selector" . | nindent 6 }}
  strategy:
    # Two instances are safe, so an old pod goes only once a new one is ready.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels: {{- merge (dict) $labels .Values.podLabels | toYaml | nindent 8 }}
      # It reads the fleet file once, so a change must replace the pods.
      annotations: {{- merge (dict "checksum/fleet-file" (sha256sum $fleetFile)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: fleet-sync
          image: {{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - fleet
            - sync
            - --watch
            - --listen={{ $listen }}
            - --config=/etc/hubtether/fleet.yaml
            - --kubeconfig=/run/secrets/hubs/kubeconfig
          {{- with $sync.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ splitList ":" $listen | last }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with $sync.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: fleet-file, mountPath: /etc/hubtether, readOnly: true}
            - {name: kubeconfig, mountPath: /run/secrets/hubs, readOnly: true}
            {{- with $sync.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: fleet-file
          secret: {secretName: hubtether-fleet-file, defaultMode: 288} # 0440
        - name: kubeconfig
          secret: {secretName: {{ quote $kubeconfig }}, defaultMode: 288}
        {{- with $sync.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- else if not (include "hubtether.runsAgent" .) }}
  {{- fail "With agent.enabled=false, set fleetSync.enabled=true; else there is nothing to run." }}
{{- end }}
