# fairq's alert rules. Prometheus can load this file as it is; the chart's PrometheusRule is made
# from it. The number after `>` in an expression is the rule's threshold.
#
# The rules drop `instance` and `pod`, so that an alert keeps its identity when the leader changes.
groups:
  - name: fairq
    rules:
      - alert: FairqQueueStarvedBelowGuarantee
        expr: max without (instance, pod, below) (fairq_queue_starved_seconds{below="guarantee"}) > 600
        labels:
          severity: critical
        annotations:
          summary: A queue is not getting its guarantee.
          description: Queue {{ $labels.queue }} has been starved below its guarantee for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#fairqqueuestarvedbelowguarantee

      - alert: FairqQueueStarvedBelowFairShare
        expr: max without (instance, pod, below) (fairq_queue_starved_seconds{below="fair_share"}) > 1800
        labels:
          severity: warning
        annotations:
          summary: A queue is not getting its fair share.
          description: Queue {{ $labels.queue }} has been starved below its fair share for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#fairqqueuestarvedbelowfairshare

      # A queue's series count its whole subtree, so a queue is left out while one of its children fires.
      - alert: FairqPodsWaitingTooLong
        expr: |
          max without (instance, pod) (
            fairq_queue_oldest_pending_seconds > 7200
            unless ignoring (parent) label_replace(
              max without (queue) (fairq_queue_info and ignoring (parent) fairq_queue_oldest_pending_seconds > 7200),
              "queue", "$1", "parent", "(.*)"
            )
          )
        labels:
          severity: warning
        annotations:
          summary: A pod has waited a long time for a node.
          description: A pod in queue {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#fairqpodswaitingtoolong

      - alert: FairqGuaranteeReduced
        expr: max without (instance, pod) (fairq_queue_guarantee_reduced) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A queue is promised more than the cluster can give.
          description: The guarantee of queue {{ $labels.queue }} is reduced; its GuaranteeReduced condition says why.
          runbook_url: docs/runbook.md#fairqguaranteereduced

      - alert: FairqQueueInvalid
        expr: max without (instance, pod) (fairq_queue_ready) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A queue is invalid and takes no pods.
          description: Queue {{ $labels.queue }} is not Ready; its Ready condition says why.
          runbook_url: docs/runbook.md#fairqqueueinvalid

      - alert: FairqNoLeader
        expr: max without (instance, pod) (fairq_leader) == 0 or absent(fairq_leader)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: fairq is not scheduling.
          description: No replica of fairq is the leader, or none can be scraped.
          runbook_url: docs/runbook.md#fairqnoleader

      - alert: FairqBindingsFailing
        expr: |
          sum without (instance, pod) (rate(fairq_bind_failures_total[5m]))
          / sum without (instance, pod, queue) (rate(fairq_bind_failures_total[5m]) or rate(fairq_binds_total[5m]))
          > 0.25
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The API server refuses fairq's bindings.
          description: "{{ $value | humanizePercentage }} of fairq's bindings fail."
          runbook_url: docs/runbook.md#fairqbindingsfailing

      # `for` is longer than the window, so one large reclaim does not fire it.
      - alert: FairqEvictionStorm
        expr: sum without (instance, pod, queue, reason) (increase(fairq_preemptions_total[10m])) > 100
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: fairq keeps evicting pods.
          description: fairq has evicted {{ $value | printf "%.0f" }} pods in ten minutes, and the evictions go on.
          runbook_url: docs/runbook.md#fairqevictionstorm
