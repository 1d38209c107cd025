"""Grouping alerts into incidents, on evidence, and waking once for each."""
