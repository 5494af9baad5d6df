"""A back end as its users get it: nothing is paid for twice, and a batch that only fails stops early."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.cache import entries
from anyorder.models.cache.entries import EntryKind
from anyorder.models.cache.identity import Identity
from anyorder.models.cache.keys import request_key
from anyorder.models.cache.results import ResultCache
from anyorder.models.cache.store import Store
from anyorder.models.concurrency import in_thread
from anyorder.models.protocol import Capabilities, Limits, ModelInfo, PromptError, Unavailable
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Kind, Request
from anyorder.models.usage import Meter, Usage

_TRIAL = 16  # requests, spread over a large batch, that go first until the model has answered once
_ERRORS_IN_A_ROW = 64
_ORDERS_OF_A_ROW = 256  # at most, in one batch
_OF_THE_SERVER = ("rejected", "timeout", "error")
_OF_THE_TEXT = ("refused", "filtered", "too_long")


class Model:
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

    def __copy__(self) -> "Model":
        twin = object.__new__(Model)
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

    def fresh(self) -> "Model":
        """This model with nothing remembered: its next replies are really computed."""
        self.backend.fresh()
        uncached = copy.copy(self)
        uncached._results = ResultCache(self.identity, self._meter, on_disk=False)
        return uncached

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        """The length of each prompt as the model would see it, chat template included."""
        if self.limits.has_tokenizer:
            return list(self.backend.count_tokens(requests))
        # Only a reply tells a prompt's length.
        shortest = [replace(request, at_once=True, max_tokens=1, expected=None) for request in requests]
        replies = self._send(entries.TOKEN_COUNTS, shortest, self.backend.measure, None)
        return [reply.input_tokens for reply in replies]

    def send(self, requests: Sequence[Request], on_reply: OnReply | None = None) -> list[Reply]:
        """A reply for each request. `on_reply` gets (index, reply) as each arrives, and may raise to stop.

        One request that fails gives a reply with `failure`. What no request can survive raises `ModelError`:
        a wrong key, a server that is down, `CallLimitReached`, or a batch in which everything fails.
        A prompt that cannot be scored raises `PromptError`.
        """
        by_kind: dict[Kind, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            by_kind[request.kind].append(index)
        replies: dict[int, Reply] = {}
        for kind, indices in by_kind.items():

            def finish(position: int, reply: Reply, indices: list[int] = indices) -> None:
                replies[indices[position]] = reply
                if on_reply:
                    on_reply(indices[position], reply)

            batch = [requests[index] for index in indices]
            try:
                self._send(self._entries(kind, batch), batch, self.backend.send, finish)
            except PromptError as error:
                raise error.at(indices[error.index]) from None
        return [replies[index] for index in range(len(requests))]

    async def asend(self, requests: Sequence[Request], on_reply: OnReply | None = None) -> list[Reply]:
        """`send`, without blocking the event loop. Cancelling it stops the requests."""
        return await in_thread(self.send, requests, on_reply)

    def _entries(self, kind: Kind, requests: Sequence[Request]) -> EntryKind[Reply]:
        if kind == "chat":
            cap = self._max_tokens and max(each.max_tokens or self._max_tokens for each in requests)
            return entries.replies(cap)
        if kind == "at_once":
            return entries.EXACT_GENERATIONS if self.limits.has_tokenizer else entries.SERVER_GENERATIONS
        return entries.READS if kind == "labels" else entries.SCORES

    def _as_sent(self, request: Request) -> Request:
        if request.kind != "chat":
            return request
        return replace(request.as_chat(), max_tokens=request.max_tokens or self._max_tokens)

    def _send(
        self,
        kind: EntryKind[Reply],
        requests: Sequence[Request],
        send: Callable[[Sequence[Request], OnReply], object],
        on_reply: OnReply | None,
    ) -> list[Reply]:
        results: dict[int, Reply] = {}
        errors_in_a_row = 0

        def finish(index: int, result: Reply) -> None:
            results[index] = result
            self._has_answered = self._has_answered or not result.failure
            if on_reply:
                on_reply(index, result)

        def compute(missed: list[int], save: OnReply) -> None:
            def run(positions: Sequence[int]) -> None:
                def report(k: int, result: Reply) -> None:
                    nonlocal errors_in_a_row
                    save(positions[k], result)
                    errors_in_a_row = errors_in_a_row + 1 if result.failure in _OF_THE_SERVER else 0
                    if errors_in_a_row == _ERRORS_IN_A_ROW:
                        raise self._stopped(Unavailable, f"{errors_in_a_row} requests in a row", result)

                try:
                    send([self._as_sent(requests[missed[k]]) for k in positions], report)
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

        self._results.fetch(kind, list(map(request_key, requests)), compute, finish)
        return [results[index] for index in range(len(requests))]

    def _trial(self, kind: EntryKind[Any], count: int) -> list[int]:
        """The positions to send first. They are far apart, so that one bad row cannot fail them all."""
        can_fail = kind.name == entries.REPLIES or self.info.endpoint or self.info.engine == "function"
        size = max(_TRIAL, getattr(self.backend, "concurrency", 0))
        if self._has_answered or not can_fail or count <= 2 * size:
            return []
        return [count * k // size for k in range(size)]

    def _stopped(self, kind: type[ModelError], which: str, example: Reply) -> ModelError:
        error = example.error()
        return kind(f"{self.info.name} failed {which}, so the run was stopped: {error.cause}", error.fix)
