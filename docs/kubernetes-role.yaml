# All that the Kubernetes backend needs, in the one namespace where it works.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rightsize
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, deletecollection]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # These are WebSockets. Some versions of Kubernetes check `get` for one, and some `create` too.
  - apiGroups: [""]
    resources: [pods/exec, pods/portforward]
    verbs: [get, create]
  # Why a pod did not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # The leases, by which the cluster removes what a vanished machine left.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, patch, deletecollection]
  # The names on a network.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, deletecollection]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [create, deletecollection]
