"""The study of a function, as a task."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anyorder.core import verdict
from anyorder.core.cases import Call, Case, Failure, Observation, Trial, clusters_of
from anyorder.core.task import Obstacle, Score, Task
from anyorder.equivariance.calling import Values, attempt, own_containers
from anyorder.equivariance.roles import Invariant, is_plain
from anyorder.equivariance.sets import Move
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.compare import Raised
from anyorder.errors import AnyOrderError, brief
from anyorder.formatting import shortened
from anyorder.functions.ambiguity.outputs import check_citations, check_study
from anyorder.functions.declaration import SetDeclaration
from anyorder.functions.order_proof import consensus
from anyorder.functions.order_proof.voting import without_reasoning
from anyorder.functions.results import CallResult, outcomes, read_result
from anyorder.functions.sensitivity.cases import FunctionCase
from anyorder.functions.sensitivity.distances import Distance, Gap, Measure, measures_of
from anyorder.orders import Order

ScoreFunction = Callable[[Any, Mapping[str, Any]], Any]


class FunctionCall(NamedTuple):
    """The task's request. Its reply is a `CallResult`."""

    case: FunctionCase
    order: Order
    repeat: int

    @property
    def move(self) -> Move:
        return self.case.call.move_of(self.order)

    def arguments(self) -> Values:
        as_order_proof = bool(self.case.schedule) and self.order != self.case.orders[0]
        moved: Values = own_containers(self.case.call.moved(self.move, sort_neighbours=as_order_proof))
        return moved

    def result(self, returned: Any) -> CallResult:
        return read_result(self.case.call, self.move, returned)

    def check(self, answer: CallResult, first: CallResult) -> None:
        """An output that is misdeclared, or cannot be compared with the case's `first`, stops the run."""
        call = self.case.call
        # Without a score, only what is compared matters, and `by` may have removed the citations.
        check_citations(call, answer.values if self.case.schedule else answer.compared)
        for name, role in call.declared.roles.items():
            outcomes([first.compared[name], answer.compared[name]], role, call.sets)


def _failure(error: BaseException) -> Failure:
    if isinstance(error, AnyOrderError):
        return Failure.of("error", error)
    cause = shortened(f"{type(error).__name__}: {error}", 300).rstrip(".: ")
    return Failure("exception", f"{cause}.", "mend its cause, and run it again.")


def affordable_repeats(cases: Sequence[Case[FunctionCase]], repeats: int, max_calls: int | None) -> int:
    """The most that leave room for every case, and for the fair baseline."""

    def calls(count: int) -> int:
        return sum(count * len(c.input.orders) + max(0, len(c.input.schedule) - count) for c in cases)

    return next((count for count in range(repeats, 1, -1) if calls(count) <= (max_calls or math.inf)), 1)


