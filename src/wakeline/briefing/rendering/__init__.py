"""A briefing as text and as JSON, within its budget."""
