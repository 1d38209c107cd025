"""The event store: immutable events in DuckDB."""
