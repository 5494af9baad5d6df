"""A question with options. Its answer is an option's id, never a place."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from anyorder import orders
from anyorder.errors import DataError, brief
from anyorder.files.text import is_text

DEFAULT_KEY = "choice"
DEFAULT_QUESTION = "Which label fits the text best?"


def _check_text(what: str, value: object, *, blank: bool = False) -> None:
    if not isinstance(value, str):
        raise DataError(f"{what} is {brief(value)}, not text.", "give it as a string.")
    if not blank and not value.strip():
        raise DataError(f"{what} is blank.", "fill it in.")
    if not (value.isascii() or is_text(value)):
        raise DataError(f"{what} holds half of a surrogate pair: {brief(value)}.", "remove that character.")


@dataclass(frozen=True, slots=True)
class Option:
    """`id` names the option in answers. `description` is what the model sees."""

    id: str
    description: str

    def __post_init__(self) -> None:
        _check_text("An option's id", self.id)
        _check_text(f"The description of option {brief(self.id)}", self.description)


@dataclass(frozen=True, slots=True)
class Criterion:
    """A question and its options, in the order to show. `key` names the kind of decision."""

    key: str
    question: str
    options: tuple[Option, ...]

    def __post_init__(self) -> None:
        _check_text("The key", self.key)
        _check_text("The question", self.question, blank=True)
        options = tuple(self.options) if isinstance(self.options, Iterable) else (self.options,)
        if not all(isinstance(option, Option) for option in options):
            raise DataError(
                f"The options are {brief(self.options)}.", "give each as Option(id, description)."
            )
        object.__setattr__(self, "options", options)
        if len(options) < 2:
            raise DataError(f"The question has {len(options)} option(s).", "give it at least two.")
        if len(set(self.option_ids)) < len(options):
            [(twice, _)] = Counter(self.option_ids).most_common(1)
            raise DataError(f"Two options have the id {brief(twice)}.", "give each option its own id.")

    @property
    def option_ids(self) -> tuple[str, ...]:
        return tuple(option.id for option in self.options)

    def reordered(self, order: Sequence[int]) -> "Criterion":
        """The same question, with old option `order[i]` at place `i`."""
        if sorted(order) != list(range(len(self.options))):
            raise DataError(
                f"{brief(order)} is not an order of {len(self.options)} options.",
                f"give each index from 0 to {len(self.options) - 1} once.",
            )
        return replace(self, options=orders.apply(tuple(order), self.options))


@dataclass(frozen=True, slots=True)
class Decision:
    """One row: the text to judge (`state`, which may be empty), the question, and the right answer if known.

    `meta` travels with the row, and is written to files as `meta_<name>` fields.
    """

    id: str
    state: str
    criterion: Criterion
    answer_id: str | None = None
    group_id: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        _check_text("The row's id", self.id)
        _check_text("The state", self.state, blank=True)
        if self.group_id is not None:
            _check_text("The group id", self.group_id)
        if not isinstance(self.criterion, Criterion):
            raise DataError(
                f"The criterion is {brief(self.criterion)}.", "give a Criterion(key, question, options)."
            )
        if not (self.state.strip() or self.criterion.question.strip()):
            raise DataError("The row has neither a question nor a state.", "give it at least one of them.")
        if self.answer_id is not None and self.answer_id not in self.criterion.option_ids:
            raise DataError(
                f"The answer {brief(self.answer_id)} is not an option's id.",
                f"use one of {brief(list(self.criterion.option_ids), 120)}, or leave the answer out.",
            )

    def reordered(self, order: Sequence[int]) -> "Decision":
        """The same row, with old option `order[i]` at place `i`."""
        return replace(self, criterion=self.criterion.reordered(order))


def row_name(decision: Decision) -> str:
    """For messages. An id made from content appears in no file, so the row's first words go with it."""
    return f"Row {brief(decision.id)} ({brief(decision.state or decision.criterion.question, 40)})"


def options_from_texts(texts: Sequence[str]) -> tuple[Option, ...]:
    """Options whose ids are their texts. A text that repeats gets `#2`, `#3` and so on."""
    for text in texts:
        _check_text("An option", text)
    taken, used = set(texts), set()
    options = []
    for text in texts:
        name, count = text, 1
        while name in used or (count > 1 and name in taken):
            count += 1
            name = f"{text}#{count}"
        used.add(name)
        options.append(Option(name, text))
    return tuple(options)


def as_options(options: Iterable[str | Option] | Mapping[str, str]) -> tuple[Option, ...]:
    """Options from texts, from `{id: description}`, or as they are."""
    if isinstance(options, Mapping):
        return tuple(Option(name, text) for name, text in options.items())
    if isinstance(options, str) or not isinstance(options, Iterable):
        raise DataError(f"The options are {brief(options)}.", 'give a list, such as ["yes", "no"].')
    given: list[Any] = list(options)
    if all(isinstance(option, Option) for option in given):
        return tuple(given)
    return options_from_texts(given)


def checked_rows(rows: Iterable[Decision]) -> Iterator[Decision]:
    fix = "give a list of Decision objects, such as load_decisions(path) returns."
    if isinstance(rows, str) or not isinstance(rows, Iterable):
        raise DataError(f"The rows are {brief(rows)}.", fix)
    for index, row in enumerate(rows):
        if not isinstance(row, Decision):
            raise DataError(f"Row {index} is {brief(row)}.", fix)
        yield row
