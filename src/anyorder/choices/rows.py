"""A decision as the methods see it."""

from dataclasses import replace

import numpy as np

from anyorder import orders
from anyorder.choices.decisions import Criterion, Decision, Option
from anyorder.orders import Order
from anyorder.stats import Floats

POINTWISE = "pointwise"  # the key of a listing that asks yes or no about one option
_YES_NO = (Option("yes", "Yes"), Option("no", "No"))


class Row:
    """Numbers the options in text order: by description (code points), then by id.

    Methods work on these numbers, so `given` is the only trace of the input's order, and the first of
    several equal values is the one that the tie rule picks.
    """

    __slots__ = ("answer", "decision", "given", "key", "n", "options", "sorted", "twins")

    def __init__(self, decision: Decision) -> None:
        shown = decision.criterion.options
        by_text = tuple(sorted(range(len(shown)), key=lambda i: (shown[i].description, shown[i].id)))
        self.decision = decision
        self.sorted = decision.reordered(by_text)
        self.options = self.sorted.criterion.options
        self.n = len(shown)
        # A reader may look at `meta`, whose values need not be comparable.
        meta = id(decision.meta) if decision.meta else None
        self.key = (
            decision.id,
            decision.state,
            self.sorted.criterion,
            decision.answer_id,
            decision.group_id,
            meta,
        )
        self.given: Order = orders.invert(by_text)
        first: dict[str, int] = {}
        # For each option, the first one with the same text.
        self.twins = np.array([first.setdefault(o.description, k) for k, o in enumerate(self.options)])
        ids = self.sorted.criterion.option_ids
        self.answer = None if decision.answer_id is None else ids.index(decision.answer_id)

    def text_order(self, among: Order | None = None, *, reverse: bool = False) -> Order:
        return tuple(sorted(among or range(self.n), reverse=reverse))

    def listing(self, order: Order) -> Decision:
        """What a reader is shown. An order of one option asks yes or no of that option alone."""
        criterion = self.sorted.criterion
        if len(order) > 1:
            return replace(
                self.sorted,
                criterion=replace(criterion, options=orders.apply(order, self.options)),
                answer_id=self.sorted.answer_id if self.answer in order else None,
            )
        option = self.options[order[0]]
        question = f"{criterion.question}\nProposed answer: {option.description}\nIs it correct?".lstrip()
        right = None if self.answer is None else self.same(order[0], self.answer)
        return replace(
            self.sorted,
            criterion=Criterion(POINTWISE, question, _YES_NO),
            answer_id=None if right is None else "yes" if right else "no",
            meta={**self.sorted.meta, POINTWISE: option.id},
        )

    def ids(self, order: Order) -> tuple[str, ...]:
        return tuple(self.options[k].id for k in order)

    def same(self, a: int, b: int) -> bool:
        return bool(self.twins[a] == self.twins[b])

    def by_text(self, probabilities: Floats) -> Floats:
        """Each text's total probability at its first option, and zero at the others."""
        return np.bincount(self.twins, weights=probabilities, minlength=self.n).astype(np.float64)

    def share(self, probabilities: Floats) -> Floats:
        """Options with the same text get equal parts of their total."""
        return np.asarray(self.by_text(probabilities)[self.twins] / np.bincount(self.twins)[self.twins])
