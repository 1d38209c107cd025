"""Log lines from a LogQL query."""
