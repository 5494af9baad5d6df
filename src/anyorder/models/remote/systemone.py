"""A System One server. It answers typed questions, not prompts."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

from anyorder.errors import ModelError, brief
from anyorder.models.cache.identity import Signature
from anyorder.models.concurrency import for_each
from anyorder.models.protocol import Limits, Refused, RequestFailed
from anyorder.models.remote.base import RemoteModel
from anyorder.models.reply import OnReply, Reply, failed_reply
from anyorder.models.request import Question, Request, Requests
from anyorder.models.spec import ModelSpec

_REQUEST_BYTES = 60_000  # a request may hold 64k tokens, half of them in its state; none is under a byte
_ROUTE = "/v1/systemone"
_TWO_DECIMALS = 0.05  # added to a probe's probabilities, so that rounding a small one is no large change
_USUAL_LIMIT = 64  # questions in a request, where a server has a limit

_PROBE = [
    Question("Seven of them stood in the river.", {"type": "choice", "criteria": dict.fromkeys(menu.split())})
    for menu in ("herons otters willows", "willows otters herons", "dawn noon dusk", "calm cold deep")
]


def _question(request: Request) -> Question:
    return cast(Question, request.question)


def _groups(requests: Requests, limit: float) -> Iterator[list[int]]:
    """Questions on one state travel together, since the state is billed once a request."""
    by_state: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index, request in requests.items():
        by_state[json.dumps(_question(request).state, ensure_ascii=False), request.sample].append(index)
    for (state, _), indices in sorted(by_state.items()):
        room = max(_REQUEST_BYTES - len(state.encode()), _REQUEST_BYTES // 2)
        group: list[int] = []
        size = 0
        for index in indices:
            more = len(json.dumps(_question(requests[index]).body, ensure_ascii=False).encode())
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


class SystemOne(RemoteModel):
    limits = Limits(has_tokenizer=False, no_scoring="it only picks among options")

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._limit = math.inf  # questions in a request
        self.concurrency = 0  # since none is sent alone

    async def connect(self) -> Signature:
        """A name such as "jev-latest" is an alias: one tiny request learns what it stands for today."""
        signature = await self.probe(0)
        self._describe(self._http.snapshots.get(_ROUTE))
        return signature

    async def probe(self, attempt: int) -> Signature:
        answers, _ = await self._post(_PROBE)
        signature = {
            f"{k} {name}": float(value) + _TWO_DECIMALS
            for k, given in enumerate(answers)
            for name, value in given.items()
        }
        return {} if self._http.is_known_by_name else signature

    async def _post(self, questions: Sequence[Question]) -> Any:
        """Each question's probabilities by name, and the request's tokens."""
        bodies = {f"q{k}": question.body for k, question in enumerate(questions)}

        def read(reply: Any) -> Any:
            tokens = int((reply.get("usage") or {}).get("input_tokens", 0))
            return [dict(reply["answers"][key]["probabilities"]) for key in bodies], tokens

        return await self._http.infer(_ROUTE, {"state": questions[0].state, "questions": bodies}, read)

    async def _answers(self, questions: Sequence[Question]) -> list[Reply]:
        if len(questions) > self._limit:
            limit = int(self._limit)
            return await self._answers(questions[:limit]) + await self._answers(questions[limit:])
        try:
            answers, tokens = await self._post(questions)
        except RequestFailed as error:
            if isinstance(error, Refused) and (most := _question_limit(error, len(questions))):
                self._limit = most
                return await self._answers(questions)
            return [failed_reply(error)] * len(questions)
        self.tokens_computed += tokens
        with self._http.parsing():
            values = list(map(self._checked, answers, questions))
        return [
            Reply(probabilities=each, input_tokens=(tokens + k) // len(values))
            for k, each in enumerate(values)
        ]

    def _checked(self, given: dict[str, Any], question: Question) -> tuple[float, ...]:
        criteria = question.body["criteria"]
        names = list(criteria) if isinstance(criteria, dict) else [str(k) for k in range(len(criteria))]
        values = tuple(float(given.get(name, math.nan)) for name in names)
        if not all(0 <= value <= 1 for value in values) or not any(values):
            raise ModelError(
                f"{self._spec.name} gave {brief(given)} for the options {brief(names)}.",
                "use a server that gives each option a probability.",
            )
        return values

    async def send(self, requests: Requests, on_reply: OnReply) -> None:
        groups = {group[0]: group for group in _groups(requests, self._limit)}

        async def ask(first: int) -> None:
            replies = await self._answers([_question(requests[index]) for index in groups[first]])
            for index, reply in zip(groups[first], replies, strict=True):
                on_reply(index, reply)

        await for_each(list(groups), ask, concurrency=self._spec.concurrency)
