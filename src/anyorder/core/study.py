"""The one experiment: ask in several orders, repeat enough to tell order from noise, and measure."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Protocol

from anyorder.core import looks
from anyorder.core.ahead import ask_ahead
from anyorder.core.budget import Budget
from anyorder.core.cases import Case, Failure, Input, Observation, Trial, replies_to
from anyorder.core.gate import Evidence
from anyorder.core.options import Gate, RunOptions
from anyorder.core.planning import TRIED_FIRST, Effects, Planner, Wanted
from anyorder.core.quality import Quality, measure_quality
from anyorder.core.task import Task
from anyorder.core.verdict import measure
from anyorder.models.usage import CallLimitReached
from anyorder.reports.progress import Progress, showing


class Sender(Protocol):
    """The I/O of a study."""

    budget: Budget

    def send(self, requests: Sequence[Any], progress: Progress) -> Sequence[Any]:
        """A reply for each request. It raises `CallLimitReached` in place of going over the budget.

        So as not to lose the replies that it has, it may return that error for each of the others.
        """


@dataclass(frozen=True)
class Study(Generic[Input]):
    """`trials` are in the order of the `cases`. They are fewer if it was decided early.

    It is not `complete` if its first cases all failed, or if it was `stopped_by` its budget.
    """

    task: Task[Input]
    cases: Sequence[Case[Input]]
    options: RunOptions
    trials: Sequence[Trial[Input]]
    effects: Effects
    complete: bool = True
    stopped_by: CallLimitReached | None = None

    @cached_property
    def qualities(self) -> list[Quality | None]:
        """One for each of the task's scores."""
        task, is_noisy = self.task, any(each.noise_floor for each in self.effects.values())
        return [
            measure_quality(task, self.trials, s, self.options.seed, is_noisy=is_noisy) for s in task.scores
        ]

    def evidence(self) -> Evidence:
        """Every output, and the first score."""
        grades = [each.grade for each in self.qualities[:1] if each]
        return Evidence(list(self.effects.values()), grades, self.task.unit)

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
    task: Task[Input],
    cases: Sequence[Case[Input]],
    sender: Sender,
    options: RunOptions,
    gate: Gate,
    evidence: Callable[[Study[Input]], Evidence] = Study.evidence,
) -> Study[Input]:
    """`evidence` is what the verdict or the gate will go by, for `until_decided`."""
    planner, budget = Planner(task, cases, options.seed), sender.budget
    planned_looks = looks.planned(len(cases)) if options.until_decided else []

    def ask(wanted: Wanted, *, follow_up: bool = False) -> None:
        # Repeats come in later batches, so that a model that drifts shows it as noise, and not as order.
        for repeat in sorted({repeat for _, (_, repeat) in wanted}):
            batch = [(trial, order) for trial, (order, own) in wanted if own == repeat]
            requests = [task.request(trial.case, order, repeat) for trial, order in batch]
            replies = replies_to(requests, lambda sound: sender.send(sound, progress))
            for (trial, order), reply in zip(batch, replies, strict=True):
                kept = trial.follow_ups if follow_up else trial.observations
                if not isinstance(reply, CallLimitReached):
                    kept[order, repeat] = budget.priced(task.read(trial.case, order, repeat, reply), reply)
            if unasked := [reply for reply in replies if isinstance(reply, CallLimitReached)]:
                raise unasked[0]

    def measured(trials: Sequence[Trial[Input]], level: float) -> Study[Input]:
        return Study(task, cases, options, trials, measure(task, trials, options.seed, level))

    def ask_more(done: Study[Input], stage: str, wanted: Wanted, *, follow_up: bool = False) -> Study[Input]:
        progress.stage(stage, work=planner.cost(wanted))
        ask(wanted, follow_up=follow_up)
        return measured(done.trials, last_level) if wanted else done

    last_level = looks.last_level(planned_looks)
    with showing("calls", visible=options.progress) as progress, budget.enforced():
        try:
            progress.stage("Calling", work=planner.cost(planner.least()))
            batches = planner.batches(budget.calls_left, planned_looks)
            if options.batch:
                batches = iter([ask_ahead(task, sender, planner.least(), is_first=True)])
            for batch in batches:
                ask(batch)
                trials = [trial for trial in planner.trials if trial.observations]
                task.check(trials)
                if len(trials) >= TRIED_FIRST and not any(trial.answers for trial in trials):
                    return replace(measured(trials, last_level), complete=len(trials) == len(cases))
                is_look = len(trials) in planned_looks
                if is_look and looks.is_decided(evidence(measured(trials, looks.LEVEL)), gate, task.margin):
                    planner.drop_unasked()
                    break
            if not planner.has_asked_all:
                raise budget.limit_reached()
            done = measured(trials, last_level)
            done = ask_more(done, "Checking flips", planner.flip_checks(done.effects), follow_up=True)
            ahead = planner.second_round(done.effects, gate) if options.batch else []
            if ask_ahead(task, sender, ahead) != ahead:
                raise budget.limit_reached()
            while wanted := planner.more_repeats(done.effects, gate):
                done = ask_more(done, "Measuring noise", wanted)
            while wanted := planner.baseline(done.effects):
                progress.stage("Voting in one order", work=planner.cost(wanted))
                ask(wanted, follow_up=True)
            return done
        except CallLimitReached as reached:
            trials = [t for t in planner.trials if all((order, 0) in t.observations for order in t.orders)]
            if not (budget.is_limited and trials):
                raise
            task.check(trials)
            return replace(measured(trials, last_level), complete=False, stopped_by=reached)
