# Pulls this cluster's SyncSets and SelectorSyncSets from Hive, and follows it when it is relocated to another hub.
# See docs/hive.md. `hubtether manifests --hub` prints the role that each hub must give.

cluster:
  kind: ClusterDeployment
  namespace: edge-1
  name: edge-1

# A ClusterDeployment carries no claim, so the agent follows the hub that has it. List the present hub first.
hubs:
  - name: hub-a
    endpoint: https://api.hub-a.example.com:6443
    caFile: hub-a/ca.crt
    tokenFile: hub-a/token
  - name: hub-b
    endpoint: https://api.hub-b.example.com:6443
    caFile: hub-b/ca.crt
    tokenFile: hub-b/token

# In a pod the worker needs no settings. Elsewhere:
# worker: {kubeconfig: worker.kubeconfig}

sync:
  - name: hive
    syncSets: {}
