"""A request's body with its tools in another order.

The body is cut and joined as text. Parsing it and writing it again would respell numbers and escapes, and
drop repeated keys.
"""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from anyorder import orders
from anyorder.orders import Order
from anyorder.requests.ordering import CACHE_MARKER, sorted_order
from anyorder.server.proxy.members import Member, members_of

# The keys that lead to a value, through any lists on the way.
KeyPath = tuple[str, ...]

_OUTER_LISTS = (
    *("tools", "functions", "mcp_servers", "tool_choice.tools", "tool_choice.allowed_tools.tools"),
    *("messages.tools", "input.tools", "input.tools.add", "input.tools.remove", "input.tools.replace"),
)
_INNER_LISTS = (
    "",
    ".tools",
    ".allowed_tools",
    ".allowed_tools.tool_names",
    ".tool_configuration.allowed_tools",
)
_LISTS = {tuple((outer + inner).split(".")) for outer in _OUTER_LISTS for inner in _INNER_LISTS}
# Anthropic lists tools among the blocks of a message, or of a tool's result.
_BLOCKS = {("messages", "content"), ("messages", "content", "content")}
_TOOL_BLOCKS = ("tool_addition", "tool_removal", "tool_reference")
_ON_THE_WAY = {path[:length] for path in _LISTS | _BLOCKS for length in range(1, len(path) + 1)}


def _last(members: list[Member], key: str) -> Member:
    """Of a repeated key, parsers keep the last."""
    return next(member for member in reversed(members) if member.key == key)


@dataclass(frozen=True)
class _Tool:
    text: str
    value: Any

    def get(self, key: str) -> Any:
        return self.value.get(key) if isinstance(self.value, dict) else None

    @property
    def takes_marker(self) -> bool:
        """Anthropic refuses a prompt-cache marker on a tool that is loaded later."""
        return isinstance(self.value, dict) and not self.get("defer_loading")

    @property
    def has_marker(self) -> bool:
        return self.takes_marker and self.get(CACHE_MARKER) is not None

    def marker(self) -> str:
        member = _last(members_of(self.text, "{}"), CACHE_MARKER)
        return self.text[member.key_start : member.end]

    def with_marker(self, marker: str | None) -> "_Tool":
        others = (member for member in members_of(self.text, "{}") if member.key != CACHE_MARKER)
        fields = [self.text[member.key_start : member.end] for member in others]
        return replace(self, text="{" + ",".join([*fields, marker] if marker else fields) + "}")


def _joined(tools: list[_Tool]) -> str:
    return "[" + ",".join(tool.text for tool in tools) + "]"


def _split(text: str) -> list[_Tool]:
    return [_Tool(text[member.start : member.end], member.value) for member in members_of(text, "[]")]


def _sorted(tools: list[_Tool]) -> list[_Tool]:
    return list(orders.apply(sorted_order([tool.value for tool in tools]), tools))


def _with_markers_last(tools: list[_Tool], given: list[_Tool]) -> list[_Tool]:
    """Prompt-cache markers go to the end of the list, in the order in which they came."""
    markers = [tool.marker() for tool in given if tool.has_marker]
    tools = [tool.with_marker(None) if tool.has_marker else tool for tool in tools]
    markable = [at for at, tool in enumerate(tools) if tool.takes_marker]
    for at, marker in zip(reversed(markable), reversed(markers), strict=False):
        tools[at] = tools[at].with_marker(marker)
    return tools


def _lists_tools(items: list[Any], path: KeyPath) -> bool:
    kinds = (item.get("type") for item in items if isinstance(item, dict))
    return bool(items) if path in _LISTS else path in _BLOCKS and any(kind in _TOOL_BLOCKS for kind in kinds)


def _holds_tools(value: Any, path: KeyPath) -> bool:
    if isinstance(value, dict):
        return any(
            _holds_tools(each, (*path, key)) for key, each in value.items() if (*path, key) in _ON_THE_WAY
        )
    return isinstance(value, list) and (
        _lists_tools(value, path) or any(_holds_tools(each, path) for each in value)
    )


def _sorted_list(text: str, path: KeyPath) -> str:
    """Among other blocks, only neighbours of one type change places."""
    tools = []
    for kind, group in itertools.groupby(_split(text), lambda tool: path in _LISTS or tool.get("type")):
        run = list(group)
        tools += _with_markers_last(_sorted(run), run) if kind in (True, *_TOOL_BLOCKS) else run
    return _joined(tools)


def _with_lists_sorted(text: str, members: list[Member], path: KeyPath) -> str:
    """The inner lists go first, since tools of one name are ordered by their content."""
    pieces, at = [], 0
    for member in members:
        inner = path if member.key is None else (*path, member.key)
        if inner in _ON_THE_WAY and _holds_tools(member.value, inner):
            own, is_list = text[member.start : member.end], isinstance(member.value, list)
            if not is_list or any(_holds_tools(each, inner) for each in member.value):
                own = _with_lists_sorted(own, members_of(own, "[]" if is_list else "{}"), inner)
            if member.key and is_list and _lists_tools(member.value, inner):
                own = _sorted_list(own, inner)
            pieces += [text[at : member.start], own]
            at = member.end
    return "".join([*pieces, text[at:]])


class ToolRequest:
    """A JSON object with a list of tools. Anything else raises ValueError, or RecursionError."""

    def __init__(self, body: bytes) -> None:
        text = body.decode("utf-8-sig")
        members = members_of(text, "{}")
        self.fields: dict[str, Any] = {str(member.key): member.value for member in members}
        if not _holds_tools(self.fields, ()):
            raise ValueError("no tools")
        self._key = "tools" if self.fields.get("tools") else "functions"  # the older form of Chat Completions
        self.tools: list[Any] = self.fields[self._key] if isinstance(self.fields.get(self._key), list) else []
        self._text = _with_lists_sorted(text, members, ())

    def body(self, order: Order) -> bytes:
        """`order` rearranges the request's own tools, once sorted. The identity gives the canonical order."""
        if order == orders.identity(len(order)):
            return self._text.encode()
        listed = _last(members_of(self._text, "{}"), self._key)
        given = _split(self._text[listed.start : listed.end])
        tools = _with_markers_last(list(orders.apply(order, given)), given)
        return (self._text[: listed.start] + _joined(tools) + self._text[listed.end :]).encode()


def parse_request(body: bytes) -> ToolRequest | None:
    """None for a body with no tools, and for a malformed one: the provider will say what is wrong with it."""
    try:
        return ToolRequest(body)
    except (ValueError, RecursionError):
        return None
