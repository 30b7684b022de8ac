apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hubtether
  namespace: hubtether
  labels: {app.kubernetes.io/name: hubtether}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hubtether}
  updateStrategy:
    # A node's old pod goes only once its new one is ready, so a bad image stops nothing, even on a single node.
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  template:
    metadata:
      labels: {app.kubernetes.io/name: hubtether}
    spec:
      serviceAccountName: hubtether
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: hubtether
          image: hubtether
          imagePullPolicy: IfNotPresent
          args: [run]
          ports:
            - {name: http, containerPort: 9440}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz?exclude=hubs", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 5m, memory: 24Mi}
            limits: {memory: 128Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hubtether, readOnly: true}
            - {name: hub-0, mountPath: /run/secrets/hubs/hub-a, readOnly: true}
            - {name: hub-1, mountPath: /run/secrets/hubs/hub-b, readOnly: true}
      volumes:
        - name: config
          configMap: {name: hubtether-config}
        # Optional, so that one hub's missing Secret does not keep the agent from the others.
        - name: hub-0
          secret: {secretName: hub-a, defaultMode: 288, optional: true} # 0440
        - name: hub-1
          secret: {secretName: hub-b, defaultMode: 288, optional: true} # 0440
