# Prometheus alert rules for rollcall. One job is taken to be the coordinators of one database.
groups:
  - name: rollcall
    rules:
      - alert: RollcallDatabaseDown
        expr: rollcall_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database."

      - alert: RollcallNoLeader
        expr: max by (job) (rollcall_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads discovery, so statuses are going stale.

      - alert: RollcallWritesFailing
        expr: max by (job) (rollcall_writes_failing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Changes cannot be saved. `rollcall status` says why.

      - alert: RollcallBackendDown
        expr: min by (job, backend) (rollcall_backend_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.backend }} cannot be read, so its workers keep their last status."

      - alert: RollcallNoAliveWorkers
        expr: >-
          max by (job) (rollcall_workers{status="ALIVE"}) == 0
          and max by (job) (rollcall_free_slots) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Every worker is LOST.

      - alert: RollcallNoFreeSlots
        expr: >-
          max by (job, protocol, traffic) (rollcall_free_slots) == 0
          and on (job) max by (job) (rollcall_workers{status="ALIVE"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No worker can take a new {{ $labels.traffic }} app over {{ $labels.protocol }}. Start or uncordon one."

      # A stock worker's clean stop looks like a crash until it deregisters, hence the wait.
      # The value is the count of apps, or -1 where they are unknown.
      - alert: RollcallWorkerLostUnexpectedly
        expr: max by (job, authority) (rollcall_lost_worker_apps) or -max by (job, authority) (rollcall_lost_worker)
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.authority }} crashed, hangs or is cut off.{{ if ge $value 0.0 }} Open apps: {{ $value }}.{{ end }}"
          description: "`rollcall workers NAME` says what was seen, and `rollcall apps NAME` whose apps are affected."

      - alert: RollcallWorkerFlapping
        expr: max by (job, authority) (rollcall_flapping_worker)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.authority }} keeps coming and going."
          description: "`rollcall history NAME` has the reasons. Cordon it until the cause is found."

      # REFUSED is left out, since a clean stop can begin with it.
      - alert: RollcallWorkersCrashing
        expr: sum by (job) (increase(rollcall_status_changes_total{reason=~"MISSING|HEARTBEAT_EXPIRED|UNRESPONSIVE|UNHEALTHY"}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers keep vanishing without a goodbye. `rollcall history` names them.

      - alert: RollcallWorkersHeld
        expr: max by (job) (rollcall_held_workers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A registry keeps coming into doubt, or the fleet keeps falling silent, so dead workers may be shown ALIVE.

      - alert: RollcallRecordsRejected
        expr: max by (job) (rollcall_rejected_records) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some records cannot be used. `rollcall status` gives the fix for each.

      - alert: RollcallEventsLate
        expr: rollcall_event_lag_seconds > 5 and delta(rollcall_last_event[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Events reach the subscribers of {{ $labels.instance }} late."

      - alert: RollcallWebhookFailing
        expr: rollcall_webhook_backlog > 0 and increase(rollcall_webhook_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The webhook {{ $labels.webhook }} is not taking events."
