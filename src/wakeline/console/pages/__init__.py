"""One module a section: its routes parse, call operations and name a template."""
