"""OpenTelemetry's logs, traces and metrics."""
