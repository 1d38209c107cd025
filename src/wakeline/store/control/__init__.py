"""The control store: catalog, checkpoints, firings and outbox in SQLite."""
