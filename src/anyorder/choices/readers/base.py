"""A reader maps listings to probabilities by position, or to votes. This is the shape of them all."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from anyorder.choices.decisions import Decision, row_name
from anyorder.choices.methods.settings import Settings
from anyorder.errors import ModelError, brief
from anyorder.models.blind_reads import too_little_mass
from anyorder.models.cache.function_parts import FunctionParts, describe_parts
from anyorder.models.concurrency import awaited
from anyorder.models.model import Model
from anyorder.models.protocol import ModelInfo
from anyorder.models.reply import Reply

ReaderFunction = Callable[[Sequence[Decision]], Any]


@dataclass(frozen=True, slots=True)
class Read:
    """What a reader found for one listing. A reader may return these in place of plain rows.

    `label_mass` is the probability that the model gave the labels, before they were normalised. Under 0.01,
    the read is no answer. `missing` holds the positions whose probability the back end did not report.
    `tokens` is the prompt's length.
    """

    probabilities: Sequence[float]
    label_mass: float | None = None
    missing: tuple[int, ...] = ()
    tokens: int | None = None


@dataclass(frozen=True, slots=True)
class PricedRead(Read):
    """`cost` is in dollars, were it not cached."""

    cost: float | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Vote(PricedRead):
    """A reply that names one position, and says nothing of how likely the others are."""

    position: int = field(kw_only=True)

    @classmethod
    def of(cls, position: int, n: int, tokens: int | None = None) -> Self:
        return cls(tuple(float(k == position) for k in range(n)), tokens=tokens, position=position)


@dataclass(frozen=True, slots=True)
class Votes(PricedRead):
    """A reply that names any number of positions. Each of those has 1, and each other 0."""


@dataclass(frozen=True, slots=True)
class FailedRead(PricedRead):
    """A reply that is no answer. Its probabilities are level, so that it cannot favour an option."""

    kind: str = field(kw_only=True)  # a model's `Failure`, "unparsed", "low_label_mass" or "unseen_text"
    cause: str = field(kw_only=True)  # a clause, to follow a row's name
    fix: str = field(kw_only=True)

    @classmethod
    def of(cls, kind: str, error: ModelError, n: int, tokens: int | None = None) -> Self:
        return cls((1 / n,) * n, tokens=tokens, kind=kind, cause=error.cause, fix=error.fix)

    @classmethod
    def of_reply(cls, reply: Reply, n: int) -> Self:
        return cls.of(reply.failure or "error", reply.error(), n, reply.input_tokens or None)


OnRead = Callable[[int, Read], None]  # given a listing's index and its read, as each arrives


def is_answer(read: Read) -> bool:
    return not isinstance(read, FailedRead)


def _bad_result(listing: Decision, result: object, problem: str, fix: str) -> ModelError:
    return ModelError(f"{row_name(listing)}: the reader returned {brief(result)}, which is {problem}.", fix)


def _to_read(result: Any, listing: Decision) -> Read:
    n = len(listing.criterion.options)
    if result is None:
        error = ModelError("the reader returned None.", "find out why the reader gave up on it.")
        return FailedRead.of("empty", error, n)
    if isinstance(result, numbers.Integral) and not isinstance(result, bool):
        if 0 <= int(result) < n:
            return Vote.of(int(result), n)
        fix = f"return a position from 0 to {n - 1}, or None for no answer."
        raise _bad_result(listing, result, "not a position", fix)
    read = result if isinstance(result, Read) else Read(result)
    try:
        values = np.asarray(read.probabilities, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError):
        values = np.empty(0)
    if values.shape != (n,):
        problem = f"not {n} numbers"
        fix = "return one probability for each option in the order shown, or the position of one, or None."
    elif not np.isfinite(values).all() or values.min() < 0:
        problem, fix = "not probabilities", "return finite numbers from 0 up; apply exp to log-probabilities."
    elif not values.any():
        problem, fix = "all zero", "give at least one option a probability above zero."
    elif len(set(read.missing)) == n:
        error = ModelError(
            "the reader reported every probability as missing.", "use another model or prompt."
        )
        return FailedRead.of("empty", error, n, read.tokens)
    elif read.label_mass is not None and (scant := too_little_mass(read.label_mass)):
        return FailedRead.of("low_label_mass", scant, n, read.tokens)
    else:
        return replace(read, probabilities=tuple((values / math.fsum(values)).tolist()))
    raise _bad_result(listing, read.probabilities, problem, fix)


class Reader:
    """A user's function, plain or async, with its output checked and normalised."""

    model: Model | None = None
    layout: str | None = None

    def __init__(self, function: ReaderFunction) -> None:
        self._function = function
        self.info = ModelInfo(getattr(function, "__name__", type(function).__name__))
        self._parts: dict[str, str] = {}

    def provenance(self) -> dict[str, Any]:
        """What produced a result, as saved with it."""
        return {**self.info.saved(), "layout": self.layout, "prompt": None}

    @property
    def prompts_used(self) -> list[dict[str, str]]:
        """The templates read so far, in any layout, the most used first."""
        return []

    @property
    def tokens_computed(self) -> int | None:
        return self.model.tokens_computed if self.model else None

    def resolved(self, settings: Settings) -> Settings:
        """With what this reader is known to do filled in, and "auto" decided by it."""
        return settings.changed(shortlist="heats") if settings.shortlist == "auto" else settings

    def marks(self) -> dict[str, Any]:
        """What tells it from another of its name. What changes between calls of this is left out."""
        parts = FunctionParts(self._function, with_versions=False).digests()
        self._parts = dict(sorted(parts.items() & (self._parts or parts).items()))
        return {"parts": {path: each[:8] for path, each in self._parts.items()}}

    def difference(self, saved: Mapping[str, Any]) -> str | None:
        """How the reader that had these marks was another, as a clause."""
        parts = self.marks()["parts"]
        changed = [path for path, was in saved.get("parts", {}).items() if parts.get(path, was) != was]
        return f"which differed in {describe_parts(changed)}" if changed else None

    def in_layout(self, layout: str) -> "Reader":
        """This reader in another layout, where it has one."""
        return self

    def fresh(self) -> "Reader":
        """This reader with nothing cached."""
        return self

    def sampled(self, sample: int) -> "Reader":
        """This reader with calls of its own, which are cached apart from those of other sample numbers."""
        return self

    def prepare_large_menus(self, *, by_text: bool) -> None:
        """Settles how they are read, so that it cannot depend on whether another row came first."""

    def prepare_sets(self) -> None:
        """The same for several labels."""

    def read(self, listings: Sequence[Decision], on_read: OnRead) -> None:
        results = self._function(listings)
        if inspect.isawaitable(results):
            results = awaited(results)
        rows = list(results) if isinstance(results, Iterable) and not isinstance(results, Mapping) else None
        if rows is None or len(rows) != len(listings):
            returned = brief(results) if rows is None else f"{len(rows)} rows"
            raise ModelError(
                f"The reader returned {returned} for {len(listings)} listings.",
                "take a list of listings, and return a row of probabilities, a position or None for each.",
            )
        for index, (row, listing) in enumerate(zip(rows, listings, strict=True)):
            on_read(index, _to_read(row, listing))


@dataclass(eq=False)
class ReaderOfModel(Reader):
    """A model is known by its revision, and a server also by its probabilities on a fixed probe."""

    model: Model
    sample: int = 0

    def __post_init__(self) -> None:
        self.info = self.model.info

    def fresh(self) -> Reader:
        return replace(self, model=self.model.fresh())

    def sampled(self, sample: int) -> Reader:
        return replace(self, sample=sample)

    def priced(self, read: PricedRead, reply: Reply) -> Read:
        cost = self.model.meter.cost_of(reply.input_tokens, reply.output_tokens)
        return read if cost is None else replace(read, cost=cost)

    def marks(self) -> dict[str, Any]:
        return {"signature": dict(self.model.identity.signature)}

    def difference(self, saved: Mapping[str, Any]) -> str | None:
        is_same = self.model.identity.may_have(saved.get("signature", {}))
        return None if is_same else f"which was also served as {self.info.name}"
