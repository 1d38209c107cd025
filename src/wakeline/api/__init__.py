"""The HTTP door onto the operations."""
