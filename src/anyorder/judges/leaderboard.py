"""Systems ranked by their verdicts, beside what a single order would have said."""

import itertools
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from anyorder.core.canonical import content_hash
from anyorder.core.gate import Grade
from anyorder.errors import brief
from anyorder.formatting import counted
from anyorder.judges.pairs import Pair, systems_in
from anyorder.judges.ratings import rate_systems, reachable
from anyorder.judges.verdicts import SCORE, PairVerdict, votes
from anyorder.stats import Clusters, Estimate, Floats

_LEVEL = 1e-9  # win rates closer than this are equal
_FEW_QUESTIONS = 20


def _names_two_systems(verdict: PairVerdict) -> bool:
    return len(systems_in([verdict._pair])) == 2


def _clusters(pairs: Sequence[Pair], seed: int) -> Clusters:
    """Two systems may give one answer, so a pair is a copy only of one between the same systems."""
    digests = [content_hash(pair.digest.hex(), *systems_in([pair])) for pair in pairs]
    return Clusters(digests, [pair.group or pair.digest.hex() for pair in pairs], seed=seed)


class _Leaderboard:
    """Over pairs that did not fail and that name two systems."""

    def __init__(self, verdicts: Sequence[PairVerdict], baseline: str | None, seed: int) -> None:
        named = [(str(verdict._pair.model_a), str(verdict._pair.model_b)) for verdict in verdicts]
        self._systems = sorted({name for two in named for name in two})
        number = {name: index for index, name in enumerate(self._systems)}
        self._baseline = number.get(baseline or "")
        self.clusters = _clusters([verdict._pair for verdict in verdicts], seed)
        self._sides = np.array([[number[a], number[b]] for a, b in named], dtype=np.intp)
        self._scores = np.array([SCORE[verdict.winner or "tie"] for verdict in verdicts])

        a_first, b_first = np.array(
            [[fmean(SCORE[vote] for vote in cast) for cast in votes(each._games)] for each in verdicts]
        ).T
        ones = np.ones(len(verdicts))
        self._pairs = self._table(ones, ones)
        self._wins = self._table(self._scores, 1 - self._scores)
        self._wins_first = self._table(a_first, 1 - b_first)
        self._wins_second = self._table(b_first, 1 - a_first)
        self._connected = reachable(self._pairs > 0)

    def _table(self, for_a: Floats, for_b: Floats) -> Floats:
        """Sums for each system against each other. Copies count once."""
        table = np.zeros((len(self._systems), len(self._systems)))
        np.add.at(table, (self._sides[:, 0], self._sides[:, 1]), for_a * self.clusters.shares)
        np.add.at(table, (self._sides[:, 1], self._sides[:, 0]), for_b * self.clusters.shares)
        return table

    def _groups(self) -> list[tuple[int, ...]]:
        """Systems that games connect, the largest group first."""
        groups = {tuple(np.flatnonzero(line).tolist()) for line in self._connected}
        return sorted(groups, key=lambda group: (-len(group), group))

    def _ratings(self, group: tuple[int, ...]) -> list[Estimate]:
        inside = np.isin(self._sides[:, 0], group)
        return rate_systems(
            np.searchsorted(group, self._sides[inside]),
            self._scores[inside],
            self.clusters,
            inside,
            group.index(self._baseline) if self._baseline in group else None,
        )

    def _win_rates(self) -> list[Estimate]:
        columns = [
            np.select(
                [self._sides[:, 0] == k, self._sides[:, 1] == k], [self._scores, 1 - self._scores], np.nan
            )
            for k in range(len(self._systems))
        ]
        return [rate for rate in self.clusters.rates(columns) if rate]

    def rows(self) -> list[dict[str, Any]]:
        """Best first within each group. Ratings of different groups cannot be compared."""
        rows, win_rates = [], self._win_rates()
        for number, group in enumerate(self._groups(), start=1):
            for k, rating in zip(group, self._ratings(group), strict=True):
                pairs = self._pairs[k].sum()
                rows.append(
                    {
                        "system": self._systems[k],
                        "win_rate": win_rates[k].value,
                        "rating": round(rating.value, 2),
                        "intervals": {
                            "win_rate": list(win_rates[k].interval),
                            "rating": [round(end, 2) for end in rating.interval],
                        },
                        "win_rate_first": float(self._wins_first[k].sum() / pairs),
                        "win_rate_second": float(self._wins_second[k].sum() / pairs),
                        "pairs": int((self._sides == k).sum()),
                        "group": number,
                    }
                )
        return sorted(rows, key=lambda row: (row["group"], -row["rating"]))

    def reversals(self) -> list[dict[str, Any]]:
        """Pairs of systems whose ranking depends on the order, the widest swing first.

        Two that met are compared on their own games, and two that did not on their whole win rates.
        """
        reversals: list[dict[str, Any]] = []
        tables = (self._wins_first, self._wins_second)
        overall = [wins.sum(axis=1) / self._pairs.sum(axis=1) for wins in tables]
        for one, other in itertools.combinations(range(len(self._systems)), 2):
            if met := self._pairs[one, other]:
                first, second = (float(2 * wins[one, other] / met - 1) for wins in tables)
            else:
                first, second = (float(rates[one] - rates[other]) for rates in overall)
            if self._connected[one, other] and min(first, second) < -_LEVEL and max(first, second) > _LEVEL:
                reversals.append(
                    {
                        "systems": [self._systems[one], self._systems[other]],
                        "met": bool(met),
                        "lead_first": first,
                        "lead_second": second,
                    }
                )
        return sorted(reversals, key=lambda each: -round(abs(each["lead_first"] - each["lead_second"]), 9))

    def unbeaten(self) -> list[str]:
        """The systems that never gave up a point to the rest of their group, alone or as a set."""
        scored = reachable(self._wins > 0)
        on_top = (scored >= scored.T).all(axis=1)  # it has scored on everyone that has scored on it
        apart = (self._connected & ~scored.T).any(axis=1)
        return [self._systems[k] for k in np.flatnonzero(on_top & apart)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(brief, names))


