"""A back end as its users get it: nothing is paid for twice, and a batch that only fails stops early."""

import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.backend import Backend
from anyorder.models.cache import entries
from anyorder.models.cache.results import ResultCache
from anyorder.models.concurrency import block_on, call_back
from anyorder.models.messages import showing_format
from anyorder.models.native import portable
from anyorder.models.protocol import Capabilities, Limits, ModelInfo, NoLogprobs, Unavailable
from anyorder.models.reply import OnReply, Reply, is_json_object
from anyorder.models.request import Kind, Request, Requests
from anyorder.models.settings import object_of, one_of, schema_format
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Usage

_TRIAL = 16  # requests, spread over a large batch, that go first until the model has answered once
_ERRORS_IN_A_ROW = 64
_ORDERS_OF_A_ROW = 256  # at most, in one batch
_OF_THE_SERVER = ("rejected", "timeout", "error")
_OF_THE_TEXT = ("refused", "filtered", "too_long")
# Its prompt names neither the field nor the value, and asks for something else.
_HERON = schema_format(object_of({"bird": one_of(["grey heron"])}), "probe", strict=True)
_SCHEMA_PROBE = Request.of("Reply with the number 7, in JSON.", response_format=_HERON)


def _by_kind(requests: Sequence[Request]) -> dict[Kind, dict[int, Request]]:
    by_kind: dict[Kind, dict[int, Request]] = defaultdict(dict)
    for index, request in enumerate(requests):
        by_kind[request.kind][index] = request
    return by_kind


