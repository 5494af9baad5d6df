"""Really running every method: on the rows, on their other orders, and again with nothing shared."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anyorder.choices.answers import Answer, to_answer
from anyorder.choices.evaluation.examples import UnstableRow, worst_rows
from anyorder.choices.evaluation.picks import Pick, is_right, position_bias, to_pick
from anyorder.choices.evaluation.variants import GIVEN, Variant, Variants, fresh_sample, rotation_count
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.registry import Method
from anyorder.choices.methods.run import Run
from anyorder.choices.readers.base import FailedRead, Reader
from anyorder.choices.runner import Runner, check_answered
from anyorder.choices.scheduler import ReadCounts, ReadScheduler
from anyorder.errors import option
from anyorder.formatting import counted
from anyorder.models.usage import CallLimitReached
from anyorder.orders import Order
from anyorder.reports.progress import Progress
from anyorder.stats import Floats

REPEATS = 3  # further calls of each row in the order given, where the model may be noisy
_BATCH_OPTIONS = 100_000  # summed over the listings of a batch, which is what its memory goes by
_BATCH_ROWS = 32  # at least, to keep a server's connections and a GPU busy


@dataclass(frozen=True)
class Fresh:
    """Runs on a sample. `reference` uses the shared reads, on the same batch so that priors are alike."""

    indices: list[int]
    reference: list[Pick]
    again: list[Pick]
    shuffled: list[Pick]
    seconds: float
    tokens_computed: int | None


@dataclass
class Trial:
    """Every run of one method. Each list of picks has one for every row."""

    method: Method
    answers: list[Answer] = field(default_factory=list)
    picks: dict[Variant, list[Pick]] = field(default_factory=lambda: defaultdict(list))
    reversed_start: list[Pick] = field(default_factory=list)
    repeats: list[list[Pick]] = field(default_factory=list)
    fresh: Fresh | None = None
    failure: FailedRead | None = None  # why the first run without an answer had none
    is_deterministic: bool = False  # known to be, so that any flip is due to the order
    shortlisted_answer: list[bool] = field(default_factory=list)  # for each labelled row with a shortlist
    position_biases: list[Floats] = field(default_factory=list)

    @property
    def given(self) -> list[Pick]:
        return self.picks[GIVEN]

    def runs(self, kind: str) -> list[list[Pick]]:
        return [picks for variant, picks in self.picks.items() if variant.kind == kind]


class _Job(NamedTuple):
    """One method on one order of every row, and the list that takes its picks."""

    trial: Trial
    variant: Variant
    picks: list[Pick]
    reverse: bool = False


def _differ(first: Sequence[Pick], second: Sequence[Pick]) -> bool:
    return any(a.choice != b.choice for a, b in zip(first, second, strict=True) if not (a.failed or b.failed))


def _repeats_exactly(first: Sequence[Pick], second: Sequence[Pick]) -> bool:
    """Votes cannot show it: a model that samples often gives the same one twice. Nor can a failure."""
    return all(
        not (a.voted or b.failed) and (a.choice, a.confidence) == (b.choice, b.confidence)
        for a, b in zip(first, second, strict=True)
        if not a.failed
    )


def _rotations(rows: Iterable[CanonicalRow]) -> set[Order]:
    """Of the orders in which one row was given. `pride` reads no others."""
    return {order for row in {row.given: row for row in rows}.values() for order in row.rotations(row.given)}


class Trials:
    """Works through the rows in bounded batches. The results do not depend on where a batch ends."""

    def __init__(self, rows: list[CanonicalRow], runner: Runner, shuffles: int, progress: Progress) -> None:
        self.rows = rows
        self.settings = runner.settings
        self.variants = Variants(rows, shuffles, self.settings)
        self.trials = [Trial(method) for method in runner.methods]
        self.counts = ReadCounts()
        self.shared_reads = self.shared_reads_with_missing_labels = 0
        self.examples: list[UnstableRow] = []
        self.notes: dict[str, None] = {}
        self._unanswered: dict[int, Outcome] = {}  # by some method, since the last check
        self._runner = runner
        self._progress = progress

    def run(self, fresh: int) -> None:
        sample = fresh_sample(self.rows, fresh, self.settings.seed)
        reruns = [2 * self._typical_reads([trial], sample) for trial in self.trials]
        self._progress.stage("Reading", work=sum(map(self._shared_reads, self.rows)), later=sum(reruns))
        scheduler = self._scheduler(self._runner.reader)
        self._run_shared(scheduler, sample)
        self.shared_reads, self.shared_reads_with_missing_labels = self.counts.reads, self.counts.missing
        if not sample:
            self._note_determinism()
            return
        try:
            self._rerun(sample, reruns, scheduler)
        except CallLimitReached as error:
            raise CallLimitReached(
                f"{error.cause} It was rerunning {counted(len(sample), 'row')} to measure noise, which every "
                "run pays for again, so running it again may not get further.",
                f"raise {option('max_calls')}, or lower {option('fresh')}.",
            ) from None

    def _rerun(self, sample: list[int], reruns: Sequence[float], scheduler: ReadScheduler) -> None:
        for index, trial in enumerate(self.trials):
            later = sum(reruns[index + 1 :])
            self._progress.stage(f"Rerunning {trial.method.name}", work=reruns[index], later=later)
            trial.fresh = self._fresh(trial.method, sample, scheduler)
        self._note_determinism()
        self._repeat()

    def _note_determinism(self) -> None:
        for trial in self.trials if self._runner.reader.info.device else ():
            # A local model is greedy, but rounding differs from batch to batch, which can tip a near tie.
            trial.is_deterministic = not (trial.fresh and _differ(trial.fresh.reference, trial.fresh.again))

    def _scheduler(self, reader: Reader) -> ReadScheduler:
        return self._runner.scheduler(self.counts, reader)

    def _typical_reads(self, trials: Sequence[Trial], indices: Sequence[int]) -> float:
        return sum(trial.method.typical_reads(self.rows[i].n) for trial in trials for i in indices)

    def _shared_reads(self, row: CanonicalRow) -> float:
        """Distinct listings of one row, were each run to draw its own at random."""
        orders, methods = 1 + len(self.variants.shuffles), self._runner.methods
        asked = sum(
            method.typical_reads(row.n) * (2 if method.invariant else orders)
            for method in methods
            if not method.always_couples or len(methods) == 1  # its reads are mostly those of the others
        )
        if self.variants.rotations and not any(m.averages and not m.invariant for m in methods):
            asked += 0 if all(method.invariant for method in methods) else rotation_count(row)
        possible = math.factorial(min(row.n, 12))
        return max(min(orders, possible), -possible * math.expm1(-asked / possible))

    def _shared_jobs(self) -> list[_Job]:
        jobs = []
        for trial in self.trials:
            rotations = () if trial.method.invariant else self.variants.rotations
            for variant in (GIVEN, *self.variants.shuffles, *rotations):
                jobs.append(_Job(trial, variant, trial.picks[variant]))
            if trial.method.invariant:
                jobs.append(_Job(trial, GIVEN, trial.reversed_start, reverse=True))
        return jobs

    def _batches(self, jobs: Sequence[_Job]) -> Iterator[range]:
        start, size = 0, 0.0
        for index, row in enumerate(self.rows if jobs else ()):
            size += row.n * (self._shared_reads(row) + len(jobs))
            if index + 1 == len(self.rows) or (size >= _BATCH_OPTIONS and index + 1 - start >= _BATCH_ROWS):
                yield range(start, index + 1)
                start, size = index + 1, 0.0

    def _split(self, jobs: Sequence[_Job]) -> tuple[list[_Job], list[_Job]]:
        """Those that can work in batches, and those that estimate a prior over all the rows."""
        return (
            [job for job in jobs if not job.trial.method.couples_rows(self.settings)],
            [job for job in jobs if job.trial.method.couples_rows(self.settings)],
        )

    def _run_shared(self, scheduler: ReadScheduler, sample: Sequence[int]) -> None:
        """A method with a prior comes last, one order at a time, and finds most of its reads made."""
        batched, coupled = self._split(self._shared_jobs())
        sampled = {self.rows[index].key for index in sample}  # the fresh run compares with their reads
        keeps_all_reads = any(job.trial.method.averages for job in coupled)
        for batch in self._batches(batched):
            runs = self._run_batch(batched, batch, scheduler)
            self._check_answered()
            self.examples = worst_rows(self.rows, batch, scheduler, self.examples)
            for k, row in enumerate(self.rows[index] for index in batch):
                if not keeps_all_reads and row.key not in sampled:
                    scheduler.forget(
                        row, but=_rotations(run.outcomes[k].row for run in runs) if coupled else ()
                    )
        everything = range(len(self.rows))
        for job in coupled:
            self._run_batch([job], everything, scheduler)
        self._check_answered()
        if keeps_all_reads or not batched:
            self.examples = worst_rows(self.rows, everything, scheduler)

    def _run_batch(self, jobs: Sequence[_Job], batch: range, scheduler: ReadScheduler) -> list[Run]:
        rows = {variant: self.variants.rows_in(variant, batch) for variant in {job.variant for job in jobs}}
        runs = scheduler.run(
            [job.trial.method.plan(rows[job.variant], self.settings, reverse=job.reverse) for job in jobs],
            self._progress,
        )
        for job, run in zip(jobs, runs, strict=True):
            job.picks.extend(self._picks(run))
            job.trial.failure = job.trial.failure or next(
                (o.failure for o in run.outcomes if o.failure), None
            )
            if job.picks is job.trial.given:
                self._keep_answers(job.trial, run, batch)
        return runs

    def _check_answered(self) -> None:
        """One failed reply is only counted. A row that gets no answer in any order stops the run."""
        runs = [picks for trial in self.trials for picks in trial.picks.values() if picks]
        if not self.settings.skip_bad:
            check_answered(
                outcome
                for index, outcome in self._unanswered.items()
                if all(run[index].failed for run in runs)
            )
        self._unanswered.clear()

    def _picks(self, run: Run) -> list[Pick]:
        return [to_pick(outcome, self.settings.abstain_below) for outcome in run.outcomes]

    def _keep_answers(self, trial: Trial, run: Run, batch: range) -> None:
        self.notes.update(dict.fromkeys(run.notes))
        for index, outcome in zip(batch, run.outcomes, strict=True):
            if outcome.failure:
                self._unanswered[index] = outcome
            trial.answers.append(to_answer(outcome, self.settings.abstain_below))
            if outcome.shortlist and outcome.row.answer is not None:
                trial.shortlisted_answer.append(any(is_right(outcome, k) for k in outcome.shortlist))
            if trial.method.visits_all_positions and (bias := position_bias(outcome)) is not None:
                trial.position_biases.append(bias)

    def _fresh(self, method: Method, sample: list[int], shared: ReadScheduler) -> Fresh:
        reader = self._runner.reader

        def run(variant: Variant, scheduler: ReadScheduler) -> list[Pick]:
            [done] = scheduler.run(
                [method.plan(self.variants.rows_in(variant, sample), self.settings)], self._progress
            )
            return self._picks(done)

        reference = run(GIVEN, shared)
        before, started = reader.tokens_computed, time.perf_counter()
        again = run(GIVEN, self._scheduler(reader.fresh()))
        seconds, after = time.perf_counter() - started, reader.tokens_computed
        shuffled = run(self.variants.shuffles[0], self._scheduler(reader.fresh()))
        computed = None if before is None or after is None else after - before
        return Fresh(sample, reference, again, shuffled, seconds, computed)

    def _run_apart(self, jobs: Sequence[_Job], reader: Reader) -> None:
        """With reads of their own. There are few for each row, so a method with a prior may keep them all."""
        batched, coupled = self._split(jobs)
        scheduler = self._scheduler(reader)
        for batch in self._batches(batched):
            self._run_batch(batched, batch, scheduler if coupled else self._scheduler(reader))
        for job in coupled:
            self._run_batch([job], range(len(self.rows)), scheduler)

    def _repeat(self) -> None:
        """Calls every row again in the order given, for each method whose flips might be noise."""
        flipping = [t for t in self.trials if any(_differ(t.given, picks) for picks in t.runs("shuffle"))]
        for sample in range(1, 1 + REPEATS):
            unsure = [trial for trial in flipping if not trial.is_deterministic]
            if not unsure:
                return
            self._progress.stage("Measuring noise", work=self._typical_reads(unsure, range(len(self.rows))))
            jobs = [_Job(trial, GIVEN, []) for trial in unsure]
            self._run_apart(jobs, self._runner.reader.sampled(sample))
            for trial, _, picks, _ in jobs:
                trial.repeats.append(picks)
                trial.is_deterministic = all(_repeats_exactly(trial.given, each) for each in trial.repeats)
