# Four workers that start together or not at all.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: workloads
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    metadata:
      annotations:
        fairq.dev/min-members: "4"
    spec:
      schedulerName: fairq
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 2, memory: 1Gi}
