"""One call's result, mapped back to the given order, and which results are equal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from anyorder.equivariance import expectations
from anyorder.equivariance.calling import Values, about
from anyorder.equivariance.roles import Invariant, Ranking, Role
from anyorder.equivariance.sets import Move, Sets
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.blanks import is_blank, is_error
from anyorder.equivariance.values.compare import Level, Raised
from anyorder.errors import DataError, brief
from anyorder.functions.reordering import Reorderable

_NO_ANSWER = (
    'check how the reply is parsed. If this is a real outcome, return a value for it, such as "none".'
)


@dataclass(frozen=True)
class CallResult:
    """A call's result, mapped back to the given order. `compared` holds what counts of each output.

    With `failure`, it is no answer. `returned` says whether there is a result all the same, such as "".
    """

    result: Any
    values: Values
    compared: Values
    failure: BaseException | None = None
    returned: bool = True


def positions_in(ranking: Any) -> list[int]:
    return [] if ranking is None else list(map(int, containers.as_list(ranking)))


def _compared(name: str, value: Any, role: Role, sets: Sets) -> Any:
    if isinstance(role, Ranking) and sets:
        value = role._counted(positions_in(value))
    with about("output", name):
        return expectations.compared_part(value, role)


def is_no_answer(value: Any, role: Role) -> bool:
    return is_blank(value) or (isinstance(role, Ranking) and not len(value))


def read_result(call: Reorderable, move: Move, returned: Any) -> CallResult:
    if isinstance(returned, Raised):
        return CallResult(None, {}, {}, returned.error, returned=False)
    try:
        result, values = call.restored(returned, move)
    except DataError as error:
        return CallResult(None, {}, {}, error, returned=False)
    roles = call.declared.roles
    try:
        if any(is_error(each) and not call.names_an_element(each) for each in (result, *values.values())):
            raise DataError(f"The result is {brief(result)}, which is an error.", "mend its cause.")
        if all(is_no_answer(values[name], role) for name, role in roles.items()):
            raise DataError(f"The result is {brief(result)}, which is no answer.", _NO_ANSWER)
        compared = {name: _compared(name, values[name], role, call.sets) for name, role in roles.items()}
        if all(is_no_answer(compared[name], role) for name, role in roles.items()):
            raise DataError(f"Nothing is left to compare of the result {brief(result)}.", _NO_ANSWER)
    except DataError as error:
        return CallResult(result, values, {}, error)
    return CallResult(result, values, compared)


def outcomes(values: Sequence[Any], role: Role, sets: Sets) -> list[int]:
    """For each compared value, the index of the first one that equals it, up to rounding."""
    role = replace(role, by=None) if isinstance(role, Invariant) else role
    tolerance = expectations.tolerance_of(role, sets)
    limit = Level.ROUNDING if role.strict else Level.DEPENDENT

    def equal(first: int, value: Any) -> bool:
        try:
            return expectations.difference(values[first], value, role, sets, {}, tolerance).level < limit
        except DataError as error:
            fix = "say what to compare of it, as in outputs=Invariant(by=lambda reply: reply.text)."
            raise DataError(f"An output {error.cause}", fix) from None

    firsts: list[int] = []
    for index, value in enumerate(values):
        firsts.append(next((first for first in dict.fromkeys(firsts) if equal(first, value)), index))
    return firsts
