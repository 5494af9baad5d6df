"""Measuring how much a model's answers depend on the order of the options."""
