"""Models behind a server. None of them needs torch."""
