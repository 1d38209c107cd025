"""A small simulated shop, and an incident in it."""
