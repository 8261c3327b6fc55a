# Add --duration 15m to see the last pod run.
apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: yarn-664}
spec:
  description: >-
    One application asks for two 4Gi pods and three 1Gi pods at the same priority, on a node of 7Gi. In
    YARN one request overwrites the other. Here each keeps its size, and the large pod that finds no
    room does not hold up the small ones.
  duration: 4m
  nodes:
    - {resources: {cpu: 16, memory: 7Gi}}
  jobs:
    - name: mixed
      application: mixed
      workers:
        - {request: large, count: 2, duration: 5m}
        - {request: small, count: 3, duration: 5m}
---
apiVersion: fairq.dev/v1alpha1
kind: Application
metadata: {name: mixed}
spec:
  requests:
    - {name: large, priority: 1, resources: {memory: 4Gi}}
    - {name: small, priority: 1, resources: {memory: 1Gi}}
