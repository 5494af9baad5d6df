"""Calling a user's function, plain or async, and taking its result apart by output."""

import inspect
from collections.abc import Awaitable, Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from contextlib import contextmanager
from typing import Any

import numpy as np

from anyorder.equivariance.roles import Role, Skip
from anyorder.equivariance.values import containers, frames, records
from anyorder.equivariance.values.compare import Raised
from anyorder.errors import DataError
from anyorder.masking import remember_arguments
from anyorder.models.concurrency import awaited

SINGLE = "output"
Values = dict[str, Any]  # by output, or by argument
Outputs = Role | Mapping[str, Role | Skip]


class ByName(dict[str, Any]):
    """Takes a tuple's index or a size for its name, too."""

    def __missing__(self, key: object) -> Any:
        if isinstance(key, int) and str(key) in self:
            return self[str(key)]
        raise KeyError(f"{key!r} is not among {list(self)}")


async def _attempt_async(awaitable: Awaitable[Any]) -> Any:
    try:
        return materialised(await awaitable)
    except (Exception, SystemExit) as error:
        return Raised(error)


def attempt(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Its result, awaited if need be, or what it raised."""
    bound = getattr(function, "keywords", None)  # of a functools.partial
    remember_arguments({**dict(enumerate([*arguments, bound])), **keywords})
    try:
        result = function(*arguments, **keywords)
        if not inspect.isawaitable(result):
            return materialised(result)
    except (Exception, SystemExit) as error:
        return Raised(error)
    return awaited(_attempt_async(result))


def own_containers(value: Any) -> Any:
    """Lists and dicts are copied, since functions append to them. Clients and models are shared."""
    if type(value) is dict:
        return {key: own_containers(inner) for key, inner in value.items()}
    return type(value)(map(own_containers, value)) if type(value) in (list, tuple) else value


def materialised(value: Any) -> Any:
    """Iterators, views, lazy queries and pandas' own arrays, as plain containers."""
    if isinstance(value, Iterator | KeysView | ValuesView | ItemsView):
        return list(value)
    if frames.is_frame(value):
        return frames.collected(value)
    return np.asarray(value) if containers.is_pandas_array(value) else value


@contextmanager
def about(kind: str, name: str) -> Iterator[None]:
    """An error about a value says what it "is" or "has". This puts the value's name before that."""
    try:
        yield
    except DataError as error:
        raise DataError(f"The {kind} {name!r} {error.cause}", error.fix) from error.__cause__


def declared_part(name: str, values: Values) -> Any:
    if name not in values:
        raise DataError(
            f"is declared, but the function returned {list(values)}.",
            "declare those names; for a single value, give one role as outputs.",
        )
    return values[name]


def roles_by_name(outputs: Outputs) -> dict[str, Role | Skip]:
    return {SINGLE: outputs} if isinstance(outputs, Role) else dict(outputs)


def _has_named_fields(result: Any, outputs: Mapping[str, Any]) -> bool:
    if hasattr(result, "_asdict") or containers.is_pydantic(result):
        return bool(set(outputs) & set(records.fields(result)))
    return records.is_record(result)


def _is_positional(result: Any, outputs: Mapping[str, Any]) -> bool:
    return isinstance(result, tuple) or (isinstance(result, list) and len(outputs) > 1)


def split(result: Any, outputs: Outputs) -> Values:
    """A result's parts by output name. A tuple's values take the declared names in turn."""
    if isinstance(outputs, Role):
        return {SINGLE: result}
    names = list(outputs)
    if _has_named_fields(result, outputs):
        result = records.fields(result)
    if isinstance(result, Mapping):
        return {str(key): materialised(value) for key, value in result.items()}
    if _is_positional(result, outputs):
        return {names[k] if k < len(names) else str(k): materialised(value) for k, value in enumerate(result)}
    return {names[0]: result}


def joined(result: Any, outputs: Outputs, values: Values) -> Any:
    """The inverse of `split`: a result of the same kind as `result`, with these values as its parts."""
    if isinstance(outputs, Role):
        return values[SINGLE]
    if isinstance(result, Mapping):
        return containers.like(result, ((key, values[str(key)]) for key in result))
    if _is_positional(result, outputs):
        return containers.like(result, values.values())
    if records.is_record(result) and all(hasattr(result, name) for name in values):
        return records.with_fields(result, values)
    return next(iter(values.values()))
