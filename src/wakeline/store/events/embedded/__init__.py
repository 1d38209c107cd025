"""The event store of one machine: a DuckDB file."""
