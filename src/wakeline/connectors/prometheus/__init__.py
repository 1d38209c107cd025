"""PromQL on a schedule, and the alerts of Prometheus' own rules."""
