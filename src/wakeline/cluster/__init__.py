"""Several identical nodes on one ClickHouse and one Postgres."""
