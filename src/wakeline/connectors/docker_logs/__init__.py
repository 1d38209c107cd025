"""Containers' logs, through Docker's Engine API."""
