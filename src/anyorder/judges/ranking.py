"""Ranking as a task. A case's list is its distinct answers, and a call gives each of them a strength."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder import orders
from anyorder.choices.readers.second_thoughts import corrects, disowns
from anyorder.core import aggregators
from anyorder.core.canonical import canonical_order, content_hash
from anyorder.core.cases import Call, Case, Failure, Observation, Trial
from anyorder.core.outputs import Choice, Output
from anyorder.core.schedules import balanced_orders
from anyorder.core.task import Obstacle, Score
from anyorder.judges.asking import AT_ONCE, JudgingTask, in_both_ways
from anyorder.judges.items import Item
from anyorder.judges.rubrics import LETTERS
from anyorder.models.request import Request
from anyorder.models.settings import one_of
from anyorder.orders import Order
from anyorder.stats import Floats

WINNER, RANKING, STRENGTHS = "winner", "ranking", "strengths"
Wins = NDArray[np.int64]  # by how many votes each answer beats each other
_MOST_ORDERS = 8

_KEYS = ("ranking", "ranked", "order", "verdict", "best", "bestanswer", "winner")
_NOUN = re.compile(r"\b(?:answer|response|output|assistant)[ _](?=[A-Z]\b)", re.IGNORECASE)
_LETTER = r"""[\[(*`"' ]{0,6}\b[A-Z]\b[\])*`"' ]{0,6}"""
_CHAIN = rf"(?P<chain>{_LETTER}(?:(?:>>?|=|,){_LETTER})*+)"
_STATED = re.compile(
    rf"(?:(?=\[\[)|(?i:ranking|order|verdict|final answer)(?: is)?[*:\s]{{1,9}}|^(?=.{{0,20}}>)){_CHAIN}"
    r"(?:(?<=\])|(?<=\] )|(?=[.!]|\r?$))",
    re.MULTILINE,
)
_NUMBERED = re.compile(rf"^1[.)]{_LETTER}(?:\n\d+[.)]{_LETTER})+$", re.MULTILINE)


@dataclass(frozen=True)
class Ranked:
    """Several answers, as a judge ranks them.

    - `order`: their positions as given, from 0, best first. A hash of the texts orders equals.
    - `tied`: the positions that are level at the top, or ().
    - `scores`: for each answer as given, the share of the others that it beats, with a half for a tie.
    - `calls`: how many it took, with those from the cache.
    """

    order: tuple[int, ...]
    tied: tuple[int, ...]
    scores: tuple[float, ...]
    calls: int


def _keys(item: Item, answers: Sequence[str]) -> list[bytes]:
    return [content_hash(item.digest.hex(), text) for text in answers]


def _beats(strengths: Any) -> Wins:
    values = np.asarray(strengths)
    return np.asarray(np.sign((values[:, None] - values).round(9)), dtype=np.int64)


def ranked(item: Item, wins: Wins, calls: int) -> Ranked:
    """By how many others each beats, and then by its votes. `wins` are among the distinct answers."""
    merits = list(zip(np.sign(wins).sum(axis=1).tolist(), wins.sum(axis=1).tolist(), strict=True))
    own = [merits[item.distinct.index(text)] for text in item.answers]
    order = sorted(canonical_order(_keys(item, item.answers)), key=own.__getitem__, reverse=True)
    top = tuple(k for k in order if own[k] == max(own))
    beaten = [sum(other < merit for other in own) + (own.count(merit) - 1) / 2 for merit in own]
    scores = tuple(each / (len(own) - 1) if own[1:] else 0.5 for each in beaten)
    return Ranked(tuple(order), top if top[1:] else (), scores, calls)


def _tiers(reply: str, size: int) -> list[list[int]] | None:
    """The last ranking that the reply states: positions, best first, with equals together."""
    reply = _NUMBERED.sub(lambda listed: " > ".join(re.findall("[A-Z]", listed[0])), _NOUN.sub("", reply))
    if not (stated := list(_STATED.finditer(reply))):
        return None
    last = stated[-1]
    tiers = [list(map(LETTERS.index, re.findall("[A-Z]", each))) for each in re.split(">+|,", last["chain"])]
    named = [position for tier in tiers for position in tier]
    has_rivals = len({tuple(re.findall("[A-Z]", each["chain"])) for each in stated}) > 1
    # A letter or two may just be discussed.
    is_aside = len(named) < size and (has_rivals or disowns(reply[: last.start()][-80:]))
    in_doubt = is_aside or corrects(reply[last.end() :])
    return None if in_doubt or max(named) >= size or len(set(named)) < len(named) else tiers


def _agreement(case: Case[Item], result: Ranked | None) -> float | None:
    """A tie at the top gets the share that a draw among its answers would."""
    item = case.input
    if not item.label:
        return None
    top = {item.answers[k] for k in result.tied or result.order[:1]} if result else set()
    return (item.answers[int(item.label[0])] in top) / max(1, len(top))


class _Kendall(Output):
    """The share of the pairs of answers that are in opposite order. A tie in one ranking counts half."""

    def distances(self, case: Case[Any], values: Sequence[Any]) -> Floats:
        signs, size = np.array([_beats(each) for each in values]), len(values[0])
        return np.asarray(np.abs(signs[:, None] - signs).sum(axis=(2, 3)) / (2 * size * (size - 1)))

    def guessing_noise(self, case: Case[Any], values: Sequence[Any]) -> float:
        return 0.5


class RankTask(JudgingTask[Item]):
    unit, example = "list", "a ranking, such as [[B > C > A]]"
    scores = (Score("Agreement with labels", _agreement, lambda case: 1 / len(case.input.distinct)),)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.first = AT_ONCE if self.is_scored else 2

    def schedule(self, case: Case[Item]) -> Sequence[Order]:
        """A place's lean cancels from log-probabilities once each answer has stood in each place."""
        start = canonical_order(_keys(case.input, case.input.distinct))
        if self.is_scored:
            return orders.rotations(start)
        return [orders.apply(each, start) for each in balanced_orders(len(start), _MOST_ORDERS)]

    def orders(self, case: Case[Item]) -> Sequence[Order]:
        return [orders.identity(len(case.input.distinct)), *self.schedule(case)]

    def noise_calls(self, trial: Trial[Item]) -> Sequence[Call]:
        return [(order, 1) for order in list(dict.fromkeys(trial.orders))[:2]]

    def request(self, case: Case[Item], order: Order, repeat: int) -> Request | Failure:
        item, letters = case.input, list(LETTERS[: len(order)])
        listed = zip(letters, orders.apply(order, item.distinct), strict=True)
        values = {
            **item.extras,
            "question": item.question,
            "answers": "\n\n".join(f"<answer_{mark}>\n{text}\n</answer_{mark}>" for mark, text in listed),
            "labels": ", ".join(f"[[{letter}]]" for letter in letters),
        }
        conclusion = {"ranking": {"type": "array", "items": one_of(letters)}}
        return self.call(values, item.distinct, letters, conclusion, repeat)

    def parse(self, case: Case[Item], order: Order, text: str) -> Mapping[str, Any] | None:
        """The answers that a reply leaves out lose to those that it lists, and tie with each other."""
        tiers = _tiers(self.stated(text, _KEYS), len(order))
        strengths = {position: -rank for rank, tier in enumerate(tiers or ()) for position in tier}
        by_position = [strengths.get(position, -len(order)) for position in range(len(order))]
        return self.weigh(case, order, by_position) if tiers else None

    def weigh(self, case: Case[Item], order: Order, logprobs: Sequence[float]) -> Mapping[str, Any]:
        strengths = orders.apply(orders.invert(order), [max(each, -700) for each in logprobs])
        is_tie = strengths.count(max(strengths)) > 1
        return {WINNER: "tie" if is_tie else strengths.index(max(strengths)), STRENGTHS: strengths}

    def outputs(self, trials: Sequence[Trial[Item]]) -> Mapping[str, Output]:
        return {WINNER: Choice(WINNER, "The winner"), RANKING: _Kendall(STRENGTHS, "The ranking")}

    def obstacle(self, name: str, trials: Sequence[Trial[Item]]) -> Obstacle | None:
        """One ranking for every list is an answer, as one winner is. A tie for every list is none."""
        return super().obstacle(WINNER, trials)

    def _wins(self, calls: Sequence[Observation]) -> Wins | None:
        if not self.is_scored:
            votes = [_beats(each.outputs[STRENGTHS]) for each in in_both_ways(calls)]
            return np.sum(votes, axis=0) if votes else None
        if not calls or any(each.failure for each in calls):
            return None
        return _beats(aggregators.mean(np.array([each.outputs[STRENGTHS] for each in calls])))

    def is_enough(self, case: Case[Item], calls: Sequence[Observation]) -> bool:
        """The rule of every vote, a lead of two, between each two answers."""
        wins = self._wins(calls)
        return wins is not None and bool((np.abs(wins) >= 2).sum() == wins.size - len(wins))

    def combine(self, case: Case[Item], calls: Sequence[Observation]) -> Ranked | None:
        wins = self._wins(calls)
        return None if wins is None else ranked(case.input, wins, len(calls))
