apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: teams}
spec:
  description: Three teams share 20 nodes for a morning. At 3h, reports gets a guarantee.
  duration: 6h
  nodes:
    - {count: 20, resources: {cpu: 16, memory: 64Gi}}
  jobs:
    - name: spark
      queue: etl
      user: [ingest, billing, search]
      every: {mean: 4m}
      driver: {resources: {cpu: 1, memory: 4Gi}}
      workers:
        - {count: {min: 5, max: 30}, resources: {cpu: 2, memory: 8Gi}, duration: {min: 5m, max: 25m}}
    - name: dashboard
      queue: reports
      at: 30m
      every: 1h
      workers:
        - {count: 60, resources: {cpu: 2, memory: 4Gi}, duration: {min: 8m, max: 12m}}
    - name: training
      queue: research
      at: 1h
      every: {mean: 15m}
      gang: true
      workers:
        - {count: 4, resources: {cpu: 8, memory: 32Gi}, duration: 1h}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: analytics}
spec: {weight: 2}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: etl}
spec: {parent: analytics}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: reports}
spec: {parent: analytics}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec: {max: {cpu: 50%}}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata:
  name: reports
  annotations: {simulate.fairq.dev/at: 3h}
spec: {parent: analytics, guaranteed: {cpu: 120}}
