"""Getting each firing to each subscriber."""
