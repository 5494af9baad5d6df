"""A back end as its users get it: nothing is paid for twice, and a batch that only fails stops early."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from anyorder.errors import ModelError
from anyorder.models.cache import entries
from anyorder.models.cache.entries import EntryKind
from anyorder.models.cache.identity import Identity
from anyorder.models.cache.keys import REPLIES_VERSION, prompt_key, sampling_key
from anyorder.models.cache.results import Done, ResultCache
from anyorder.models.cache.store import Store
from anyorder.models.chat import ChatReply, ChatRequest, OnReply, explain
from anyorder.models.concurrency import in_thread
from anyorder.models.protocol import (
    Capabilities,
    Generated,
    Limits,
    ModelInfo,
    OnGenerated,
    OnScores,
    Prompt,
    PromptError,
    SamplingParams,
    Scores,
    Unavailable,
)
from anyorder.models.usage import Meter, Usage

T = TypeVar("T", Scores, Generated, ChatReply)
_TRIAL = 16  # requests, spread over a large batch, that go first until the model has answered once
_ERRORS_IN_A_ROW = 64
_ORDERS_OF_A_ROW = 256  # at most, in one batch
_OF_THE_SERVER = ("rejected", "timeout", "error")
_OF_THE_TEXT = ("refused", "filtered", "too_long")


class CachedModel:
    """`fingerprint` is for a back end with no `identity` of its own. With neither, nothing is kept on disk.

    `reload` makes this model again, after pickling.
    """

    def __init__(
        self,
        backend: Any,
        fingerprint: str | None = None,
        *,
        max_tokens: int | None = None,
        reload: Callable[[], object] | None = None,
    ) -> None:
        self.backend, self._max_tokens, self._reload = backend, max_tokens, reload
        self._meter: Meter = getattr(backend, "meter", None) or Meter(self.info.name)
        self.identity: Identity = getattr(backend, "identity", None) or Identity(
            None if fingerprint is None else Store(self.info.name), fingerprint or ""
        )
        self._results = ResultCache(self.identity, self._meter)
        self._has_answered = False

    def __getattr__(self, name: str) -> Any:
        if name == "backend" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.backend, name)

    def __repr__(self) -> str:
        return f"<anyorder model {self.info.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reload, ()

    def __copy__(self) -> "CachedModel":
        twin = object.__new__(CachedModel)
        vars(twin).update(vars(self))
        return twin

    @property
    def info(self) -> ModelInfo:
        info: ModelInfo = self.backend.info
        return info

    @property
    def limits(self) -> Limits:
        limits: Limits = self.backend.limits
        return limits

    @property
    def capabilities(self) -> Capabilities:
        capabilities: Capabilities = self.backend.capabilities
        return capabilities

    @property
    def usage(self) -> Usage:
        """What this model has really spent since it was loaded."""
        return self._meter.usage

    @property
    def tokens_computed(self) -> int:
        return int(self.backend.tokens_computed)

    def fresh(self) -> "CachedModel":
        self.backend.fresh()
        uncached = copy.copy(self)
        uncached._results = ResultCache(self.identity, self._meter, on_disk=False)
        return uncached

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        if self.limits.has_tokenizer:
            return list(self.backend.count_tokens(prompts))
        # Only a reply tells a prompt's length.
        keys = [(prompt_key(prompt), sampling_key(SamplingParams(1))) for prompt in prompts]
        replies = self._ask(entries.TOKEN_COUNTS, keys, self.backend.measure, [prompts], None)
        return [reply.tokens for reply in replies]

    def label_logprobs(
        self, prompts: Sequence[Prompt], labels: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        keys = [(prompt_key(prompt), list(each)) for prompt, each in zip(prompts, labels, strict=True)]
        return self._ask(entries.READS, keys, self.backend.label_logprobs, [prompts, labels], on_scores)

    def continuation_logprobs(
        self, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        keys = [(prompt_key(prompt), list(each)) for prompt, each in zip(prompts, texts, strict=True)]
        return self._ask(
            entries.SCORES, keys, self.backend.continuation_logprobs, [prompts, texts], on_scores
        )

    def generate(
        self,
        prompts: Sequence[Prompt],
        params: Sequence[SamplingParams],
        on_generated: OnGenerated | None = None,
    ) -> list[Generated]:
        keys = [
            (prompt_key(prompt), sampling_key(each)) for prompt, each in zip(prompts, params, strict=True)
        ]
        kind = entries.EXACT_GENERATIONS if self.limits.has_tokenizer else entries.SERVER_GENERATIONS
        return self._ask(kind, keys, self.backend.generate, [prompts, params], on_generated)

    def chat(self, requests: Sequence[ChatRequest], on_reply: OnReply | None = None) -> list[ChatReply]:
        keys = [(REPLIES_VERSION, request.key) for request in requests]
        cap = None
        if self._max_tokens:
            requests = [replace(each, max_tokens=each.max_tokens or self._max_tokens) for each in requests]
            cap = max((each.max_tokens or 0 for each in requests), default=None)
        return self._ask(entries.replies(cap), keys, self.backend.chat, [requests], on_reply)

    async def achat(
        self, requests: Sequence[ChatRequest], on_reply: OnReply | None = None
    ) -> list[ChatReply]:
        return await in_thread(self.chat, requests, on_reply)

    def _ask(
        self,
        kind: EntryKind[T],
        keys: Sequence[object],
        method: Callable[..., object],
        columns: Sequence[Sequence[Any]],
        on_done: Done[T] | None,
    ) -> list[T]:
        """`columns` are the arguments of the back end's `method`, each with one item for each key."""
        results: dict[int, T] = {}
        errors_in_a_row = 0

        def finish(index: int, result: T) -> None:
            results[index] = result
            self._has_answered = self._has_answered or not result.failure
            if on_done:
                on_done(index, result)

        def compute(missed: list[int], save: Done[T]) -> None:
            def run(positions: Sequence[int]) -> None:
                def report(k: int, result: T) -> None:
                    nonlocal errors_in_a_row
                    save(positions[k], result)
                    errors_in_a_row = errors_in_a_row + 1 if result.failure in _OF_THE_SERVER else 0
                    if errors_in_a_row == _ERRORS_IN_A_ROW:
                        raise self._stopped(Unavailable, f"{errors_in_a_row} requests in a row", result)

                try:
                    method(*([column[missed[k]] for k in positions] for column in columns), report)
                except PromptError as error:
                    raise error.at(positions[error.index]) from None

            trial = self._trial(kind, len(missed))
            if trial:
                run(trial)
                first = results[missed[0]]
                may_be_one_row = first.failure in _OF_THE_TEXT and len(missed) <= _ORDERS_OF_A_ROW
                if not self._has_answered and not may_be_one_row:
                    raise self._stopped(ModelError, f"all of its first {len(trial)} requests", first)
            run(sorted(set(range(len(missed))) - set(trial)))

        self._results.fetch(kind, keys, compute, finish)
        return [results[index] for index in range(len(keys))]

    def _trial(self, kind: EntryKind[Any], count: int) -> list[int]:
        """The positions to send first. They are far apart, so that one bad row cannot fail them all."""
        can_fail = kind.name == entries.REPLIES or self.info.endpoint or self.info.engine == "function"
        size = max(_TRIAL, getattr(self.backend, "concurrency", 0))
        if self._has_answered or not can_fail or count <= 2 * size:
            return []
        return [count * k // size for k in range(size)]

    def _stopped(self, kind: type[ModelError], which: str, example: T) -> ModelError:
        error = explain(example.failure or "error", example.detail)
        return kind(f"{self.info.name} failed {which}, so the run was stopped: {error.cause}", error.fix)
