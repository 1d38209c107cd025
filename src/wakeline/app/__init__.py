"""Builds the parts, owns their lifetime, and serves them."""
