"""Reordered copies of a row, for training and for tests."""

import itertools
from collections.abc import Iterable, Iterator

from anyorder import orders
from anyorder.choices.constraints.anchors import Anchors
from anyorder.choices.datasets.inline import check_one_list
from anyorder.choices.decisions import Decision, anchors_of, checked_rows, moved_criterion, row_name
from anyorder.errors import DataError, check_count
from anyorder.orders import Order

MAX_PERMUTATION_OPTIONS = 8
PROVENANCE = ("source_id", "source_order", "option_order")


def _source_order(decision: Decision) -> list[str] | None:
    """The order that an earlier reordering recorded, if the options still stand as it left them."""
    meta, ids = decision.meta, decision.criterion.option_ids
    earlier = str(meta.get("source_order")).split(",")
    return earlier if meta["option_order"] == ",".join(ids) and len(earlier) == len(ids) else None


def _variant(decision: Decision, anchors: Anchors, order: Order, suffix: str) -> Decision:
    criterion, meta = moved_criterion(decision.criterion, anchors, order), dict(decision.meta)
    earlier = None
    if "option_order" in meta:
        earlier = _source_order(decision)
    elif "source_id" in meta:  # the data set's own field, as in HellaSwag
        meta["original_source_id"] = meta.pop("source_id")
    source = str(meta.setdefault("source_id", decision.id))
    meta["source_order"] = ",".join(orders.apply(order, earlier) if earlier else map(str, order))
    meta["option_order"] = ",".join([option.id for option in criterion.options])
    name, group = decision.id + suffix, decision.group_id or source
    return Decision(name, decision.state, criterion, decision.answer_id, group, meta, decision.answer_ids)


def variants(decision: Decision, kind: str, seed: int, detect: bool) -> Iterator[tuple[Decision, Order]]:
    """Each variant, with the order that makes it from `decision`."""
    n = len(decision.criterion.options)
    if kind == "given":
        yield decision, orders.identity(n)
        return
    if decision.criterion.shape == "scale":
        raise DataError(
            f"{row_name(decision)} is a scale, which in another order is no scale.",
            "turn it round with `reordered`, or leave it as it is.",
        )
    check_one_list(decision)
    anchors = anchors_of(decision, detect=detect)
    movable = anchors.movable
    if kind == "shuffle":
        drawn = list(movable)
        orders.row_random(seed, decision.id).shuffle(drawn)
        order = anchors.spread(drawn, n)
        yield _variant(decision, anchors, order, ""), order
        return
    if kind == "permutations" and len(movable) > MAX_PERMUTATION_OPTIONS:
        raise DataError(
            f"{row_name(decision)} has {len(movable)} options that move, and permutations stop at "
            f"{MAX_PERMUTATION_OPTIONS}.",
            "use rotations: `all_rotations` in Python, or --orders rotations.",
        )
    moves = orders.rotations(movable) if kind == "rotations" else itertools.permutations(movable)
    for index, moved in enumerate(moves):
        order = anchors.spread(moved, n)
        yield _variant(decision, anchors, order, f"#{kind[0]}{index}"), order


def _all(decisions: Iterable[Decision], kind: str, seed: int, detect: bool) -> list[Decision]:
    return [variant for row in checked_rows(decisions) for variant, _ in variants(row, kind, seed, detect)]


def randomise_option_order(
    decisions: Iterable[Decision], *, seed: int, detect: bool = True
) -> list[Decision]:
    """One new order for each row, drawn from `seed` and the row's id alone. Ids and answers stay.

    Here and in the other reorderings, "all of the above" keeps its position and "both A and C" follows its
    options, unless `detect` is False. `meta` gains `source_id`, `source_order` and `option_order`, and a
    row with no `group_id` gets its source's id as one.
    """
    check_count("seed", seed, least=0)
    return _all(decisions, "shuffle", seed, detect)


def all_rotations(decision: Decision, *, detect: bool = True) -> list[Decision]:
    """The shifts of the options that move, identity first. Shift s has the id `<id>#r<s>`."""
    return _all([decision], "rotations", 0, detect)


def all_permutations(decision: Decision, *, detect: bool = True) -> list[Decision]:
    """Every order of the options that move (8 at most), as itertools lists them. Ids are `<id>#p<index>`."""
    return _all([decision], "permutations", 0, detect)