def standings(
    verdicts: Sequence[PairVerdict], baseline: str | None, seed: int
) -> tuple[dict[str, Any], list[str]]:
    """The `leaderboard` and its `reversals`, and the notes on them."""
    named = list(filter(_names_two_systems, verdicts))
    ranked = [verdict for verdict in named if verdict.winner]
    rows, reversals, notes = [], [], []
    if ranked:
        board = _Leaderboard(ranked, baseline, seed)
        rows, reversals = board.rows(), board.reversals()
        if (groups := rows[-1]["group"]) > 1:
            notes.append(f"The systems form {groups} groups that never met. Compare ratings only within one.")
        if unbeaten := board.unbeaten():
            notes.append(
                f"{_listed(unbeaten)} never lost to the other systems, nor tied with them. The games put no "
                "limit on that lead, so its size in rating points is only a lower estimate."
            )
        if board.clusters.size < _FEW_QUESTIONS:
            questions = counted(board.clusters.size, "question")
            notes.append(f"With only {questions}, the leaderboard's intervals are rough.")
        if left_out := len(verdicts) - len(named):
            notes.append(
                f"The leaderboard leaves out {counted(left_out, 'pair')} without two systems' names."
            )
    if unranked := {*systems_in(each._pair for each in named)} - {row["system"] for row in rows}:
        notes.append(f"Every pair of {_listed(sorted(unranked))} failed, so the leaderboard leaves them out.")
    return {"leaderboard": rows, "reversals": reversals}, notes


def _points_against(baseline: str, verdict: PairVerdict) -> float:
    """A failed pair is a loss, so that no failure helps to pass."""
    if verdict.winner is None:
        return 0.0
    return SCORE[verdict.winner] if verdict._pair.model_b == baseline else 1 - SCORE[verdict.winner]


def candidate_grades(verdicts: Sequence[PairVerdict], baseline: str, seed: int) -> list[Grade]:
    """Each other system's win rate against the baseline, which every pair holds."""
    named = list(filter(_names_two_systems, verdicts))
    pairs = [verdict._pair for verdict in named]
    points = np.array([_points_against(baseline, verdict) for verdict in named])
    played = {
        system: np.array([system in (pair.model_a, pair.model_b) for pair in pairs])
        for system in systems_in(pairs)
        if system != baseline
    }
    columns = {system: np.where(rows, points, np.nan) for system, rows in played.items()}
    rates = _clusters(pairs, seed).named(columns, limits=(0.0, 1.0)) if pairs else {}
    failed = np.array([verdict.winner is None for verdict in named])
    grades = []
    for system, rate in rates.items():
        title = f"The win rate of {brief(system)}"
        if lost := int((failed & played[system]).sum()):
            title += f", with a loss for {counted(lost, 'failed pair')}"
        grades.append(Grade.of(title, rate, int(played[system].sum())))
    return grades
