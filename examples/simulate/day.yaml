# The scenario of the `day` benchmark. Its jobs bring 1,000,000 pods.
apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: day}
spec:
  description: >-
    A day on 1,000 nodes: Spark and batch jobs around the clock, a nightly rush that asks for more than
    there is, builds in working hours, and gangs on a pool of GPU nodes.
  duration: 24h
  nodes:
    - {name: cpu, count: 900, resources: {cpu: 32, memory: 128Gi}}
    - name: gpu
      count: 100
      resources: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}
      labels: {fairq.dev/pool: gpu}
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  jobs:
    - name: spark
      queue: [ads, billing, ingest, logs, search]
      user: [scheduled, adhoc, backfill]
      repeat: 20000
      every: {mean: 4s}
      driver: {resources: {cpu: 1, memory: 4Gi}}
      workers:
        - {count: 19, resources: {cpu: 2, memory: 10Gi}, duration: {mean: 15m, max: 2h}}
    - name: batch
      queue: [feed, geo, mail, media, payments, ranking]
      user: [scheduled, adhoc]
      repeat: 30000
      every: {mean: 2700ms}
      workers:
        - {count: 10, resources: {cpu: 2, memory: 6Gi}, duration: {mean: 20m, max: 3h}}
    - name: nightly
      queue: warehouse
      at: 1h
      repeat: 280
      every: 40s
      workers:
        - {count: 500, resources: {cpu: 2, memory: 8Gi}, duration: {min: 5m, max: 25m}}
    - name: build
      queue: [backend, mobile, platform, web]
      at: 8h
      repeat: 150000
      every: {mean: 240ms}
      workers:
        - {resources: {cpu: 4, memory: 8Gi}, duration: {min: 2m, max: 15m}}
    - name: training
      queue: [language, speech, vision]
      repeat: 1250
      every: {mean: 1m}
      gang: true
      workers:
        - count: 8
          resources: {cpu: 6, memory: 48Gi, nvidia.com/gpu: 1}
          duration: 90m
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
---
apiVersion: v1
kind: List
items:
  - {<<: &queue {apiVersion: fairq.dev/v1alpha1, kind: Queue}, metadata: {name: data}, spec: {weight: 3, guaranteed: {cpu: 25%}}}
  - {<<: *queue, metadata: {name: ads}, spec: {parent: data}}
  - {<<: *queue, metadata: {name: billing}, spec: {parent: data}}
  - {<<: *queue, metadata: {name: ingest}, spec: {parent: data}}
  - {<<: *queue, metadata: {name: logs}, spec: {parent: data}}
  - {<<: *queue, metadata: {name: search}, spec: {parent: data}}
  - {<<: *queue, metadata: {name: warehouse}, spec: {parent: data}}
  - {<<: *queue, metadata: {name: product}, spec: {weight: 2}}
  - {<<: *queue, metadata: {name: feed}, spec: {parent: product}}
  - {<<: *queue, metadata: {name: geo}, spec: {parent: product}}
  - {<<: *queue, metadata: {name: mail}, spec: {parent: product}}
  - {<<: *queue, metadata: {name: media}, spec: {parent: product}}
  - {<<: *queue, metadata: {name: payments}, spec: {parent: product}}
  - {<<: *queue, metadata: {name: ranking}, spec: {parent: product}}
  - {<<: *queue, metadata: {name: engineering}, spec: {guaranteed: {cpu: 15%}}}
  - {<<: *queue, metadata: {name: backend}, spec: {parent: engineering}}
  - {<<: *queue, metadata: {name: mobile}, spec: {parent: engineering}}
  - {<<: *queue, metadata: {name: platform}, spec: {parent: engineering}}
  - {<<: *queue, metadata: {name: web}, spec: {parent: engineering}}
  - {<<: *queue, metadata: {name: research}, spec: {}}
  - {<<: *queue, metadata: {name: language}, spec: {parent: research}}
  - {<<: *queue, metadata: {name: speech}, spec: {parent: research}}
  - {<<: *queue, metadata: {name: vision}, spec: {parent: research}}
