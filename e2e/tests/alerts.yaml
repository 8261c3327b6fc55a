# Unit tests of the alert rules: `promtool test rules e2e/tests/alerts.yaml`. A sample is a minute.
rule_files: [../../charts/fairq/files/alerts.yaml]

tests:
  - name: starvation below a guarantee pages after ten minutes, outlives a change of leader, and clears
    interval: 1m
    input_series:
      - {series: 'fairq_queue_starved_seconds{queue="etl", below="guarantee", pod="a"}', values: 0+60x11 stale}
      - {series: 'fairq_queue_starved_seconds{queue="etl", below="guarantee", pod="b"}', values: _x12 720+60x2 0}
      - {series: 'fairq_queue_starved_seconds{queue="adhoc", below="fair_share", pod="a"}', values: 0+60x15}
    alert_rule_test:
      - {alertname: FairqQueueStarvedBelowGuarantee, eval_time: 10m, exp_alerts: []}
      - alertname: FairqQueueStarvedBelowGuarantee
        eval_time: 13m
        exp_alerts:
          - exp_labels: {queue: etl, severity: critical}
            exp_annotations:
              summary: A queue is not getting its guarantee.
              description: Queue etl has been starved below its guarantee for 13m 0s.
              runbook_url: docs/runbook.md#fairqqueuestarvedbelowguarantee
      - {alertname: FairqQueueStarvedBelowGuarantee, eval_time: 15m, exp_alerts: []}

  - name: starvation below a fair share is a warning after half an hour
    interval: 1m
    input_series:
      - {series: 'fairq_queue_starved_seconds{queue="adhoc", below="fair_share", pod="a"}', values: 0+60x31 0}
      - {series: 'fairq_queue_starved_seconds{queue="etl", below="guarantee", pod="a"}', values: 0+60x32}
    alert_rule_test:
      - {alertname: FairqQueueStarvedBelowFairShare, eval_time: 30m, exp_alerts: []}
      - alertname: FairqQueueStarvedBelowFairShare
        eval_time: 31m
        exp_alerts:
          - exp_labels: {queue: adhoc, severity: warning}
            exp_annotations:
              summary: A queue is not getting its fair share.
              description: Queue adhoc has been starved below its fair share for 31m 0s.
              runbook_url: docs/runbook.md#fairqqueuestarvedbelowfairshare
      - {alertname: FairqQueueStarvedBelowFairShare, eval_time: 32m, exp_alerts: []}

  - name: a long wait is laid to the deepest queue that has it
    interval: 1m
    input_series:
      - {series: 'fairq_queue_info{queue="root", parent=""}', values: 1x2}
      - {series: 'fairq_queue_info{queue="team", parent="root"}', values: 1x2}
      - {series: 'fairq_queue_info{queue="etl", parent="team"}', values: 1x2}
      - {series: 'fairq_queue_info{queue="adhoc", parent="team"}', values: 1x2}
      - {series: 'fairq_queue_oldest_pending_seconds{queue="root"}', values: 7200 7260 7260}
      - {series: 'fairq_queue_oldest_pending_seconds{queue="team"}', values: 7200 7260 7260}
      - {series: 'fairq_queue_oldest_pending_seconds{queue="etl"}', values: 7200 7260 0}
      - {series: 'fairq_queue_oldest_pending_seconds{queue="adhoc"}', values: 7200 7260 0}
    alert_rule_test:
      - {alertname: FairqPodsWaitingTooLong, eval_time: 0m, exp_alerts: []}
      - alertname: FairqPodsWaitingTooLong
        eval_time: 1m
        exp_alerts:
          - exp_labels: {queue: etl, severity: warning}
            exp_annotations:
              summary: A pod has waited a long time for a node.
              description: A pod in queue etl has waited for 2h 1m 0s.
              runbook_url: docs/runbook.md#fairqpodswaitingtoolong
          - exp_labels: {queue: adhoc, severity: warning}
            exp_annotations:
              summary: A pod has waited a long time for a node.
              description: A pod in queue adhoc has waited for 2h 1m 0s.
              runbook_url: docs/runbook.md#fairqpodswaitingtoolong
      - alertname: FairqPodsWaitingTooLong
        eval_time: 2m
        exp_alerts:
          - exp_labels: {queue: team, severity: warning}
            exp_annotations:
              summary: A pod has waited a long time for a node.
              description: A pod in queue team has waited for 2h 1m 0s.
              runbook_url: docs/runbook.md#fairqpodswaitingtoolong

  - name: a reduced guarantee fires only when it lasts
    interval: 1m
    input_series:
      - {series: 'fairq_queue_guarantee_reduced{queue="etl"}', values: 1x30}
      - {series: 'fairq_queue_guarantee_reduced{queue="adhoc"}', values: 1x20 0x10}
    alert_rule_test:
      - {alertname: FairqGuaranteeReduced, eval_time: 29m, exp_alerts: []}
      - alertname: FairqGuaranteeReduced
        eval_time: 30m
        exp_alerts:
          - exp_labels: {queue: etl, severity: warning}
            exp_annotations:
              summary: A queue is promised more than the cluster can give.
              description: The guarantee of queue etl is reduced; its GuaranteeReduced condition says why.
              runbook_url: docs/runbook.md#fairqguaranteereduced

  - name: a queue that was applied just before its parent does not fire
    interval: 1m
    input_series:
      - {series: 'fairq_queue_ready{queue="orphan"}', values: 0x5}
      - {series: 'fairq_queue_ready{queue="early"}', values: 0 0 1x3}
    alert_rule_test:
      - {alertname: FairqQueueInvalid, eval_time: 4m, exp_alerts: []}
      - alertname: FairqQueueInvalid
        eval_time: 5m
        exp_alerts:
          - exp_labels: {queue: orphan, severity: warning}
            exp_annotations:
              summary: A queue is invalid and takes no pods.
              description: Queue orphan is not Ready; its Ready condition says why.
              runbook_url: docs/runbook.md#fairqqueueinvalid

  - name: a failover is quiet, and a standby alone or no replica at all is not
    interval: 1m
    input_series:
      - {series: 'fairq_leader{job="fairq", pod="a"}', values: 1 1 stale}
      - {series: 'fairq_leader{job="fairq", pod="b"}', values: 0 0 0 1 1 0 0 0 stale}
    alert_rule_test:
      - {alertname: FairqNoLeader, eval_time: 2m, exp_alerts: []}
      - {alertname: FairqNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: FairqNoLeader
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: fairq, severity: critical}
            exp_annotations:
              summary: fairq is not scheduling.
              description: No replica of fairq is the leader, or none can be scraped.
              runbook_url: docs/runbook.md#fairqnoleader
      - alertname: FairqNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: fairq is not scheduling.
              description: No replica of fairq is the leader, or none can be scraped.
              runbook_url: docs/runbook.md#fairqnoleader

  - name: bindings fire by the part of them that fails
    interval: 1m
    input_series:
      - {series: 'fairq_bind_failures_total{cluster="half"}', values: 0+60x15}
      - {series: 'fairq_binds_total{cluster="half", queue="etl"}', values: 0+30x15}
      - {series: 'fairq_binds_total{cluster="half", queue="adhoc"}', values: 0+30x15}
      - {series: 'fairq_bind_failures_total{cluster="all"}', values: 0+5x15}
      - {series: 'fairq_bind_failures_total{cluster="few"}', values: 0+60x15}
      - {series: 'fairq_binds_total{cluster="few", queue="etl"}', values: 0+6000x15}
      - {series: 'fairq_bind_failures_total{cluster="idle"}', values: 0x15}
    alert_rule_test:
      - {alertname: FairqBindingsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: FairqBindingsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {cluster: half, severity: critical}
            exp_annotations:
              summary: The API server refuses fairq's bindings.
              description: 50% of fairq's bindings fail.
              runbook_url: docs/runbook.md#fairqbindingsfailing
          - exp_labels: {cluster: all, severity: critical}
            exp_annotations:
              summary: The API server refuses fairq's bindings.
              description: 100% of fairq's bindings fail.
              runbook_url: docs/runbook.md#fairqbindingsfailing

  - name: evictions that go on are a storm, and one large reclaim is not
    interval: 1m
    input_series:
      - {series: 'fairq_preemptions_total{cluster="storm", queue="etl", reason="fair_share"}', values: 0+10x30}
      - {series: 'fairq_preemptions_total{cluster="storm", queue="adhoc", reason="guarantee"}', values: 0+10x30}
      - {series: 'fairq_preemptions_total{cluster="reclaim", queue="etl", reason="guarantee"}', values: 0 0 5000x28}
    alert_rule_test:
      - {alertname: FairqEvictionStorm, eval_time: 23m, exp_alerts: []}
      - alertname: FairqEvictionStorm
        eval_time: 30m
        exp_alerts:
          - exp_labels: {cluster: storm, severity: warning}
            exp_annotations:
              summary: fairq keeps evicting pods.
              description: fairq has evicted 200 pods in ten minutes, and the evictions go on.
              runbook_url: docs/runbook.md#fairqevictionstorm
