# Two departments share a cluster two to one. Pods join a leaf with the label fairq.dev/queue.
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: analytics}
spec:
  weight: 2
  guaranteed: {cpu: 25%, memory: 25%}
---
# Pipelines: at most 50 at once, each user's in order.
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: analytics.etl}
spec:
  parent: analytics
  weight: 3
  maxApplications: 50
  ordering: FIFO
---
# Notebooks: no user takes more than a tenth of the cluster, and room comes back quickly.
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: analytics.adhoc}
spec:
  parent: analytics
  users:
    max: {cpu: 10%, memory: 10%}
    maxApplications: 5
  preemption: {fairShareAfter: 30s}
---
# Only namespaces labelled team=research. Training is safe for its first ten minutes.
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  namespaceSelector:
    matchLabels: {team: research}
  max: {nvidia.com/gpu: 16}
  pools:
    h100: # the nodes labelled fairq.dev/pool=h100
      guaranteed: {nvidia.com/gpu: 50%}
  preemption: {minRuntime: 10m}
---
# Runs on what nobody else wants, and never evicts.
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: scavenger}
spec:
  weight: 0
  preemption: {enabled: false}
