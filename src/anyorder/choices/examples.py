"""Solved rows that the model is shown first. They are a second list, with its own order and positions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anyorder import orders
from anyorder.choices.answer_shapes import NAMES
from anyorder.choices.decisions import (
    DEFAULT_KEY,
    DEFAULT_QUESTIONS,
    Criterion,
    Decision,
    Option,
    SharedMenu,
    right_positions,
    row_name,
)
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.settings import LARGE_MENU
from anyorder.core.canonical import content_hash
from anyorder.errors import DataError, option
from anyorder.files.shapes import Shape
from anyorder.orders import Order

SHAPE: Shape = [{"state": str, "question": str, "options": [str], "answers": [int]}]
_OF_LARGE_MENU = 6  # the options that an example keeps, as many as a shortlist has
Positions = tuple[int, ...]


def _shown(state: str, question: str, options: Sequence[str], answers: Sequence[int], shape: str) -> Decision:
    """No more than a policy stores, so that both give the same prompt."""
    listed = tuple(Option(str(position), text) for position, text in enumerate(options))
    criterion, ids = Criterion(DEFAULT_KEY, question, listed, shape=shape), map(str, answers)
    if shape == "multiple":
        return Decision("example", state, criterion, answer_ids=frozenset(ids))
    return Decision("example", state, criterion, ",".join(ids))


def _right(row: CanonicalRow) -> list[int]:
    if not row.is_labelled:
        raise DataError(
            f"{row_name(row.decision)} is an example, and has no answer.", "label it, or leave it out."
        )
    return sorted(row.answers or ()) if row.answer is None else [row.answer]


def _digest(row: CanonicalRow) -> str:
    asked = row.decision.state, row.decision.criterion.question
    return content_hash(*asked, *(row.texts[k] for k in _right(row)), *row.texts).hex()


def _ways_to_list(row: CanonicalRow, salt: str) -> dict[Positions, Order]:
    """By the positions of the right answers: the shifts of one order drawn by content, or a scale's two."""
    right = _right(row)
    if row.shape == "scale":
        ways = [row.canonical_order(reverse=each) for each in (False, True)]
    else:
        drawn = sorted(range(row.n), key=lambda k: ([k] != right, content_hash(salt, row.texts[k]), k))
        wrong = [k for k in drawn if k not in right]
        dropped = set(wrong[max(2, _OF_LARGE_MENU - len(right)) :] if row.n > LARGE_MENU else ())
        among = tuple(k for k in drawn if k not in dropped)
        ways = [row.arranged(each, among) for each in orders.rotations(row.movable(among)) or [()]]
    return {tuple(sorted(map(order.index, right))): order for order in ways}


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".?!")


def _may_be_one(question: str, other: str) -> bool:
    return _plain(question) == _plain(other) or any(
        each in (question, other) for each in DEFAULT_QUESTIONS.values()
    )


def _right_texts(row: Decision) -> set[str]:
    return {_plain(row.criterion.options[position].description) for position in right_positions(row)}


@dataclass(frozen=True)
class Examples:
    """`rows` are as the model sees them, and in that order."""

    rows: tuple[Decision, ...]

    @classmethod
    def of(cls, decisions: Iterable[Decision], *, detect: bool) -> "Examples":
        """In an order that depends on their content alone, and with their right answers spread out."""
        rows = (CanonicalRow(each, detect=detect).order_proof() for each in decisions)
        by_digest = {_digest(row): row for row in rows}
        shape, *others = sorted({row.shape for row in by_digest.values()})
        if others:
            raise DataError(f"They mix {NAMES[shape]} and {NAMES[others[0]]}.", "give those of one kind.")
        salt = content_hash(*sorted(by_digest)).hex()  # so that no example is always the last
        drawn = dict(sorted((content_hash(salt, key).hex(), row) for key, row in by_digest.items()))
        ways = {draw: _ways_to_list(row, draw) for draw, row in drawn.items()}
        taken, shown = Counter[int](), {}
        for draw in sorted(drawn, key=lambda draw: len(ways[draw])):  # those with the least choice first
            *_, positions = min(
                (sum(taken[k] for k in each), content_hash(draw, *map(str, each)), each)
                for each in ways[draw]
            )
            taken.update(positions)
            listing = drawn[draw].listing(ways[draw][positions])
            texts = [each.description for each in listing.criterion.options]
            shown[draw] = _shown(listing.state, listing.criterion.question, texts, positions, shape)
        return cls(tuple(shown[draw] for draw in drawn))

    @property
    def shape(self) -> str:
        return self.rows[0].criterion.shape

    def check(self, row: Decision) -> None:
        if (shape := row.criterion.shape) != self.shape:
            flag = option(self.shape if shape == "choice" else shape, True)
            raise DataError(
                f"{row_name(row)} asks for {NAMES[shape]}, and the examples show {NAMES[self.shape]}.",
                f"give {flag} both with the question and to `load_decisions` for the examples.",
            )

    def reordered(self, order: Order) -> "Examples":
        return Examples(orders.apply(order, self.rows))

    def as_yes_or_no(self) -> list[Decision]:
        """Each asks about a right option and a wrong one, which take turns in coming first."""
        listings = []
        for number, row in enumerate(map(CanonicalRow, self.rows)):
            pair = [next((k for k in row.given if (k in _right(row)) == way), None) for way in (True, False)]
            listings += [row.listing((k,)) for k in pair[:: -1 if number % 2 else 1] if k is not None]
        return listings

    @cached_property
    def _by_state(self) -> dict[str, list[Decision]]:
        found = defaultdict(list)
        for row in self.rows:
            found[_plain(row.state)].append(row)
        return dict(found)

    def _give_away(self, row: Decision) -> bool:
        """Whether the row is one of them, apart from case, spacing, ids and the order of its options."""
        asked = row.criterion
        is_text = isinstance(asked.options, SharedMenu)  # to classify, however the question is put
        texts = {_plain(each.description) for each in asked.options}
        return any(
            (is_text or _may_be_one(each.criterion.question, asked.question))
            and (row.state.strip() or _right_texts(each) <= texts)
            for each in self._by_state.get(_plain(row.state), ())
        )

    def unseen(self, rows: Iterable[Decision], left_out: list[Decision]) -> Iterator[Decision]:
        """Those that it is fair to measure. The others are added to `left_out`."""
        count = 0
        for row in rows:
            count += 1
            if self._give_away(row):
                left_out.append(row)
            else:
                yield row
        if count and count == len(left_out):
            raise DataError("Every row is also an example.", "measure on rows that the model is not shown.")

    def marks(self) -> dict[str, Any]:
        """What a result says of them."""
        return {"count": len(self.rows), "digest": content_hash(repr(self.to_list())).hex()[:16]}

    def to_list(self) -> list[dict[str, Any]]:
        return [
            {
                "state": row.state,
                "question": row.criterion.question,
                "options": [each.description for each in row.criterion.options],
                "answers": right_positions(row),
            }
            for row in self.rows
        ]

    @classmethod
    def from_list(cls, saved: Sequence[Mapping[str, Any]], shape: str) -> "Examples":
        return cls(tuple(_shown(**each, shape=shape) for each in saved))
