"""Results that may go by position, which would reach the caller in an order that is not theirs."""

import copy
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from anyorder.equivariance.calling import SINGLE, Outputs, Values, attempt, roles_by_name
from anyorder.equivariance.citations import Citations
from anyorder.equivariance.code import roles_code
from anyorder.equivariance.roles import Equivariant, Invariant, Role, Skip
from anyorder.equivariance.sets import Move, move_key
from anyorder.equivariance.values.compare import Raised
from anyorder.equivariance.values.encoding import has_changed
from anyorder.equivariance.values.naming import is_whole
from anyorder.errors import DataError, brief
from anyorder.functions.ambiguity.shapes import Results, Shapes, parts
from anyorder.functions.reordering import Reorderable
from anyorder.functions.results import outcomes

_ORDERS_OF_A_PICK = 8  # In fewer, the position of the largest of 0, 1, 2 may pass for a pick among them.
_OF_THE_CASE = 0.4  # Cohen's kappa between a case's orders. A position has about 0.


def _maps_back(call: Reorderable, outputs: Outputs, result: Any) -> bool:
    """Whether the result fits these roles, and they change it."""
    reading = copy.copy(call)
    reading.declared = replace(call.declared, outputs=outputs)
    moved = attempt(reading.restored, result, call.shifted(call.given))
    return not isinstance(moved, Raised) and has_changed(result, moved[0])


def _refusal(call: Reorderable, result: Any, roles: Mapping[str, Role]) -> DataError:
    """It offers only the lines that would work on this result."""
    is_for_each = any(isinstance(role, Equivariant) for role in roles.values())
    readings = [("an entry for each element" if is_for_each else "positions from 0", roles)]
    for style in () if is_for_each else ("from 0", "from 1", "from A"):
        readings.append((f"positions {style}", dict.fromkeys(roles, Invariant(citations=style))))
    lines: dict[str, str] = {}
    for meaning, own in readings:
        outputs = own.get(SINGLE) or {name: own.get(name, Invariant()) for name in parts(result)}
        if _maps_back(call, outputs, result):
            lines.setdefault(meaning, f"if it holds {meaning}, write `outputs={roles_code(outputs)}`")
    fix = "; ".join(lines.values()) or "if a part goes by position, return it alone, with positions as ints"
    shown = " ".join(brief(result).split())
    return DataError(
        f"The result {shown} may go by the elements' positions, which are not the caller's.",
        f"{fix}. If it describes the whole set, write `outputs=ao.Invariant()`.",
    )


def _own(name: str, results: Results) -> Results:
    return [(move, parts(result).get(name)) for move, result in results]


def check_role(call: Reorderable, value: Any, results: Results) -> list[Move]:
    """Refuses a `value` that may go by position, unless the `results` clear it. Returns orders still to try.

    What is the same in the caller's order, and with every element moved, is no position of ours.
    """
    shapes, orders = Shapes(call), []
    for name in (roles := shapes.positional_parts(value)):
        own = [parts(value)[name], *(each for _, each in _own(name, results))]
        if any(is_whole(each) and each > shapes.n for each in own):
            continue
        start = results[0][0]
        orders += [call.given, call.shifted(start)]
        if attempt(outcomes, own, Invariant(), call.sets) == [0] * len(own):
            if shapes.may_be_bias(name, own[0]):
                raise _refusal(call, value, roles)
        elif shapes.are_elements(_own(name, results)):
            orders += call.balanced(start, _ORDERS_OF_A_PICK)
        else:
            raise _refusal(call, value, roles)
    tried = {move_key(move) for move, _ in results}
    return list({move_key(move): move for move in orders if move_key(move) not in tried}.values())


def _agreement(groups: Iterable[Sequence[str]]) -> float:
    return fmean([a == b for group in groups for a, b in itertools.combinations(group, 2)] or [1])


def check_study(cases: Sequence[tuple[Reorderable, Results]]) -> None:
    """Refuses results that all may go by position, unless they go by the case, as a label or a count does."""
    shown, picks = [], 0
    for call, results in cases:
        shapes = Shapes(call)
        found = [shapes.positional_parts(result) for _, result in results]
        if not all(found):
            return
        picks += all(shapes.are_elements(_own(name, results)) for name in found[0])
        shown.append([repr([parts(result).get(name) for name in found[0]]) for _, result in results])
    within, between = _agreement(shown), _agreement(zip(*shown, strict=False))
    if within == 1 or within - between > _OF_THE_CASE * (1 - between) or 2 * picks > len(cases):
        return
    call, [(_, result), *_] = cases[0]
    is_yes_or_no = set().union(*shown) <= {"[0]", "[1]"} and len(call.elements) > 2
    if not is_yes_or_no:
        raise _refusal(call, result, Shapes(call).positional_parts(result))


def check_citations(call: Reorderable, values: Values) -> None:
    """Only the user knows where the function's numbers start, and whether they are positions at all."""
    if not call.movable:
        return
    roles = roles_by_name(call.declared.outputs)
    n = max(elements.n for elements in call.movable.values())
    citations = Citations([value for value, _ in call.inputs.values()], n)
    for name, value in values.items():
        role = Invariant() if isinstance(roles.get(name), Skip) else roles.get(name)
        if not isinstance(role, Invariant) or role.citations or not (cited := citations.first_in(value)):
            continue
        first = "A" if re.search(r"\b[A-Z]\b", cited) else "0" if re.search(r"\b0\b", cited) else "1"
        style = f"from {first}"
        code = roles_code(replace(role, citations=style))
        line = f"`outputs={code}`" if name == SINGLE else f"`{name!r}: {code}` in outputs"
        if "..." in code:  # a lambda, which has no name to print
            line = f"`citations={style!r}` in its role"
        from_zero = ", or 'from 0' if the function counts so" if style == "from 1" else ""
        raise DataError(
            f"The output {name!r} holds {cited!r}, which may be a position that is not the caller's.",
            f"for the caller's own numbers, write {line}{from_zero}. If it is no position, write 'none'.",
        )
