"""Checking what `audit`, `sensitivity` and `order_proof` were given, before the function is first called."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from anyorder.equivariance.reordering import SetDeclaration
from anyorder.equivariance.roles import (
    DEFAULT_INPUT,
    DEFAULT_OUTPUT,
    Downstream,
    Equivariant,
    Role,
    Skip,
    function_name,
)
from anyorder.equivariance.search.sets import Move, Sets
from anyorder.equivariance.values import containers
from anyorder.errors import DataError, brief, nearest

NO_DATA: Any = object()
_ROLES = "give a role such as Invariant(), with its brackets, or a dict of them by name."


def roles(what: str, given: Any, *allowed: type) -> Any:
    """One role, or a dict of them. A tuple's are named by their index."""
    if isinstance(given, Role):
        return given
    names = [given] if isinstance(given, str) else given
    if what == "inputs" and isinstance(names, tuple | list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names, Equivariant())
    named = dict(enumerate(given)) if isinstance(given, tuple | list) and what == "outputs" else given
    if not isinstance(named, Mapping) or not all(
        isinstance(role, (Role, *allowed)) for role in named.values()
    ):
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


def _unknown(names: Iterable[str], known: list[str]) -> set[str]:
    """A name may also be that of an entry, "input.context", or of one of `*args`, "argument 1"."""
    return {name.partition(".")[0] for name in names if not name.startswith("argument ")} - set(known)


def set_declaration(
    function: Callable[..., Any], inputs: Any, outputs: Any, within: Any, fixed: Any, sort_key: Any
) -> SetDeclaration:
    check_function(function)
    input_roles = roles("inputs", DEFAULT_INPUT if inputs is None else inputs)
    by_name = not isinstance(input_roles, Role)
    if not by_name:
        names = [name for name in positional_names(function) if name not in ("self", "cls")]
        input_roles = {names[0] if names else "argument 1": input_roles}
    elif (known := keyword_names(function)) is not None and (unknown := _unknown(input_roles, known)):
        raise DataError(
            f"inputs names {min(unknown)!r}, but the function takes {known}.",
            f"name one of its arguments.{nearest(min(unknown), known)}",
        )
    if not any(role._moving() or role._naming() for role in input_roles.values()):
        raise DataError("No input has a role that moves.", 'name the argument that is a set: inputs="items".')
    keys = sort_key.values() if isinstance(sort_key, Mapping) else [sort_key]
    if not all(key is None or callable(key) or isinstance(key, list) for key in keys):
        fix = "give a function of one element, as for sorted, or a list of the elements' names."
        raise DataError(f"sort_key is {brief(sort_key)}.", fix)
    output_roles = roles("outputs", DEFAULT_OUTPUT if outputs is None else outputs, Skip)
    declared = SetDeclaration(
        function_name(function), input_roles, output_roles, by_name, within, fixed, sort_key
    )
    if not declared.roles:
        raise DataError("No output has a role.", "give at least one output a role, such as Invariant().")
    return declared


def consumers(given: Any) -> dict[str, Downstream]:
    """A plain function is a consumer whose value must not move."""
    if not isinstance(given, Mapping | None):
        raise DataError(
            f"downstream is {brief(given)}.", 'give a dict: {"name": Downstream(function, role)}.'
        )
    return {str(k): v if isinstance(v, Downstream) else Downstream(v) for k, v in (given or {}).items()}


def accepted_reasons(given: Any, declared: Mapping[str, Role | Skip]) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise DataError(f"accepted is {brief(given)}.", 'give a reason for each output: {"labels": "why"}.')
    for name, reason in (given or {}).items():
        if not isinstance(declared.get(str(name)), Role):
            raise DataError(
                f"accepted names {name!r}, which is not audited.", f"name one of {list(declared)}."
            )
        if not isinstance(reason, str) or not reason.strip():
            raise DataError(f"The dependence of {name!r} is accepted without a reason.", "give one, as text.")
    return {str(name): reason for name, reason in (given or {}).items()}


def named_data(data: Any, sizes: Iterable[int] | None, cases: Any) -> dict[str, tuple[Any, str]]:
    """Each case's data, and the code that would give it."""
    if (data is NO_DATA) == (cases is None) or (sizes is not None and not callable(data)):
        raise DataError(
            "The data is missing, or is given in two ways at once.",
            "give one of: the data; a function from n to the data, with sizes=; or cases=.",
        )
    if sizes is not None:
        named = {str(n): (data(n), f"data({n})") for n in sizes}
    elif cases is not None:
        pairs = cases.items() if isinstance(cases, Mapping) else enumerate(cases)
        named = {str(key): (value, f"cases[{key!r}]") for key, value in pairs}
    else:
        named = {"": (data, "data")}
    if not named:
        raise DataError("There are no sizes or cases.", "give at least one.")
    return named


def given_moves(orders: Iterable[Any], sets: Sets) -> list[Move]:
    movable = [name for name, elements in sets.items() if elements.groups]
    moves = []
    for given in orders:
        if not isinstance(given, Mapping) and len(movable) != 1:
            raise DataError(
                "An order does not say which set it is for.", f"give a dict with keys among {movable}."
            )
        move = {}
        for name, order in (given if isinstance(given, Mapping) else {movable[0]: given}).items():
            array = containers.to_numpy(order)
            elements = sets.get(name)
            if not (
                elements
                and array.ndim == 1
                and array.dtype.kind in "iu"
                and np.array_equal(np.sort(array), elements.identity)
                and elements.allows(array)
            ):
                sizes = {each: sets[each].n for each in movable}
                raise DataError(
                    f"{brief(order)} is not an allowed order of {name!r}.",
                    f"give orders= a list of orders, each with every position once; the sets are {sizes}.",
                )
            move[name] = array.astype(np.intp)
        moves.append(move)
    if not moves:
        raise DataError("orders is empty.", "give at least one order, or leave it out.")
    return moves
