"""What a briefing reads from the event store."""
