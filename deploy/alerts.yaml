# Prometheus rules. docs/monitoring.md has a line in its runbook for each.
groups:
  - name: clew
    rules:
      - alert: ClewServiceMissing
        expr: |
          absent(clew_build_info{program=~"clew|clew-gateway"})
          or absent(clew_build_info{program=~"clew|clew-engine"})
          or absent(clew_build_info{program=~"clew|clew-worker"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No gateway, engine or worker is being scraped."

      - alert: ClewDatabaseDown
        expr: clew_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL."

      - alert: ClewNoEngine
        expr: |
          clew_engines_connected == 0
          and on (job, instance) clew_build_info{program="clew-gateway"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gateway {{ $labels.instance }} reaches no engine."

      - alert: ClewToolCallsFailing
        expr: |
          sum by (job) (rate(clew_tool_calls_total{outcome=~"INTERNAL|UNAVAILABLE"}[5m]))
          / sum by (job) (rate(clew_tool_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "More than 1% of tool calls fail through the server's fault."

      - alert: ClewRequestsFailing
        expr: |
          sum by (job) (rate(clew_http_requests_total{status=~"500|503"}[5m]))
          / sum by (job) (rate(clew_http_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "More than 1% of requests fail or are shed."

      - alert: ClewStepsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (job, le) (rate(clew_tool_call_duration_seconds_bucket{tool="step"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The slowest 1% of steps take more than a second."

      - alert: ClewPoolExhausted
        expr: sum by (job, instance) (clew_database_connections{state=~"idle|unopened"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no database connection to spare."

      - alert: ClewRedisDown
        expr: clew_redis_links_down > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost Redis."

      - alert: ClewOutcomesUnknown
        expr: sum by (job) (increase(clew_attempts_total{outcome="unknown"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A step was cut off in the middle of an outside effect."

      - alert: ClewClientsOutdated
        expr: sum by (job) (rate(clew_upgrades_required_total[10m])) > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Clients keep calling with an old tool catalog."

      - alert: ClewOutboxBehind
        expr: max by (job) (clew_outbox_age_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A webhook or a notice has been due for more than 5 minutes."

      - alert: ClewSealingBehind
        expr: max by (job) (clew_audit_seal_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Audit records have gone unsealed for more than 5 minutes."

      - alert: ClewPoolHasNoRunner
        expr: |
          max by (job, tenant, pool) (clew_pool_waiting) > 0
          and max by (job, tenant, pool) (clew_pool_runners) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Work waits in the pool {{ $labels.pool }} of {{ $labels.tenant }}, which has no runner."

      - alert: ClewPoolWaitLong
        expr: max by (job, tenant, pool) (clew_pool_oldest_wait_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A step has waited over 30 minutes in the pool {{ $labels.pool }} of {{ $labels.tenant }}."

      - alert: ClewPoolDeepening
        expr: |
          max by (job, tenant, pool) (clew_pool_waiting) > 100
          and max by (job, tenant, pool) (clew_pool_waiting)
            > max by (job, tenant, pool) (clew_pool_waiting offset 10m)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Work comes faster than it is done in the pool {{ $labels.pool }} of {{ $labels.tenant }}."

      - alert: ClewClaimsLapsing
        expr: |
          sum by (job) (increase(clew_claims_total{ending="lapsed"}[15m])) > 3
          and sum by (job) (increase(clew_claims_total{ending="lapsed"}[15m]))
            / sum by (job) (increase(clew_claims_total[15m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More than 5% of claims end because their runner went silent."
