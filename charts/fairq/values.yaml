image:
  # Required: no image is published. docs/install.md says how to build one.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

scheduler:
  # The spec.schedulerName that pods opt in with.
  name: fairq
  # The nodes that fairq may use, as for `kubectl get nodes -l`. Default: all.
  nodeSelector: ""
  # The node label that names a node's pool.
  poolLabel: fairq.dev/pool
  # "on", "dry-run" or "off".
  preemption: "on"
  # pack or spread: the choice among nodes that a pod likes equally.
  packing: pack

log:
  # json or text.
  format: json
  # error, warn, info, debug or trace.
  level: info

# Where /metrics, /healthz and /readyz are served. On an IPv6 cluster, set the host to "::".
listen:
  host: 0.0.0.0
  port: 8080

# One leads; the others stand by.
replicas: 2
# There is no memory limit, because the need grows with the cluster and a killed scheduler
# places nothing.
resources:
  requests:
    cpu: 200m
    memory: 256Mi
# An existing class. Default: the chart's own, which is just below the system's.
priorityClassName: ""
# These four place fairq's own pods. By default the replicas prefer separate nodes.
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
# Added to the restricted defaults. The image runs as user 65532.
podSecurityContext: {}

crds:
  # Turn off if you apply crds/ yourself.
  enabled: true

admissionPolicies:
  # Without them, tenants can charge their pods to others and go around the queues.
  enabled: true

flowSchema:
  # Keeps lease renewals from waiting behind bindings at the API server.
  enabled: true

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  # What your Prometheus selects by, such as {release: kube-prometheus-stack}.
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Where your on-call staff can read docs/runbook.md.
  runbookURL: docs/runbook.md
  # Changes to the rules of files/alerts.yaml, by name. For example:
  #   FairqQueueStarvedBelowGuarantee: {threshold: 300, labels: {team: platform}}
  #   FairqGuaranteeReduced: {for: 2h}
  #   FairqPodsWaitingTooLong: {enabled: false}
  alerts: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
