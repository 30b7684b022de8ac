---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hubtether
  namespace: hubtether
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubtether
  namespace: apps
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubtether
  namespace: apps
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hubtether
subjects:
  - kind: ServiceAccount
    name: hubtether
    namespace: hubtether
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubtether
  namespace: hubtether
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resourceNames: [hubtether-tokens]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubtether
  namespace: hubtether
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hubtether
subjects:
  - kind: ServiceAccount
    name: hubtether
    namespace: hubtether
