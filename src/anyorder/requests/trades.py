"""Which tools trade places: one is called in one order, and the other in another."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyorder.core.canonical import content_hash
from anyorder.effects import CaseDistances
from anyorder.requests.measures import tool_distances
from anyorder.requests.study import ToolTrial
from anyorder.requests.voting import Called

ToolPair = tuple[str, str | None]  # None stands for not calling the other one


@dataclass(frozen=True)
class Trade:
    """The rates are over the `cases` that list both tools. In `cases_traded`, order swapped them."""

    tools: ToolPair
    descriptions: tuple[str, ...]
    cases: int
    cases_traded: int
    flip_rate: float
    noise_floor: float

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"order_effect": self.flip_rate - self.noise_floor}


def _pairs_between(first: Called, second: Called) -> set[ToolPair]:
    """Tools that both replies call have traded with nothing."""
    only_first, only_second = set(first) - set(second), set(second) - set(first)
    if only_first and only_second:
        return {(min(pair), max(pair)) for pair in itertools.product(only_first, only_second)}
    return {(name, None) for name in only_first | only_second}


def _distances_by_pair(trial: ToolTrial) -> dict[ToolPair, CaseDistances]:
    orders, outcomes = (
        [order for order, _ in trial.answers],
        [reply.tools or () for _, reply in trial.answers],
    )
    swapped: dict[ToolPair, Any] = defaultdict(lambda: np.zeros((len(orders), len(orders))))
    for first, second in itertools.permutations(range(len(orders)), 2):
        for pair in _pairs_between(outcomes[first], outcomes[second]):
            swapped[pair][first, second] = 1
    return {pair: CaseDistances.of(orders, matrix) for pair, matrix in swapped.items()}


def _lists(trial: ToolTrial, pair: ToolPair) -> bool:
    return all(name is None or name in trial.case.tools.names for name in pair)


def find_trades(trials: Sequence[ToolTrial]) -> list[Trade]:
    """The pairs that two orders swap more often than two repeats do, with the largest excess first."""
    usable = [trial for trial in trials if tool_distances(trial)]
    by_pair: dict[ToolPair, list[tuple[ToolTrial, CaseDistances]]] = defaultdict(list)
    for trial in usable:
        for pair, distances in _distances_by_pair(trial).items():
            if _lists(trial, pair):  # a name that the model made up has no description to rewrite
                by_pair[pair].append((trial, distances))
    trades = []
    for pair, seen in by_pair.items():
        flips, noise = np.array([(each.across_orders, each.across_repeats) for _, each in seen]).T
        if flips.sum() > noise.sum() + 1e-9:
            cases = sum(_lists(trial, pair) for trial in usable)
            descriptions = tuple(seen[0][0].case.tools.description(name) for name in pair if name)
            rates = float(flips.sum()) / cases, float(noise.sum()) / cases
            trades.append(Trade(pair, descriptions, cases, int((flips > noise).sum()), *rates))
    salt = content_hash(*sorted(map(str, by_pair))).hex()
    trades.sort(key=lambda trade: content_hash(salt, str(trade.tools)))
    return sorted(trades, key=lambda trade: round(trade.cases * (trade.noise_floor - trade.flip_rate), 9))
