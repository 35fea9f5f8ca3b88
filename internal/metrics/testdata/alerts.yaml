# Cases for `promtool test rules`. Each lists all the alerts that fire after 20 minutes.
rule_files: [../../../deploy/alerts.yaml]
tests:
  - name: a run that makes progress, a paused one and a follower that keeps up
    interval: 1m
    input_series:
      - {series: 'jetferry_replica_unable{instance="a",reason="starting"}', values: 1 1 0x20}
      - {series: 'jetferry_run_state{migration="m",state="running"}', values: 1x20}
      - {series: 'jetferry_run_state{migration="m",state="unattended"}', values: 0x20}
      - {series: 'jetferry_run_state{migration="m",state="stopped"}', values: 0x20}
      - {series: 'jetferry_run_state{migration="m",state="done"}', values: 0x20}
      - {series: 'jetferry_queue_batches{migration="m",queue="items"}', values: 9x20}
      - {series: 'jetferry_items_total{migration="m",outcome="created"}', values: 0+5x20}
      - {series: 'jetferry_items_pending{migration="m"}', values: 900x20}
      - {series: 'jetferry_items_failed{migration="m"}', values: 0x20}
      - {series: 'jetferry_commands_waiting{migration="m"}', values: 0x20}
      - {series: 'jetferry_commands_refused_total{migration="m"}', values: 2x20}
      - {series: 'jetferry_run_state{migration="paused",state="running"}', values: 0x20}
      - {series: 'jetferry_queue_batches{migration="paused",queue="items"}', values: 9x20}
      - {series: 'jetferry_follow_lag_seconds{migration="m"}', values: 1x20}
      - {series: 'jetferry_follow_held_bytes{slot="s"}', values: 1000000x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="JetferryNoReplicas"}', value: 1}

  - name: each fault fires once, however many replicas show it
    interval: 1m
    input_series:
      - {series: 'jetferry_replica_unable{instance="a",reason="definition"}', values: 1x20}
      - {series: 'jetferry_run_state{instance="a",migration="left",state="unattended"}', values: 1x20}
      - {series: 'jetferry_run_state{instance="b",migration="left",state="unattended"}', values: 1x20}
      - {series: 'jetferry_run_state{migration="stalled",state="running"}', values: 1x20}
      - {series: 'jetferry_queue_batches{migration="stalled",queue="items"}', values: 9x20}
      - {series: 'jetferry_run_state{migration="stopped",state="stopped"}', values: 1x20}
      - {series: 'jetferry_run_state{migration="m",state="done"}', values: 1x20}
      - {series: 'jetferry_items_pending{migration="m"}', values: 3x20}
      - {series: 'jetferry_items_failed{migration="m"}', values: 3x20}
      - {series: 'jetferry_commands_waiting{migration="m"}', values: 1x20}
      - {series: 'jetferry_commands_refused_total{migration="m"}', values: 0x15 1x5}
      - {series: 'jetferry_follow_lag_seconds{migration="m"}', values: 0+60x20}
      - {series: 'jetferry_follow_held_bytes{slot="s"}', values: 20000000000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="JetferryReplicaUnable"}', value: 1}
          - {labels: '{alertname="JetferryRunUnattended"}', value: 1}
          - {labels: '{alertname="JetferryRunStalled"}', value: 1}
          - {labels: '{alertname="JetferryRunStopped"}', value: 1}
          - {labels: '{alertname="JetferryItemsFailed"}', value: 1}
          - {labels: '{alertname="JetferryItemsLeftPending"}', value: 1}
          - {labels: '{alertname="JetferryCommandWaiting"}', value: 1}
          - {labels: '{alertname="JetferryCommandRefused"}', value: 1}
          - {labels: '{alertname="JetferryFollowerBehind"}', value: 1}
          - {labels: '{alertname="JetferrySourceLogHeld"}', value: 1}
