apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: yarn-6299}
spec:
  description: >-
    Two queues are each guaranteed 10 cores. One uses 4 and wants 5; the other uses 7 and wants 12.
    When a core comes free at 5m, YARN compares 4/5 with 7/10 and serves the second, so asking for
    less costs a turn. Here 4/10 goes before 7/10.
  duration: 8m
  nodes:
    - {resources: {cpu: 24}}
  jobs:
    - name: other
      queue: other
      workers:
        - {count: 12, resources: {cpu: 1}, duration: forever}
        - {count: 1, resources: {cpu: 1}, duration: 5m}
    - name: modest
      queue: modest
      workers:
        - {count: 4, resources: {cpu: 1}, duration: forever}
    - name: greedy
      queue: greedy
      workers:
        - {count: 7, resources: {cpu: 1}, duration: forever}
    - name: greedy-again
      queue: greedy
      at: 1m
      workers:
        - {count: 5, resources: {cpu: 1}, duration: forever}
    - name: modest-again
      queue: modest
      at: 2m
      workers:
        - {count: 1, resources: {cpu: 1}, duration: forever}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: root}
spec: {preemption: {enabled: false}}  # so that only the order decides
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: other}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: modest}
spec: {guaranteed: {cpu: 10}}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: greedy}
spec: {guaranteed: {cpu: 10}}
