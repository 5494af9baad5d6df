"""Checking what `audit` was given, before the function is first called."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from anyorder.equivariance.roles import Downstream, Role, Skip
from anyorder.equivariance.sets import Move, Sets
from anyorder.equivariance.values import containers
from anyorder.errors import DataError, brief

NO_DATA: Any = object()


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
