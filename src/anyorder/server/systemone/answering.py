"""Answering several requests as one batch, in which none can fail another."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from anyorder._version import __version__
from anyorder.choices import answers
from anyorder.choices.datasets.other_fields import as_shown
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.registry import METHODS
from anyorder.choices.methods.settings import Settings
from anyorder.choices.policy import Rules
from anyorder.choices.readers.base import FailedRead
from anyorder.choices.readers.model import ModelLike
from anyorder.choices.runner import Runner, SaidNotes, run_notes
from anyorder.choices.scheduler import ReadCounts
from anyorder.errors import AnyOrderError, DataError
from anyorder.models.model import Model
from anyorder.models.protocol import PromptError, Refused, Unavailable
from anyorder.models.request import Request as ModelRequest
from anyorder.reports.progress import Progress
from anyorder.server import logs
from anyorder.server.bodies import Rejected
from anyorder.server.systemone import questions, schema
from anyorder.server.systemone.schema import Reply, Request

_BYTES_A_TOKEN = 4  # where there is no tokenizer to ask
_HOPELESS = 16  # bytes for each token allowed, past which a text is not worth counting
_REMOTE_CONCURRENCY = 64  # requests at once. The model keeps to its own limit on calls at once.
_DECLINED = ("refused", "filtered")
_MODEL_FAILED = "The model failed on this request; see the server's log."


@dataclass(frozen=True)
class CheckedRequest:
    """A request, with a row for each question that has something to ask."""

    request: Request
    rows: dict[str, CanonicalRow]


def declined(name: str) -> Rejected:
    return Rejected(400, f"The model or its provider declined question {name[:80]!r}.")


def _rejection(name: str, failure: FailedRead) -> Rejected:
    if failure.kind == "too_long":
        return schema.too_many_tokens(f"The model cannot read question {name[:80]!r}: it is too long.")
    if failure.kind == "unseen_text":
        return Rejected(400, f"The model cannot read question {name[:80]!r}: it has no tokens for that text.")
    return declined(name) if failure.kind == "rejected" else Rejected(500, _MODEL_FAILED)


def check_servable(rules: Rules) -> None:
    if rules.shape == "multiple":
        raise DataError(
            "The policy is for several labels, and no question of these protocols takes several.",
            "use it with `anyorder decide` or `ao.Decider.load`; or ask a yes-or-no question for each label.",
        )
    if rules.shape == "scale" and rules.settings.abstain_below is not None:
        raise DataError(
            "The policy abstains on a scale, and a score of these protocols cannot.",
            "evaluate again without --abstain-below.",
        )
    if rules.method.couples_rows(rules.settings):
        raise DataError(
            "With `pride` or --prior batch, an answer would depend on other clients' requests.",
            "use another method; or the policy of such an evaluation, which holds the prior frozen.",
        )


class Answerer:
    def __init__(self, model: ModelLike, rules: Rules) -> None:
        self._rules, method = rules, rules.method
        self._runner = Runner(model, [method], rules.settings, rules.wording, rules.by_reply)
        self._token_counter = model if isinstance(model, Model) and model.limits.has_tokenizer else None
        # Levels are read up and down, and yes and no in both orders, unless a policy says otherwise.
        self._ruled = "score" if rules.shape == "scale" else "choice"
        self._methods = {"choice": METHODS["fast"], "score": METHODS["fast"], "noul": METHODS["cyclic"]}
        self._methods[self._ruled] = method
        reader = self._runner.reader
        self.name, self.method = reader.info.name, method.name
        # A client's cache goes by this, so it must change with whatever changes an answer.
        stored = replace(rules, settings=self._runner.settings).to_dict()
        setup = repr((reader.provenance(), stored, rules.is_measured, __version__))
        self._version = f"{self.name}@{hashlib.sha256(setup.encode()).hexdigest()[:8]}"
        # Only a model on this machine gains from batches. Apart, requests cannot delay or fail each other.
        self.batches = not (reader.info.endpoint or reader.info.engine == "function")
        self.concurrency = 1 if self.batches else _REMOTE_CONCURRENCY
        self._said = SaidNotes()
        self._warn({})

    def _warn(self, notes: dict[str, str]) -> None:
        for note in self._said.new(self._runner.setup_notes() | notes):
            logs.logger.warning("%s", note)

    def _check_tokens(self, texts: list[str]) -> None:
        """`texts` are the state, then the questions."""

        def within(sizes: Sequence[float]) -> bool:
            return (
                sum(sizes) <= schema.MAX_REQUEST_TOKENS
                and sizes[0] + max(sizes[1:]) <= schema.MAX_QUESTION_TOKENS
            )

        sizes = [len(text.encode()) for text in texts]
        if within(sizes):
            return
        if self._token_counter and within([size / _HOPELESS for size in sizes]):
            frame, *counted = self._token_counter.count_tokens(
                [ModelRequest.of(text) for text in ("", *texts)]
            )
            fits = within([count - frame for count in counted])
        else:
            fits = within([size / _BYTES_A_TOKEN for size in sizes])
        if not fits:
            raise schema.too_many_tokens(
                f"A request may hold {schema.MAX_REQUEST_TOKENS:,} tokens, and its state with any one "
                f"question {schema.MAX_QUESTION_TOKENS:,}."
            )

    def prepare(self, request: Request) -> CheckedRequest:
        """Everything that can be refused without running the model."""
        state = as_shown(request.state)
        for name, asked in request.questions.items():
            questions.check(name, asked)
        self._check_tokens([state, *(asked.model_dump_json() for asked in request.questions.values())])
        rows = {}
        for name, asked in request.questions.items():
            try:
                if not (decision := questions.to_decision(state, asked, self._rules)):
                    continue
                if asked.type == self._ruled:
                    decision, notes = self._rules.applied(decision)
                    self._warn(notes)
                [rows[name]] = self._runner.rows(
                    [decision], [self._methods[asked.type]], self._settings(asked.type)
                )
            except AnyOrderError as error:
                raise Rejected(400, f"Question {name[:80]!r}: {error.cause}") from None
        return CheckedRequest(request, rows)

    def _settings(self, kind: str) -> Settings:
        settings = self._runner.settings
        if kind == "choice" == self._ruled:
            return settings
        return self._rules.unfitted(settings).changed(**{"prior": "none"} if kind == "score" else {})

    def _together(self, batch: Sequence[CheckedRequest]) -> list[Reply | Rejected]:
        by_kind = defaultdict(list)
        for each in batch:
            for name, row in each.rows.items():
                by_kind[each.request.questions[name].type].append(row)
        plans = [self._methods[kind].plan(rows, self._settings(kind)) for kind, rows in by_kind.items()]
        counts = ReadCounts(is_one_job=False)  # each request gets the status of its own failure
        runs = self._runner.scheduler(counts).run(plans, Progress())
        self._warn(run_notes(runs, counts))
        outcomes = {id(outcome.row.decision): outcome for run in runs for outcome in run.outcomes}
        return [
            self._reply(each.request, {name: outcomes[id(row.decision)] for name, row in each.rows.items()})
            for each in batch
        ]

    def _reply(self, request: Request, outcomes: dict[str, Outcome]) -> Reply | Rejected:
        """A question that the model declined is left out, for each protocol to report in its own way."""
        failures = {name: outcome.failure for name, outcome in outcomes.items() if outcome.failure}
        for kind, fix in {each.kind: each.fix for each in failures.values()}.items():
            logs.failure(f"A question got no answer ({kind}).", fix)
        for name, failure in failures.items():
            if failure.kind not in _DECLINED:
                return _rejection(name, failure)
        answered = {
            name: answers.to_answer(
                outcome,
                self._settings(request.questions[name].type).abstain_below,
                questions.option_ids(request.questions[name]),
            )
            for name, outcome in outcomes.items()
            if name not in failures
        }
        reads = [read for outcome in outcomes.values() for read in outcome.reads.values()]
        return Reply(
            model=self._version,
            usage=schema.Usage(
                input_tokens=sum(answer.tokens or 0 for answer in answered.values()),
                output_tokens=len(reads),
                reads_with_missing_labels=sum(bool(read.missing) for read in reads),
            ),
            answers={
                name: questions.to_answer(asked, answered.get(name))
                for name, asked in request.questions.items()
                if name not in failures
            },
        )

    def answer(self, batch: Sequence[CheckedRequest]) -> list[Reply | Rejected]:
        """A batch that fails is halved until the request to blame stands alone."""
        try:
            return self._together(batch)
        except Exception as error:
            if len(batch) > 1:
                return self.answer(batch[: len(batch) // 2]) + self.answer(batch[len(batch) // 2 :])
            if isinstance(error, PromptError):
                return [schema.too_many_tokens(f"The model cannot read this request. {error.cause}")]
            if isinstance(error, AnyOrderError):
                logs.failure(f"A request got no answer ({type(error).__name__}).", error.fix)
            else:
                logs.crash(error)
            status = 503 if isinstance(error, Unavailable) else 400 if isinstance(error, Refused) else 500
            return [Rejected(status, _MODEL_FAILED)]
