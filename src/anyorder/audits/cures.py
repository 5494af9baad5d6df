"""The line that makes an audited function order-proof, where one was run and changed none of its results.

An audit has no measure of quality, so a cure may not change what the function gives in the given order.
Nor may it keep that by luck, so its order must follow from the data: from names, or a key that sorts them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from operator import attrgetter, itemgetter
from typing import Any

from anyorder.audits.findings import Finding
from anyorder.audits.search.under_test import BoundFunction, Declaration
from anyorder.equivariance.calling import attempt
from anyorder.equivariance.code import order_proof_code
from anyorder.equivariance.roles import Role
from anyorder.equivariance.scope import is_opaque
from anyorder.equivariance.values import containers, records
from anyorder.equivariance.values.compare import Level
from anyorder.functions.order_proof.wrapper import order_proof

Findings = Mapping[str, Finding]


@dataclass(frozen=True)
class _Cure:
    code: str = ""
    sort_key: Any = None


def _rises(keys: Iterable[Any]) -> bool:
    return attempt(lambda: all(before < after for before, after in pairwise(keys))) is True


def _keys_of(element: Any) -> dict[str, Callable[[Any], Any]]:
    """Its fields, or else itself, each with the code that gets it."""
    if type(element) is tuple or isinstance(element, Mapping):
        return {f"element[{name!r}]": itemgetter(name) for name in records.fields(element)}
    if names := records.fields(element):
        return {f"element.{name}": attrgetter(name) for name in names}
    return {"element": lambda each: each}


def _by_key(elements: Sequence[Any]) -> Iterator[_Cure]:
    """By each key by which the elements came sorted."""
    for code, key in _keys_of(elements[0]).items():
        if _rises(map(key, elements)):
            yield _Cure(f"lambda element: {code}", key)
        elif _rises(-key(element) for element in elements):
            yield _Cure(f"lambda element: -{code}", lambda element, key=key: -key(element))


def _orders_of_the_data(case: BoundFunction) -> Iterator[_Cure]:
    """Columns and a dict's entries go by name. Rows go by a key, since other data will have other rows."""
    value, role = next(iter(case.inputs.values()))
    if not role._moving() or is_opaque(value, role):
        return
    axis = role._moving()[0][0]
    is_columns = axis != 0 and containers.is_pandas(value)
    names = containers.ids(value, axis)
    if names and (is_columns or (isinstance(value, Mapping) and isinstance(names[0], str))):
        yield _Cure(repr(names), names)
    elif axis == 0 and (elements := containers.elements(value, 0)):
        yield from _by_key(elements)


def _works(declared: Declaration, cure: _Cure, case: BoundFunction, findings: Findings) -> bool:
    """It gives the function's own results, and gives the same in the orders that failed."""
    limits = {"within": declared.within, "fixed": declared.fixed, "sort_key": cure.sort_key}
    steady = order_proof(declared.function, inputs=declared.inputs, outputs=declared.outputs, **limits)
    cured = BoundFunction(replace(declared, function=steady), case.data)
    before, after = case.run({}), cured.run({})
    roles = {name: role for name, role in case.roles.items() if isinstance(role, Role)}
    # A consumer that breaks ties by rounding has no one right result to keep.
    is_kept = all(
        cured.differs(name, before[name], after[name], {}, role).level < Level.DEPENDENT
        for name, role in roles.items()
        if cure.sort_key or name not in declared.downstream
    )
    witnesses = {name: findings[name]._move for name in roles if not findings[name].passed}
    return is_kept and not any(
        cured.differs(name, after[name], cured.run(move)[name], move, roles[name]).level
        for name, move in witnesses.items()
    )


def find_cure(declared: Declaration, cases: Sequence[tuple[BoundFunction, Findings]]) -> str | None:
    own = [findings[name] for _, findings in cases for name in findings if name not in declared.downstream]
    # Where orders differ only by rounding, any one is as good as the given one.
    is_rounding = all(each.verdict != "dependent" for each in own)
    for cure in chain([_Cure()] if is_rounding else [], _orders_of_the_data(cases[0][0])):
        if all(attempt(_works, declared, cure, case, findings) is True for case, findings in cases):
            limits = {"within": declared.within, "fixed": declared.fixed}
            line = order_proof_code(declared.function, declared.inputs, declared.outputs, limits)
            return f"steady = {line}, sort_key={cure.code})" if cure.code else f"steady = {line})"
    return None
