"""Which games are played: every pair in both orders, and a sample of the pairs once more."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from anyorder.core.canonical import canonical_order
from anyorder.core.scheduler import Batch, Plan, Scheduler
from anyorder.core.scheduler import Request as InOrders
from anyorder.judges.pairs import Pair, Side
from anyorder.judges.prompts import JudgePrompt
from anyorder.judges.readers import VerdictReader
from anyorder.judges.verdicts import Game, Judgment, PairVerdict, resolve
from anyorder.models.blind_reads import unseen_input
from anyorder.models.model import Model
from anyorder.models.request import Request
from anyorder.orders import Order, apply, invert
from anyorder.reports.progress import Progress

BOTH_ORDERS: tuple[Order, ...] = ((0, 1), (1, 0))  # of the two answers, sorted
_LEAST_CHECKED = 50  # pairs; a tenth of them where that is more
_CHECKED_FOR_ROUNDING = 10


@dataclass(frozen=True)
class _Call:
    pair: Pair
    sample: int

    @property
    def key(self) -> tuple[bytes, int]:
        return self.pair.digest, self.sample

    def first(self, order: Order) -> Side:
        return "a" if (order[0] == 0) == self.pair.a_sorts_first else "b"

    def prompt(self, template: JudgePrompt, order: Order) -> Request:
        system, user = template.render(self.pair, a_first=self.first(order) == "a")
        # Equal answers give one prompt in both orders. With a shared reply, noise would look like a lean.
        sample = 2 * self.sample + order[0] if self.pair.a == self.pair.b else self.sample
        return Request.of(user, system, sample=sample)


def _games(calls: Sequence[_Call], results: Sequence[Sequence[Judgment]]) -> tuple[Game, ...]:
    games = [
        Game(call.first(order), judgment)
        for call, judgments in zip(calls, results, strict=True)
        for order, judgment in zip(BOTH_ORDERS, judgments, strict=True)
    ]
    return tuple(sorted(games, key=lambda game: game.first))


class Tournament:
    """The pairs are played in the order of their hashes, so that the file's order can change nothing."""

    def __init__(self, pairs: Sequence[Pair], repeats: int, *, samples: bool) -> None:
        self._pairs, self._repeats = pairs, repeats
        self._distinct = {pair.digest: pair for pair in pairs if not pair.failed_calls}
        checked = max(_LEAST_CHECKED, len(self._distinct) // 10) if samples else _CHECKED_FOR_ROUNDING
        self._checked = set(sorted(self._distinct)[:checked]) if repeats == 1 else set()

    def _calls(self) -> Iterable[_Call]:
        for digest, pair in self._distinct.items():
            yield from (_Call(pair, sample) for sample in range(self._repeats + (digest in self._checked)))

    def prompts(self, template: JudgePrompt) -> Iterable[Request]:
        """All that a run sends, if no pair fails."""
        return (call.prompt(template, order) for call in self._calls() for order in BOTH_ORDERS)

    def _plan(self, pair: Pair, rule: str, model: Model) -> Plan[_Call, Judgment, PairVerdict]:
        if pair.failed_calls:
            return PairVerdict(None, "failed", pair, ())
        texts, answers = (pair.question, *pair.extras.values()), (pair.answer_a, pair.answer_b)
        if error := unseen_input(model, texts, answers):
            unseen = Judgment.blind("unseen_text", error)
            return PairVerdict(None, "failed", pair, (Game("a", unseen), Game("b", unseen)))
        calls = [_Call(pair, sample) for sample in range(self._repeats)]
        games = _games(calls, (yield [InOrders(call, BOTH_ORDERS) for call in calls]))
        winner, outcome = resolve(pair, games, rule)
        checks: tuple[Game, ...] = ()
        if winner and pair.digest in self._checked:
            again = _Call(pair, self._repeats)
            checks = _games([again], (yield [InOrders(again, BOTH_ORDERS)]))
        return PairVerdict(winner, outcome, pair, games, checks)

    def play(self, reader: VerdictReader, model: Model, rule: str, progress: Progress) -> list[PairVerdict]:
        def execute(batch: Batch[_Call]) -> list[Judgment]:
            prompts = [call.prompt(reader.prompt, order) for call, order in batch]
            return reader.read(prompts, [call.pair.question for call, _ in batch], progress.advance)

        progress.stage("Judging", work=len(BOTH_ORDERS) * sum(1 for _ in self._calls()))
        by_hash = canonical_order([pair.digest for pair in self._pairs])
        scheduler: Scheduler[_Call, Judgment] = Scheduler(key=lambda call: call.key)
        plans = [self._plan(pair, rule, model) for pair in apply(by_hash, self._pairs)]
        verdicts = scheduler.run(plans, execute)
        return list(apply(invert(by_hash), verdicts))
