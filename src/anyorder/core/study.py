"""The one experiment: ask in several orders, repeat enough to tell order from noise, and measure."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol

from anyorder.core.cases import Case, Failure, Input, Observation, Trial
from anyorder.core.options import Gate, RunOptions
from anyorder.core.planning import TRIED_FIRST, Effects, Planner, Wanted
from anyorder.core.quality import Quality, measure_quality
from anyorder.core.task import Task
from anyorder.core.verdict import measure
from anyorder.models.usage import CallLimitReached
from anyorder.reports.progress import Progress, showing


class Sender(Protocol):
    """The I/O of a study."""

    @property
    def spent(self) -> int:
        """The calls paid for so far. Those from the cache are free."""

    def send(self, requests: Sequence[Any], progress: Progress) -> Sequence[Any]:
        """A reply for each request. It raises `CallLimitReached` in place of going over `max_calls`.

        So as not to lose the replies that it has, it may return that error for each of the others.
        """


@dataclass(frozen=True)
class Study(Generic[Input]):
    """`trials` are in the order of the `cases`. `qualities` has one for each of the task's scores.

    It is not `complete` if the cap on calls ended it, or if its first cases all failed.
    It is `resumable` unless a second run under the same cap would stop at the same call.
    """

    task: Task[Input]
    cases: Sequence[Case[Input]]
    options: RunOptions
    trials: Sequence[Trial[Input]]
    effects: Effects
    qualities: Sequence[Quality | None]
    complete: bool
    resumable: bool = True

    @property
    def observations(self) -> list[tuple[Case[Input], Observation]]:
        return [(trial.case, each) for trial in self.trials for each in trial.every_call.values()]

    @property
    def has_answers(self) -> bool:
        return any(trial.answers for trial in self.trials)

    @property
    def failures(self) -> list[tuple[Case[Input], Failure]]:
        """Those of the commonest kind first."""
        failed = [(case, each.failure) for case, each in self.observations if each.failure]
        counts = Counter(failure.kind for _, failure in failed)
        return sorted(failed, key=lambda each: -counts[each[1].kind])


def study(
    task: Task[Input], cases: Sequence[Case[Input]], sender: Sender, options: RunOptions, gate: Gate
) -> Study[Input]:
    planner, trials = Planner(task, cases, options.seed), list[Trial[Input]]()
    effects: Effects = {}

    def ask(wanted: Wanted, *, follow_up: bool = False) -> None:
        # Repeats come in later batches, so that a model that drifts shows it as noise, and not as order.
        for repeat in sorted({repeat for _, (_, repeat) in wanted}):
            batch = [(trial, order) for trial, (order, own) in wanted if own == repeat]
            requests = [task.request(trial.case, order, repeat) for trial, order in batch]
            replies = sender.send([each for each in requests if not isinstance(each, Failure)], progress)
            in_turn = iter(replies)
            for (trial, order), request in zip(batch, requests, strict=True):
                reply = request if isinstance(request, Failure) else next(in_turn)
                kept = trial.follow_ups if follow_up else trial.observations
                if not isinstance(reply, CallLimitReached):
                    kept[order, repeat] = task.read(trial.case, order, repeat, reply)
            if unasked := [reply for reply in replies if isinstance(reply, CallLimitReached)]:
                raise unasked[0]

    def ask_more(stage: str, wanted: Wanted, *, follow_up: bool = False) -> Effects:
        progress.stage(stage, work=planner.cost(wanted))
        ask(wanted, follow_up=follow_up)
        return measure(task, trials, options.seed) if wanted else effects

    with showing("calls", visible=options.progress) as progress:
        try:
            progress.stage("Calling", work=planner.cost(planner.least()))
            for batch in planner.batches(lambda: (options.max_calls or math.inf) - sender.spent):
                ask(batch)
                trials = [trial for trial in planner.trials if trial.observations]
                task.check(trials)
                if len(trials) >= TRIED_FIRST and not any(trial.answers for trial in trials):
                    break
            effects = measure(task, trials, options.seed)
            if complete := len(trials) == len(cases):
                effects = ask_more("Checking flips", planner.flip_checks(effects), follow_up=True)
                while wanted := planner.more_repeats(effects, gate):
                    effects = ask_more("Measuring noise", wanted)
                while wanted := planner.baseline(effects):
                    progress.stage("Voting in one order", work=planner.cost(wanted))
                    ask(wanted, follow_up=True)
        except CallLimitReached:
            trials = [t for t in planner.trials if all((order, 0) in t.observations for order in t.orders)]
            if not (options.max_calls and trials):
                raise
            task.check(trials)
            effects, complete = measure(task, trials, options.seed), False

    is_noisy = any(each.noise_floor for each in effects.values())
    qualities = [measure_quality(task, trials, each, options.seed, is_noisy=is_noisy) for each in task.scores]
    return Study(task, cases, options, trials, effects, qualities, complete)
