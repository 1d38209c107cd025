# What a team would write on its first day. Nothing here says how to group alerts or where to look.
sources:
  - { name: otlp, connector: otlp }
  - { name: alertmanager, connector: alertmanager }
  - name: deploys
    connector: webhook
    config:
      text_template: 'deployed {service} {version}: {summary}'
      labels:
        - { name: service, field: service, primary: true }
        - { name: version, field: version }
  - name: flags
    connector: webhook
    config:
      text_template: 'flag {flag} turned {state}'
      labels:
        - { name: service, field: service, primary: true }
triggers:
  - name: errors
    sources: [otlp]
    filters: [{ field: event_type, op: eq, value: span }]
    condition:
      aggregate: ratio
      of: [{ field: status, op: eq, value: error }]
      predicate: '> 5%'
      window: 1m
      min_count: 50
  - name: latency
    sources: [otlp]
    filters: [{ field: event_type, op: eq, value: span }]
    condition: { aggregate: p95, field: duration_ms, predicate: '> 1000', window: 1m, min_count: 50 }
  - name: alerts
    sources: [alertmanager]
    condition: { aggregate: max, field: firing, predicate: '> 0', window: 1m }
subscriptions:
  - { url: '${AGENT_URL}' }
