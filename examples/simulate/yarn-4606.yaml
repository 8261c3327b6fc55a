# Add --duration 30m to see all four applications finish.
apiVersion: fairq.dev/v1alpha1
kind: Scenario
metadata: {name: yarn-4606}
spec:
  description: >-
    Four users share a queue whose driver limit admits two applications. YARN counts the two users who
    are held back as active, limits each user to a quarter, and leaves half of the cluster unused. Here
    the two who are admitted get half each.
  duration: 4m
  nodes:
    - {resources: {cpu: 16}}
  jobs:
    - name: first
      user: first
      <<: &spark
        queue: shared
        driver: {resources: {cpu: 1}}
        workers:
          - {count: 14, resources: {cpu: 1}, duration: 5m}
    - {name: second, user: second, <<: *spark}
    - {name: third, user: third, at: 10s, <<: *spark}
    - {name: fourth, user: fourth, at: 10s, <<: *spark}
---
apiVersion: fairq.dev/v1alpha1
kind: Queue
metadata: {name: shared}
spec: {maxDriverPercent: 15, users: {minPercent: 25}}
