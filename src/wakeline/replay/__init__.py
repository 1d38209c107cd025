"""A wake as one redacted file, and briefing that file again."""
