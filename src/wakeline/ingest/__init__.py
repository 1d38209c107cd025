"""Records become stored events: mapping, the writer, polls and source health."""
