# What spark-pi.sh needs: rights for the driver to make executors, and an Application that holds
# room for two of them from the moment the driver is bound.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spark
  namespace: workloads
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spark
  namespace: workloads
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spark
  namespace: workloads
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark}
subjects:
  - {kind: ServiceAccount, name: spark, namespace: workloads}
---
apiVersion: fairq.dev/v1alpha1
kind: Application
metadata:
  name: pi
  namespace: workloads
spec:
  requests:
    - name: driver
      role: Driver
      minCount: 1
    - name: executor
      minCount: 2
      # Spark's default: 1 GiB of heap and 384 MiB of overhead.
      resources: {cpu: 1, memory: 1408Mi}
