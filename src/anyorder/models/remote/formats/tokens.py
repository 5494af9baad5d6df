"""The tokens that a reply says were spent, in any back end's words."""

from collections.abc import Mapping
from typing import Any

# Anthropic counts what its prompt cache read and wrote apart from the rest.
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _count(fields: Any, *names: str) -> int:
    """The first of them that is there."""
    values = map(fields.get, names) if isinstance(fields, Mapping) else ()
    return next((value for value in values if isinstance(value, int) and value > 0), 0)


def token_counts(reply: Any) -> dict[str, Any]:
    """As the fields of a `Reply`, with thinking in the output. Each is 0 where the reply does not tell."""
    usage = reply.get("usage") if isinstance(reply, Mapping) else None
    if not usage or not isinstance(usage, Mapping):  # Ollama's and llama-server's own routes
        read = _count(reply, "prompt_eval_count", "tokens_evaluated")
        return {"input_tokens": read, "output_tokens": _count(reply, "eval_count", "tokens_predicted")}
    read = _count(usage, "prompt_tokens") or sum(_count(usage, name) for name in _INPUT)
    said = _count(usage, "completion_tokens", "output_tokens")
    written = max(said, _count(usage, "total_tokens") - read)  # Gemini has thinking in the total alone
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    thought = _count(details, "reasoning_tokens", "thinking_tokens")
    if "completion_tokens" in usage:
        thought = thought or written - _count(usage, "completion_tokens")
    return {"input_tokens": read, "output_tokens": written, "thinking_tokens": thought}
