"""One module a connector: its config model, and outside data turned into records."""
