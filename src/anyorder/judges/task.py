"""Comparing as a task. A case is a pair, and its list is the two answers, a and then b."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from anyorder import orders
from anyorder.core.cases import Case, Failure, Observation, Trial
from anyorder.core.outputs import Choice
from anyorder.core.quality import replay
from anyorder.core.task import Obstacle, Score
from anyorder.formatting import precise_percent
from anyorder.judges.asking import JudgingTask
from anyorder.judges.markers import Favoured, parse_verdict, pick_named, scorable_markers
from anyorder.judges.pairs import Pair, Side, Winner
from anyorder.judges.verdicts import Game, PairVerdict, by_order, resolve
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from anyorder.models.settings import one_of
from anyorder.orders import Order

WINNER = "winner"
SIDES: tuple[Side, Side] = ("a", "b")
_GIVEN, _SWAPPED = (0, 1), (1, 0)
_NEARLY_ALL = 0.9


def _canonical_orders(pair: Pair) -> list[Order]:
    return [_GIVEN, _SWAPPED] if pair.a_sorts_first else [_SWAPPED, _GIVEN]


def _agreement(case: Case[Pair], winner: Winner | None) -> float | None:
    return float(winner == case.input.label) if winner and case.input.label else None


class _Winner(Choice):
    def comparable(self, case: Case[Pair], answers: Sequence[Observation]) -> Sequence[Observation]:
        """Sorted, so that exchanging a and b cannot move a test."""
        orders = _canonical_orders(case.input)
        return sorted(answers, key=lambda each: (each.repeat, orders.index(each.order)))


class PairTask(JudgingTask[Pair]):
    """Each observation's `detail` is its `Game`."""

    unit, example = "pair", "[[A]], [[B]] or [[C]]"
    scores = (Score("Agreement with labels", _agreement),)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.markers = scorable_markers(self.prompt.text)

    def orders(self, case: Case[Pair]) -> Sequence[Order]:
        return _GIVEN, _SWAPPED

    def schedule(self, case: Case[Pair]) -> Sequence[Order]:
        return _canonical_orders(case.input)

    def draw(self, case: Case[Pair], seed: int) -> bytes:
        # Users' caches hold repeats of the pairs with the lowest digests.
        return super().draw(case, seed) if seed else case.digest

    def request(self, case: Case[Pair], order: Order, repeat: int) -> Request | Failure:
        pair = case.input
        # Equal answers give one prompt in both orders. With a shared reply, noise would look like a lean.
        sample = 2 * repeat + _canonical_orders(pair).index(order) if pair.a == pair.b else repeat
        answers = orders.apply(order, (pair.answer_a, pair.answer_b))
        values = {**pair.extras, "question": pair.question, "answer_a": answers[0], "answer_b": answers[1]}
        return self.call(values, answers, self.markers, {"verdict": one_of("ABC")}, sample)

    def parse(self, case: Case[Pair], order: Order, text: str) -> Mapping[str, Any] | None:
        pick, conflicting = parse_verdict(text, self.pattern, case.input.question, self.prompt.text)
        return {"pick": pick, "conflicting": conflicting} if pick else None

    def weigh(self, case: Case[Pair], order: Order, logprobs: Sequence[float]) -> Mapping[str, Any]:
        """The verdict whose markers are likeliest to follow the opening brackets."""
        weights = [math.exp(each - max(logprobs)) for each in logprobs]
        chances: dict[Favoured, float] = {"first": 0.0, "second": 0.0, "tie": 0.0}
        for marker, weight in zip(self.markers, weights, strict=True):
            chances[pick_named(marker) or "tie"] += weight / sum(weights)
        likeliest = [pick for pick, chance in chances.items() if chance == max(chances.values())]
        return {"pick": likeliest[0] if len(likeliest) == 1 else "tie", "probabilities": chances}

    def read(self, case: Case[Pair], order: Order, repeat: int, reply: Reply | Failure) -> Observation:
        call = super().read(case, order, repeat, reply)
        said, failure = call.detail, call.failure.kind if call.failure else None
        game = Game(SIDES[order[0]], reasoning=said.text, thinking=said.thinking, detail=said.detail)
        game = replace(game, failure=failure, **call.outputs)
        winner = SIDES.index(game.winner) if game.winner in SIDES else "tie"
        return replace(call, outputs={} if failure else {WINNER: winner}, detail=game)

    def outputs(self, trials: Sequence[Trial[Pair]]) -> Mapping[str, Choice]:
        return {WINNER: _Winner(WINNER, "The winner")}

    def obstacle(self, name: str, trials: Sequence[Trial[Pair]]) -> Obstacle | None:
        """Equal answers deserve their tie, so it goes by the others."""
        differing = [trial for trial in trials if trial.case.input.a != trial.case.input.b]
        ties = [each.outputs[WINNER] == "tie" for trial in differing for each in trial.answers]
        if not differing:
            return Obstacle("constant", "the two answers of every pair are the same")
        if ties and (share := sum(ties) / len(ties)) >= _NEARLY_ALL:
            return Obstacle("ties", many_ties(share))
        return None

    def combine(self, case: Case[Pair], calls: Sequence[Observation]) -> Winner | None:
        """The calls alternate between the orders. The fair baseline's are halved in the same way."""
        games: list[Game] = [each.detail for each in calls]
        if len(games) == 1:
            return games[0].winner
        return resolve(case.input, self.rule, [games[::2], games[1::2]])[0]

    def verdict(self, trial: Trial[Pair]) -> PairVerdict:
        pair = trial.case.input
        games = sorted((each.detail for each in replay(self, trial, 0)), key=lambda game: game.first)
        return PairVerdict(*resolve(pair, self.rule, by_order(games)), pair, tuple(games))


def many_ties(share: float) -> str:
    return f"it calls a tie in {precise_percent(share)} of its games, which hides any bias"
