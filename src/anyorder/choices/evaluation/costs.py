"""Bounds on the reads that a command would make, from the rows alone."""

import math
from collections.abc import Iterable, Sequence

from anyorder.choices.decisions import Decision
from anyorder.choices.evaluation.trials import REPEATS
from anyorder.choices.evaluation.variants import can_rotate, fresh_sample, rotation_count
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.registry import Method
from anyorder.choices.methods.settings import LARGE_MENU, Settings
from anyorder.choices.readers.wording import Wording
from anyorder.models.cost_estimate import LABEL_TOKENS, CostEstimate, token_bounds
from anyorder.models.spec import ModelSpec

_OTHER_WORDS = 96  # by which the prompts of a shortlist, a pointwise question or the other layout may differ


def reply_cap(spec: ModelSpec, wording: Wording) -> int:
    """The most tokens that one request may generate. Only its replies show whether a chat server writes."""
    can = spec.backend.capabilities
    may_write = can.chat and (spec.generated_labels or wording.answer_pattern or not can.scores_text)
    return spec.reply_cap if may_write else LABEL_TOKENS


def _tokens(row: CanonicalRow, wording: Wording, settings: Settings) -> tuple[int, int]:
    """Bounds on a prompt's tokens, which hold whether the model gives probabilities or writes."""
    scored = token_bounds(wording.for_scoring(row.decision).request)
    written = token_bounds(wording.for_writing(row.decision).request)
    least, most = min(scored[0], written[0]), max(scored[1], written[1])
    if row.n > LARGE_MENU or settings.start == "pointwise":  # some prompts then show only a part of the menu
        least = len(row.decision.state.split()) if row.n <= LARGE_MENU else 0
    return max(0, least - 2), most + _OTHER_WORDS


def of_deciding(
    decisions: Iterable[Decision], method: Method, settings: Settings, wording: Wording, spec: ModelSpec
) -> CostEstimate:
    estimate, cap = CostEstimate(), reply_cap(spec, wording)
    for decision in decisions:
        method.check(decision, settings)
        row = CanonicalRow(decision, detect=settings.detect)
        estimate.add(method.read_bounds(row, settings), _tokens(row, wording, settings), cap)
    return estimate


def _distinct_listings(
    row: CanonicalRow, methods: Sequence[Method], settings: Settings, layout: str
) -> float:
    """How many there are to read. Moving a catch-all to the end makes as many again, as does a layout."""
    if row.n > LARGE_MENU:
        return math.inf
    copies = (1 + (layout == "menu_first")) * (1 + (row.order_proof() is not row))
    pointwise = sum(method.pointwise_reads(row, settings) for method in methods)
    return math.factorial(len(row.anchors.shuffled)) * copies + pointwise


def of_evaluating(
    decisions: Sequence[Decision],
    methods: Sequence[Method],
    settings: Settings,
    wording: Wording,
    spec: ModelSpec,
    *,
    shuffles: int,
    fresh: int,
) -> CostEstimate:
    rows = [CanonicalRow(decision, detect=settings.detect) for decision in decisions]
    sample, cap = set(fresh_sample(rows, fresh, settings.seed)), reply_cap(spec, wording)
    rotates = can_rotate(rows) and not all(method.invariant for method in methods)
    estimate = CostEstimate()
    for index, row in enumerate(rows):
        least, most = zip(*(method.read_bounds(row, settings) for method in methods), strict=True)
        dependent = sum(reads for reads, method in zip(most, methods, strict=True) if not method.invariant)
        listings = _distinct_listings(row, methods, settings, wording.layout)
        # An order-proof method runs from two starts, and any other in each order.
        shared = 2 * (sum(most) - dependent) + (1 + shuffles) * dependent
        if rotates:
            shared += rotation_count(row)
        fresh_runs = 2 if index in sample else 0
        if fresh_runs:  # its reference run, which a batch prior can send down other listings
            shared += sum(most)
        repeats = REPEATS * min(dependent, listings) if fresh else 0
        at_most = int(min(shared, listings) + repeats) + fresh_runs * sum(most)
        estimate.add((max(least) + fresh_runs * sum(least), at_most), _tokens(row, wording, settings), cap)
    return estimate
