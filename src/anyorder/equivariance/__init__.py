"""Roles, and how each kind of value is reordered, mapped back and compared."""
