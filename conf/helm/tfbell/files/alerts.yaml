# Alerts on tfbell itself. Route them by a path that does not go through tfbell.
# They assume a scrape job named "tfbell". Replicas that share a Redis all report the same queues.
groups:
  - name: tfbell
    rules:
      - alert: TfbellDown
        expr: absent(up{job="tfbell"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No tfbell answers, so notifications are being lost.

      - alert: TfbellCannotStore
        expr: tfbell_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses events. Check the disk and max_storage."

      - alert: TfbellDeliveryStuck
        expr: max by (job, destination) (tfbell_queue_oldest_age_seconds) > 600
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A message to {{ $labels.destination }} has waited over 10 minutes."

      - alert: TfbellDeadDeliveries
        expr: max by (job, destination) (tfbell_dead_deliveries) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages to {{ $labels.destination }} were given up on. Retry or discard them."

      - alert: TfbellRefusingHooks
        expr: sum by (job, source, status) (increase(tfbell_refusals_total{source!="", status=~"400|401"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} answered {{ $labels.status }}. Its sender may have the wrong secret or format."

      - alert: TfbellRedisDown
        expr: tfbell_redis_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no Redis. Resolves, timers and polling wait for it."

      - alert: TfbellSpoolNotDraining
        expr: tfbell_spool_backlog > 0 and tfbell_redis_up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds events that Redis has not taken."

      - alert: TfbellReloadFailed
        expr: tfbell_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on old rules, and would not survive a restart."

      - alert: TfbellApiTokenRefused
        expr: min by (job, source) (tfbell_api_token_accepted) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "HCP Terraform refuses the API token of {{ $labels.source }}."

      - alert: TfbellPollingStalled
        expr: max by (job, source) (tfbell_poller_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} is not being polled, so cleared drift and lost agents go unseen."
