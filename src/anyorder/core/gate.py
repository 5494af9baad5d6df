"""The two gates. They pass only on evidence, and otherwise say why not, and what would settle it."""

import math
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, replace

from anyorder import stats
from anyorder.core.options import Gate
from anyorder.core.verdict import OrderEffect
from anyorder.core.wording import about_cases, not_compared
from anyorder.formatting import counted, precise_percent
from anyorder.stats import Estimate, Interval


@dataclass(frozen=True)
class Grade:
    """A measure of quality, over `cases` in `groups`. `chance` is what guessing gets, where that is known.

    `--fail-below` goes by those that are `gated`. `doubt` is a clause on why it is no evidence, however high.
    """

    title: str
    value: float
    interval: Interval
    cases: int
    groups: int
    chance: float | None = None
    gated: bool = True
    doubt: str | None = None

    @classmethod
    def of(
        cls, title: str, estimate: Estimate, cases: int, chance: float | None = None, *, gated: bool = True
    ) -> "Grade":
        return cls(title, estimate.value, estimate.interval, cases, estimate.groups, chance, gated)

    def if_constant(self, answers: Set[Hashable]) -> "Grade":
        """One answer for every case is a guess too. Where labels are lopsided, it beats an even one."""
        is_guess = len(answers) == 1 and self.value < 1
        return replace(self, chance=max(self.chance or 0.0, self.value)) if is_guess else self

    def cases_to_show(self, floor: float) -> int:
        """About how many would lift the start of the interval to `floor`, which is under the value."""
        reach = self.value - self.interval[0]
        groups = self.groups * (reach / (self.value - floor)) ** 2
        if self.value == 1 and floor > 0:  # with no miss, the interval narrows faster
            groups = stats.rows_to_rule_out(1 - floor)
        return math.ceil(max(groups, self.groups + 1) * self.cases / self.groups)


@dataclass(frozen=True)
class Evidence:
    """What a gate goes by. `unit` is what a case is called."""

    effects: Sequence[OrderEffect]
    grades: Sequence[Grade]
    unit: str


def is_open(gate: Gate, effect: OrderEffect) -> bool:
    """Whether more evidence could turn a failure into a pass."""
    limit = gate.fail_above
    return limit is not None and effect.at_most > limit and effect.cases_to_show(limit) is not None


def reasons_to_fail(gate: Gate, evidence: Evidence) -> list[str]:
    """Why it fails, a sentence each. There are none for a pass."""
    reasons = []
    if (limit := gate.fail_above) is not None:
        for effect in evidence.effects:
            reasons += [f"{effect.title}: {each}" for each in _too_high(effect, limit, evidence.unit)]
        for grade in evidence.grades:
            if grade.chance is not None and grade.interval[0] <= grade.chance:
                reasons.append(_too_low(grade, grade.chance, evidence.unit, "what guessing gets, "))
    if (floor := gate.fail_below) is not None:
        grades = [grade for grade in evidence.grades if grade.gated]
        reasons += [_too_low(grade, floor, evidence.unit) for grade in grades if grade.interval[0] < floor]
        reasons += [f"{grade.title} is no evidence: {grade.doubt}." for grade in grades if grade.doubt]
        if not grades:
            reasons.append(f"No {evidence.unit} was scored, so there is no quality to go by.")
    return reasons


def _too_high(effect: OrderEffect, limit: float, unit: str) -> Iterator[str]:
    allowed = f"{limit * 100:g}%"
    advice = f"That could be chance, which more {unit}s would show."
    if effect.verdict == "dependent":
        advice = "Remove the dependence, or raise the limit."
    if effect.blocked_by and (effect.blocked_by.kind != "failures" or not effect.cases):
        yield f"{effect.blocked_by.reason}. Mend that first: more {unit}s would not settle it."
    elif effect.at_most > limit:
        value = (effect.flip_rate or 0.0) if effect.order_effect is None else effect.order_effect
        found = f"the order effect is {precise_percent(value)}"
        if needed := effect.cases_to_show(limit):
            yield (
                f"{found}, but {counted(effect.cases, unit)} cannot rule out "
                f"{precise_percent(effect.at_most)}, which is above {allowed}. "
                f"{about_cases(needed, effect.cases, effect.groups, unit)} would settle it."
                f"{not_compared(effect, unit)} "
                f"{effect.more_cases}"
            ).rstrip()
        elif value >= limit and value > 0:
            yield f"{found}, and at most {allowed} is allowed. {advice}"
        elif effect.unanswered:
            yield (
                f"{found}, but {precise_percent(effect.unanswered)} of the comparisons lack an answer, and "
                f"each counts as a flip, which is above {allowed}. Mend the failures, and do not abstain."
            )
        else:
            yield f"{found}, but no number of {unit}s can rule out every effect. Give a limit above 0."
    if (picks := effect.by_position).favourite is not None and picks.excess > limit:
        yield (
            f"position {picks.favourite + 1} takes {precise_percent(picks.excess)} of the picks above its "
            f"fair share, and at most {allowed} is allowed. {advice}"
        )


def _too_low(grade: Grade, floor: float, unit: str, named: str = "") -> str:
    found = f"{grade.title}: {grade.value:.3g}"
    if grade.value == floor == 1:
        return f"{found}, but no number of {unit}s can rule out every miss. Give a limit under 1."
    if grade.value <= floor:
        return f"{found} is not above {named}{floor:.3g}. Try another model or prompt."
    return (
        f"{found}, but {counted(grade.cases, f'scored {unit}')} cannot rule out {grade.interval[0]:.3g}, "
        f"against {named}{floor:.3g}. "
        f"{about_cases(grade.cases_to_show(floor), grade.cases, grade.groups, unit)} would settle it."
    )
