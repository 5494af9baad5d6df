"""Fitting an example to a length in a model's own tokens, and moving its pieces through it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from anyorder.errors import DataError, ModelError, brief, option
from anyorder.formatting import counted
from anyorder.models.protocol import PromptError, TokenCounter
from anyorder.models.request import Request
from anyorder.positions.examples import Example, RetrievedExample
from anyorder.positions.tasks.prompts import prompt_for

MAX_UNITS = 1_000_000
MOST_COUNTS = 16  # for one example and length, where each is a paid request


class Supply:
    """An example's filler, drawn as far as it is needed. Every length and model gets the same start of it."""

    def __init__(self, example: Example, template: str | None) -> None:
        self.example, self.template = example, template
        self._rest = iter(example.filler)
        self._units: list[str] = []

    def first(self, count: int) -> list[str]:
        for unit in itertools.islice(self._rest, max(0, count - len(self._units))):
            if not isinstance(unit, str) or not unit.strip():
                raise DataError(f"its filler holds {brief(unit)}.", "give texts that are not blank.")
            self._units.append(unit)
        return self._units[:count]

    def prompt(self, filler: Sequence[str]) -> Request:
        """With the pieces at the end."""
        return prompt_for(self.example, [*filler, *self.example.pieces], self.template)


def _inserted(filler: Sequence[str], pieces: Iterable[tuple[int, str]]) -> list[str]:
    """Each piece comes with the number of units of filler before it. Those at one place keep their order."""
    units = list(filler)
    for slot, piece in sorted(pieces, key=lambda pair: pair[0])[::-1]:
        units.insert(min(slot, len(filler)), piece)
    return units


@dataclass(frozen=True)
class Context:
    example: Example
    template: str | None
    filler: Sequence[str]
    tokens: int  # of the prompt, with the pieces at the end
    slots: Sequence[int]  # for each position, the units before the piece
    depths: Sequence[float]  # and their share of the filler
    is_whole: bool  # no length was asked for

    @property
    def most_tokens(self) -> int:
        """Of any of its prompts: the question may be there twice, and tokens merge in other ways."""
        return self.tokens + len(f"{self.example.question}{self.example.answers[0]}".encode()) + 16

    def units(self, first: int, last: int | None = None) -> list[str]:
        """With the pieces at the position `first`, or spread evenly from there to the position `last`."""
        pieces = self.example.pieces
        slots = np.linspace(self.slots[first], self.slots[first if last is None else last], len(pieces))
        return _inserted(self.filler, zip(map(round, slots), pieces, strict=True))

    def as_ranked(self) -> list[str]:
        """The retriever's list in its own order, without the gold passages that it missed.

        Padding follows only where a length was asked for: that which makes room for positions stays out.
        """
        example = self.example
        assert isinstance(example, RetrievedExample)
        ranked = zip(example.ranks, example.pieces, strict=True)
        others = self.filler[: example.distractors] if self.is_whole else self.filler
        return _inserted(others, [(rank, piece) for rank, piece in ranked if rank is not None])


class _Sizes(dict[int, float]):
    """A prompt's tokens by its units of filler. Infinite where the server refuses so many."""

    def __init__(self, supply: Supply, counter: TokenCounter) -> None:
        self._supply, self._counter = supply, counter

    def __missing__(self, count: int) -> float:
        try:
            [size] = self._counter.count_tokens([self._supply.prompt(self._supply.first(count))])
        except PromptError:
            if not self:
                raise
            return self.setdefault(count, math.inf)
        if not size:
            raise ModelError(
                "the server does not say how many tokens a prompt has.",
                f"count them on this machine with {option('tokenizer', 'ID')}, a Hugging Face id or folder.",
            )
        if any(tokens >= size for fewer, tokens in self.items() if fewer < count):
            raise ModelError(
                f"a longer prompt counted only {size:,} tokens, so the server cuts prompts.",
                "raise its context length. For Ollama, use ollama:NAME, which forbids cutting.",
            )
        return self.setdefault(count, size)


def _fit(supply: Supply, counter: TokenCounter, length: int, least: int) -> tuple[list[str], int]:
    """The most filler that fits, and the prompt's tokens with it. Few counts: each may be a request."""
    sizes, low, high, ended = _Sizes(supply, counter), least, MAX_UNITS, False
    if sizes[low] > length:
        raise DataError(
            f"{length:,} tokens are too short: {least + 1} positions need {sizes[low]:,}.",
            f"give greater {option('lengths')}, or fewer {option('positions')}.",
        )
    while low + 1 < high and not ended and (counter.limits.has_tokenizer or len(sizes) < MOST_COUNTS):
        other = high if high in sizes else least
        # From one count alone, a unit's cost includes the question's, so the first guess falls short.
        each = (sizes[other] - sizes[low]) / (other - low) if other != low else sizes[low] / low
        step = (high - low) // 2 if each == math.inf else int((length - sizes[low]) / each)
        count = len(supply.first(min(low + max(1, step), high - 1)))
        ended = count == low
        low, high = (count, high) if sizes[count] <= length else (low, count)
    if (ended or sizes.get(high) == math.inf or low + 1 < high) and sizes[low] < 0.95 * length:
        limit = "its material ends" if ended else "the server's context ends"
        fix = "more material" if ended else "raise its context length"
        raise DataError(
            f"{limit} at {sizes[low]:,} tokens, short of {length:,}.",
            f"give smaller {option('lengths')}, or {fix}.",
        )
    return supply.first(low), int(sizes[low])


def _slots(ends: Sequence[int], positions: int) -> list[int]:
    """The gap nearest to each even depth, but a different one for each."""
    slots: list[int] = []
    for index, depth in enumerate(np.linspace(0, ends[-1], positions)):
        nearest = int(np.abs(np.array(ends) - depth).argmin())
        slots.append(min(max(nearest, slots[-1] + 1 if slots else 0), len(ends) - positions + index))
    return slots


def build(supply: Supply, counter: TokenCounter, length: int | None, positions: int) -> Context:
    """With no length, the material is used whole."""
    example = supply.example
    if (count := len(supply.first(positions - 1))) < positions - 1:
        raise DataError(
            f"it has {counted(count, 'unit')} of filler, too few for {positions} positions.",
            f"give fewer {option('positions')}, or more material.",
        )
    if length is None:
        # A retriever's list gets only as much padding as the positions need.
        most = max(example.distractors, positions - 1) if isinstance(example, RetrievedExample) else MAX_UNITS
        filler = supply.first(most)
        [tokens] = counter.count_tokens([supply.prompt(filler)])
    else:
        filler, tokens = _fit(supply, counter, length, positions - 1)
    ends = [0, *itertools.accumulate(len(unit) + len(example.separator) for unit in filler)]
    slots = _slots(ends, positions)
    if counter.limits.has_tokenizer:
        starts = [prompt_for(example, filler[:slot], supply.template) for slot in slots]
        reached = counter.count_tokens(starts)
    else:
        reached = [ends[slot] for slot in slots]
    depths = [(size - reached[0]) / max(1, reached[-1] - reached[0]) for size in reached]
    return Context(example, supply.template, filler, tokens, slots, depths, is_whole=length is None)
