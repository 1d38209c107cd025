# Prometheus' alert rules. The ranges and waits are short, as the faults are.
- alert: HighErrorRate
  expr: >
    sum by (job) (rate(http_requests_total{code=~"5.."}[30s]))
    / sum by (job) (rate(http_requests_total[30s])) > 0.05
  for: 10s
  labels: { severity: critical }
  annotations:
    summary: '{{ $value | humanizePercentage }} of requests to {{ $labels.job }} fail'
    runbook_url: https://runbooks.example.com/high-error-rate
- alert: HighLatency
  expr: >
    histogram_quantile(0.95, sum by (job, le) (rate(http_request_duration_seconds_bucket[30s]))) > 1
  for: 15s
  labels: { severity: warning }
  annotations:
    summary: 'The p95 latency of {{ $labels.job }} is {{ $value | humanizeDuration }}'
    runbook_url: https://runbooks.example.com/high-latency
- alert: HighMemory
  expr: process_resident_memory_bytes > 200 * 1024 * 1024
  for: 10s
  labels: { severity: warning }
  annotations:
    summary: '{{ $labels.job }} uses {{ $value | humanize1024 }}B of memory'
    runbook_url: https://runbooks.example.com/high-memory
- alert: TargetDown
  expr: up == 0
  for: 10s
  labels: { severity: critical }
  annotations:
    summary: '{{ $labels.job }} cannot be scraped'
    runbook_url: https://runbooks.example.com/target-down
