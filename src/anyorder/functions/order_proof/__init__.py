"""Making a function order-proof: call it in one canonical order, or run several orders and combine them."""
