"""The built-in investigator, and the findings of every agent."""
