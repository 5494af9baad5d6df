"""Large menus: screen every option cheaply, then run the listwise method on the best few."""

from dataclasses import replace

import numpy as np

from anyorder.choices.decisions import Decision
from anyorder.choices.methods import priors
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.run import ReadPlan, Run, lines
from anyorder.choices.methods.settings import LARGE_MENU
from anyorder.choices.readers.base import FailedRead, Read
from anyorder.core import aggregators
from anyorder.orders import Order
from anyorder.stats import Floats

SHORTLIST = 6
_HEAT = 12  # options in one heat, at most
_ADVANCE = 3  # from each heat


def _blank(decision: Decision) -> Decision:
    """The same menu, with nothing to go by."""
    if decision.state:
        return Decision("blank", "N/A", decision.criterion)
    return Decision("blank", "", replace(decision.criterion, question="N/A"))


def _fail_if_unread(outcome: Outcome, reads: list[Read]) -> None:
    """The right option may be among those that went unread, so no shortlist can be trusted."""
    failed = [read for read in reads if isinstance(read, FailedRead)]
    if len(failed) == len(reads):
        outcome.failure = outcome.failure or failed[0]


def _by_text(run: Run, outcomes: list[Outcome]) -> ReadPlan[list[Floats]]:
    """The whole sorted menu, listed first so that all rows share it.

    Some options are likely whatever the text, by their wording or their position. A read with no text, which
    all rows of a menu share too, divides that out without tying a row to the others.
    """
    blanks = [_blank(outcome.row.sorted) for outcome in outcomes]
    blank_rows = {blank: CanonicalRow(blank, detect=run.settings.detect) for blank in set(blanks)}
    wanted = [
        (outcome, row, [run.canonical_order(outcome)])
        for outcome, blank in zip(outcomes, blanks, strict=True)
        for row in (outcome.row, blank_rows[blank])
    ]
    reads = yield from run.read_preliminary(wanted, "menu_first")
    scores = []
    for outcome, read, blank_read in zip(outcomes, reads[::2], reads[1::2], strict=True):
        _fail_if_unread(outcome, read)
        corrected = lines(read) / aggregators.floored(lines(blank_read)) ** priors.POWER
        scores.append(aggregators.by_item([run.canonical_order(outcome)], corrected, outcome.row.n)[0])
    return scores


def _both_ways(outcome: Outcome, heat: Order) -> tuple[Outcome, CanonicalRow, list[Order]]:
    return outcome, outcome.row, [outcome.row.keeping_fixed(order) for order in (heat, heat[::-1])]


def _by_heats(run: Run, outcomes: list[Outcome]) -> ReadPlan[list[Floats]]:
    """Groups taken from the canonical order, each read forwards and backwards, until one group is left."""
    running = {index: run.canonical_order(outcome) for index, outcome in enumerate(outcomes)}
    played: list[tuple[int, Order, Floats, bool]] = []
    while running:
        counts = {index: -(-len(field) // _HEAT) for index, field in running.items()}
        heats = [(i, field[k :: counts[i]]) for i, field in running.items() for k in range(counts[i])]
        wanted = [_both_ways(outcomes[index], heat) for index, heat in heats]
        results = yield from run.read_preliminary(wanted, "text_first")
        advancing: dict[int, list[int]] = {index: [] for index in running if counts[index] > 1}
        for (index, heat), (outcome, row, pair), reads in zip(heats, wanted, results, strict=True):
            _fail_if_unread(outcome, reads)
            by_option = aggregators.by_item(pair, lines(reads), row.n)
            logs = aggregators.mean(np.log(aggregators.floored(by_option)))
            ranking = row.ranked(heat, logs)
            played.append((index, ranking, logs, counts[index] == 1))
            advancing.get(index, []).extend(ranking[:_ADVANCE])
        running = {index: tuple(sorted(best, reverse=run.reverse)) for index, best in advancing.items()}

    # An option that went out stands as far behind the last to advance as it did in their heat.
    scores = [np.zeros(outcome.row.n) for outcome in outcomes]
    for index, ranking, logs, final in reversed(played):
        out, last = list(ranking if final else ranking[_ADVANCE:]), ranking[_ADVANCE - 1]
        scores[index][out] = logs[out] + (0 if final else scores[index][last] - logs[last])
    return [np.exp(score - score.max()) for score in scores]


def most_screening_reads(n: int) -> int:
    """Those of heats. Scoring by text takes two."""
    heats = -(-n // _HEAT)
    return 2 * heats + (most_screening_reads(_ADVANCE * heats) if heats > 1 else 0)


def screen(run: Run) -> ReadPlan[None]:
    """Gives each row with a large menu its shortlist."""
    large = [outcome for outcome in run.outcomes if outcome.row.n > LARGE_MENU]
    score = _by_text if run.settings.shortlist == "text" else _by_heats
    for outcome, weights in zip(large, (yield from score(run, large)) if large else [], strict=True):
        outcome.screening = aggregators.normalise(aggregators.floored(weights))
        outcome.shortlist = outcome.row.ranked(tuple(range(outcome.row.n)), outcome.screening)[:SHORTLIST]
