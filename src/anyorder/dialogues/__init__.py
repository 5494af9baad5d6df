"""Dialogue mutators, and a measure of whether a model uses the history."""
