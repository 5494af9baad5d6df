"""A System One server. It answers typed questions, not prompts, so it is a reader and no Model."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder.errors import ModelError, brief
from anyorder.models.cache.entries import EntryKind
from anyorder.models.cache.identity import Signature
from anyorder.models.cache.keys import REMOTE_VALUES_VERSION, fingerprint, request_settings, sample_key
from anyorder.models.cache.results import Done, ResultCache
from anyorder.models.cache.server_identity import ServerIdentity
from anyorder.models.concurrency import run_concurrently
from anyorder.models.protocol import ModelInfo, PromptError, Refused, RequestFailed
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Usage

_REQUEST_BYTES = 60_000  # a request may hold 64k tokens, half of them in its state; none is under a byte
_ROUTE = "/v1/systemone"
_TWO_DECIMALS = 0.05  # added to a probe's probabilities, so that rounding a small one is no large change
_USUAL_LIMIT = 64  # questions in a request, where a server has a limit

# The probabilities by position with the question's share of the tokens, or why there are none.
_Result = tuple[list[float], int] | RequestFailed
_READS = EntryKind[_Result](
    "reads", lambda read: read, lambda value: (value[0], value[1]), lambda read: isinstance(read, tuple)
)


@dataclass(frozen=True)
class Question:
    """As the protocol writes it: a choice or a score, whose `criteria` are in the order to show."""

    state: Any
    body: dict[str, Any]
    sample: int = 0  # equal questions are asked once, unless this differs

    @property
    def names(self) -> list[str]:
        criteria = self.body["criteria"]
        return list(criteria) if isinstance(criteria, dict) else [str(k) for k in range(len(criteria))]


_PROBE = [
    Question("Seven of them stood in the river.", {"type": "choice", "criteria": dict.fromkeys(menu.split())})
    for menu in ("herons otters willows", "willows otters herons", "dawn noon dusk", "calm cold deep")
]


def _requests(questions: Sequence[Question], limit: float) -> Iterator[list[int]]:
    """Questions on one state travel together, since the state is billed once a request."""
    by_state: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index, question in enumerate(questions):
        by_state[json.dumps(question.state, ensure_ascii=False), question.sample].append(index)
    for (state, _), indices in sorted(by_state.items()):
        room = max(_REQUEST_BYTES - len(state.encode()), _REQUEST_BYTES // 2)
        group: list[int] = []
        size = 0
        for index in indices:
            more = len(json.dumps(questions[index].body, ensure_ascii=False).encode())
            if group and (size + more > room or len(group) >= limit):
                yield group
                group, size = [], 0
            group.append(index)
            size += more
        yield group


def _question_limit(refusal: Refused, asked: int) -> int | None:
    """The most questions that the server says a request may hold."""
    numbers = {int(number) for number in re.findall(r"\d+", refusal.complaint)}
    if asked > _USUAL_LIMIT and _USUAL_LIMIT in numbers:
        return _USUAL_LIMIT
    said = re.search(r"(?:at most|maximum of|more than|up to) (\d+) questions", refusal.complaint)
    return int(said[1]) if said and 0 < int(said[1]) < asked else None


class SystemOne:
    probes_for_free = False

    def __init__(self, spec: ModelSpec) -> None:
        from anyorder.models.remote.transport import Transport  # every Decider imports this module

        self._spec, self._http = spec, Transport(spec)
        self.capabilities = spec.backend.capabilities
        self._limit, self._probe_tokens = math.inf, 0
        self.take_doubt = self._http.take_doubt
        self.identity = ServerIdentity(self, spec)
        self._results = ResultCache(self.identity, self._http.meter)

    def connect(self) -> Signature:
        """A name such as "jev-latest" is an alias: one tiny request learns what it stands for today."""
        self._http.snapshots.clear()
        signature, spec = self.probe(0), self._spec
        revision = self._http.snapshots.get(_ROUTE)
        self.info = ModelInfo(spec.name, revision=revision, engine="systemone", endpoint=self._http.url)
        self.fingerprint = fingerprint(self.info, REMOTE_VALUES_VERSION, *request_settings(spec))
        self.chat_fingerprint = self.fingerprint
        return signature

    def probe(self, attempt: int) -> Signature:
        answers, tokens = self._post(_PROBE)
        self._probe_tokens += tokens
        with self._http.parsing():
            signature = {
                f"{k} {name}": float(value) + _TWO_DECIMALS
                for k, given in enumerate(answers)
                for name, value in given.items()
            }
        return {} if self._http.is_known_by_name else signature

    def __reduce__(self) -> tuple[Any, ...]:
        return SystemOne, (self._spec,)

    @property
    def usage(self) -> Usage:
        return self._http.meter.usage

    @property
    def tokens_computed(self) -> int:
        return self.usage.input_tokens - self._probe_tokens

    def fresh(self) -> "SystemOne":
        uncached = object.__new__(SystemOne)
        vars(uncached).update(
            vars(self), _results=ResultCache(self.identity, self._http.meter, on_disk=False)
        )
        return uncached

    def _post(self, questions: Sequence[Question]) -> Any:
        """Each question's probabilities by name, and the request's tokens."""
        bodies = {f"q{k}": question.body for k, question in enumerate(questions)}

        def read(reply: Any) -> Any:
            tokens = int((reply.get("usage") or {}).get("input_tokens", 0))
            return [dict(reply["answers"][key]["probabilities"]) for key in bodies], tokens

        body = {"model": self._spec.served_name, "state": questions[0].state, "questions": bodies}
        return self._http.infer(_ROUTE, body, read)

    def _answers(self, questions: Sequence[Question]) -> list[_Result]:
        if len(questions) > self._limit:
            limit = int(self._limit)
            return self._answers(questions[:limit]) + self._answers(questions[limit:])
        try:
            answers, tokens = self._post(questions)
        except RequestFailed as error:
            if isinstance(error, Refused) and (limit := _question_limit(error, len(questions)) or 0):
                self._limit = limit
                return self._answers(questions)
            return [error] * len(questions)
        with self._http.parsing():
            return [
                (self._checked(given, question), (tokens + k) // len(questions))
                for k, (question, given) in enumerate(zip(questions, answers, strict=True))
            ]

    def _checked(self, given: dict[str, Any], question: Question) -> list[float]:
        values = [float(given.get(name, math.nan)) for name in question.names]
        if not all(0 <= value <= 1 for value in values) or not any(values):
            raise ModelError(
                f"{self._spec.name} gave {brief(given)} for the options {brief(question.names)}.",
                "use a server that gives each option a probability.",
            )
        return values

    def _send(self, questions: Sequence[Question], done: Done[_Result]) -> None:
        groups = list(_requests(questions, self._limit))

        def finish(number: int, answers: list[_Result]) -> None:
            for index, answer in zip(groups[number], answers, strict=True):
                done(index, answer)

        try:
            run_concurrently(
                range(len(groups)),
                lambda number: self._answers([questions[index] for index in groups[number]]),
                finish,
                concurrency=self._spec.concurrency,
            )
        except PromptError as error:
            raise error.at(groups[error.index][0]) from None

    def ask(
        self,
        questions: Sequence[Question],
        done: Done[Any],
        failed: Callable[[int, RequestFailed], None] | None = None,
    ) -> None:
        """Calls `done` with each question's index and (probabilities by position, its share of the tokens).

        A question whose request failed goes to `failed`. Without that, its error is raised.
        """

        def finish(index: int, result: _Result) -> None:
            if isinstance(result, tuple):
                done(index, result)
            elif failed:
                failed(index, result)
            else:
                raise result

        self._results.fetch(
            _READS,
            [(question.state, question.body, *sample_key(question.sample)) for question in questions],
            lambda missed, save: self._send([questions[index] for index in missed], save),
            finish,
        )
