"""Choosing one of several results whole: labels by a vote, and numbers by their lower median."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from anyorder.core.solve import Vote
from anyorder.equivariance.citations import is_pointing
from anyorder.equivariance.values import records
from anyorder.errors import DataError

_REASONING = re.compile(
    r"reason(ing|s)?|explanation|rationale|justification|thoughts?|thinking|why", re.IGNORECASE
)
# Fields that say how a result came about. They differ from call to call, and decide nothing.
_ASIDE = re.compile(
    rf"{_REASONING.pattern}|analysis|comments?|critique|feedback|confidence|(request|run|trace)_id"
    r"|timestamp|created|latency|(.*_)?(ms|tokens)",
    re.IGNORECASE,
)
_JSON_OBJECT = re.compile(r"\s*(?:```(?:json)?\s*)?(\{.*\})[\s`]*", re.DOTALL)


def _fields(value: Any) -> Mapping[Any, Any]:
    """Of an object, also where it is written as JSON."""
    if isinstance(value, str) and (written := _JSON_OBJECT.fullmatch(value)):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(written[1]))
    return records.fields(value)


def without_reasoning(value: Any) -> Any:
    """An object's other fields, where it has any."""
    fields = _fields(value)
    kept = {
        name: each
        for name, each in fields.items()
        if not (isinstance(each, str) and _REASONING.fullmatch(str(name)))
    }
    return kept if 0 < len(kept) < len(fields) else value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool | Enum)


def has_floats(entries: Sequence[Any]) -> bool:
    """Whether these are all numbers, and not all whole ones."""
    return all(map(is_number, entries)) and any(isinstance(each, float | np.floating) for each in entries)


@dataclass(frozen=True)
class Field:
    """One part of each result. Equal values share their `outcomes`.

    `numbers` holds the values, where they are quantities. `picks` says that they name elements.
    """

    name: str
    outcomes: Sequence[int]
    numbers: Sequence[Any] = ()
    picks: bool = False

    @property
    def distinct(self) -> int:
        return len(set(self.outcomes))


def fields_of(
    name: str,
    values: Sequence[Any],
    outcomes: Callable[[Sequence[Any]], Sequence[int]],
    is_element: Callable[[Any], bool] = lambda value: False,
    depth: int = records.DEPTH,
) -> list[Field]:
    """Objects are taken apart, field by field. A part that cannot be compared is left out."""
    picks = all(map(is_element, values))
    parts = list(map(_fields, values))
    fields: list[Field] = []
    if depth and all(parts) and not picks:
        for key in dict.fromkeys(key for each in parts for key in each):
            with suppress(DataError):
                fields += fields_of(
                    str(key), [each.get(key) for each in parts], outcomes, is_element, depth - 1
                )
    is_quantity = not (picks or is_pointing(name)) and all(
        is_number(value) and value == value for value in values
    )
    return fields or [Field(name, outcomes(values), values if is_quantity else (), picks)]


def _deciding(fields: Sequence[Field]) -> Sequence[Field]:
    fields = [each for each in fields if each.picks or not _ASIDE.fullmatch(each.name)] or fields
    # Free text and ids never repeat, which two results cannot show. They give way to a field that differs.
    count = max(3, len(fields[0].outcomes))
    repeating = [each for each in fields if each.numbers or each.picks or each.distinct < count]
    return repeating if any(each.distinct > 1 for each in repeating) else fields


def vote_on(fields: Sequence[Field]) -> Vote:
    """Results that agree have equal ballots."""
    return Vote(list(zip(*(each.outcomes for each in _deciding(fields)), strict=True)))


def elect(fields: Sequence[Field]) -> tuple[int, list[int]]:
    """The index of the winner, and those of the results that tie.

    The labels are voted on. A tie goes to the earliest, whose order comes from a hash or from `sort_key`.
    Among the winners, each number in turn is narrowed to its lower median.
    """
    fields = _deciding(fields)
    results = range(len(fields[0].outcomes))
    labels = [tuple(each.outcomes[k] for each in fields if not each.numbers) for k in results]
    tied = Vote(labels).leaders
    left = [k for k in results if labels[k] == labels[tied[0]]]
    quantities = [each for each in fields if each.numbers and each.distinct > 1]
    for field in sorted(quantities, key=lambda each: has_floats(each.numbers)):
        ranked = sorted(left, key=field.numbers.__getitem__)
        low, high = ranked[(len(left) - 1) // 2], ranked[len(left) // 2]
        if len(tied) == 1 and len(quantities) == 1 and field.outcomes[low] != field.outcomes[high]:
            tied = [low, high]
        left = [k for k in left if field.outcomes[k] == field.outcomes[low]]
    return left[0], tied if len(tied) > 1 else []
