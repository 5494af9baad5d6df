"""The options of a run. This one definition gives each command its flags, and each function its keywords."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, TypeVar

from anyorder.core.canonical import lowest_draws
from anyorder.errors import DataError, brief, check_count, check_share, nearest, option
from anyorder.models.prices import check_money
from anyorder.models.spec import ModelSpec

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    limit: int | None = None
    """Take the first N cases."""
    sample: int | None = None
    """Take a seeded sample of N cases."""
    seed: int = 0
    """Seeds samples, shuffles and intervals."""
    skip_bad: bool = False
    """Go on past the rows that cannot be used, and list them."""
    max_calls: int | None = None
    """A hard cap on calls. The result then covers a random part of the cases, and a second run goes on."""
    max_cost: float | None = None
    """The same, in dollars. No call starts once they are spent."""
    price: Sequence[float] | None = None
    """Dollars for a million input tokens, and for a million output tokens, in place of the list price."""
    until_decided: bool = False
    """Take the cases in a random order, and stop once the verdict, or any gate, is settled."""
    batch: bool = False
    """Use OpenAI's or Anthropic's batch API: half the price, in one or two rounds of up to a day each."""
    concurrency: int = ModelSpec.concurrency
    """How many calls to make at once."""
    progress: bool = False
    """Show how far the run is."""

    def __post_init__(self) -> None:
        for name in ("limit", "sample", "max_calls"):
            check_count(name, getattr(self, name), least=1, optional=True)
        check_count("seed", self.seed, least=0)
        check_count("concurrency", self.concurrency, least=1)
        check_money(self.price, self.max_cost)
        if self.limit and self.sample:
            raise DataError(
                f"Both {option('limit')} and {option('sample')} were given.", "keep one of the two."
            )
        if self.batch and self.until_decided:
            raise DataError(
                f"{option('until_decided', True)} looks again and again, and with {option('batch', True)} "
                "each look could take a day.",
                f"keep one of the two. {option('sample')} makes a batch smaller.",
            )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "RunOptions":
        names = [each.name for each in fields(cls)]
        if unknown := sorted(keywords.keys() - set(names)):
            raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}.{nearest(unknown[0], names)}")
        return cls(**keywords)

    @property
    def of_model(self) -> dict[str, Any]:
        """For a model that is loaded for the run, so that the caps hold from its first probe."""
        return {
            name: getattr(self, name) for name in ("concurrency", "batch", "max_calls", "max_cost", "price")
        }

    @property
    def of_judge(self) -> "RunOptions":
        """For a second model, which has its own price, and is asked directly."""
        return replace(self, price=None, batch=False)

    def select(self, items: Iterable[T], draw: Callable[[T], Any]) -> list[T]:
        taken = list(islice(items, self.limit))
        return lowest_draws(taken, self.sample, draw) if self.sample else taken


@dataclass(frozen=True, kw_only=True)
class Gate:
    fail_above: float | None = None
    """Exit 1 unless the order effect is shown to be at most this. Failures count as flips."""
    fail_below: float | None = None
    """Exit 1 unless the quality, such as accuracy, is shown to be at least this."""

    def __post_init__(self) -> None:
        if self.fail_above is not None:
            check_share("fail_above", self.fail_above)
        if (floor := self.fail_below) is not None:  # a score of the user's may have any range
            is_number = isinstance(floor, int | float) and not isinstance(floor, bool)
            if not (is_number and math.isfinite(floor)):
                raise DataError(f"{option('fail_below')} is {brief(floor)}.", "give a number, such as 0.9.")

    def require_labels(self, *, has_labels: bool, fix: str) -> None:
        """Before any call is paid for."""
        if self.fail_below is not None and not has_labels:
            raise DataError(f"{option('fail_below')} has no quality to go by.", fix)


def takes_run_options(function: Function) -> Function:
    """Shows the run options in the signature, in place of the function's `**options`."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type
        )
        for each in fields(RunOptions)
        if each.name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    return function
