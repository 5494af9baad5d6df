"""What the proxy's vote shares with `anyorder tools`, which replays it."""

from collections.abc import Iterable

Called = tuple[str, ...]  # a ballot: the names of the tools, sorted, each once. Empty for a reply in words.
FIRST = 1  # the sorted order is asked alone, so that a request that fails is sent only once


def called(names: Iterable[str]) -> Called:
    return tuple(sorted(set(names)))


def tie_salt(names: Iterable[str], query: str) -> str:
    """An agent's tools seldom change, so alone they would hand every tie to the same one."""
    return "\n".join([*sorted(names), "".join(query.split())])
