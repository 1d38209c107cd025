"""Deciding when to fire."""
