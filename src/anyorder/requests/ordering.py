"""The canonical order of a list of tools. `anyorder tools` measures the order that the proxy sends."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.core.canonical import canonical_order, content_hash
from anyorder.orders import Order

CACHE_MARKER = "cache_control"


def tool_name(tool: Any) -> str:
    """In any vendor's form. A built-in tool with no name goes by its type."""
    if not isinstance(tool, dict):
        return tool if isinstance(tool, str) else ""
    kind = str(tool.get("type", ""))
    inner = tool.get(kind)
    return str((inner if isinstance(inner, dict) else tool).get("name", tool.get("tool_name", kind)))


def is_function(tool: Mapping[str, Any]) -> bool:
    """In any vendor's form. Anthropic calls one "custom", which for OpenAI is a tool of free text."""
    return tool.get("type") in (None, "function") or (tool["type"] == "custom" and "input_schema" in tool)


def without_marker(holder: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in holder.items() if key != CACHE_MARKER}


def _content(tool: Any) -> str:
    """Without the marker, which stands on whichever tool was listed last."""
    return json.dumps(without_marker(tool) if isinstance(tool, dict) else tool, sort_keys=True)


def sorted_order(tools: Sequence[Any]) -> Order:
    """By name, so that a rewritten description moves nothing. Tools of one name go by a hash."""
    names = [tool_name(tool) for tool in tools]
    if len(set(names)) == len(names):
        return canonical_order(names)
    contents = list(map(_content, tools))
    salt = content_hash(*sorted(contents)).hex()
    return canonical_order(
        [(name, content_hash(salt, each)) for name, each in zip(names, contents, strict=True)]
    )
