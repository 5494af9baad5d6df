"""Any function of a set: `sensitivity` measures its dependence on order, and `order_proof` removes it."""
