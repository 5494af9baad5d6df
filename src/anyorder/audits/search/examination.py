"""One function under one plan: the baseline, the trials, and the evidence for each verdict."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anyorder.audits.findings import Coverage, Finding
from anyorder.audits.search import shrink
from anyorder.audits.search.other_roles import other_roles
from anyorder.audits.search.sampling import AuditTrial
from anyorder.audits.search.under_test import FunctionUnderTest
from anyorder.equivariance import expectations
from anyorder.equivariance.calling import Values, about, declared_part
from anyorder.equivariance.roles import Invariant, Partition, Role, Skip
from anyorder.equivariance.sets import Move, displaced
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.blanks import is_empty, is_error
from anyorder.equivariance.values.compare import SAME, Difference, Level, Raised, is_nan
from anyorder.equivariance.values.containers import Ints
from anyorder.equivariance.values.unordered import has_rows
from anyorder.errors import DataError, brief
from anyorder.reports.progress import Progress

REPEATS = 3  # of the baseline, before the trials
REPLAYS = 10  # of a failing witness and the baseline in turn; a coin passes all once in 8 million audits
UNMOVED = "Not named in inputs, so not moved with the elements"
_SMALL = 1e-5  # a gap of this share of its value may still be rounding, in a coarser type
_ABSENT = Raised(LookupError("the result has no such output"))


def _snapshot(value: Any) -> Any:
    """The function may hand back the same buffer next time."""
    try:
        return value if isinstance(value, Raised) else containers.copied(value)
    except Exception:
        return value


@dataclass
class _Evidence:
    """What the trials have shown of one output so far."""

    role: Role
    limit: Level  # the lowest that fails
    worst: Difference = SAME
    move: Move = field(default_factory=dict)
    exposed: list[int] = field(default_factory=lambda: [0, 0, 0])  # uniform trials, by level
    noise: Difference = SAME  # between identical calls
    others: dict[Role, str] | None = None
    largest_gap: float | None = None

    @property
    def fails(self) -> bool:
        return self.worst.level >= self.limit

    @property
    def random(self) -> bool:
        return self.noise.level >= self.limit

    def note_gap(self, difference: Difference) -> None:
        if difference.gap is not None:
            self.largest_gap = max(self.largest_gap or 0.0, difference.gap)


class Examination:
    def __init__(self, tested: FunctionUnderTest, *, strict: bool) -> None:
        self._tested = tested
        self.baseline: Values = {name: _snapshot(value) for name, value in tested.run({}).items()}
        self._undeclared = dict.fromkeys(name for name in self.baseline if name not in tested.roles)
        self._evidence: dict[str, _Evidence] = {}
        self._trials = self._uniform = 0
        for name, role in tested.roles.items():
            if isinstance(role, Skip):
                continue
            with about("output", name):
                if not isinstance(value := declared_part(name, self.baseline), Raised):
                    expectations.check_fit(value, role, tested.sets)
            is_strict = strict if role.strict is None else role.strict
            self._evidence[name] = _Evidence(role, Level.ROUNDING if is_strict else Level.DEPENDENT)
        for _ in range(REPEATS):
            self._repeat_baseline()

    def _differs(
        self, name: str, base: Values, values: Values, move: Move, role: Role | None = None
    ) -> Difference:
        expected, actual = base.get(name, _ABSENT), values.get(name, _ABSENT)
        try:
            return self._tested.differs(name, expected, actual, move, role or self._evidence[name].role)
        except DataError as error:
            raise DataError(f"The output {name!r} {error.cause}", error.fix) from None
        except (TypeError, ValueError, RecursionError) as error:
            fix = "return numbers, arrays or text in its place, or Skip it."
            raise DataError(f"The output {name!r} cannot be compared: {brief(error, 120)}.", fix) from error

    def _fits(self, name: str, values: Values, move: Move, role: Role) -> bool:
        return self._differs(name, self.baseline, values, move, role).level < Level.DEPENDENT

    def _note_repeat(self, name: str, first: Values, again: Values) -> None:
        evidence, difference = self._evidence[name], self._differs(name, first, again, {})
        if difference.level > evidence.noise.level:
            evidence.noise = difference

    def _repeat_baseline(self) -> None:
        again = self._tested.run({})
        for name in self._evidence:
            self._note_repeat(name, self.baseline, again)

    def run(self, trials: Iterable[AuditTrial], progress: Progress) -> None:
        for trial in trials:
            if all(evidence.random for evidence in self._evidence.values()):
                break
            values = self._tested.run(trial.move)
            self._trials += 1
            self._uniform += trial.uniform
            self._undeclared.update((name, None) for name in values if name not in self._tested.roles)
            for name, evidence in self._evidence.items():
                self._record(name, evidence, trial, values)
            progress.advance(1)
        self._repeat_baseline()  # a function that keeps state may have drifted since

    def _record(self, name: str, evidence: _Evidence, trial: AuditTrial, values: Values) -> None:
        difference = self._differs(name, self.baseline, values, trial.move)
        evidence.exposed[difference.level] += trial.uniform
        evidence.note_gap(difference)
        if difference.level > evidence.worst.level or (
            difference.level == Level.ROUNDING and difference.rank > evidence.worst.rank
        ):
            evidence.worst, evidence.move = difference, trial.move
        if difference.level == Level.DEPENDENT and evidence.others != {}:
            if evidence.others is None:
                evidence.others = other_roles(self.baseline[name], evidence.role, self._tested.sets)
            left = evidence.others.items()
            evidence.others = {
                role: note for role, note in left if self._fits(name, values, trial.move, role)
            }

    def _replay(self, name: str, times: int) -> None:
        """A witness counts only if it, and the baseline, give the same again."""
        evidence = self._evidence[name]
        first = {name: _snapshot(self._tested.run(evidence.move).get(name, _ABSENT))}
        difference = self._differs(name, self.baseline, first, evidence.move)
        if difference.level < evidence.worst.level:
            evidence.noise = max(evidence.noise, evidence.worst, key=lambda each: each.level)
            return
        evidence.worst = difference
        evidence.note_gap(difference)
        for _ in range(times):
            if evidence.random:
                return
            self._note_repeat(name, self.baseline, self._tested.run({}))
            self._note_repeat(name, first, self._tested.run(evidence.move))

    def _alike(self, difference: Difference, worst: Difference) -> bool:
        raised = (
            tuple(type(v.error) if isinstance(v, Raised) else None for v in (d.expected, d.actual))
            for d in (difference, worst)
        )
        return difference.level >= worst.level and len(set(raised)) == 1

    def _shrink(self, name: str) -> None:
        evidence = self._evidence[name]
        evidence.move = shrink.simplest(
            evidence.move,
            self._tested.sets,
            lambda move: self._alike(
                self._differs(name, self.baseline, self._tested.run(move), move), evidence.worst
            ),
        )

    def _fewer_elements(self, name: str) -> tuple[int, ...] | None:
        evidence = self._evidence[name]
        [(over, order), *more] = evidence.move.items()

        def fails_on(kept: Ints) -> bool:
            try:
                if (smaller := self._tested.subset(over, kept)) is None:
                    return False
                move = {over: np.searchsorted(kept, order[kept])}
                first = _snapshot(smaller.run({})[name])
                if not isinstance(first, Raised):
                    expectations.check_fit(first, evidence.role, smaller.sets)
                return self._alike(
                    smaller.differs(name, first, smaller.run(move)[name], move, evidence.role), evidence.worst
                )
            except (DataError, LookupError):
                return False

        if more or self._tested.subset(over, np.arange(len(order))) is None:
            return None
        kept = shrink.fewer_elements(order, fails_on)
        return tuple(kept.tolist()) if len(kept) < len(order) and fails_on(kept) else None

    def _cause_of_noise(self, name: str) -> str:
        """A database may give the rows of one query in another order each time."""
        role = self._evidence[name].role
        if isinstance(role, Invariant) and role.ordered and has_rows(self.baseline[name]):
            unordered = replace(role, ordered=False)
            if all(self._fits(name, self._tested.run({}), {}, unordered) for _ in range(REPLAYS)):
                return (
                    "Identical calls give the same rows or items, in another order. "
                    f"If their order does not matter, declare {unordered!r}."
                )
        return (
            "Identical calls give different results, so an audit cannot judge order. Set the function's "
            "seed, or use ao.sensitivity, which tells order from noise."
        )

    def _better_roles(self, name: str) -> list[str]:
        """The first role that every failure fits. A join may also fit Equivariant(), by luck of its data."""
        others = self._evidence[name].others or {}
        unordered = [role for role in others if isinstance(role, Invariant) and not role.ordered]
        return [others[role] for role in dict.fromkeys([*list(others)[:1], *unordered])]

    def _hints(self, name: str) -> list[str]:
        """Slips in the declaration that would give this witness."""
        evidence, move, unmoved = self._evidence[name], self._evidence[name].move, self._tested.unmoved()
        hints = [f"{UNMOVED}: {', '.join(unmoved)}."] if unmoved else []
        for role in other_roles(self.baseline[name], evidence.role, self._tested.sets):
            if isinstance(role, Partition) and self._fits(name, self._tested.run(move), move, role):
                return [*hints, f"This order only renames the labels. For clusters, declare {role!r}."]
        return hints

    def _is_empty(self, name: str) -> bool:
        """Whether it passes only because nothing is in it. An optional output beside others may be None."""
        value = self.baseline[name]
        if not is_empty(value):
            return is_error(value)
        has_nan = any(map(is_nan, containers.leaves(value)))
        return has_nan or all(is_empty(self.baseline[each]) for each in self._evidence)

    def coverage(self, sampling: str, orders: int | None) -> Coverage:
        sizes = {name: elements.n for name, elements in self._tested.sets.items() if elements.groups}
        return Coverage(sampling, self._trials, self._uniform, orders, sizes, tuple(self._tested.reordered()))

    def _finding(self, name: str, coverage: Coverage, *, simplify: bool) -> Finding:
        evidence, baseline = self._evidence[name], self.baseline[name]
        if evidence.worst.level and not evidence.random:
            self._replay(name, REPLAYS if evidence.fails else 1)
        if evidence.fails and not evidence.random and simplify:
            self._shrink(name)
            self._replay(name, REPEATS)
        base = Finding(name, "exact", True, repr(evidence.role), evidence.role.why)
        if evidence.random:
            cause = (self._cause_of_noise(name),)
            return _with(replace(base, verdict="nondeterministic", passed=False, notes=cause), evidence.noise)
        if isinstance(baseline, Raised) and not evidence.worst.level:
            raise DataError(
                f"Computing {name!r} raised in every order tried: {baseline!r}",
                "make it run on this data, as function(data) or, with inputs={...}, function(**data).",
            ) from baseline.error
        notes = ["It also drifts by rounding between identical calls."] if evidence.noise.level else []
        if not evidence.worst.level and notes:
            return _with(replace(base, verdict="rounding", notes=tuple(notes)), evidence.noise)
        if not evidence.worst.level:
            return replace(base, _is_empty=self._is_empty(name))
        worst = evidence.worst
        if isinstance(worst.expected, Raised) or isinstance(worst.actual, Raised):
            notes.append("It raises an exception in some orders only.")
        elif worst.level == Level.DEPENDENT:
            notes += self._better_roles(name) or self._hints(name)
        notes += _on_the_gap(worst, evidence.largest_gap)
        share, interval = coverage.share(sum(evidence.exposed[worst.level :])) or (None, None)
        finding = replace(
            base,
            verdict=worst.level.name.lower(),
            passed=not evidence.fails,
            largest_gap=evidence.largest_gap,
            share=share,
            interval=interval,
            elements=self._fewer_elements(name) if evidence.fails and simplify else None,
            notes=tuple(notes),
            _move={over: order for over, order in evidence.move.items() if len(displaced(order))},
        )
        return _with(finding, worst)

    def findings(self, coverage: Coverage, *, simplify: bool) -> dict[str, Finding]:
        declared = {
            name: Finding(name, "unaudited", True, "Skip()", role.why)
            if isinstance(role, Skip)
            else self._finding(name, coverage, simplify=simplify)
            for name, role in self._tested.roles.items()
        }
        note = 'No role was declared for it. Give it one, or Skip("a reason").'
        return declared | {
            name: Finding(name, "unaudited", False, notes=(note,)) for name in self._undeclared
        }


def _on_the_gap(worst: Difference, largest_gap: float | None) -> Iterator[str]:
    if not worst.gap or worst.tolerance is None:
        return
    gap, size = largest_gap or worst.gap, abs(worst.expected)
    if worst.level == Level.DEPENDENT and gap < max(100 * worst.tolerance, _SMALL * size):
        yield (
            "The gap is small. If the function is ill-conditioned or uses float32, give the output's "
            f"role a tolerance, such as atol={10 ** math.ceil(math.log10(3 * gap)):.0e}."
        )
    elif worst.level == Level.ROUNDING and worst.gap > size / 2 and not worst.at:
        yield "It is so near zero that it passes for cancellation. If its size matters, set its role's rtol."


def _with(finding: Finding, spot: Difference) -> Finding:
    return replace(
        finding, at=spot.at, expected=spot.expected, actual=spot.actual, gap=spot.gap, band=spot.tolerance
    )