class FunctionTask(Task[FunctionCase]):
    """`score_errors` holds, by case, why the user's score gave no number."""

    def __init__(
        self, declared: SetDeclaration, score: ScoreFunction | None, repeats: int, margin: float
    ) -> None:
        self.declared, self.repeats, self.margin = declared, repeats, margin
        self.score_errors: dict[str, str] = {}
        self.scores = [Score("Score", self._scorer(score))] if score else []

    def orders(self, case: Case[FunctionCase]) -> Sequence[Order]:
        return case.input.orders

    def request(self, case: Case[FunctionCase], order: Order, repeat: int) -> FunctionCall:
        return FunctionCall(case.input, order, repeat)

    def read(self, case: Case[FunctionCase], order: Order, repeat: int, reply: CallResult) -> Observation:
        if reply.failure is not None:
            return Observation(order, repeat, failure=_failure(reply.failure), detail=reply)
        outputs = {
            name: without_reasoning(value) if is_plain(self.declared.roles[name]) else value
            for name, value in reply.compared.items()
        }
        return Observation(order, repeat, outputs, detail=reply)

    def outputs(self, trials: Sequence[Trial[FunctionCase]]) -> dict[str, Measure]:
        return {
            measure.title: measure
            for name, role in self.declared.roles.items()
            for measure in measures_of(name, role, values_of(name, trials))
        }

    def noise_sample(self, cases: int) -> int:
        return cases

    def noise_calls(self, trial: Trial[FunctionCase]) -> Sequence[Call]:
        """One order again. Cases differ in which."""
        return [(trial.orders[trial.case.input.index % len(trial.orders)], 1)]

    def check(self, trials: Sequence[Trial[FunctionCase]]) -> None:
        cases = []
        for trial in trials:
            call = trial.case.input.call
            if results := {each.order: each.detail.result for each in trial.answers}:
                cases.append((call, [(call.move_of(order), result) for order, result in results.items()]))
        check_study(cases)

    def obstacle(self, name: str, trials: Sequence[Trial[FunctionCase]]) -> Obstacle | None:
        """One output for every case is what a fallback gives. One element for every case is an answer."""
        measure = self.outputs(trials)[name]
        role, values = measure.role, values_of(measure.key, trials)
        if len({trial.case.digest for trial in trials if trial.answers}) < 2:
            return None
        if isinstance(role, Invariant):
            sets = trials[0].case.input.call.sets
            is_constant = all(outcomes([values[0], value], role, sets) == [0, 0] for value in values)
        else:
            entries = set(map(repr, containers.leaves(values)))
            is_constant = entries <= {"-1"} if role._naming() else len(entries) <= 1
        if is_constant:
            return Obstacle("constant", f"it was {brief(values[0])} in every case, which proves nothing")
        return self._guessed_numbers(Gap(**vars(measure)), trials) if isinstance(measure, Distance) else None

    def _guessed_numbers(self, gap: Gap, trials: Sequence[Trial[FunctionCase]]) -> Obstacle | None:
        """Whether repeats of one case are as far apart as any two of its numbers."""
        compared = verdict.compare(self, trials, gap)
        gaps = np.array([each.noise if np.isfinite(each.distances).all() else np.nan for each in compared])
        [noise] = clusters_of([trial.case for trial in trials], seed=0).means([gaps])
        if not (noise and noise.value):
            return None
        guessing = gap.guessing_noise(trials[0].case, values_of(gap.key, trials))
        if not verdict.may_be_guessing(noise.value, noise.interval, guessing):
            return None
        apart = f"differ by {noise.value:.3g}, and any two of its numbers by {guessing:.3g}"
        return Obstacle("noise", f"it may be guessing, since repeats {apart}")

    def schedule(self, case: Case[FunctionCase]) -> Sequence[Order]:
        return case.input.schedule

    def is_enough(self, case: Case[FunctionCase], calls: Sequence[Observation]) -> bool:
        return consensus.is_enough(case.input.call, [each.detail for each in calls])

    def combine(self, case: Case[FunctionCase], calls: Sequence[Observation]) -> Any:
        """What `order_proof` returns from these very calls."""
        if all(each.failure for each in calls):
            return None
        call = case.input.call
        return consensus.combine(call, call.move_of(case.input.schedule[0]), [c.detail for c in calls]).value

    def _scorer(self, score: ScoreFunction) -> Callable[[Case[FunctionCase], Any], float | None]:
        # A score may be costly, so each result gets one. The result is kept, so that its id stays its own.
        known: dict[tuple[str, int], tuple[Any, Any]] = {}

        def scored(case: Case[FunctionCase], result: Any) -> float | None:
            if result is None:
                return None
            if (key := (case.id, id(result))) not in known:
                known[key] = result, attempt(score, result, case.input.record)
            _, value = known[key]
            if hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0 and math.isfinite(value):
                return float(value)
            # The calls are paid for, so the rest is still reported.
            said = (
                f"raised {value!r}" if isinstance(value, Raised) else f"returned {brief(value)}, not a number"
            )
            self.score_errors.setdefault(case.id, said)
            return None

        return scored


def values_of(name: str, trials: Sequence[Trial[FunctionCase]]) -> list[Any]:
    return [answer.outputs[name] for trial in trials for answer in trial.answers]
