apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: yarn-11507}
spec:
  description: >-
    Queues are guaranteed CPU and memory in different proportions. YARN's dominant-resource calculator
    gives the leaves capacities that add up to 144%, and 14,375 of the 10,000 applications. Here the
    leaves' capacities add up to 100%, and their limits to 10,000.
  duration: 10m
  nodes:
    - {resources: {cpu: 16, memory: 16Gi}}
  jobs:
    - name: a
      queue: a
      workers:
        - {count: 20, resources: {cpu: 1, memory: 512Mi}, duration: forever}
    - name: b1
      queue: b1
      workers:
        - {count: 20, resources: {cpu: 1, memory: 512Mi}, duration: forever}
    - name: b2
      queue: b2
      workers:
        - {count: 20, resources: {cpu: 1, memory: 4608Mi}, duration: forever}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: root}
spec: {maxApplications: 10000}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: a}
spec: {guaranteed: {cpu: 8, memory: 4Gi}}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: b}
spec: {guaranteed: {cpu: 8, memory: 12Gi}}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: b1}
spec: {parent: b, guaranteed: {cpu: 6, memory: 3Gi}}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: b2}
spec: {parent: b, guaranteed: {cpu: 2, memory: 9Gi}}
