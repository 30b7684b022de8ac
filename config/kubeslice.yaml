# Syncs a KubeSlice worker with whichever hub is Active: slices, gateways and service imports down; service exports and
# status up. The data plane stays with the stock worker. See docs/kubeslice.md.

cluster:
  namespace: kubeslice-demo # the project's namespace on the hubs
  name: worker-1

# Use the token that each hub made for this worker. Its role is all that the rule needs.
hubs:
  - name: hub-a
    endpoint: https://hub-a.example.com:6443
    identity: hub-a # the controller's --ha-identity; leave it out unless that is fixed
    caFile: hub-a/ca.crt
    tokenFile: hub-a/token
  - name: hub-b
    endpoint: https://hub-b.example.com:6443
    identity: hub-b
    caFile: hub-b/ca.crt
    tokenFile: hub-b/token

sync:
  - name: slices
    # Its option excludedNamespaces lists those that are not reported to the hub. By default they are default,
    # istio-system, kubeslice-system, kube-system, kube-public and kube-node-lease.
    kubeslice: {}

# A stock worker from before KubeSlice's HA knows one hub, and its data plane needs the Active one too.
# docs/kubeslice.md gives the one change that its Deployment needs.
#publish:
#  - secret: {namespace: kubeslice-system, name: kubeslice-hub}
#    restart: [deployment/kubeslice-operator]

# With no --config, no /etc/hubtether/config.yaml and HUB_HOST_ENDPOINT set, `hubtether run` reads the stock worker's
# variables instead, so it can be given the same environment and mounts. That config has one kubeslice rule, and the
# hubs `primary` and `secondary`.
#
#   CLUSTER_NAME, HUB_PROJECT_NAMESPACE        cluster.name and cluster.namespace; required
#   HUB_HOST_ENDPOINT                          the endpoint of primary; https:// may be left out
#   HUB_TOKEN_FILE, HUB_CA_FILE                by default token and ca.crt in
#                                              /var/run/secrets/kubernetes.io/hub-serviceaccount
#   HUB_SECONDARY_HOST_ENDPOINT                the endpoint of secondary, if there is one
#   HUB_SECONDARY_TOKEN_FILE,                  by default the same names in
#   HUB_SECONDARY_CA_FILE                      /var/run/secrets/kubernetes.io/hub-secondary-serviceaccount
#   HUB_RESOLVE_INTERVAL, HUB_RESOLVE_TIMEOUT  election.pollInterval and election.timeout
#   EXCLUDED_NS                                excludedNamespaces, joined by commas; none if it is set but empty
#   KUBECONFIG                                 worker.kubeconfig, or several joined by colons; by default in-cluster
#   POD_NAMESPACE                              worker.namespace; by default kubeslice-system
#   HUBTETHER_LISTEN                           listen
