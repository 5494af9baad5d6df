"""The rows on which order matters most, with the listings that show it."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from anyorder.choices.decisions import Decision
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import pick
from anyorder.choices.readers.base import Read
from anyorder.choices.scheduler import ReadScheduler
from anyorder.orders import Order

_ROWS = 8
_LISTINGS = 3


@dataclass(frozen=True)
class Listing:
    decision: Decision
    probabilities: tuple[float, ...]
    picked_place: int
    given: bool


@dataclass(frozen=True)
class UnstableRow:
    index: int
    read: int  # how many listings of the row were read
    dissent: float  # the share of them that did not pick the most common choice
    listings: tuple[Listing, ...]


def _reads(row: CanonicalRow, scheduler: ReadScheduler) -> dict[Order, Read]:
    """A row's whole listings, all in one layout."""
    by_layout = (scheduler.reads_of(row, layout) for layout in ("text_first", None))
    whole = ({order: read for order, read in reads.items() if len(order) == row.n} for reads in by_layout)
    return next((reads for reads in whole if len(reads) > 1), {})


def _example(index: int, row: CanonicalRow, scheduler: ReadScheduler) -> UnstableRow:
    reads = _reads(row, scheduler)
    picks = {order: k for order, read in reads.items() if (k := pick(row, order, read)) is not None}
    surest_first = sorted(picks, key=lambda order: (order != row.given, -max(reads[order].probabilities)))
    shown: dict[int, Order] = {}
    for order in surest_first:
        shown.setdefault(picks[order], order)
    listings = [
        Listing(
            row.listing(order), tuple(reads[order].probabilities), order.index(option), order == row.given
        )
        for option, order in list(shown.items())[:_LISTINGS]
    ]
    dissent = 1 - max(Counter(picks.values()).values()) / len(picks) if picks else 0.0
    return UnstableRow(index, len(picks), dissent, tuple(listings))


def worst_rows(
    rows: Sequence[CanonicalRow], indices: range, scheduler: ReadScheduler, so_far: Sequence[UnstableRow] = ()
) -> list[UnstableRow]:
    """Of those `so_far` and the rows at `indices`."""
    examples = (*so_far, *(_example(index, rows[index], scheduler) for index in indices))
    return heapq.nlargest(_ROWS, (e for e in examples if e.dissent > 0), key=lambda e: e.dissent)
