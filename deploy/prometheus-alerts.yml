# Alerts about Lazarus itself. They expect a scrape job called "lazarus".
# Route them to a person, not back into Lazarus. Every server gives the same figures, hence `max`.
groups:
  - name: lazarus
    rules:
      - alert: LazarusDown
        expr: absent(up{job="lazarus"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No Lazarus server answers."}
      - alert: LazarusStoreDown
        expr: max by (store) (lazarus_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Lazarus cannot use {{ $labels.store }}, so nothing is healed."}
      - alert: LazarusWorkerDown
        expr: max by (role) (lazarus_worker_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Lazarus has no {{ $labels.role }} worker."}
      - alert: LazarusChannelFailing
        expr: max by (channel) (lazarus_channel_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Lazarus's notices do not reach {{ $labels.channel }}."}
      - alert: LazarusBreakerOpen
        expr: max by (action, target) (lazarus_circuit_breaker_state == 1)
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.action }} keeps failing on {{ $labels.target }}."}
      - alert: LazarusHealsFailing
        expr: >-
          max(lazarus_healing_success_rate) < 0.5 and
          max(sum by (instance) (increase(lazarus_healing_attempts_total{outcome="failed"}[1h]))) >= 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Fewer than half of Lazarus's attempts are verified."}
      - alert: LazarusActionsPilingUp
        expr: max(lazarus_queue_size) > 100
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 100 actions wait for approval or for a worker."}
