"""The audit of a deterministic function or program. The name `anyorder.audit` is the function's."""
