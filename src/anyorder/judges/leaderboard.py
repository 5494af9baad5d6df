"""Systems ranked by their verdicts, beside what a single order would have said."""

import itertools
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from anyorder.core.canonical import content_hash
from anyorder.core.gate import Grade
from anyorder.errors import brief
from anyorder.formatting import counted
from anyorder.judges.pairs import systems_in
from anyorder.judges.ratings import rate_systems, reachable
from anyorder.judges.verdicts import SCORE, PairVerdict, votes
from anyorder.stats import RATE, Clusters, Estimate, Floats

_LEVEL = 1e-9  # win rates closer than this are equal
_FEW_QUESTIONS = 20


def _with_two_systems(verdicts: Sequence[PairVerdict]) -> list[PairVerdict]:
    return [verdict for verdict in verdicts if len(systems_in([verdict._pair])) == 2]


class _Games:
    """Pairs that name two systems, as arrays. A failed pair is a loss for both, so that it helps neither."""

    def __init__(self, verdicts: Sequence[PairVerdict], seed: int) -> None:
        pairs = [verdict._pair for verdict in verdicts]
        self.systems = systems_in(pairs)
        number = {name: k for k, name in enumerate(self.systems)}
        self.sides = np.array([[number[str(pair.model_a)], number[str(pair.model_b)]] for pair in pairs])
        self.scores = np.array([SCORE[each.winner] if each.winner else np.nan for each in verdicts])
        # Two systems may give one answer, so a pair is a copy only of one between the same systems.
        digests = [content_hash(pair.digest.hex(), *systems_in([pair])) for pair in pairs]
        self.clusters = Clusters(digests, [pair.group or pair.digest.hex() for pair in pairs], seed=seed)

    def win_rates(self) -> dict[str, Estimate]:
        (a, b), points = self.sides.T, list(np.nan_to_num([self.scores, 1 - self.scores]))
        columns = {name: np.select([a == k, b == k], points, np.nan) for k, name in enumerate(self.systems)}
        return self.clusters.named(columns, RATE)


class _Leaderboard(_Games):
    """Over pairs that did not fail."""

    def __init__(self, verdicts: Sequence[PairVerdict], seed: int) -> None:
        super().__init__(verdicts, seed)
        a_first, b_first = np.array(
            [[fmean(SCORE[vote] for vote in cast) for cast in votes(each._games)] for each in verdicts]
        ).T
        self._wins = self._table(self.scores, 1 - self.scores)
        self._wins_first = self._table(a_first, 1 - b_first)
        self._wins_second = self._table(b_first, 1 - a_first)
        self._pairs = self._wins + self._wins.T
        self._connected = reachable(self._pairs > 0)

    def _table(self, for_a: Floats, for_b: Floats) -> Floats:
        """Sums for each system against each other. Copies count once."""
        table = np.zeros((len(self.systems), len(self.systems)))
        np.add.at(table, (self.sides[:, 0], self.sides[:, 1]), for_a * self.clusters.shares)
        np.add.at(table, (self.sides[:, 1], self.sides[:, 0]), for_b * self.clusters.shares)
        return table

    def rows(self, baseline: str | None) -> list[dict[str, Any]]:
        """Best first within each group that games connect, and the largest group first."""
        rows, win_rates = [], self.win_rates()
        groups = {tuple(np.flatnonzero(line).tolist()) for line in self._connected}
        for number, group in enumerate(sorted(groups, key=lambda group: (-len(group), group)), start=1):
            names, inside = [self.systems[k] for k in group], np.isin(self.sides[:, 0], group)
            sides = np.searchsorted(group, self.sides[inside])
            anchor = names.index(baseline) if baseline in names else None
            ratings = rate_systems(sides, self.scores[inside], self.clusters, inside, anchor)
            rows += [
                {
                    "system": name,
                    "win_rate": win_rates[name].value,
                    "rating": round(rating.value, 2),
                    "intervals": {
                        "win_rate": list(win_rates[name].interval),
                        "rating": [round(end, 2) for end in rating.interval],
                    },
                    "win_rate_first": float(self._wins_first[k].sum() / self._pairs[k].sum()),
                    "win_rate_second": float(self._wins_second[k].sum() / self._pairs[k].sum()),
                    "pairs": int((self.sides == k).sum()),
                    "group": number,
                }
                for k, name, rating in zip(group, names, ratings, strict=True)
            ]
        return sorted(rows, key=lambda row: (row["group"], -row["rating"]))

    def reversals(self) -> list[dict[str, Any]]:
        """Pairs of systems whose ranking depends on the order, the widest swing first.

        Two that met are compared on their own games, and two that did not on their whole win rates.
        """
        reversals: list[dict[str, Any]] = []
        tables = (self._wins_first, self._wins_second)
        overall = [wins.sum(axis=1) / self._pairs.sum(axis=1) for wins in tables]
        for one, other in itertools.combinations(range(len(self.systems)), 2):
            if met := self._pairs[one, other]:
                first, second = (float(2 * wins[one, other] / met - 1) for wins in tables)
            else:
                first, second = (float(rates[one] - rates[other]) for rates in overall)
            if self._connected[one, other] and min(first, second) < -_LEVEL and max(first, second) > _LEVEL:
                reversals.append(
                    {
                        "systems": [self.systems[one], self.systems[other]],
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
        return [self.systems[k] for k in np.flatnonzero(on_top & apart)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(brief, names))


def standings(
    verdicts: Sequence[PairVerdict], baseline: str | None, seed: int
) -> tuple[dict[str, Any], list[str]]:
    """The `leaderboard` and its `reversals`, and the notes on them."""
    named = _with_two_systems(verdicts)
    ranked = [verdict for verdict in named if verdict.winner]
    rows, reversals, notes = [], [], []
    if ranked:
        board = _Leaderboard(ranked, seed)
        rows, reversals = board.rows(baseline), board.reversals()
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


def candidate_grades(verdicts: Sequence[PairVerdict], baseline: str, seed: int) -> Iterator[Grade]:
    """Each other system's win rate against the baseline, which every pair holds."""
    if not (named := _with_two_systems(verdicts)):
        return
    games = _Games(named, seed)
    for k, (system, rate) in enumerate(games.win_rates().items()):
        scores, title = games.scores[(games.sides == k).any(axis=1)], f"The win rate of {brief(system)}"
        if lost := int(np.isnan(scores).sum()):
            title += f", with a loss for {counted(lost, 'failed pair')}"
        if system != baseline:
            yield Grade.of(title, rate, len(scores))
