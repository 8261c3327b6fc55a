# helm install fairq charts/fairq --namespace fairq-system --create-namespace --values examples/helm/values.yaml
image:
  repository: registry.example.com/fairq

scheduler:
  nodeSelector: example.com/scheduler=fairq
  # Watch what it would evict before turning it on.
  preemption: dry-run

replicas: 2

serviceMonitor:
  enabled: true
  labels:
    release: kube-prometheus-stack
prometheusRule:
  enabled: true
  labels:
    release: kube-prometheus-stack
  runbookURL: https://git.example.com/platform/fairq/docs/runbook.md
  alerts:
    FairqPodsWaitingTooLong:
      threshold: 21600
dashboard:
  enabled: true
