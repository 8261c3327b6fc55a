# A Job's pods are one application. They start as room appears.
apiVersion: batch/v1
kind: Job
metadata:
  name: resize-images
  namespace: workloads
spec:
  completions: 6
  parallelism: 3
  # An eviction does not count against backoffLimit.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    spec:
      schedulerName: fairq
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "30"]
          resources:
            requests: {cpu: 1, memory: 256Mi}
