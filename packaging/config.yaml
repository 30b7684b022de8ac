# hubtether's configuration. `hubtether fleet enroll` writes one to put in its place, with the credentials; see
# /usr/share/doc/hubtether/install.md. Or fill in cluster, hubs and worker here. Then:
#
#   hubtether check                    tries every hub and says what is missing
#   systemctl enable --now hubtether
#
# A saved change takes effect within 2 s; a bad one is reported and the old configuration kept.
# Relative paths start at this file. Durations are Go's: 300ms, 1m30s.
# In a namespace or a selector, ${worker} stands for cluster.name.
# Keep credentials readable by root and the group hubtether only (root:hubtether, mode 0640).
# Every key is described in /usr/share/doc/hubtether/configuration.md.

# The record: the object that stands for this worker on every hub, and carries the claim.
#cluster:
#  namespace: kubeslice-demo
#  name: worker-1                # or labelSelector, which must match exactly one
#  kind: Cluster                 # or ClusterDeployment; any other kind also needs apiVersion

# The hubs that this worker may follow. No other address is ever dialled, whatever a claim says.
#hubs:
#  - name: hub-a
#    endpoint: https://hub-a.example.com:6443
#    identity: hub-a             # optional: the activeIdentity in this hub's claim
#    caFile: hub-a/ca.crt
#    tokenFile: hub-a/token      # or certFile and keyFile
#    renew: true                 # optional: renews a ServiceAccount's token; the new one is kept in a Secret on the worker
#  - name: hub-b
#    kubeconfig: hub-b.kubeconfig    # instead of endpoint and files; context is optional

# Keep a report on every hub, for `hubtether fleet status`. It is off by default.
# This and renew need rights on the hubs, which `hubtether manifests --hub` prints.
#report: true

# The cluster to sync into. `hubtether manifests --user NAME` prints the RBAC that it needs there.
#worker:
#  kubeconfig: worker.kubeconfig
#  namespace: hubtether          # holds the agent's Lease and state
#  renew: true                   # optional: renews a ServiceAccount's token; the new one is kept in /var/lib/hubtether

# What to sync. The rules are mirror, bundle, kubeslice and syncSets.
#sync:
#  - name: config
#    mirror:
#      apiVersion: v1
#      kind: ConfigMap
#      namespace: fleet-${worker}    # on the hub; one for each worker, so that none can read another's
#      toNamespace: apps
#  - name: shop
#    bundle:                     # manifests kept in ConfigMaps labelled hubtether.io/bundle
#      namespace: fleet-${worker}
#      namespaces: [shop]        # optional: it writes, and needs rights, only in these
#      toNamespace: shop         # for manifests that name none

# Re-point programs that know only one hub.
#publish:
#  - secret: {namespace: kubeslice-system, name: kubeslice-hub}
#    restart: [deployment/kubeslice-operator]
#  - kubeconfigFile: /run/hubtether/active.kubeconfig

# The rest shows the defaults.
#prune:
#  hold: 10m                     # how long an object is kept when its source goes missing, unseen, on a hub that had it
#  maxPercent: 50                # a larger share of a rule waits for `hubtether approve`
#rollback:
#  hold: never                   # with a duration, a hub that has not caught up takes objects back after that time
#election:
#  pollInterval: 5s
#  timeout: 3s
#  olderClaims: refuse           # follow: an older claim wins as soon as the followed hub is silent
#paused: false                   # true: follow the election, but change nothing; for a first try on a live cluster
listen: 127.0.0.1:9440           # /healthz, /readyz, /status and /metrics; read-only
#log:
#  level: info
#  format: text                  # or json
