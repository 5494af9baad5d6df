"""Reorder, call, map back, then compare or combine. It knows nothing of questions, judges or tools."""
