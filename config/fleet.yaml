# A fleet file, for `hubtether fleet`: an agent's config without cluster.name and without credentials.
# `hubtether fleet enroll WORKER --out DIR` makes each worker's config from it. See docs/install.md.
#
# The records share one namespace. Each worker's sources have their own, so that no worker can read another's.
cluster:
  apiVersion: v1
  kind: ConfigMap
  namespace: fleet

# Your kubeconfig needs a context named as each hub, and one named as the worker that you enroll.
hubs:
  - name: hub-a
    endpoint: https://hub-a.example.com:6443 # as the workers reach it
  - name: hub-b
    endpoint: https://hub-b.example.com:6443

# ${worker} stands for the worker's name.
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
