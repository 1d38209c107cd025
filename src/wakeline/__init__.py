"""Wakeline wakes an AI SRE once per incident, with the cause in its first message."""

__version__ = "0.1.0"
