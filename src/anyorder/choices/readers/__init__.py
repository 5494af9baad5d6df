"""Readers: from a listing of options to a model's opinion of each position."""

from anyorder.choices.readers.base import Read

__all__ = ["Read"]  # where a stored Read of 0.1.0 looks for its class
