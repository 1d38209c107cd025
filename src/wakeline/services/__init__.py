"""Learns which services a project has, and which calls which."""
