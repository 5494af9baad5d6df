"""Option order in decisions."""
