"""The only place with SQL for Wakeline's own data."""
