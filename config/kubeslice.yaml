# Syncs a KubeSlice worker with whichever hub is Active: slices, gateways and service imports down; service exports and
# status up. The data plane stays with the stock worker. docs/kubeslice.md says which program owns what.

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
    kubeslice: {}

# A stock worker from before KubeSlice's HA knows one hub, and its data plane needs the Active one too.
# docs/publish.md gives the one change that its Deployment needs.
#publish:
#  - secret: {namespace: kubeslice-system, name: kubeslice-hub}
#    restart: [deployment/kubeslice-operator]
