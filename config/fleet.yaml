# A fleet file, for `hubtether fleet`: an agent's config without cluster.name and without credentials.
# `hubtether fleet enroll WORKER --out DIR` makes each worker's config from it. See docs/install.md.
# After a change, `hubtether fleet update` takes it to the workers. See docs/updates.md.
#
# On a hub, `fleet` has the records, `bundles` what all workers may read, and `fleet-${worker}` what only that one may.
cluster:
  apiVersion: v1
  kind: ConfigMap
  namespace: fleet

# Your kubeconfig needs a context named as each hub, and one named as each worker that you enroll without --hubs-only.
hubs:
  - name: hub-a
    endpoint: https://hub-a.example.com:6443 # as the workers reach it
  - name: hub-b
    endpoint: https://hub-b.example.com:6443

# ${worker} stands for the worker's name.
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
