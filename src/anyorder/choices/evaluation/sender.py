"""The I/O of an evaluation: it runs the methods' plans over the reader."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from anyorder.choices.answers import Answer, to_answer
from anyorder.choices.evaluation import costs
from anyorder.choices.evaluation.ahead import Foresight, fresh_sample
from anyorder.choices.evaluation.design import Design, Row
from anyorder.choices.evaluation.task import Request, Result, Results
from anyorder.choices.methods import pride
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.registry import Method
from anyorder.choices.methods.run import Run
from anyorder.choices.methods.stopping import early_ends
from anyorder.choices.runner import Runner, check_answered
from anyorder.choices.scheduler import ReadCounts, ReadScheduler
from anyorder.core.budget import Budget
from anyorder.models.request import Request as ModelRequest
from anyorder.models.usage import Meter, Usage
from anyorder.reports.progress import Progress
from anyorder.stats import Floats

_BATCH_OPTIONS = 100_000  # summed over the listings of a batch, which is what its memory goes by
_BATCH_ROWS = 32  # at least, to keep a server's connections and a GPU busy
_PROBES = 30  # calls kept for learning which model a server has, and what it accepts


@dataclass
class AsGiven:
    """One method on one row as given. `others` are its rotations; or, if it is order-proof, another start.

    `early` has each answer at which a stopping rule could end, with the evidence for it.
    `frozen` is the answer once a policy holds the run's prior. It differs on the rows that `pride` rotates.
    """

    answer: Answer
    frozen: Answer
    result: Result
    is_shortlisted: bool | None  # the right option, where there is a shortlist
    position_bias: Floats | None
    early: list[tuple[float, Answer]]
    others: list[Result] = field(default_factory=list)


class _Job(NamedTuple):
    method: Method
    variant: int
    reverse: bool = False


def _jobs(request: Request, design: Design) -> Iterator[_Job]:
    row = request.row
    for method in request.methods:
        yield _Job(method, request.variant)
        if request.variant or request.repeat or not design.is_named:
            continue
        if method.invariant:
            yield _Job(method, 0, reverse=True)
        else:
            yield from (_Job(method, len(row.orders) + k) for k in range(len(row.rotations)))


class MethodSender:
    """Works through the rows in bounded batches. The results do not depend on where a batch ends."""

    def __init__(self, design: Design, runner: Runner, before: Usage) -> None:
        self.runner, self._design = runner, design
        model = runner.reader.model
        meter = model.meter if model else Meter(runner.reader.info.name)
        self.budget = Budget(meter, design.options, before, model)
        self.foresight = Foresight(design, runner, self.budget)
        self.counts = ReadCounts(meter=None if model else self.budget.meter)
        self.as_given: dict[Row, dict[str, AsGiven]] = defaultdict(dict)
        self.notes: dict[str, None] = {}
        self.priors: dict[str, dict[str, Any]] = {}  # by method, for the rows as given
        self.shared_reads = self.shared_reads_with_missing_labels = 0
        self.scheduler = cache(self._scheduler_of)
        self._prior_rows = design.prior_rows()
        needed_again = (*self._prior_rows.values(), [case.input for case in design.fresh])
        self._kept = {row.canonical.key for rows in needed_again for row in rows}

    def _scheduler_of(self, repeat: int) -> ReadScheduler:
        return self.runner.scheduler(self.counts, self.runner.reader.sampled(repeat) if repeat else None)

    def foresee(self, requests: Sequence[Request], *, only_sure: bool) -> list[list[ModelRequest]]:
        """The fresh calls go along, and so does the fair baseline once it is known to be needed."""
        ahead, found = self.foresight, []
        ahead.begin_round(only_sure=only_sure)
        for request in requests:
            jobs = _jobs(request, self._design)
            own = [each for job in jobs for each in ahead.of(request.row, request.repeat, *job)]
            found.append(own if request.variant or request.repeat else own + ahead.fresh(request.row))
        if not only_sure and ahead.has_noisy_votes():
            found[-1] += ahead.baseline()
        return found

    @property
    def spare(self) -> float:
        """What is left of the allowance. Cached reads count too, so that a second run gives the same."""
        return self._design.allowance - _PROBES - self.counts.reads

    def send(self, requests: Sequence[Request], progress: Progress) -> list[Results]:
        """The requests are all of one repeat."""
        repeat, results = requests[0].repeat, defaultdict[tuple[Row, int], Results](dict)
        reads, missing = self.counts.reads, self.counts.missing
        for batch in self._batches(requests):
            outcomes = self._run(batch, self.scheduler(repeat), progress)
            for job, row, outcome, run in outcomes:
                result = Result.of(outcome, row.canonical, self._design.settings.abstain_below)
                if job.reverse or job.variant >= len(row.orders):
                    self.as_given[row][job.method.name].others.append(result)
                    continue
                results[row, job.variant][job.method.name] = result
                if not (job.variant or repeat):
                    self.as_given[row][job.method.name] = self._as_given(job.method, run, outcome, result)
            if not self._design.settings.skip_bad:  # a failed reply is only counted, but this is a bad row
                unseen = {
                    row: o for _, row, o, _ in outcomes if o.failure and o.failure.kind == "unseen_text"
                }
                check_answered(unseen.values())
        if not repeat:
            self.shared_reads += self.counts.reads - reads
            self.shared_reads_with_missing_labels += self.counts.missing - missing
        return [results[request.row, request.variant] for request in requests]

    def _batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        """Of whole rows. A batch prior needs the reads of all of them."""
        by_row = defaultdict(list)
        for request in requests:
            by_row[request.row].append(request)
        batch: list[Request] = []
        rows, size = 0, 0.0
        for row, own in by_row.items():
            if size >= _BATCH_OPTIONS and rows >= _BATCH_ROWS and self._design.settings.prior != "batch":
                yield batch
                batch, rows, size = [], 0, 0.0
            batch += own
            rows += 1
            runs = sum(1 for request in own for _ in _jobs(request, self._design))
            size += row.canonical.n * (costs.typical_reads(row, self._design) + runs)
        yield batch

    def _run(
        self, batch: Sequence[Request], scheduler: ReadScheduler, progress: Progress
    ) -> list[tuple[_Job, Row, Outcome, Run]]:
        """A method with a prior also gets the rows to estimate it on, so every batch has the same prior."""
        settings, asked = self.runner.settings, defaultdict(list)
        for request in batch:
            for job in _jobs(request, self._design):
                asked[job].append(request.row)
        variant = cache(lambda row, number: row.variant(number, detect=settings.detect))
        taken, plans = [], []
        for job, rows in asked.items():
            first = self._prior_rows.get((job.method.name, job.variant), [])
            taken.append(list(dict.fromkeys([*first, *rows])))
            shown = [variant(row, job.variant) for row in taken[-1]]
            plans.append(job.method.plan(shown, settings, reverse=job.reverse, prior_rows=len(first)))
        outcomes = []
        for job, rows, run in zip(asked, taken, scheduler.run(plans, progress), strict=True):
            by_row = dict(zip(rows, run.outcomes, strict=True))
            outcomes += [(job, row, by_row[row], run) for row in asked[job]]
            if not (job.variant or job.reverse):
                self.priors.setdefault(job.method.name, run.frozen_priors)
            self.notes |= dict.fromkeys(() if job.variant or job.reverse else run.notes)
        for request in batch:
            if request.row.canonical.key not in self._kept:
                scheduler.forget(request.row.canonical)
        return outcomes

    def _as_given(self, method: Method, run: Run, outcome: Outcome, result: Result) -> AsGiven:
        threshold = run.settings.abstain_below
        stops = self._design.tolerance and method is self._design.main_method
        answer = to_answer(outcome, threshold)
        return AsGiven(
            answer,
            to_answer(pride.as_frozen(run, outcome), threshold) if method.estimates_on else answer,
            result,
            any(map(outcome.row.is_right, outcome.shortlist)) if outcome.shortlist else None,
            outcome.position_bias() if method.visits_all_positions else None,
            [(value, to_answer(each, threshold)) for value, each in early_ends(run, outcome)]
            if stops
            else [],
        )


class FreshSender:
    """Runs each method alone, with nothing shared or cached. Only the first call of a row has been paid for.

    `seconds` and `tokens_computed` are for one row, in each method's repeat.
    """

    def __init__(self, shared: MethodSender) -> None:
        self._shared, self.budget = shared, shared.budget
        self.seconds: dict[str, float] = {}
        self.tokens_computed: dict[str, float] = {}

    def foresee(self, requests: Sequence[Request], *, only_sure: bool) -> list[list[ModelRequest]]:
        return [[] for _ in requests]  # they went with the main study's

    def send(self, requests: Sequence[Request], progress: Progress) -> list[Results]:
        results: list[Results] = [{} for _ in requests]
        for method in requests[0].methods:
            for variant in sorted({request.variant for request in requests}):
                indices = [index for index, request in enumerate(requests) if request.variant == variant]
                found = self._run(method, [requests[index] for index in indices], progress)
                for index, result in zip(indices, found, strict=True):
                    results[index][method.name] = result
        return results

    def _run(self, method: Method, requests: Sequence[Request], progress: Progress) -> list[Result]:
        shared, (_, variant, repeat, _) = self._shared, requests[0]
        reader, settings = shared.runner.reader, shared.runner.settings
        rows = [request.row for request in requests]
        plan = method.plan([row.variant(variant, detect=settings.detect) for row in rows], settings)
        is_fresh, in_batch = variant or repeat, self.budget.batch_run
        scheduler = shared.scheduler(fresh_sample(method, variant, repeat))
        if is_fresh and not in_batch:
            scheduler = shared.runner.scheduler(shared.counts, reader.fresh())
        computed, started = reader.tokens_computed, time.perf_counter()
        [run] = scheduler.run([plan], progress)
        if repeat and not in_batch:
            self.seconds[method.name] = (time.perf_counter() - started) / len(rows)
            if computed is not None:
                self.tokens_computed[method.name] = ((reader.tokens_computed or 0) - computed) / len(rows)
        outcomes = zip(rows, run.outcomes, strict=True)
        return [Result.of(outcome, row.canonical, settings.abstain_below) for row, outcome in outcomes]
