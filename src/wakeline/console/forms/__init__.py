"""HTML forms made from pydantic models."""
