"""The soak test. `ledger` and `load` know only the HTTP API, and so suit a cluster too."""
