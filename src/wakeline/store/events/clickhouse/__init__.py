"""The event store of several machines. Its libraries come with `wakeline[cluster]`."""
