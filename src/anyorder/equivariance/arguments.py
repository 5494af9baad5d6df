"""A function's parameters, and the roles that the user gave it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from anyorder.equivariance.roles import Equivariant, Role
from anyorder.errors import DataError, brief

_ROLES = "give a role such as Invariant(), with its brackets, or a dict of them by name."


def roles(what: str, given: Any, *allowed: type) -> Any:
    """One role, or a dict of them. A tuple's are named by their index."""
    if isinstance(given, Role):
        return given
    names = [given] if isinstance(given, str) else given
    if what == "inputs" and isinstance(names, tuple | list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names, Equivariant())
    named = dict(enumerate(given)) if isinstance(given, tuple | list) and what == "outputs" else given
    kinds = (Role, *allowed)
    if not isinstance(named, Mapping) or not all(isinstance(role, kinds) for role in named.values()):
        raise DataError(f"{what} is {brief(given)}.", _ROLES)
    return {str(name): role for name, role in named.items()}


def check_function(function: Any) -> None:
    if not callable(function):
        raise DataError(f"The function is {brief(function)}.", "give the function itself, not its result.")


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter] | None:
    """None where they are unknown, as for many built-in functions."""
    try:
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        return None


def positional_names(function: Callable[..., Any]) -> list[str]:
    known = parameters(function) or []
    return [each.name for each in known if each.kind <= each.POSITIONAL_OR_KEYWORD] or ["argument 0"]


def takes_positional(function: Callable[..., Any], count: int) -> bool:
    """True where its parameters are unknown."""
    try:
        if (known := parameters(function)) is not None:
            inspect.Signature(known).bind(*range(count))
    except TypeError:
        return False
    return True


def keyword_names(function: Callable[..., Any]) -> list[str] | None:
    """None where it takes any."""
    known = parameters(function)
    if known is None or any(each.kind == each.VAR_KEYWORD for each in known):
        return None
    return [each.name for each in known if each.kind != each.VAR_POSITIONAL]
