"""The event store: immutable events in DuckDB or in ClickHouse."""
