"""For a batch API: the requests that an evaluation's methods may make."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from anyorder.choices.evaluation.design import REPEATS, Design, Row
from anyorder.choices.methods.registry import METHODS, Method
from anyorder.choices.methods.run import RowInLayout
from anyorder.choices.methods.settings import LARGE_MENU
from anyorder.choices.readers.base import FailedRead, Read, Vote, Votes
from anyorder.choices.readers.model import ModelReader
from anyorder.choices.readers.wording import Wording
from anyorder.choices.runner import Runner
from anyorder.core.budget import Budget
from anyorder.core.planning import TRIED_FIRST
from anyorder.core.scheduler import Batch, Scheduler
from anyorder.errors import DataError, ModelError, option
from anyorder.models.reply import Reply
from anyorder.models.request import Request

_UNREAD = ModelError("it was not read.", "read it.")
_FRESH = 1000  # sample numbers from here on are no repeat's


def fresh_sample(method: Method, variant: int, repeat: int) -> int:
    """A batch's replies must be cached, so there a fresh run shares nothing by a sample number of its own."""
    return (variant or repeat) and _FRESH + 2 * list(METHODS).index(method.name) + repeat


class _Unread(Exception):
    """A method needs a read that has no reply yet."""


class Foresight:
    """A method runs on the replies so far. If it needs more, it runs on failed reads, which never stop it."""

    def __init__(self, design: Design, runner: Runner, budget: Budget) -> None:
        self._design, self._runner, self._budget = design, runner, budget
        self.begin_round(only_sure=False)

    def begin_round(self, *, only_sure: bool) -> None:
        """With `only_sure`, a method gets no further than its first reads."""
        self._only_sure, self._priors_asked = only_sure, set[tuple[str, int, int, bool]]()

    @cached_property
    def _reader(self) -> ModelReader:
        reader = self._runner.reader
        assert isinstance(reader, ModelReader)  # no other has a batch API
        reader.settle([case.input.canonical.decision for case in self._design.cases[:TRIED_FIRST]])
        return reader

    @cached_property
    def _prior_rows(self) -> dict[tuple[str, int], list[Row]]:
        return self._design.prior_rows()

    def of(self, row: Row, sample: int, method: Method, variant: int, reverse: bool = False) -> list[Request]:
        """The rows that it estimates any prior on go with the first row. Later, one stands for them."""
        first, job = self._prior_rows.get((method.name, variant), []), (method.name, variant, sample, reverse)
        if job in self._priors_asked:
            first = first[:1]
        self._priors_asked.add(job)
        return self._run([*first, row], sample, method, variant, reverse=reverse, prior_rows=len(first))

    def in_wording(self, row: Row, sample: int, method: Method, wording: Wording) -> list[Request]:
        return self._run([row], sample, method, 0, wording=wording)

    def fresh(self, row: Row) -> list[Request]:
        if not any(case.input is row for case in self._design.fresh):
            return []
        return [
            request
            for method in self._design.methods
            for variant, repeat in ((0, 0), (1, 0), (0, 1))
            for request in self._run([row], fresh_sample(method, variant, repeat), method, variant)
        ]

    def baseline(self) -> list[Request]:
        design = self._design
        return [
            request
            for case in design.baseline
            for method in design.methods
            for repeat in range(
                method.averages * method.read_bounds(case.input.canonical, design.settings)[1]
            )
            for request in self._run([case.input], 1 + repeat, METHODS["raw"], 0)
        ]

    def has_noisy_votes(self) -> bool:
        """Whether the repeats of some row are known to differ."""
        for case in self._design.baseline if self._reader.reads_replies else ():
            request, read = self._reader.foresee(case.input.canonical.decision, "text_first")
            replies = self._known([replace(request, sample=k) for k in range(1 + REPEATS)]).values()
            reads = [read(reply) for reply in replies if reply]
            if len({tuple(each.probabilities) for each in reads if isinstance(each, Vote | Votes)}) > 1:
                return True
        return False

    def _known(self, requests: list[Request]) -> dict[Request, Reply | None]:
        assert self._budget.batch_run
        return self._budget.batch_run.known(requests)

    def _run(
        self,
        rows: list[Row],
        sample: int,
        method: Method,
        variant: int,
        *,
        reverse: bool = False,
        prior_rows: int = 0,
        wording: Wording | None = None,
    ) -> list[Request]:
        reader = replace(self._reader, wording=wording) if wording else self._reader
        settings = self._runner.settings
        is_large = any(row.canonical.n > LARGE_MENU and row.canonical.shape == "choice" for row in rows)
        if method.screens(settings) and is_large:
            raise DataError(
                f"`{method.name}` screens a large menu in heats, and each batch could take a day.",
                f"drop {option('batch', True)}, or take votes, with {option('generated_labels', True)}.",
            )
        shown = [row.variant(variant, detect=settings.detect) for row in rows]
        requests: list[Request] = []

        def note(batch: Batch[RowInLayout], *, is_blind: bool) -> list[Read]:
            foreseen = [reader.foresee(each.row.listing(order), each.layout) for each, order in batch]
            requests.extend(own := [replace(request, sample=sample) for request, _ in foreseen])
            if is_blind:
                return [FailedRead.of("error", _UNREAD, len(order)) for _, order in batch]
            known = {} if self._only_sure else self._known(own)
            reads = [read(r) for each, (_, read) in zip(own, foreseen, strict=True) if (r := known.get(each))]
            if len(reads) < len(batch):
                raise _Unread
            return reads

        for is_blind in (False,) if self._only_sure else (False, True):
            plan = method.plan(shown, settings, reverse=reverse, prior_rows=prior_rows)
            with suppress(_Unread):
                Scheduler[RowInLayout, Read]().run([plan], partial(note, is_blind=is_blind))
                break
        return requests