class Model:
    """`max_tokens` caps a chat that has no cap of its own. `reload` makes it again, after pickling."""

    def __init__(
        self,
        backend: Backend,
        *,
        max_tokens: int | None = None,
        reload: Callable[[], object] | None = None,
        on_disk: bool = True,
        spec: ModelSpec | None = None,
    ) -> None:
        self.backend, self.meter, self.identity = backend, backend.meter, backend.identity
        self._max_tokens, self._reload, self.spec = max_tokens, reload, spec
        self._cache = ResultCache(self.identity, self.meter, on_disk=on_disk)
        self._has_answered = False
        self._enforces_schema: bool | None = None
        if on_disk:
            self.meter.store = self.identity.store

    def __repr__(self) -> str:
        return f"<anyorder model {self.info.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reload, ()

    @property
    def info(self) -> ModelInfo:
        return self.backend.info

    @property
    def limits(self) -> Limits:
        return self.backend.limits

    @property
    def capabilities(self) -> Capabilities:
        return self.backend.capabilities

    @property
    def usage(self) -> Usage:
        """What this model has really spent since it was loaded."""
        return self.meter.usage

    @property
    def tokens_computed(self) -> int:
        return self.backend.tokens_computed

    def fresh(self) -> "Model":
        """This model with nothing remembered: its next replies are really computed."""
        self.backend.fresh()
        uncached = Model(self.backend, max_tokens=self._max_tokens, reload=self._reload, on_disk=False)
        uncached._has_answered = self._has_answered
        return uncached

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        """The length of each prompt as the model would see it. With no tokenizer, each is a paid request."""
        if self.limits.has_tokenizer:
            return self.backend.count_tokens(requests)
        return [reply.input_tokens for reply in self.send([replace(r, length_only=True) for r in requests])]

    def enforces_schema(self) -> bool:
        """Whether replies are held to a `response_format`. Some servers ignore one, so a call finds out."""
        if self._enforces_schema is None and self.capabilities.response_format:
            [reply] = self.send([_SCHEMA_PROBE])
            written = json.loads(reply.text) if is_json_object(reply.text) else None
            self._enforces_schema = written == {"bird": "grey heron"}
        return bool(self._enforces_schema)

    def send(self, requests: Sequence[Request], on_reply: OnReply | None = None) -> list[Reply]:
        """A reply for each request. `on_reply` gets (index, reply) as each arrives, and may raise to stop.

        One request that fails gives a reply with `failure`. What no request can survive raises `ModelError`:
        a wrong key, a server that is down, `CallLimitReached`, or a batch in which everything fails.
        A prompt that cannot be scored raises `PromptError`.
        """
        return self._fetch(requests, on_reply, self._compute)

    def _fetch(
        self,
        requests: Sequence[Request],
        on_reply: OnReply | None,
        compute: Callable[[Requests, OnReply], Awaitable[None]],
    ) -> list[Reply]:
        replies: dict[int, Reply] = {}

        def finish(index: int, reply: Reply) -> None:
            replies[index] = reply
            self._has_answered = self._has_answered or not reply.failure
            self.backend.has_given_labels |= bool(requests[index].labels and reply.logprobs)
            if on_reply:
                call_back(on_reply, index, reply)

        for kind, batch in _by_kind(requests).items():
            self._check_can_answer(kind)
            block_on(self._cache.fetch(kind, batch, self._is_sound, compute, finish))
        return [replies[index] for index in range(len(requests))]

    def _keys(self, requests: Sequence[Request]) -> dict[Request, bytes]:
        found = (block_on(self._cache.keys(kind, batch)) for kind, batch in _by_kind(requests).items())
        return {requests[index]: key for keys in found for index, key in keys.items()}

    def _stored(self, key: bytes, request: Request) -> Reply | None:
        return self._cache.stored(key, request, self._is_sound)

    def _cap(self, request: Request) -> int | None:
        return request.max_tokens or self._max_tokens or (request.settings.cap if request.settings else None)

    def _is_sound(self, request: Request, reply: Reply) -> bool:
        cap = None if request.max_tokens else self._cap(request)  # its own cap is in its key
        return entries.is_sound(request.kind, reply, max_tokens=cap, has_tokenizer=self.limits.has_tokenizer)

    def _check_can_answer(self, kind: Kind) -> None:
        name = self.info.name
        if kind == "labels" and not self.capabilities.logprobs:
            raise NoLogprobs(f"{name} gives no log-probabilities.", "read the text that it writes.")
        if kind == "continuations" and (reason := self.limits.no_scoring):
            fix = "use a local model, vllm: or llamacpp:."
            raise ModelError(f"{name} cannot score a text: {reason}.", fix)

    async def _compute(self, missed: Requests, save: OnReply) -> None:
        requests = {index: self._as_sent(request) for index, request in missed.items()}
        can_fail_alone = self.backend.concurrency or any(each.kind == "chat" for each in requests.values())
        await (self._send_while_it_answers if can_fail_alone else self.backend.send)(requests, save)

    async def _send_while_it_answers(self, requests: Requests, save: OnReply) -> None:
        failed: dict[int, Reply] = {}
        errors_in_a_row = 0

        def watch(index: int, reply: Reply) -> None:
            nonlocal errors_in_a_row
            save(index, reply)
            if reply.failure:
                failed[index] = reply
            errors_in_a_row = errors_in_a_row + 1 if reply.failure in _OF_THE_SERVER else 0
            if errors_in_a_row == _ERRORS_IN_A_ROW:
                raise self._stopped(Unavailable, f"{errors_in_a_row} requests in a row", reply)

        if trial := self._trial(list(requests)):
            await self.backend.send({index: requests[index] for index in trial}, watch)
            if not self._has_answered:
                first = failed[trial[0]]
                may_be_one_row = first.failure in _OF_THE_TEXT and len(requests) <= _ORDERS_OF_A_ROW
                if not may_be_one_row:
                    raise self._stopped(ModelError, f"all of its first {len(trial)} requests", first)
        rest = {index: request for index, request in requests.items() if index not in trial}
        await self.backend.send(rest, watch)

    def _as_sent(self, request: Request) -> Request:
        if request.kind != "chat":
            return request
        if request.native and request.native["api"] not in self.capabilities.routes:
            request = portable(request)
        chat = request.as_chat()
        if (cap := self._cap(request)) != chat.max_tokens:
            chat = replace(chat, max_tokens=cap)
        if not chat.response_format or self.capabilities.response_format:
            return chat
        return replace(
            chat, messages=showing_format(chat.messages, chat.response_format), response_format=None
        )

    def _trial(self, indices: list[int]) -> list[int]:
        """Those to send first. They are far apart, so that one bad row cannot fail them all."""
        size = max(_TRIAL, self.backend.concurrency)
        if self._has_answered or len(indices) <= 2 * size:
            return []
        return [indices[len(indices) * k // size] for k in range(size)]

    def _stopped(self, kind: type[ModelError], which: str, example: Reply) -> ModelError:
        error = example.error()
        return kind(f"{self.info.name} failed {which}, so the run was stopped: {error.cause}", error.fix)
