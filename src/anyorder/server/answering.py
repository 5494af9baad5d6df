"""Answering several requests as one batch, in which none can fail another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from anyorder.choices import answers
from anyorder.choices.answers import Answer
from anyorder.choices.book import Book
from anyorder.choices.catalogue import METHODS, Method
from anyorder.choices.decider import settings_notes
from anyorder.choices.model_reader import ModelLike, make_reader
from anyorder.choices.rows import Row
from anyorder.choices.settings import Settings
from anyorder.choices.wording import Wording
from anyorder.errors import AnyOrderError, DataError, warn
from anyorder.models.protocol import Model, Prompt, PromptError, Unavailable
from anyorder.reports.progress import Progress, say
from anyorder.server import questions, schema
from anyorder.server.schema import Rejected, Reply, Request

_BYTES_A_TOKEN = 4  # where there is no tokenizer to ask
_HOPELESS = 16  # bytes for each token allowed, past which a text is not worth counting


@dataclass(frozen=True)
class Job:
    """A checked request, with a row for each question that has something to ask."""

    request: Request
    rows: dict[str, Row]


def check_servable(method: Method, settings: Settings) -> None:
    if method.couples_rows(settings):
        raise DataError(
            "With `pride` or --prior batch, an answer would depend on other clients' requests.",
            "use another method, or a prior saved with `decide --save-prior`.",
        )
    if settings.abstain_below is not None:
        raise DataError("The protocol has no way to abstain.", "drop --abstain-below, and use `confidence`.")


class Answerer:
    def __init__(self, model: ModelLike, method: Method, settings: Settings, wording: Wording) -> None:
        self._reader = make_reader(model, wording)
        self._ruler = model if isinstance(model, Model) and model.limits.has_tokenizer else None
        # An option kept in its place would let the order of the keys back in.
        self._settings = replace(settings, detect=False).resolved(scores_text=self._reader.scores_text)
        # Levels are read as they are ordered. Yes and no are read in both orders.
        self._methods = {"choice": method, "score": METHODS["raw"], "noul": METHODS["cyclic"]}
        self.name, self.method = self._reader.info.name, method.name
        for note in settings_notes(self._settings, [method], self._reader):
            warn(note)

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
        if self._ruler and within([size / _HOPELESS for size in sizes]):
            frame, *counted = self._ruler.count_tokens([Prompt(text) for text in ("", *texts)])
            fits = within([count - frame for count in counted])
        else:
            fits = within([size / _BYTES_A_TOKEN for size in sizes])
        if not fits:
            raise schema.too_many_tokens(
                f"A request may hold {schema.MAX_REQUEST_TOKENS:,} tokens, and its state with any one "
                f"question {schema.MAX_QUESTION_TOKENS:,}."
            )

    def prepare(self, request: Request) -> Job:
        """Everything that can be refused without running the model."""
        state = questions.as_text(request.state)
        for name, asked in request.questions.items():
            questions.check(name, asked)
        self._check_tokens([state, *(asked.model_dump_json() for asked in request.questions.values())])
        rows = {}
        for name, asked in request.questions.items():
            try:
                if decision := questions.to_decision(request.state, state, asked):
                    self._reader.check(decision)
                    self._methods[asked.type].check(decision, self._settings)
                    self._methods[asked.type].check_reader([decision], self._settings, self._reader)
                    rows[name] = Row(decision, detect=False)
            except AnyOrderError as error:
                raise Rejected(400, f"Question {name[:80]!r}: {error.cause}") from None
        return Job(request, rows)

    def _together(self, jobs: Sequence[Job]) -> list[Reply]:
        book, rows = Book(self._reader, Progress()), [row for job in jobs for row in job.rows.values()]
        runs = book.run(
            [
                method.plan(mine, self._settings)
                for kind, method in self._methods.items()
                if (mine := [row for row in rows if row.decision.criterion.key == kind])
            ]
        )
        found = {o.row: answers.to_answer(o, book, None) for run in runs for o in run.outcomes}
        return [self._reply(job, {name: found[row] for name, row in job.rows.items()}) for job in jobs]

    def _reply(self, job: Job, found: dict[str, Answer]) -> Reply:
        return Reply(
            model=self.name,
            usage=schema.Usage(
                input_tokens=sum(answer.tokens or 0 for answer in found.values()),
                output_tokens=sum(answer.reads for answer in found.values()),
            ),
            answers={
                name: questions.to_answer(asked, found[name].probabilities if name in found else None)
                for name, asked in job.request.questions.items()
            },
        )

    def answer(self, jobs: Sequence[Job]) -> list[Reply | Rejected]:
        """A batch that fails is halved until the request to blame stands alone."""
        try:
            return list(self._together(jobs))
        except Exception as error:
            # A server behind us that is down would only be waited for again with each half.
            if len(jobs) > 1 and not isinstance(error, Unavailable):
                return self.answer(jobs[: len(jobs) // 2]) + self.answer(jobs[len(jobs) // 2 :])
            if isinstance(error, PromptError):
                return [schema.too_many_tokens(f"The model cannot read this request. {error.cause}")]
            say(f"Error: {error if isinstance(error, AnyOrderError) else repr(error)}")
            return [
                Rejected(
                    503 if isinstance(error, Unavailable) else 500, "The model failed; see the server's log."
                )
            ] * len(jobs)
