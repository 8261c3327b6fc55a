# The queue and the namespace that the other examples use.
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata:
  name: workloads
spec: {}
---
apiVersion: v1
kind: Namespace
metadata:
  name: workloads
  labels:
    fairq.dev/queue: workloads
