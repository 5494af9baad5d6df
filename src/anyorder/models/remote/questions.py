"""A server that answers typed questions, not prompts. The orders of a round share one request."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from anyorder.errors import brief
from anyorder.masking import masked
from anyorder.models.cache.identity import Signature
from anyorder.models.concurrency import for_each
from anyorder.models.protocol import Limits, PromptError, Refused, RequestFailed
from anyorder.models.remote.base import RemoteModel
from anyorder.models.reply import OnReply, Reply, failed_reply
from anyorder.models.request import Question, Request, Requests
from anyorder.models.spec import ModelSpec

_TWO_DECIMALS = 0.05  # added to a probe's probabilities, so that rounding a small one is no large change
_USUAL_LIMIT = 64  # questions in a request, where a server has a limit

_PROBE = [
    Question("Seven of them stood in the river.", {"type": "choice", "criteria": dict.fromkeys(menu.split())})
    for menu in ("herons otters willows", "willows otters herons", "dawn noon dusk", "calm cold deep")
]


def _question(request: Request) -> Question:
    return cast(Question, request.question)


def no_answer(given: Any, question: Question) -> Reply:
    detail = f"it gave {brief(masked(given))} for the options {brief(question.options)}"
    return Reply(finish_reason="error", failure="error", detail=detail)


def checked(given: Mapping[str, Any], question: Question) -> Reply:
    """From each option's probability by its name."""
    values = [given.get(name) for name in question.options]
    probabilities = tuple(
        float(p) for p in values if p is not None and type(p) in (int, float) and 0 <= p <= 1
    )
    if len(probabilities) < len(values) or not any(probabilities):
        return no_answer(given, question)
    return Reply(probabilities=probabilities)


def _question_limit(refusal: Refused, asked: int) -> int | None:
    """The most questions that the server says a request may hold."""
    numbers = {int(number) for number in re.findall(r"\d+", refusal.complaint)}
    if asked > _USUAL_LIMIT and _USUAL_LIMIT in numbers:
        return _USUAL_LIMIT
    said = re.search(r"(?:at most|maximum of|more than|up to) (\d+) questions", refusal.complaint)
    return int(said[1]) if said and 0 < int(said[1]) < asked else None


class QuestionModel(RemoteModel):
    limits = Limits(has_tokenizer=False, no_scoring="it only picks among options")
    route: str
    most_bytes: int  # in a request, unless one question takes more
    most_questions = math.inf

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.concurrency = 0  # since none is sent alone

    def _body(self, questions: Sequence[Question]) -> dict[str, Any]:
        """They share their state."""
        raise NotImplementedError

    def _read(self, reply: Any, questions: Sequence[Question]) -> list[Reply]:
        """One for each question. If it raises as a parser would, the request is sent again."""
        raise NotImplementedError

    async def connect(self) -> Signature:
        """A name such as "jev-latest" is an alias: one tiny request learns what it stands for today."""
        signature = await self.probe(0)
        self._describe(self._http.snapshots.get(self.route))
        return signature

    async def probe(self, attempt: int) -> Signature:
        signature = {
            f"{k} {name}": value + _TWO_DECIMALS
            for k, reply in enumerate(await self._post(_PROBE))
            for name, value in zip(_PROBE[k].options, reply.probabilities, strict=False)
        }
        return {} if self._http.is_known_by_name else signature

    async def _post(self, questions: Sequence[Question]) -> list[Reply]:
        def read(raw: Any) -> list[Reply]:
            tokens, replies = int((raw.get("usage") or {}).get("input_tokens", 0)), self._read(raw, questions)
            return [
                replace(each, input_tokens=(tokens + k) // len(replies)) for k, each in enumerate(replies)
            ]

        return await self._http.infer(self.route, self._body(questions), read)

    async def _answers(self, questions: Sequence[Question]) -> list[Reply]:
        if len(questions) > self.most_questions:
            return await self._in_two(questions, int(self.most_questions))
        try:
            replies = await self._post(questions)
        except PromptError:
            if len(questions) == 1:
                raise
            return await self._in_two(questions, len(questions) // 2)
        except RequestFailed as error:
            if isinstance(error, Refused) and (most := _question_limit(error, len(questions))):
                self.most_questions = most
                return await self._answers(questions)
            return [failed_reply(error)] * len(questions)
        self.tokens_computed += sum(reply.input_tokens for reply in replies)
        return replies

    async def _in_two(self, questions: Sequence[Question], first: int) -> list[Reply]:
        return await self._answers(questions[:first]) + await self._answers(questions[first:])

    def _groups(self, requests: Requests) -> Iterator[list[int]]:
        """Questions on one state travel together, since the state is billed once a request."""
        by_state: dict[tuple[str, int], list[int]] = defaultdict(list)
        for index, request in requests.items():
            by_state[json.dumps(_question(request).state, ensure_ascii=False), request.sample].append(index)
        for (state, _), indices in sorted(by_state.items()):
            room = max(self.most_bytes - len(state.encode()), self.most_bytes // 2)
            group: list[int] = []
            size = 0
            for index in indices:
                more = len(json.dumps(_question(requests[index]).body, ensure_ascii=False).encode())
                if group and (size + more > room or len(group) >= self.most_questions):
                    yield group
                    group, size = [], 0
                group.append(index)
                size += more
            yield group

    async def send(self, requests: Requests, on_reply: OnReply) -> None:
        groups = {group[0]: group for group in self._groups(requests)}

        async def ask(first: int) -> None:
            replies = await self._answers([_question(requests[index]) for index in groups[first]])
            for index, reply in zip(groups[first], replies, strict=True):
                on_reply(index, reply)

        await for_each(list(groups), ask, concurrency=self._spec.concurrency)
