apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: yarn-6960}
spec:
  description: >-
    Two Spark shells idle on their drivers while one queue fills the cluster. YARN counts the shells'
    queues as active, so a newcomer can take back only a quarter. Here it gets half, the idle drivers
    are left alone, and a shell that wakes up at 25m is owed its workers.
  duration: 50m
  nodes:
    - {count: 2, resources: {cpu: 31}}
  jobs:
    - name: idle-shell
      queue: idle
      driver: {resources: {cpu: 1}, duration: forever}
    - name: waking-shell
      queue: waking
      driver: {resources: {cpu: 1}, duration: forever}
      workers:
        - {after: 25m, count: 10, resources: {cpu: 1}, duration: 10m}
    - name: incumbent
      queue: incumbent
      workers:
        - {count: 60, resources: {cpu: 1}, duration: forever}
    - name: newcomer
      queue: newcomer
      at: 10m
      workers:
        - {count: 60, resources: {cpu: 1}, duration: forever}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: idle}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: waking}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: incumbent}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: newcomer}
