# Prometheus alert rules. Add this file to rule_files, and scrape /metrics of every replica.
# Most gauges are the same on every replica, so the rules take their maximum.
groups:
  - name: jetferry
    rules:
      - alert: JetferryNoReplicas
        expr: absent(jetferry_replica_unable)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is scraped, so no other rule can fire.

      - alert: JetferryReplicaUnable
        expr: jetferry_replica_unable == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot work ({{ $labels.reason }}). Its /readyz says why."

      - alert: JetferryRunUnattended
        expr: max by (migration) (jetferry_run_state{state="unattended"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Nobody works on the run of {{ $labels.migration }}. `jetferry status` says what to start."

      - alert: JetferryRunStalled
        expr: |
          max by (migration) (jetferry_queue_batches) > 0
            and max by (migration) (jetferry_run_state{state="running"}) == 1
            unless sum by (migration) (increase(jetferry_items_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.migration }} has batches queued, and no item gets an outcome."

      - alert: JetferryRunStopped
        expr: max by (migration) (jetferry_run_state{state="stopped"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The run of {{ $labels.migration }} stopped before its end. `jetferry status` says why."

      - alert: JetferryItemsFailed
        expr: max by (migration) (jetferry_items_failed) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.migration }} has {{ $value }} failed items. `jetferry items {{ $labels.migration }} --only failed` lists them."

      - alert: JetferryItemsLeftPending
        expr: |
          max by (migration) (jetferry_items_pending) > 0
            and max by (migration) (jetferry_run_state{state="done"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The run of {{ $labels.migration }} is done, and {{ $value }} items have no outcome. The next run takes them up."

      - alert: JetferryCommandWaiting
        expr: max by (migration) (jetferry_commands_waiting) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A rollback command for {{ $labels.migration }} waits for a rollbacker."

      - alert: JetferryCommandRefused
        expr: sum by (migration) (increase(jetferry_commands_refused_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A rollback command for {{ $labels.migration }} was refused. The rollbacker's log says why."

      # For a polled source, set the limit above the time between polls.
      - alert: JetferryFollowerBehind
        expr: max by (migration) (jetferry_follow_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.migration }} is {{ $value | humanizeDuration }} behind its source."

      # Set the limit well below what the source's disk can spare. Only a live follower gives this
      # metric. If it dies the log keeps growing, and JetferryFollowerBehind fires.
      - alert: JetferrySourceLogHeld
        expr: max by (slot) (jetferry_follow_held_bytes) > 10 * 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The slot {{ $labels.slot }} holds back {{ $value | humanize1024 }}B of the source's log."
