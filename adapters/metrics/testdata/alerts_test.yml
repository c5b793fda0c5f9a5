# Every rule fires for the job "ill", and none for "well", whose series are near misses.
rule_files: [../../../docs/alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 1m
    input_series:
      - {series: 'rollcall_database_up{job="ill",instance="a"}', values: 0x20}
      - {series: 'rollcall_database_up{job="well",instance="a"}', values: 1x10 0 1x9}
      - {series: 'rollcall_leader{job="ill",instance="a"}', values: 0x20}
      - {series: 'rollcall_leader{job="well",instance="a"}', values: 0x20}
      - {series: 'rollcall_leader{job="ill",instance="b"}', values: 0x20}
      - {series: 'rollcall_leader{job="well",instance="b"}', values: 1x20}
      - {series: 'rollcall_writes_failing{job="ill"}', values: 1x20}
      - {series: 'rollcall_writes_failing{job="well"}', values: 0x20}
      - {series: 'rollcall_backend_up{job="ill",backend="redis"}', values: 0x20}
      - {series: 'rollcall_backend_up{job="well",backend="redis"}', values: 1x18 0 0}
      - {series: 'rollcall_workers{job="ill",status="ALIVE"}', values: 0x20}
      - {series: 'rollcall_workers{job="well",status="ALIVE"}', values: 0x20}
      - {series: 'rollcall_free_slots{job="ill",protocol="HTTP",traffic="INFERENCE"}', values: 0x20}
      - {series: 'rollcall_status_changes_total{job="ill",reason="MISSING"}', values: 0+1x20}
      - {series: 'rollcall_status_changes_total{job="well",reason="MISSING"}', values: 5x20}
      - {series: 'rollcall_status_changes_total{job="ill",reason="UNREGISTERED"}', values: 0x20}
      - {series: 'rollcall_status_changes_total{job="well",reason="UNREGISTERED"}', values: 0+9x20}
      - {series: 'rollcall_status_changes_total{job="well",reason="REFUSED"}', values: 0+9x20}
      - {series: 'rollcall_held_workers{job="ill"}', values: 3x20}
      - {series: 'rollcall_held_workers{job="well"}', values: 0x18 3 3}
      - {series: 'rollcall_rejected_records{job="ill"}', values: 1x20}
      - {series: 'rollcall_rejected_records{job="well"}', values: 0x20}
      - {series: 'rollcall_event_lag_seconds{job="ill",instance="a"}', values: 9x20}
      - {series: 'rollcall_event_lag_seconds{job="well",instance="a"}', values: 9x20}
      - {series: 'rollcall_last_event{job="ill",instance="a"}', values: 0+1x20}
      - {series: 'rollcall_last_event{job="well",instance="a"}', values: 7x20}
      - {series: 'rollcall_webhook_backlog{job="ill",webhook="hook"}', values: 4x20}
      - {series: 'rollcall_webhook_backlog{job="well",webhook="hook"}', values: 4x20}
      - {series: 'rollcall_webhook_failures_total{job="ill",webhook="hook"}', values: 0+1x20}
      - {series: 'rollcall_webhook_failures_total{job="well",webhook="hook"}', values: 2x20}
    alert_rule_test:
      - alertname: RollcallDatabaseDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: critical, instance: a}
            exp_annotations: {summary: "a cannot reach its database."}
      - alertname: RollcallNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: critical}
            exp_annotations: {summary: "No coordinator leads discovery, so statuses are going stale."}
      - alertname: RollcallWritesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: critical}
            exp_annotations: {summary: "Changes cannot be saved. `rollcall status` says why."}
      - alertname: RollcallBackendDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: critical, backend: redis}
            exp_annotations: {summary: "redis cannot be read, so its workers keep their last status."}
      - alertname: RollcallNoAliveWorkers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: critical}
            exp_annotations: {summary: "Every worker is LOST."}
      - alertname: RollcallWorkersCrashing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning}
            exp_annotations: {summary: "Workers keep vanishing without a goodbye. `rollcall history` names them."}
      - alertname: RollcallWorkersHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning}
            exp_annotations: {summary: "A registry keeps coming into doubt, or the fleet keeps falling silent, so dead workers may be shown ALIVE."}
      - alertname: RollcallRecordsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning}
            exp_annotations: {summary: "Some records cannot be used. `rollcall status` gives the fix for each."}
      - alertname: RollcallEventsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning, instance: a}
            exp_annotations: {summary: "Events reach the subscribers of a late."}
      - alertname: RollcallWebhookFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning, webhook: hook}
            exp_annotations: {summary: "The webhook hook is not taking events."}

  # Two workers of "ill" crash at 30s, and the apps of one are unknown. "well" is deployed, and some
  # scrapes fall between a stop and its goodbye.
  - interval: 15s
    input_series:
      - {series: 'rollcall_lost_worker{job="ill",instance="a",authority="edge-1"}', values: _ _ 1 1 1}
      - {series: 'rollcall_lost_worker{job="ill",instance="b",authority="edge-1"}', values: _ _ 1 1 1}
      - {series: 'rollcall_lost_worker_apps{job="ill",instance="b",authority="edge-1"}', values: _ _ 7 7 7}
      - {series: 'rollcall_lost_worker{job="ill",instance="a",authority="edge-2"}', values: _ _ 1 1 1}
      - {series: 'rollcall_lost_worker{job="well",instance="a",authority="edge-1"}', values: _ 1 stale 1 1}
      - {series: 'rollcall_flapping_worker{job="ill",instance="a",authority="edge-3"}', values: 1x4}
      - {series: 'rollcall_workers{job="ill",status="ALIVE"}', values: 1x4}
      - {series: 'rollcall_workers{job="well",status="ALIVE"}', values: 1x4}
      - {series: 'rollcall_free_slots{job="ill",protocol="TCP",traffic="INTERACTIVE"}', values: 0x4}
      - {series: 'rollcall_free_slots{job="well",protocol="TCP",traffic="INTERACTIVE"}', values: 1 1 0 0 0}
    alert_rule_test:
      - {alertname: RollcallWorkerLostUnexpectedly, eval_time: 45s, exp_alerts: []}
      - alertname: RollcallWorkerLostUnexpectedly
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning, authority: edge-1}
            exp_annotations:
              summary: "edge-1 crashed, hangs or is cut off. Open apps: 7."
              description: &advice "`rollcall workers NAME` says what was seen, and `rollcall apps NAME` whose apps are affected."
          - exp_labels: {job: ill, severity: warning, authority: edge-2}
            exp_annotations: {summary: "edge-2 crashed, hangs or is cut off.", description: *advice}
      - alertname: RollcallWorkerFlapping
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ill, severity: warning, authority: edge-3}
            exp_annotations:
              summary: "edge-3 keeps coming and going."
              description: "`rollcall history NAME` has the reasons. Cordon it until the cause is found."
      - alertname: RollcallNoFreeSlots
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: ill, severity: critical, protocol: TCP, traffic: INTERACTIVE}
            exp_annotations: {summary: "No worker can take a new INTERACTIVE app over TCP. Start or uncordon one."}
