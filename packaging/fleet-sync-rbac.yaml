# An account for `hubtether fleet sync --watch`, with the rights that the example fleet.yaml needs.
# Apply it on each hub. It can write every worker's sources, so guard its tokens as an administrator's. This makes one:
#   kubectl --namespace hubtether-fleet-sync create token hubtether-fleet-sync --duration 2160h
---
# No rule of the fleet file may read this namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: hubtether-fleet-sync
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hubtether-fleet-sync
  namespace: hubtether-fleet-sync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubtether-fleet-sync
rules:
  # It knows a hub by the uid of kube-system, and makes the namespaces that a standby lacks.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create]
  # The kinds that the rules read. A Role will do for a kind that is read only in namespaces without ${worker}.
  # syncSets needs its two kinds, and Secrets in all namespaces. Roles and bindings also need escalate and bind.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubtether-fleet-sync
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubtether-fleet-sync}
subjects:
  - {kind: ServiceAccount, name: hubtether-fleet-sync, namespace: hubtether-fleet-sync}
---
# In cluster.namespace. If that has ${worker}, move these rules to the ClusterRole.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubtether-fleet-sync
  namespace: fleet
rules:
  # The reports.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # The records' kind.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubtether-fleet-sync
  namespace: fleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubtether-fleet-sync}
subjects:
  - {kind: ServiceAccount, name: hubtether-fleet-sync, namespace: hubtether-fleet-sync}
