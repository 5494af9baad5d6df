"""Which calls a study makes, and which it adds once it has seen some replies."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from anyorder.core import verdict
from anyorder.core.cases import Call, Case, Trial
from anyorder.core.gate import is_open
from anyorder.core.options import Gate
from anyorder.core.quality import baseline_calls
from anyorder.core.task import Task
from anyorder.core.verdict import OrderEffect

Wanted = list[tuple[Trial[Any], Call]]
Effects = Mapping[str, OrderEffect]

TRIED_FIRST = 8  # cases. If all their calls fail, the rest are not paid for.
FLIP_CHECKS = 24  # calls at most
_CASES_CHECKED = 4  # at most


def _copies_last(trials: Sequence[Trial[Any]]) -> list[Trial[Any]]:
    """So that neither the first cases nor those under a cap are all one case."""
    seen, copy_number = Counter[bytes](), {}
    for trial in trials:
        copy_number[trial] = seen[trial.case.digest]
        seen[trial.case.digest] += 1
    return sorted(trials, key=copy_number.__getitem__)


def _needs_repeats(effects: Effects, gate: Gate) -> bool:
    return any(each.noise_floor and (each.cases_needed or is_open(gate, each)) for each in effects.values())


class Planner:
    def __init__(self, task: Task[Any], cases: Sequence[Case[Any]], seed: int) -> None:
        self._task = task
        self.trials = [Trial(case, task.orders(case)) for case in cases]
        self._costs = {trial: task.cost(trial.case) for trial in self.trials}
        # At random, since a file may be sorted; and by content, so that its order changes nothing.
        self._queue = _copies_last(sorted(self.trials, key=lambda trial: task.draw(trial.case, seed)))
        self._digests = list(dict.fromkeys(trial.case.digest for trial in self._queue))
        self._sampled = set(self._digests[: task.noise_sample(len(self._digests))])

    def cost(self, wanted: Wanted) -> float:
        return sum(self._costs[trial] for trial, _ in wanted)

    def _noise_calls(self, trial: Trial[Any]) -> Sequence[Call]:
        return self._task.noise_calls(trial) if self._task.repeats == 1 else ()

    def _calls(self, trial: Trial[Any], *, with_noise: bool) -> Wanted:
        calls = [(order, k) for k in range(self._task.repeats) for order in dict.fromkeys(trial.orders)]
        return [(trial, call) for call in [*calls, *(self._noise_calls(trial) if with_noise else ())]]

    def _first_calls(self, trial: Trial[Any]) -> Wanted:
        return self._calls(trial, with_noise=trial.case.digest in self._sampled)

    def least(self) -> Wanted:
        """What every run asks."""
        return [each for trial in self._queue for each in self._first_calls(trial)]

    def most(self) -> Wanted:
        """No run asks more, but for `FLIP_CHECKS` calls."""
        wanted = [
            each for trial in self._queue for each in self._calls(trial, with_noise=bool(self._sampled))
        ]
        return wanted + [each for trial in self._queue for each in self._most_of_baseline(trial)]

    def _most_of_baseline(self, trial: Trial[Any]) -> Wanted:
        task = self._task
        further = range(task.repeats, task.votes * len(task.schedule(trial.case))) if task.scores else ()
        return [(trial, (trial.given, repeat)) for repeat in further]

    def second_round(self, effects: Effects, gate: Gate) -> Wanted:
        """For a batch API: all that `more_repeats` and `baseline` may ask, however often they are called."""
        unsure = {trial for trial, _ in self.baseline(effects)}
        will_repeat = self._sampled and _needs_repeats(effects, gate)
        wanted: Wanted = []
        for trial in self._queue:
            is_new = will_repeat and trial.case.digest not in self._sampled
            repeats = [(trial, call) for call in self._noise_calls(trial)] if is_new else []
            wanted += repeats + (self._most_of_baseline(trial) if repeats or trial in unsure else [])
        return wanted

    def batches(self, calls_left: Callable[[], float], looks: Collection[int] = ()) -> Iterator[Wanted]:
        """Of whole cases: a few, and then the rest. A batch also ends at each count of cases in `looks`.

        Under a cap, a batch takes half of the calls left. Retries count too, and a batch cut short is lost.
        """
        batch: Wanted = []
        cost, at_first = 0.0, calls_left()
        for index, trial in enumerate(self._queue):
            calls = self._first_calls(trial)
            were_tried = index == TRIED_FIRST and len(self._queue) > 2 * TRIED_FIRST
            is_full = cost + self.cost(calls) > calls_left() / 2
            if batch and (were_tried or is_full or index in looks) and not self._task.couples_cases:
                yield batch
                batch, cost = [], 0.0
                # Cases from the cache are free, so a run goes on until it has paid for one.
                if calls_left() < min(at_first, self.cost(calls)):
                    return
            batch += calls
            cost += self.cost(calls)
        yield batch

    @property
    def has_asked_all(self) -> bool:
        return all(trial.observations for trial in self._queue)

    def drop_unasked(self) -> None:
        self._queue = [trial for trial in self._queue if trial.observations]
        self._digests = list(dict.fromkeys(trial.case.digest for trial in self._queue))

    def flip_checks(self, effects: Effects) -> Wanted:
        """A few flips could be rare noise. If the same two orders keep their answers, they are not."""
        unsure = [
            name
            for name, effect in effects.items()
            if effect.flip_rate and effect.noise_floor == 0 and effect.verdict != "dependent"
        ]
        if not (unsure and self._task.checks_flips):
            return []
        outputs = self._task.outputs([trial for trial in self.trials if trial.observations])
        flipped = {
            each.trial.case.digest: each
            for name in unsure
            for each in verdict.compare(self._task, self._queue, outputs[name])
            if each.flips > 0
        }
        chosen, wanted = list(flipped.values())[:_CASES_CHECKED], []
        for each in chosen:
            first = 1 + max(repeat for _, (_, repeat) in self._calls(each.trial, with_noise=True))
            repeats = range(first, first + FLIP_CHECKS // 2 // max(2, len(chosen)))
            wanted += [(each.trial, (one.order, k)) for one in each.most_different_orders for k in repeats]
        return wanted

    def more_repeats(self, effects: Effects, gate: Gate) -> Wanted:
        """Where repeats differ and that leaves a verdict or the gate open, twice as many cases get them."""
        if not _needs_repeats(effects, gate):
            return []
        added = set(self._digests[len(self._sampled) : 2 * len(self._sampled)])
        self._sampled |= added
        trials = [trial for trial in self._queue if trial.case.digest in added and trial.observations]
        return [(trial, call) for trial in trials for call in self._noise_calls(trial)]

    def baseline(self, effects: Effects) -> Wanted:
        """As many calls in the given order as a vote over orders took, for each scored case with a repeat.

        Where repeats never differ, one call stands for them all.
        """
        task = self._task
        if not task.scores or not any(each.noise_floor for each in effects.values()):
            return []
        return [
            (trial, call)
            for trial in self._queue
            if any(repeat for _, repeat in trial.observations)
            and task.scores[0].of(trial.case, task.combine(trial.case, trial.answers[:1])) is not None
            for call in baseline_calls(task, trial)
            if call not in trial.every_call
        ]
