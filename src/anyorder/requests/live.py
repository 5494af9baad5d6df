"""The tools and enums of a request on its way to a provider, by the names that a scan gave them."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from anyorder.core.canonical import canonical_order
from anyorder.orders import Order
from anyorder.requests.lists.enums import KeyPath
from anyorder.requests.lists.finding import Fields, Found, declared_enums
from anyorder.requests.ordering import is_function, sorted_order, tool_name
from anyorder.requests.restraints import choice_is_forced
from anyorder.requests.schemas import valid_name
from anyorder.requests.voting import own_tools


class _Tool(NamedTuple):
    path: KeyPath
    name: str  # after that of its namespace, if it is a function in one
    sent: Any  # as a scan sends it
    is_function: bool


def _flattened(tools: list[Any], path: KeyPath, space: str = "") -> Iterator[_Tool]:
    for at, tool in enumerate(tools):
        own: dict[str, Any] = tool if isinstance(tool, dict) else {"type": ""}
        inner = own.get("tools")
        if own.get("type") == "namespace" and not space and inner and isinstance(inner, list):
            yield from _flattened(inner, (*path, at, "tools"), f"{own.get('name')}.")
        elif is_function(own):
            name = space + tool_name(own)
            sent = own | {"name": valid_name(name)}
            if isinstance(own.get("function"), dict):
                sent["function"] = own["function"] | {"name": sent["name"]}
            yield _Tool((*path, at), name, sent, is_function=True)
        else:
            yield _Tool((*path, at), tool_name(tool), tool, is_function=False)


@dataclass(frozen=True)
class LiveList:
    """A namespace's tools are items of the request's one list of tools."""

    found: Found
    paths: Sequence[KeyPath]  # of each item, from the list's own array
    canonical: Order
    movable: frozenset[int]  # a scan moves only functions, among the tools
    choices: Sequence[str]  # their names, as it sends them

    @property
    def is_in_tools(self) -> bool:
        return self.found.path[0] in ("tools", "functions")

    def arrays(self, order: Order) -> dict[KeyPath, Order]:
        """The order of each array that holds items. A namespace stands where the first of its tools does."""
        arrays: dict[KeyPath, dict[Any, None]] = {}
        for path in map(self.paths.__getitem__, order):
            for end in {0, len(path) - 1}:
                arrays.setdefault(path[:end], {})[path[end]] = None
        return {(*self.found.path, *path): tuple(indexes) for path, indexes in arrays.items()}

    def leaves_a_choice(self, fields: Fields) -> bool:
        """Not if the model is given none among the tools, or cannot call the one that holds the enum."""
        if not (self.is_in_tools and choice_is_forced(fields)):
            return len(self.movable) > 1
        choice = fields.get("tool_choice") or fields.get("function_call")
        forced = tool_name({"type": "function"} | choice) if isinstance(choice, dict) else ""
        return self.found.where.startswith(f"{valid_name(forced)}.")


def live_lists(fields: Fields, wanted: Container[str]) -> Iterator[LiveList]:
    """`wanted` says where they stand."""
    key, listed = own_tools(fields)
    tools = list(_flattened(listed, ()))
    sent = [tool.sent for tool in tools]
    if "tools" in wanted and len(tools) > 1:
        found = Found("tools", "tools", tuple(tool.name for tool in tools), (key,))
        functions = [at for at, tool in enumerate(tools) if tool.is_function]
        choices = [tool_name(sent[at]) for at in functions]
        paths = [tool.path for tool in tools]
        yield LiveList(found, paths, sorted_order(sent), frozenset(functions), choices)
    for where, (path, _, names) in declared_enums({**fields, key: sent}):
        if where in wanted:
            own = (key, *tools[int(str(path[1]))].path, *path[2:]) if path[0] == key else path
            found, items = Found("enum", where, names, own), range(len(names))
            yield LiveList(found, [(at,) for at in items], canonical_order(names), frozenset(items), names)
