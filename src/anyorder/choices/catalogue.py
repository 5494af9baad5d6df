"""The one table of methods, with what callers need to know about each."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from anyorder.choices import methods
from anyorder.choices.book import Plan
from anyorder.choices.decisions import Decision
from anyorder.choices.methods import Run
from anyorder.choices.rows import Row
from anyorder.choices.settings import Settings
from anyorder.errors import DataError, brief, check_one_of

MAX_PERMUTATION_OPTIONS = 8


@dataclass(frozen=True)
class Method:
    name: str
    steps: Callable[[Run], Plan[None]]
    typical_reads: Callable[[int], float]  # for n options; only the time estimate uses it
    invariant: bool = False
    averages: bool = False  # over several listings; the others take no batch prior and no other layout

    def plan(self, rows: Sequence[Row], settings: Settings, *, reverse: bool = False) -> Plan[Run]:
        run = Run(rows, settings, reverse=reverse)
        yield from self.steps(run)
        return run

    def couples_rows(self, settings: Settings) -> bool:
        return self.name == "pride" or (self.averages and settings.prior == "batch")

    def check(self, decision: Decision) -> None:
        n = len(decision.criterion.options)
        if self.name == "permutations" and n > MAX_PERMUTATION_OPTIONS:
            raise DataError(
                f"Row {brief(decision.id)} has {n} options, and `permutations` takes at most "
                f"{MAX_PERMUTATION_OPTIONS}.",
                "use `ijev`, or the rotations of `cyclic`.",
            )


METHODS = {
    method.name: method
    for method in (
        Method("raw", methods.raw, lambda n: 1),
        Method("sorted", methods.sorted_, lambda n: 1, invariant=True),
        Method("pride", methods.pride, lambda n: 1 + methods.PRIDE_SHARE * (n - 1)),
        Method("cyclic", methods.cyclic, lambda n: n, averages=True),
        Method("ijev", methods.ijev, lambda n: n * min(20, max(1, 1.3 * (n - 2.3))), True, True),
        Method("permutations", methods.permutations, math.factorial, True, True),
    )
}
DEFAULT_METHODS = ("raw", "sorted", "pride", "cyclic", "ijev")


def find_method(name: str) -> Method:
    check_one_of("method", name, METHODS)
    return METHODS[name]


def find_methods(names: str | Iterable[str]) -> list[Method]:
    """From a list, or from names joined by commas. The result is in the table's order."""
    texts = [names] if isinstance(names, str) else names
    chosen = [find_method(name.strip()) for text in texts for name in str(text).split(",") if name.strip()]
    if not chosen:
        raise DataError("No method was named.", f"name some of {', '.join(METHODS)}.")
    return [method for method in METHODS.values() if method in chosen]
