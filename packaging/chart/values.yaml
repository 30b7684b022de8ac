# `hubtether fleet enroll` writes a values.yaml with config, the credentials, serviceAccount and rbac. Add only the image.

image:
  # Required: where you pushed hubtether-VERSION.oci.tar.
  repository: ""
  # Default: the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

agent:
  # false: no DaemonSet, account, roles or config, for a release that runs only fleetSync.
  enabled: true

# The agent's config.yaml. A change takes effect in place, once the kubelet has updated the volume.
# The chart sets worker.namespace to the release's, and reads each hub's files from a Secret:
#
#   cluster: {namespace: kubeslice-demo, name: worker-1}
#   hubs:
#     - name: hub-a                # the Secret hub-a, with the keys ca.crt and token
#       endpoint: https://hub-a.example.com:6443
#       renew: true                # renews the token, and keeps the new one in the Secret hubtether-tokens
#     - name: hub-b
#       secretName: standby        # another Secret
#       kubeconfig: config         # caFile, tokenFile, certFile, keyFile and kubeconfig name its keys
#   report: true                   # for `hubtether fleet status`
#   sync:
#     - name: config
#       mirror:
#         apiVersion: v1
#         kind: ConfigMap
#         namespace: fleet-${worker}   # in a namespace or a selector, ${worker} stands for cluster.name
#         toNamespace: apps
#     - name: shop
#       bundle:                    # manifests kept in ConfigMaps on the hub
#         namespaces: [shop]       # the agent gets every right in these; without this key, in the whole cluster
#         toNamespace: shop        # for manifests that name none
#         recreate: true           # when an immutable field changes; mirror and syncSets have this key too
#         ignore: [/spec/replicas] # set at creation, then left alone; likewise
#
# `report` and `renew` need rights on the hubs, which `hubtether manifests --hub` prints.
# While a hub's CA or token is missing, the agent works without that hub, but a new pod is not ready. A missing
# kubeconfig keeps the agent from starting.
config:
  cluster: {}
  hubs: []
  # prune: {hold: 10m}     # how long an object is kept when its source goes missing, unseen, on a hub that had it
  # paused: true           # follow the election, but change nothing; for a first try on a live cluster
  # The kubelet probes the pod's address. On an IPv6 cluster use "[::]:9440".
  listen: 0.0.0.0:9440
  log:
    format: json

# The hubs' Secrets, in plain text, by the hub's name. For a hub that is not here, create the Secret yourself.
# Helm keeps these values with the release, and shows them in `helm get values`.
#
#   hub-a: {token: ..., ca.crt: ...}   # without `token`, an upgrade keeps the one that is in the Secret
hubSecrets: {}

# The content of update.key, which decrypts what `hubtether fleet update` sends. Or create the Secret
# hubtether-update-key yourself.
updateKey: ""

serviceAccount:
  # false: the ServiceAccount hubtether exists already. The release must then be in config.worker.namespace.
  create: true

rbac:
  # Grants what config needs on the worker and no more, as `hubtether manifests` does.
  create: true
  # Mirrored custom kinds that are cluster-scoped or have an irregular plural:
  #   Octopus: {resource: octopodes, namespaced: false}
  kinds: {}

# No CPU limit: throttling would slow a failover, and the agent has at most two busy threads.
resources:
  requests:
    cpu: 5m
    memory: 24Mi
  limits:
    memory: 128Mi

# Only one instance works at a time, so a few nodes are enough on a large cluster.
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# OpenShift assigns these itself: set runAsUser, runAsGroup and fsGroup to null there.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

# Such as HTTPS_PROXY and NO_PROXY.
env: []
extraVolumes: []
extraVolumeMounts: []

# `hubtether fleet sync --watch` as a Deployment, which keeps the standbys in step. One release serves the whole fleet.
# Its kubeconfig can write every worker's sources, so keep it off clusters whose agent can read any Secret.
# It shares image, podSecurityContext, podLabels, podAnnotations and the scheduling values with the agent.
fleetSync:
  enabled: false
  # Required: the fleet file's text, from --set-file fleetSync.fleetFile=fleet.yaml. A change replaces the pods.
  fleetFile: ""
  # Required: a Secret of yours, whose key `kubeconfig` has a context named as each hub.
  kubeconfigSecret: ""
  # Two are safe, and both work.
  replicas: 1
  # On an IPv6 cluster use "[::]:9441".
  listen: 0.0.0.0:9441
  resources:
    requests:
      cpu: 5m
      memory: 64Mi
    limits:
      memory: 256Mi
  env: []
  extraVolumes: []
  extraVolumeMounts: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap labelled grafana_dashboard, for Grafana's sidecar.
  dashboard: false
  # Added to all three, for the selectors of your Prometheus and Grafana.
  labels: {}
  # Where your on-call can open the runbook.
  runbookURL: docs/runbook.md
