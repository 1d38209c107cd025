"""Slack as a subscriber: one thread for each incident."""
