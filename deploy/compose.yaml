# Three nodes behind a load balancer, on one host. docs/cluster.md says how to start it.
name: wakeline

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    WAKELINE_EVENTS_URL: clickhouse://wakeline:${DATABASE_PASSWORD:?}@clickhouse:8123/wakeline
    WAKELINE_CONTROL_URL: postgresql://wakeline:${DATABASE_PASSWORD:?}@postgres:5432/wakeline
    WAKELINE_SECRET_KEY: ${WAKELINE_SECRET_KEY:?}
    WAKELINE_AUTH_TOKEN: ${WAKELINE_AUTH_TOKEN:?}
  depends_on:
    clickhouse: { condition: service_healthy }
    postgres: { condition: service_healthy }

services:
  node1: *node
  node2: *node
  node3: *node

  balancer:
    image: caddy:2
    restart: unless-stopped
    ports: ["8787:8787"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro"]

  clickhouse:
    image: clickhouse/clickhouse-server:26.11
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: wakeline
      CLICKHOUSE_PASSWORD: ${DATABASE_PASSWORD:?}
    ulimits:
      nofile: 262144
    volumes: ["events:/var/lib/clickhouse"]
    healthcheck:
      test: wget -q --spider http://127.0.0.1:8123/ping
      interval: 2s
      start_period: 2m

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: wakeline
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: ["control:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U wakeline
      interval: 2s
      start_period: 2m

volumes:
  events:
  control:
