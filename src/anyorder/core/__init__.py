"""Reorder, run, combine: the core that knows items and results, and nothing of questions or prompts."""
