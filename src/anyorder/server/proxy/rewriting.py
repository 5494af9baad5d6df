"""A request's body with some of its lists in another order.

The body is cut and joined as text. Parsing it and writing it again would respell numbers and escapes, and
drop repeated keys.
"""

import codecs
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from anyorder import orders
from anyorder.orders import Order
from anyorder.requests.lists.enums import KeyPath
from anyorder.requests.ordering import CACHE_MARKER
from anyorder.server.proxy.members import BYTES, members_of


@dataclass(frozen=True)
class Move:
    """A list's new order. `markers` has each prompt-cache marker's new position, by its old one."""

    order: Order
    markers: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of_tools(cls, tools: Sequence[Any], order: Order, *, markers_last: bool = False) -> "Move":
        """A marker ends a prefix of the prompt, so it does not go with its tool. It keeps its position.

        A tool that is loaded later is in no prefix, and Anthropic refuses a marker on it.
        """
        is_loaded = [isinstance(tool, dict) and not tool.get("defer_loading") for tool in tools]
        before = [old for old, loaded in enumerate(is_loaded) if loaded]
        after = [new for new, old in enumerate(order) if is_loaded[old]]
        marked = [at for at, old in enumerate(before) if tools[old].get(CACHE_MARKER) is not None]
        places = range(-len(marked), 0) if markers_last else marked
        return cls(order, {before[at]: after[place] for at, place in zip(marked, places, strict=True)})

    @property
    def changes_nothing(self) -> bool:
        return self.order == orders.identity(len(self.order)) and not self.moved_markers

    @property
    def moved_markers(self) -> dict[int, int]:
        return {old: new for old, new in self.markers.items() if self.order[new] != old}


Moves = Mapping[KeyPath, Move]  # by each list's path in the body as it came


def _without_marker(tool: str) -> tuple[str, str]:
    """The tool, and its marker with the comma before it. Of a repeated key, parsers keep the last."""
    members = members_of(tool)
    if not members:
        return tool, ""
    starts = [members[0].key_start, *(each.end for each in members[:-1])]
    pieces = [(each.key, tool[start : each.end]) for start, each in zip(starts, members, strict=True)]
    pieces[0] = pieces[0][0], f",{pieces[0][1]}"
    kept = "".join(text for key, text in pieces if key != CACHE_MARKER).lstrip().removeprefix(",")
    return tool[: starts[0]] + kept + tool[members[-1].end :], dict(pieces).get(CACHE_MARKER, "")


def _with_marker(tool: str, marker: str) -> str:
    tool = _without_marker(tool)[0]  # it may have a null
    fields = tool[:-1].rstrip()
    return fields + (marker.lstrip()[1:] if fields == "{" else marker) + tool[len(fields) :]


def _moved(items: list[str], move: Move) -> list[str]:
    markers = {}
    for old, new in move.moved_markers.items():
        items[old], markers[new] = _without_marker(items[old])
    items = list(orders.apply(move.order, items))
    return [_with_marker(item, markers[at]) if at in markers else item for at, item in enumerate(items)]


def _rewritten(text: str, start: int, end: int, moves: Moves) -> str:
    """The value that stands there. What is between its members, such as spaces, stays where it is."""
    inner: dict[object, dict[KeyPath, Move]] = defaultdict(dict)
    for path in filter(None, moves):
        inner[path[0]][path[1:]] = moves[path]
    by_key = {each.key: each for each in members_of(text, start)}  # of a repeated key, the last counts
    spans = sorted((each.start, each.end, key) for key, each in by_key.items() if key in inner or () in moves)
    items = [
        _rewritten(text, first, last, inner[key]) if key in inner else text[first:last]
        for first, last, key in spans
    ]
    pieces = []
    for (first, last, _), item in zip(spans, _moved(items, moves[()]) if () in moves else items, strict=True):
        pieces += [text[start:first], item]
        start = last
    return "".join([*pieces, text[start:end]])


def rewritten(body: bytes, moves: Moves) -> bytes:
    if not (moves := {path: move for path, move in moves.items() if not move.changes_nothing}):
        return body
    text = body.removeprefix(codecs.BOM_UTF8).decode(BYTES)
    return _rewritten(text, 0, len(text), moves).encode(BYTES)
