"""What the user has declared: validated, applied, stored and exported."""
