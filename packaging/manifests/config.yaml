cluster: {apiVersion: v1, kind: ConfigMap, namespace: fleet, name: worker-1}

# daemonset.yaml mounts one Secret for each hub.
hubs:
  - name: hub-a
    identity: hub-a
    endpoint: https://hub-a.example.com:6443
    caFile: /run/secrets/hubs/hub-a/ca.crt
    tokenFile: /run/secrets/hubs/hub-a/token
    renew: true
  - name: hub-b
    identity: hub-b
    endpoint: https://hub-b.example.com:6443
    caFile: /run/secrets/hubs/hub-b/ca.crt
    tokenFile: /run/secrets/hubs/hub-b/token
    renew: true

sync:
  - name: config
    mirror: {apiVersion: v1, kind: ConfigMap, namespace: "fleet-${worker}", toNamespace: apps}

report: true
worker: {namespace: hubtether}
# The kubelet probes the pod's address. On an IPv6 cluster use "[::]:9440".
listen: 0.0.0.0:9440
log: {format: json}
