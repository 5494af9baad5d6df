"""What an audit found for one output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from anyorder import stats
from anyorder.equivariance.sets import Move, displaced
from anyorder.errors import brief
from anyorder.orders import Order

VERDICTS = ("exact", "rounding", "dependent", "nondeterministic", "unaudited")
_LISTED = 1000  # elements; in JSON a longer order is given by what it displaces alone


@dataclass(frozen=True)
class Coverage:
    """`orders` is how many there are, or None for too many to count."""

    sampling: str
    trials: int
    uniform: int
    orders: int | None
    elements: dict[str, int]
    reordered: tuple[dict[str, Any], ...] = ()  # each input that moved: its name, shape and axis

    @property
    def complete(self) -> bool:
        return self.sampling == "exhaustive"

    def share(self, exposing: int) -> tuple[float, tuple[float, float]] | None:
        if self.complete:
            exact = exposing / (self.orders or 1)
            return exact, (exact, exact)
        if not self.uniform:
            return None
        return exposing / self.uniform, stats.binomial_interval(exposing, self.uniform)

    @property
    def bound(self) -> float | None:
        """With 95% confidence, the most orders that can show a fault which no trial showed."""
        return 0.0 if self.complete else 1 - 0.05 ** (1 / self.uniform) if self.uniform else None


@dataclass(frozen=True, eq=False)
class Finding:
    """One output's result.

    - `verdict`: "exact", "rounding", "dependent", "nondeterministic" or "unaudited".
    - `passed`: whether it lets the audit pass. `accepted` holds the reason why a failure does.
    - `witness`: an order that shows the verdict, or None. Where it takes several sets, `orders` has them all.
    - `at`, `expected`, `actual`: the worst spot under that order. For floats, `gap` is how far apart
      they are, and `band` is the tolerance for rounding there.
    - `largest_gap`: the largest gap in any order tried. The witness is simplified, so its own may be smaller.
    - `share`, `interval`: of uniform orders that show it, with 95% limits.
    - `elements`: fewer elements on which it shows too, by their positions.
    - `case`: with `sizes` or `cases`, the one that this is from.
    """

    name: str
    verdict: str
    passed: bool
    role: str | None = None
    why: str = ""
    accepted: str | None = None
    stale: bool = False
    at: str = ""
    expected: Any = None
    actual: Any = None
    gap: float | None = None
    band: float | None = None
    share: float | None = None
    interval: tuple[float, float] | None = None
    elements: Order | None = None
    notes: tuple[str, ...] = ()
    case: str | None = None
    replay: str | None = None
    _move: Move = field(default_factory=dict, repr=False)
    largest_gap: float | None = None
    _is_empty: bool = field(default=False, repr=False)  # in every order

    @cached_property
    def orders(self) -> Mapping[str, Order]:
        return {name: tuple(order.tolist()) for name, order in self._move.items()}

    @property
    def witness(self) -> Order | None:
        return next(iter(self.orders.values()), None)

    def to_dict(self) -> dict[str, Any]:
        shown = bool(self._move) or self.verdict == "nondeterministic"
        judged = ("verdict", "passed", "role", "why", "accepted", "stale", "case")
        measured = ("gap", "largest_gap", "band", "share")
        return {name: getattr(self, name) for name in (*judged, *measured, "replay")} | {
            "intervals": {"share": list(self.interval)} if self.interval else {},
            "witness": list(self.witness) if self.witness and len(self.witness) <= _LISTED else None,
            "moves": {
                name: [[int(position), int(order[position])] for position in displaced(order)]
                for name, order in self._move.items()
                if len(displaced(order)) <= _LISTED
            },
            "at": self.at if shown else None,
            "expected": brief(self.expected, _LISTED) if shown else None,
            "actual": brief(self.actual, _LISTED) if shown else None,
            "elements": self.elements and list(self.elements),
            "notes": list(self.notes),
        }
