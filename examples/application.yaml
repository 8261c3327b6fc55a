# A driver that starts only with room for four executors. Its queue is in queues.yaml. Its pods have
# schedulerName: fairq, and the labels fairq.dev/application: nightly and fairq.dev/request: NAME.
apiVersion: fairq.dev/v1alpha1
kind: Application
metadata: {name: nightly}
spec:
  queue: analytics.etl
  gangTimeout: 5m
  requests:
    - name: driver
      role: Driver
      minCount: 1
      resources: {cpu: 0.5, memory: 2Gi}
    - name: executor
      minCount: 4
      resources: {cpu: 4, memory: 16Gi}
      locality:
        matchLabels: {rack: r1}
        relaxAfter: 30s
