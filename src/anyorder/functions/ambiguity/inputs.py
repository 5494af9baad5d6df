"""Calls in which the first argument may not be the set, or not all of it."""

from collections.abc import Iterator, Mapping, MappingView, Sequence
from typing import Any

from anyorder.equivariance.roles import DEFAULT_INPUT
from anyorder.equivariance.values.containers import positional_length
from anyorder.errors import DataError, brief
from anyorder.functions.reordering import Reorderable

_ARGUMENT_NAMES = {"question", "query", "input", "prompt", "context", "passages", "documents", "docs"}


def _line(*names: str) -> str:
    return f"`inputs={names[0] if len(names) == 1 else list(names)!r}`"


def _lists_in(value: Any) -> dict[str, int]:
    """The length of each list in a dict whose keys could name arguments."""
    is_named = isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
    lengths = {key: positional_length(each) for key, each in value.items()} if is_named else {}
    return {key: length for key, length in lengths.items() if length is not None}


def _longest(lists: Mapping[str, int]) -> Sequence[str]:
    return [key for key, length in lists.items() if length == max(lists.values())] or ["KEY"]


def _holds_arguments(value: Any) -> bool:
    """A set's elements are of one kind, and a call's arguments seldom are."""
    if not isinstance(value, Mapping):
        return False
    lists = _lists_in(value)
    is_mixed = any(each is not None for key, each in value.items() if key not in lists)
    is_named = any(key in lists or isinstance(value[key], str) for key in _ARGUMENT_NAMES & value.keys())
    return is_named or (bool(lists) and is_mixed)


def _may_be_arguments(name: str, value: Any) -> str:
    return f"{name} is a dict with the keys {brief(list(value))}, which may be arguments and not a set."


def check_data(data: Any) -> None:
    """For an audit that was given no `inputs`."""
    if _holds_arguments(data):
        raise DataError(
            _may_be_arguments("The data", data),
            f"name the one that is a set, with {_line(*_longest(_lists_in(data)))}. The call is then "
            "function(**data), so give one that takes the dict whole as `lambda **data: function(data)`. "
            "If the dict's entries are the elements, write `inputs=ao.Equivariant()`.",
        )


def check_inputs(call: Reorderable) -> None:
    for name, (value, role) in call.inputs.items():
        if role is DEFAULT_INPUT:
            _check_dict(name, value)
            _check_alone(name, call)


def _check_dict(name: str, value: Any) -> None:
    """A dict of nothing but lists may be a set of groups, or the columns of one."""
    lists = _lists_in(value)
    if _holds_arguments(value) or any(isinstance(value[key], list) for key in lists):
        entries = (f"{name}.{key}" for key in _longest(lists))
        raise DataError(
            _may_be_arguments(repr(name), value),
            f"name the list in it that is a set, with {_line(*entries)}. If the dict's entries are the "
            f"elements, write {_line(name)}.",
        )


def _check_alone(name: str, call: Reorderable) -> None:
    sizes = {elements.n for elements in call.movable.values()}
    parallel = [
        key
        for key, value in call.arguments.items()
        if key not in (name, "self", "cls")
        and (positional_length(value) in sizes or isinstance(value, Iterator | MappingView))
    ]
    if sizes and parallel:
        raise DataError(
            f"{parallel[0]!r} may hold one entry for each element of {name!r}, and would not move with them.",
            f"if they belong together, write {_line(name, *parallel)}. If not, write {_line(name)}.",
        )
