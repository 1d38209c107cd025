sources:
  - name: monitors
    connector: webhook
    config:
      id_field: id
      event_type: monitor
      event_time_field: date
      text_template: '[{transition}] {title}'
      labels:
        - { name: service, field: service, primary: true }
        - { name: transition, field: transition }
  - name: deploys
    connector: webhook
    config:
      event_type: deploy
      event_time_field: time
      text_template: 'deployed {service} {version}: {change}'
      labels:
        - { name: service, field: service, primary: true }
  - name: requests
    connector: webhook
    config:
      event_type: request
      event_time_field: time
      text_template: '{message}'
      labels:
        - { name: service, field: service, primary: true }
        - { name: customer, field: customer }
        - { name: status, field: status }
        - { name: latency_ms, field: latency_ms, type: number }
  - name: orders
    connector: http_poll
    poll: 10s
    config:
      url: ${SHOP_URL}/orders
      payload_key: data.items
      id_field: id
      event_type: order
      event_time_field: created_at
      text_template: 'order {id} {status}, {lines} lines'
      labels:
        - { name: customer, field: customer, primary: true }
        - { name: status, field: status }
        - { name: lines, field: lines, type: number }

triggers:
  - name: errors
    sources: [requests]
    condition:
      aggregate: ratio
      of: [{ field: status, op: gte, value: 500 }]
      predicate: '> 5%'
      window: 1m
      min_count: 5
  - name: latency
    sources: [requests]
    condition: { aggregate: max, field: latency_ms, predicate: '> 2000', window: 1m }
  - name: monitor_alert
    sources: [monitors]
    filters:
      - { field: transition, op: in, value: [Triggered, Re-Triggered, Renotify] }
    condition: { aggregate: count, predicate: '> 0', window: 1m }

subscriptions:
  - url: ${SHOP_URL}/agent
    secret: ${AGENT_SECRET}
