"""The audit's search for an order that changes an output."""
