# Needs the KubeRay operator. Its labels tell fairq that these pods are one application, and that
# the head is the driver. The head and two workers start together; more join as room appears.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
  namespace: workloads
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      metadata:
        annotations:
          fairq.dev/min-members: "3"
      spec:
        schedulerName: fairq
        containers:
          - name: ray-head
            image: rayproject/ray:2.46.0
            resources:
              limits: {cpu: 1, memory: 4Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 4
      minReplicas: 2
      maxReplicas: 8
      rayStartParams: {}
      template:
        metadata:
          annotations:
            fairq.dev/min-members: "3"
        spec:
          schedulerName: fairq
          containers:
            - name: ray-worker
              image: rayproject/ray:2.46.0
              resources:
                limits: {cpu: 2, memory: 4Gi}
