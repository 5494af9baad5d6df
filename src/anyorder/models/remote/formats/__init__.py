"""The vendors' wire formats: from a `Request` to a body, and from a reply to a `Reply`. No I/O."""
