"""Polls a JSON API, and makes one event of each item in the reply."""
