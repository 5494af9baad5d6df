"""What every model behind a server shares."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from anyorder.models.backend import Backend
from anyorder.models.cache.identity import Signature
from anyorder.models.cache.keys import REMOTE_VALUES_VERSION, fingerprint, request_settings
from anyorder.models.cache.server_identity import ServerIdentity
from anyorder.models.concurrency import for_each
from anyorder.models.messages import text_of
from anyorder.models.protocol import (
    GENERATED,
    ModelInfo,
    NoLogprobs,
    PromptError,
    RequestFailed,
)
from anyorder.models.remote.transport import Transport, bearer
from anyorder.models.reply import OnReply, Reply, failed_reply, written_at_once
from anyorder.models.request import Request, prefix_order
from anyorder.models.spec import ModelSpec

ABSENT = -9999.0  # what servers write for a log-probability that they do not know


def check_whole(request: Request, reply: Reply) -> Reply:
    """No tokenizer packs two words into a token on average, so fewer than that were cut."""
    words = sum(len(text_of(message.get("content")).split()) for message in request.messages)
    if 0 < reply.input_tokens < words / 2:
        raise PromptError(
            f"the server read {reply.input_tokens:,} tokens of {words:,} words, so it cut the prompt.",
            "raise its context length. For Ollama, use ollama:NAME, which forbids cutting.",
        )
    return reply


def as_signature(logprobs: Iterable[tuple[object, float]]) -> Signature:
    return {str(token): math.exp(value) for token, value in logprobs}


class RemoteModel(Backend):
    """A subclass answers one request at a time."""

    probes_for_free = False

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._http = spec, Transport(spec, self._headers)
        self.meter, self.concurrency, self._tokens_read = self._http.meter, spec.concurrency, 0
        self.take_doubt = self._http.take_doubt
        self.signature: Signature = {}
        self.identity = ServerIdentity(self, spec)

    async def connect(self) -> Signature:
        spec = self._spec
        self._http.snapshots.clear()
        self.capabilities = spec.backend.capabilities
        if spec.generated_labels:
            self.capabilities = replace(self.capabilities, logprobs=False)
        with self._http.parsing():
            revision, precision, *details = await self._connect()
        precision = GENERATED if spec.generated_labels else precision
        self.info = ModelInfo(
            spec.name, precision, revision=revision, engine=spec.server, endpoint=self._http.url
        )
        self.fingerprint = fingerprint(self.info, REMOTE_VALUES_VERSION, details, *request_settings(spec))
        self.chat_fingerprint = self.fingerprint
        return self.signature

    async def probe(self, attempt: int) -> Signature:
        with self._http.parsing():
            return await self._probe(attempt)

    @staticmethod
    def _headers(key: str) -> dict[str, str]:
        return bearer(key)

    @abstractmethod
    async def _connect(self) -> Sequence[Any]:
        """Sets `limits` and `signature`. Returns the revision, the precision, and other parts of the key."""

    @abstractmethod
    async def _probe(self, attempt: int) -> Signature: ...

    @abstractmethod
    async def _score(self, request: Request) -> Reply: ...

    @abstractmethod
    async def _generate(self, request: Request) -> Reply: ...

    @abstractmethod
    async def _reply(self, request: Request) -> Reply: ...

    @abstractmethod
    async def _count(self, prompt: Request) -> int: ...

    def _no_logprobs(self, how: str) -> NoLogprobs:
        self.capabilities = replace(self.capabilities, logprobs=False)
        return NoLogprobs(f"{self._spec.name} {how}.", "read the text that it writes, or use another model.")

    @property
    def tokens_computed(self) -> int:
        return self._tokens_read

    async def send(self, requests: Mapping[int, Request], on_reply: OnReply) -> None:
        async def ask(index: int) -> None:
            with self._http.parsing():
                reply = await self._answer(requests[index])
            self._tokens_read += 0 if requests[index].length_only else reply.input_tokens
            on_reply(index, reply)

        await for_each(prefix_order(requests), ask, concurrency=self.concurrency)

    async def _answer(self, request: Request) -> Reply:
        if request.length_only:
            return written_at_once("", truncated=True, input_tokens=await self._count(request))
        try:
            if request.kind == "chat":
                return await self._reply(request)
            return await self._generate(request) if request.kind == "at_once" else await self._score(request)
        except (RequestFailed, PromptError) as error:
            if isinstance(error, PromptError) and request.kind != "chat":
                raise
            return failed_reply(error)
