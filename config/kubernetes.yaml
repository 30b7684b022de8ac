# One worker with two plain Kubernetes hubs: no CRD and no controller. The record is a ConfigMap, and `hubtether promote`
# writes the claim. See docs/install.md. `hubtether fleet enroll` writes a config like this one from fleet.yaml.
#
# On a hub, `fleet` has the records, `bundles` what all workers may read, and `fleet-${worker}` what only that one may.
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
  - name: apps # for `hubtether fleet apply`; see docs/applications.md
    bundle:
      namespace: bundles # every worker can read it, so it is for ConfigMaps alone
      namespaces: [apps] # without this key, whoever writes a bundle has every right on every worker
      toNamespace: apps
  - name: private # for an application with Secrets: `hubtether fleet apply --rule private`
    bundle:
      kind: Secret
      namespace: fleet-${worker}
      namespaces: [apps]
      toNamespace: apps
  - name: config # copies one worker's own ConfigMaps
    mirror:
      apiVersion: v1
      kind: ConfigMap
      namespace: fleet-${worker}
      labelSelector: "!hubtether.io/bundle"
      toNamespace: apps
  - name: secrets # and its own Secrets
    mirror:
      apiVersion: v1
      kind: Secret
      namespace: fleet-${worker}
      labelSelector: "!hubtether.io/bundle,!hubtether.io/revision-of"
      toNamespace: apps
