# Gives failover to a stock KubeSlice worker that knows only one hub. The stock worker goes on doing all the syncing.
# Its Deployment needs one change, which docs/kubeslice.md gives.

cluster:
  namespace: kubeslice-demo # the project's namespace on the hubs
  name: worker-1

# The stock worker is handed these tokens, so use the ones that each hub made for it.
hubs:
  - name: hub-a
    endpoint: https://hub-a.example.com:6443
    caFile: hub-a/ca.crt
    tokenFile: hub-a/token
  - name: hub-b
    endpoint: https://hub-b.example.com:6443
    caFile: hub-b/ca.crt
    tokenFile: hub-b/token

# In a pod the worker needs no settings. Elsewhere:
# worker: {kubeconfig: worker.kubeconfig}

publish:
  - secret: {namespace: kubeslice-system, name: kubeslice-hub}
    restart: [deployment/kubeslice-operator]
