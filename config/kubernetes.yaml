# One worker with two plain Kubernetes hubs: no CRD and no controller. The record is a ConfigMap, and `hubtether promote`
# writes the claim. See docs/install.md. `hubtether fleet enroll` writes a config like this one from fleet.yaml.
#
# The records share one namespace. Each worker's sources have their own, so that no worker can read another's.
cluster:
  apiVersion: v1
  kind: ConfigMap
  namespace: fleet
  name: worker-1

hubs:
  - name: hub-a
    endpoint: https://hub-a.example.com:6443
    caFile: hub-a/ca.crt
    tokenFile: hub-a/token
    renew: true
  - name: hub-b
    endpoint: https://hub-b.example.com:6443
    caFile: hub-b/ca.crt
    tokenFile: hub-b/token
    renew: true

report: true # for `hubtether fleet status`

# In a pod the service account is used. Under systemd, add:
# worker:
#   kubeconfig: worker.kubeconfig
#   renew: true

# ${worker} stands for cluster.name.
sync:
  - name: apps
    bundle: # manifests in ConfigMaps that are labelled hubtether.io/bundle; see docs/bundles.md
      namespace: fleet-${worker}
      namespaces: [apps] # without this key, it may write anywhere
      toNamespace: apps
  - name: config
    mirror:
      apiVersion: v1
      kind: ConfigMap
      namespace: fleet-${worker}
      labelSelector: "!hubtether.io/bundle"
      toNamespace: apps
  - name: secrets
    mirror:
      apiVersion: v1
      kind: Secret
      namespace: fleet-${worker}
      toNamespace: apps
