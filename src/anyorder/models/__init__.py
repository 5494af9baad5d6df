"""Models know text, not questions."""
