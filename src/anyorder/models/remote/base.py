"""What every model behind a server shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from anyorder.models.cache.identity import Signature
from anyorder.models.cache.keys import REMOTE_VALUES_VERSION, fingerprint, request_settings
from anyorder.models.cache.server_identity import ServerIdentity
from anyorder.models.concurrency import run_concurrently
from anyorder.models.messages import text_of
from anyorder.models.protocol import (
    GENERATED,
    Limits,
    ModelInfo,
    NoLogprobs,
    PromptError,
    RequestFailed,
    check_scoring,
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


class RemoteModel(ABC):
    """A subclass answers one request at a time, and may be called from several threads."""

    limits: Limits
    probes_for_free = False

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._http = spec, Transport(spec, self._headers)
        self.meter, self.concurrency, self.tokens_computed = self._http.meter, spec.concurrency, 0
        self.take_doubt = self._http.take_doubt
        self.signature: Signature = {}
        self.identity = ServerIdentity(self, spec)

    def connect(self) -> Signature:
        spec = self._spec
        self._http.snapshots.clear()
        self.capabilities = spec.backend.capabilities
        if spec.generated_labels:
            self.capabilities = replace(self.capabilities, logprobs=False)
        with self._http.parsing():
            revision, precision, *details = self._connect()
        precision = GENERATED if spec.generated_labels else precision
        self.info = ModelInfo(
            spec.name, precision, revision=revision, engine=spec.server, endpoint=self._http.url
        )
        self.fingerprint = fingerprint(self.info, REMOTE_VALUES_VERSION, details, *request_settings(spec))
        self.chat_fingerprint = self.fingerprint
        return self.signature

    def probe(self, attempt: int) -> Signature:
        with self._http.parsing():
            return self._probe(attempt)

    @staticmethod
    def _headers(key: str) -> dict[str, str]:
        return bearer(key)

    @abstractmethod
    def _connect(self) -> Sequence[Any]:
        """Sets `limits` and `signature`. Returns the revision, the precision, and other parts of the key."""

    @abstractmethod
    def _probe(self, attempt: int) -> Signature: ...

    @abstractmethod
    def _score(self, request: Request) -> Reply: ...

    @abstractmethod
    def _generate(self, request: Request) -> Reply: ...

    @abstractmethod
    def _reply(self, request: Request) -> Reply: ...

    @abstractmethod
    def _count(self, prompt: Request) -> int: ...

    def _no_logprobs(self, how: str = "gives no log-probabilities") -> NoLogprobs:
        self.capabilities = replace(self.capabilities, logprobs=False)
        return NoLogprobs(f"{self._spec.name} {how}.", "read the text that it writes, or use another model.")

    def fresh(self) -> None:  # noqa: B027
        """What the server remembers is out of reach."""

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        counts = [0] * len(requests)

        def note(index: int, reply: Reply) -> None:
            counts[index] = reply.input_tokens

        self._each(requests, self._measured, note)
        return counts

    def measure(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        """`count_tokens` in the form that the cache keeps, for where each count is paid for."""
        self._each(requests, self._measured, on_reply)

    def _measured(self, request: Request) -> Reply:
        return written_at_once("", truncated=True, input_tokens=self._count(request))

    def send(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        def count(index: int, reply: Reply) -> None:
            self.tokens_computed += reply.input_tokens
            on_reply(index, reply)

        self._each(requests, self._answer, count)

    def _answer(self, request: Request) -> Reply:
        if request.labels and not self.capabilities.logprobs:
            raise self._no_logprobs()
        if request.continuations:
            check_scoring(self, "score a text")
        try:
            if request.kind == "chat":
                return self._reply(request)
            return self._generate(request) if request.kind == "at_once" else self._score(request)
        except (RequestFailed, PromptError) as error:
            if isinstance(error, PromptError) and request.kind != "chat":
                raise
            return failed_reply(error)

    def _each(self, requests: Sequence[Request], ask: Callable[[Request], Reply], on_reply: OnReply) -> None:
        def parsed(index: int) -> Reply:
            with self._http.parsing():
                return ask(requests[index])

        run_concurrently(prefix_order(requests), parsed, on_reply, concurrency=self.concurrency)
