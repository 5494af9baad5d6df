"""A judge as a task. A case is a pair, and its list is the two answers, a and then b."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from anyorder.core.cases import Case, Failure, Observation, Trial
from anyorder.core.outputs import Choice
from anyorder.core.quality import replay
from anyorder.core.task import Obstacle, Score, Task
from anyorder.formatting import precise_percent
from anyorder.judges.pairs import Pair, Side, Winner
from anyorder.judges.prompts import JudgePrompt
from anyorder.judges.readers import read_scored, read_written
from anyorder.judges.verdicts import Game, PairVerdict, resolve, votes
from anyorder.models.blind_reads import unseen_input
from anyorder.models.model import Model
from anyorder.models.reply import Reply, explain
from anyorder.models.request import Request
from anyorder.orders import Order

WINNER = "winner"
SIDES: tuple[Side, Side] = ("a", "b")
_GIVEN, _SWAPPED = (0, 1), (1, 0)
_NEARLY_ALL = 0.9
_MARKER_TOKENS = 8  # at most


def _canonical_orders(pair: Pair) -> list[Order]:
    return [_GIVEN, _SWAPPED] if pair.a_sorts_first else [_SWAPPED, _GIVEN]


def _unreadable(model: Model, pair: Pair, request: Request) -> Failure | None:
    """Such a pair fails alone. Sent to a local model, it would end its whole batch."""
    if unseen := unseen_input(model, (pair.question, *pair.extras.values()), (pair.answer_a, pair.answer_b)):
        return Failure.of("unseen_text", unseen)
    window = model.limits.window
    if request.labels and model.count_tokens([request])[0] + _MARKER_TOKENS > window:
        return Failure.of("too_long", explain("too_long", f"the model reads at most {window:,.0f} tokens"))
    return None


def _agreement(case: Case[Pair], winner: Winner | None) -> float | None:
    return float(winner == case.input.label) if winner and case.input.label else None


class _Winner(Choice):
    def comparable(self, case: Case[Pair], answers: Sequence[Observation]) -> Sequence[Observation]:
        """Sorted, so that exchanging a and b cannot move a test."""
        orders = _canonical_orders(case.input)
        return sorted(answers, key=lambda each: (each.repeat, orders.index(each.order)))


@dataclass
class JudgeTask(Task[Pair]):
    """With `markers`, their probabilities are read, and no reply is written.

    Each observation's `detail` is its `Game`. Only the `model`'s tokenizer is used here.
    """

    prompt: JudgePrompt
    pattern: re.Pattern[str] | None
    markers: Sequence[str]
    rule: str
    model: Model | None
    repeats: int

    unit = "pair"
    scores = (Score("Agreement with labels", _agreement),)

    def __post_init__(self) -> None:
        self.is_deterministic = bool(self.markers)
        self.repeats = self.votes = 1 if self.markers else int(self.repeats)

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
        system, user = self.prompt.render(pair, a_first=order == _GIVEN)
        prefill = "[[" if self.markers else ""
        request = Request.of(user, system, sample=sample, prefill=prefill, labels=self.markers)
        return (self.model and _unreadable(self.model, pair, request)) or request

    def read(self, case: Case[Pair], order: Order, repeat: int, reply: Reply | Failure) -> Observation:
        first = SIDES[order[0]]
        if isinstance(reply, Failure):
            unsent = Game(first, failure=reply.kind, detail=reply.cause)
            return Observation(order, repeat, failure=reply, detail=unsent)
        if self.markers and not reply.failure:
            game, failure = read_scored(first, reply, self.markers)
        else:
            game, failure = read_written(first, reply, self.pattern, case.input.question)
        tokens = reply.input_tokens + reply.output_tokens
        if failure:
            return Observation(order, repeat, {}, failure, tokens, replace(game, failure=failure.kind))
        winner = SIDES.index(game.winner) if game.winner in SIDES else "tie"
        return Observation(order, repeat, {WINNER: winner}, None, tokens, game)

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
        halves = ([game.winner for game in games[start::2] if game.winner] for start in (0, 1))
        return resolve(case.input, self.rule, *halves)[0]

    def verdict(self, trial: Trial[Pair]) -> PairVerdict:
        pair = trial.case.input
        games = sorted((each.detail for each in replay(self, trial, 0)), key=lambda game: game.first)
        return PairVerdict(*resolve(pair, self.rule, *votes(games)), pair, tuple(games))


def many_ties(share: float) -> str:
    return f"it calls a tie in {precise_percent(share)} of its games, which hides any bias"
