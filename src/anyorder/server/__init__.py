"""`serve` and `proxy`: servers whose answers do not depend on the order of options or tools."""
