"""A decision as the methods see it."""

import copy
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from anyorder import orders
from anyorder.choices.decisions import Criterion, Decision, Option, anchors_of
from anyorder.core import aggregators, canonical, scales
from anyorder.orders import Order
from anyorder.stats import Floats

POINTWISE = "pointwise"  # the key of a listing that asks yes or no about one option
_YES_NO = (Option("yes", "Yes"), Option("no", "No"))


def text_key(text: str) -> tuple[str, str]:
    """Stray white space comes last, since a file may have it on the right options alone."""
    return text.strip(), text


class CanonicalRow:
    """Numbers the options in the canonical order: by description (code points), then by id.

    Methods work on these numbers, so `given` is the only trace of the input's order. An option that points
    at others sorts by their texts. `fixed` maps each option that must stay to its position.
    """

    def __init__(self, decision: Decision, *, detect: bool = True) -> None:
        shown = decision.criterion.options
        self.decision, self.shape = decision, decision.criterion.shape
        self.anchors = anchors_of(decision, detect=detect)
        self.n = len(shown)
        texts = self.anchors.spelled_out([option.description for option in shown])
        self._old_positions = canonical.canonical_order(
            [(*text_key(texts[i]), shown[i].id) for i in range(self.n)]
        )
        self.options = orders.apply(self._old_positions, shown)
        self.texts = orders.apply(self._old_positions, texts)
        self.given: Order = orders.invert(self._old_positions)
        first: dict[str, int] = {}
        # For each option, the first one with the same text.
        self.first_with_text = np.array([first.setdefault(text, k) for k, text in enumerate(self.texts)])
        self.repeats_a_text = len(first) < self.n
        ids = [option.id for option in self.options]
        self.answer = None if decision.answer_id is None else ids.index(decision.answer_id)
        self.answers = None if decision.answer_ids is None else self.as_set(decision.answer_ids)

        # Every shuffle of a row must have the same key, wherever it lists a catch-all.
        self.fixed = {self.given[old]: new for old, new in self.anchors.pinned(self.given).items()}
        self._order_proof_fixed = self.fixed
        self.sorted = self.listing(self.canonical_order())
        # A reader may look at `meta`, whose values need not be comparable.
        meta = id(decision.meta) if decision.meta else None
        asked = self.sorted.criterion
        self.key = (  # of plain values, since it is hashed for every read
            decision.id,
            decision.state,
            (asked.key, asked.question, asked.fixed, asked.shape),
            tuple([(each.id, each.description, each.fixed) for each in asked.options]),
            decision.answer_id,
            decision.answer_ids,
            decision.group_id,
            meta,
        )
        self.fixed = {self.given[p]: p for p in sorted(set(range(self.n)) - set(self.anchors.movable))}

    def order_proof(self) -> Self:
        """This row as the invariant methods see it: its catch-alls stand last, wherever they were given."""
        if self.fixed == self._order_proof_fixed:
            return self
        row = copy.copy(self)
        row.fixed = self._order_proof_fixed
        return row

    @property
    def is_labelled(self) -> bool:
        return self.answer is not None or self.answers is not None

    @property
    def one_of_each_text(self) -> list[int]:
        return sorted(set(self.first_with_text.tolist()))

    def as_set(self, ids: Collection[str]) -> frozenset[int]:
        """Options with the same text count as one."""
        return frozenset(int(self.first_with_text[k]) for k in range(self.n) if self.options[k].id in ids)

    @property
    def can_move(self) -> bool:
        """Whether it has another order that asks the same question."""
        return len(self.anchors.shuffled) > 1

    def movable(self, order: Order) -> Order:
        return tuple(k for k in order if k not in self.fixed) if self.fixed else order

    def arranged(self, moved: Order, among: Order | None = None) -> Order:
        """`moved`, with the fixed options (of those `among`) put back. In a part of a menu they go last."""
        if not self.fixed:
            return moved
        order = list(moved)
        for option, position in self.fixed.items():
            if among is None or option in among:
                order.insert(position if among is None or len(among) == self.n else len(order), option)
        return tuple(order)

    def keeping_fixed(self, order: Order) -> Order:
        """The nearest order that leaves the fixed options where they belong."""
        return self.arranged(self.movable(order), order)

    def rotations(self, order: Order) -> list[Order]:
        return [self.arranged(shifted, order) for shifted in orders.rotations(self.movable(order))]

    def canonical_order(self, among: Order | None = None, *, reverse: bool = False) -> Order:
        if self.shape == "scale":
            return orders.apply(scales.directions(orders.apply(self.given, self.texts))[reverse], self.given)
        return self.keeping_fixed(tuple(sorted(among or range(self.n), reverse=reverse)))

    def listing(self, order: Order) -> Decision:
        """What a reader is shown. An order of one option asks yes or no of it, and of one twice no or yes."""
        decision, criterion = self.decision, self.decision.criterion
        if len(order) > 1 and order[0] != order[1]:
            options = list(orders.apply(order, self.options))
            old = orders.apply(order, self._old_positions)
            for position, text in self.anchors.rewritten(old).items():
                options[old.index(position)] = replace(criterion.options[position], description=text)
            return Decision(
                decision.id,
                decision.state,
                Criterion(criterion.key, criterion.question, tuple(options), criterion.fixed, self.shape),
                decision.answer_id if self.answer in order else None,
                decision.group_id,
                decision.meta,
                decision.answer_ids,
            )
        text, right = self.texts[order[0]], None if self.answer is None else self.same(order[0], self.answer)
        asked = f"Proposed answer: {text}\nIs it correct?"
        if self.shape == "multiple":
            asked = f"Label: {text}\nDoes this label apply?"
            right = None if self.answers is None else order[0] in self.answers
        question = f"{criterion.question}\n{asked}".lstrip()
        return replace(
            decision,
            criterion=Criterion(POINTWISE, question, _YES_NO[::-1] if order[1:] else _YES_NO),
            answer_ids=None,
            answer_id=None if right is None else "yes" if right else "no",
            meta={**decision.meta, POINTWISE: self.options[order[0]].id},
        )

    def ids(self, order: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.options[k].id for k in order)

    def same(self, a: int, b: int) -> bool:
        return bool(self.first_with_text[a] == self.first_with_text[b])

    def is_right(self, option: int | None) -> bool:
        return option is not None and self.answer is not None and self.same(option, self.answer)

    def by_text(self, weights: Floats) -> Floats:
        """Each text's total weight at its first option, and zero at the others."""
        if not self.repeats_a_text:
            return weights
        return np.bincount(self.first_with_text, weights=weights, minlength=self.n).astype(np.float64)

    def share(self, probabilities: Floats) -> Floats:
        """Options with the same text get equal parts of their total."""
        if not self.repeats_a_text:
            return probabilities
        return np.asarray(
            self.by_text(probabilities)[self.first_with_text]
            / np.bincount(self.first_with_text)[self.first_with_text]
        )

    def tempered(self, probabilities: Floats, temperature: float) -> Floats:
        """Flatter above 1, and sharper below. Options with the same text count as one."""
        if temperature == 1:
            return probabilities
        weights = aggregators.floored(self.by_text(probabilities)) ** (1 / temperature)
        return self.share(aggregators.normalise(weights * (self.first_with_text == np.arange(self.n))))

    def leaders(self, scores: Floats) -> Order:
        """The options with the highest score. Of those with one text, only the first is named."""
        values, firsts = scores.tolist(), self.first_with_text.tolist()
        most = max(values)
        return tuple({first: None for first, value in zip(firsts, values, strict=True) if value == most})

    def best(self, scores: Floats) -> int:
        return self.tie_winner(self.leaders(scores))

    def tie_winner(self, leaders: Order) -> int:
        """By a hash of the content."""
        if len(leaders) == 1:
            return leaders[0]
        return canonical.break_tie(leaders, self.texts.__getitem__, self._content)

    def ranked(self, options: Order, scores: Floats) -> Order:
        """Highest score first. A hash of the content breaks ties."""
        values = scores.tolist()
        if len({values[k] for k in options}) < len(options):
            options = tuple(sorted(options, key=lambda k: (self._draws[k], k)))
        return aggregators.ranked(options, scores)

    @property
    def _content(self) -> str:
        return "\n".join((self.decision.state, self.decision.criterion.question, *self.texts))

    @cached_property
    def _draws(self) -> list[bytes]:
        salt = canonical.content_hash(self._content).hex()
        return [canonical.content_hash(salt, text) for text in self.texts]
