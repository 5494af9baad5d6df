"""What every model behind a server shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from anyorder.models.cache.identity import Signature
from anyorder.models.cache.keys import REMOTE_VALUES_VERSION, fingerprint, request_settings
from anyorder.models.cache.server_identity import ServerIdentity
from anyorder.models.chat import (
    ChatReply,
    ChatRequest,
    NoLogprobs,
    OnReply,
    failed_reply,
    prefix_order_of,
    text_of,
)
from anyorder.models.concurrency import run_concurrently
from anyorder.models.protocol import (
    GENERATED,
    Generated,
    Limits,
    ModelInfo,
    OnGenerated,
    OnScores,
    Prompt,
    PromptError,
    RequestFailed,
    SamplingParams,
    Scores,
    check_scoring,
    prefix_order,
)
from anyorder.models.remote.transport import Transport, bearer
from anyorder.models.spec import ModelSpec

T = TypeVar("T", Scores, Generated, ChatReply, int)
ABSENT = -9999.0  # what servers write for a log-probability that they do not know


def check_whole(request: ChatRequest, reply: ChatReply) -> ChatReply:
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


def failed_scores(count: int, reply: ChatReply) -> Scores:
    """For `count` labels, of which the server gave none."""
    flat = (-math.log(count),) * count
    return Scores(flat, reply.input_tokens, (), tuple(range(count)), reply.failure, reply.detail)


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
    def _score(self, prompt: Prompt, texts: Sequence[str], *, labels: bool) -> Scores: ...

    @abstractmethod
    def _generate(self, prompt: Prompt, sampling: SamplingParams) -> Generated: ...

    @abstractmethod
    def _reply(self, request: ChatRequest) -> ChatReply: ...

    @abstractmethod
    def _count(self, prompt: Prompt) -> int: ...

    def _no_logprobs(self, how: str = "gives no log-probabilities") -> NoLogprobs:
        self.capabilities = replace(self.capabilities, logprobs=False)
        return NoLogprobs(f"{self._spec.name} {how}.", "read the text that it writes, or use another model.")

    def fresh(self) -> Any:
        return self

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return self._each(prefix_order(prompts), lambda k: self._count(prompts[k]), None)

    def measure(self, prompts: Sequence[Prompt], on_generated: OnGenerated) -> None:
        """`count_tokens` in the form that the cache keeps, for where each count is paid for."""
        self._each(
            prefix_order(prompts), lambda k: Generated("", True, self._count(prompts[k])), on_generated
        )

    def label_logprobs(
        self, prompts: Sequence[Prompt], labels: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        def read(k: int) -> Scores:
            if not self.capabilities.logprobs:
                raise self._no_logprobs()
            try:
                return self._score(prompts[k], labels[k], labels=True)
            except RequestFailed as error:
                return failed_scores(len(labels[k]), failed_reply(error))

        return self._each(prefix_order(prompts), read, on_scores)

    def continuation_logprobs(
        self, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        check_scoring(self, "score a text")
        return self._each(
            prefix_order(prompts), lambda k: self._score(prompts[k], texts[k], labels=False), on_scores
        )

    def generate(
        self,
        prompts: Sequence[Prompt],
        params: Sequence[SamplingParams],
        on_generated: OnGenerated | None = None,
    ) -> list[Generated]:
        def write(k: int) -> Generated:
            try:
                return self._generate(prompts[k], params[k])
            except RequestFailed as error:
                return Generated("", False, 0, None, error.failure, error.cause)

        return self._each(prefix_order(prompts), write, on_generated)

    def chat(self, requests: Sequence[ChatRequest], on_reply: OnReply | None = None) -> list[ChatReply]:
        def reply(k: int) -> ChatReply:
            try:
                return self._reply(requests[k])
            except (RequestFailed, PromptError) as error:
                return failed_reply(error)

        return self._each(prefix_order_of(requests), reply, on_reply)

    def _each(
        self, order: Sequence[int], ask: Callable[[int], T], on_done: Callable[[int, T], None] | None
    ) -> list[T]:
        results: dict[int, T] = {}

        def done(index: int, result: T) -> None:
            results[index] = result
            if not isinstance(result, int):
                self.tokens_computed += (
                    result.input_tokens if isinstance(result, ChatReply) else result.tokens
                )
            if on_done:
                on_done(index, result)

        def parsed(index: int) -> T:
            with self._http.parsing():
                return ask(index)

        run_concurrently(order, parsed, done, concurrency=self.concurrency)
        return [results[index] for index in range(len(order))]
