"""What a user can do, each once, with its scope check."""
