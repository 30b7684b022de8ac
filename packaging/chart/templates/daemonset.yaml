{{- if include "hubtether.runsAgent" . -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hubtether
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "hubtether.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hubtether.selector" . | nindent 6 }}
  updateStrategy:
    # A node's old pod goes only once its new one is ready, so a bad image stops nothing, even on a single node.
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  template:
    metadata:
      labels: {{- merge (include "hubtether.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: hubtether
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
        - name: hubtether
          {{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository }}
          image: {{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.config.listen | splitList ":" | last }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz?exclude=hubs", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hubtether, readOnly: true}
            {{- range $index, $hub := .Values.config.hubs }}
            - {name: hub-{{ $index }}, mountPath: /run/secrets/hubs/{{ $hub.name }}, readOnly: true}
            {{- end }}
            {{- if .Values.config.updates }}
            - {name: update-key, mountPath: /run/secrets/updates, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: hubtether-config}
        # Optional, so that one hub's missing Secret does not keep the agent from the others.
        {{- range $index, $hub := .Values.config.hubs }}
        - name: hub-{{ $index }}
          secret: {secretName: {{ $hub.secretName | default $hub.name | quote }}, defaultMode: 288, optional: true} # 0440
        {{- end }}
        {{- if .Values.config.updates }}
        - name: update-key
          secret: {secretName: hubtether-update-key, defaultMode: 288, optional: true}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
