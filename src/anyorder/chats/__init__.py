"""One conversation, read from and written to each layout, and logs of requests."""
