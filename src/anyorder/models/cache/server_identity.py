"""Telling a server's model from another under the same name: at load, and again as the work goes on."""

import contextlib
import math
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import TYPE_CHECKING

import anyio

from anyorder.errors import ModelError
from anyorder.models.cache.identity import Batch, Identity, Signature, bind, records
from anyorder.models.cache.store import Store, digest
from anyorder.models.concurrency import block_on
from anyorder.models.protocol import ModelChanged, RequestFailed
from anyorder.models.spec import ModelSpec

if TYPE_CHECKING:
    from anyorder.models.remote.base import RemoteModel
    from anyorder.models.remote.transport import Transport

REPEATS = 3  # of a probe that differs, to measure the server's rounding
CHECK_EVERY = 50  # results between probes, at least
IDLE = 30.0  # seconds without a new result, after which a batch starts with a probe
_SAME_AT_LOAD = 0.05
_SAME_AT_WORK = 0.3  # a busy server rounds more, and a false alarm would stop the run
_NOISE_MARGIN = 2.5
_TINY = 1e-12


def _distance(seen: Signature, now: Signature) -> float:
    """The mean change in a log-probability, or the sum of the changes in probability if that is more."""
    if not (seen and now):
        return 0 if seen == now else math.inf
    unlisted = max(0, min(*now.values(), 1 - sum(now.values())))
    pairs = [(p, now.get(token, min(p, unlisted))) for token, p in seen.items()]
    in_logs = statistics.fmean(abs(math.log((p + _TINY) / (q + _TINY))) for p, q in pairs)
    return max(in_logs, sum(abs(p - q) for p, q in pairs))


@dataclass
class _Era:
    """The time for which the server has had one model."""

    signature: Signature
    suffix: str  # of its fingerprints
    confirmed: float = field(default_factory=time.monotonic)
    unchecked: list[bytes] = field(default_factory=list)  # the keys of the results since the last probe
    change: ModelChanged | None = None

    def check_lasts(self) -> None:
        if self.change:
            raise ModelChanged(self.change.cause, self.change.fix)


class ServerIdentity(Identity):
    """A change fails the batches under way, so that no result mixes two models. Later ones go on."""

    def __init__(self, server: "RemoteModel", spec: ModelSpec, http: "Transport") -> None:
        self._server, self._spec, self._http, self._lock = server, spec, http, anyio.Lock()
        self.store = Store(spec.name) if spec.cache else None
        block_on(self._start_era())

    async def _start_era(self) -> None:
        self._http.snapshots.clear()
        with self._http.parsing():
            signature = await self._server.connect()
        self._http.take_doubt()
        self._era = _Era(signature, await self._recognise(self.store, signature) if self.store else "")
        self.fingerprint, self.signature = self._server.fingerprint + self._era.suffix, signature

    async def _probe(self, attempt: int) -> Signature:
        with self._http.parsing():
            return await self._server.probe(attempt)

    def may_have(self, seen: Signature) -> bool:
        return not (seen and self.signature) or bool(
            block_on(self._match([seen], self.signature, _SAME_AT_WORK))
        )

    async def _recognise(self, store: Store, signature: Signature) -> str:
        fingerprint, suffix = self._server.chat_fingerprint, ""
        if self._spec.extra_body:  # the fingerprint sorts its keys, and their order in a schema counts
            fields = digest(sorted(self._spec.extra_body.items())).hex()  # one may hold a key
            number, _ = bind(store, f"{fingerprint} extra_body", fields, lambda seen: False)
            suffix = fields if number else ""
        fingerprint += suffix
        match = await self._match(list(records(store, fingerprint)), signature, _SAME_AT_LOAD)
        number, seen = bind(store, fingerprint, signature, lambda seen: seen == match)
        was_always_keyed = self._spec.backend.has_tokenizer and seen
        return suffix + (repr(seen) if number or was_always_keyed else "")

    async def _match(self, known: Sequence[Signature], now: Signature, tolerance: float) -> Signature | None:
        """The nearest, if it differs by no more than this server's rounding explains."""
        samples = [now]

        def gap(seen: Signature) -> float:
            return min(_distance(seen, sample) for sample in samples)

        if now and known and min(map(gap, known)) > tolerance:
            samples += [await self._probe(attempt) for attempt in range(1, REPEATS + 1)]
            noise = max(_distance(a, b) for a, b in permutations(samples, 2))
            tolerance = max(tolerance, _NOISE_MARGIN * noise)
        return min((seen for seen in known if gap(seen) <= tolerance), key=gap, default=None)

    @contextlib.asynccontextmanager
    async def batch(self, kind: str) -> AsyncIterator[Batch]:
        async with self._lock:
            if self._era.change:
                await self._start_era()
            era = self._era
            fingerprint = self._server.chat_fingerprint if kind == "chat" else self._server.fingerprint

        def admit(key: bytes) -> None:
            era.check_lasts()
            era.unchecked.append(key)
            era.confirmed = time.monotonic()

        try:
            if time.monotonic() - era.confirmed > IDLE:
                await self._check(era, doubt=False)
            yield Batch(fingerprint + era.suffix, admit)
            doubt = self._http.take_doubt()
            if doubt or len(era.unchecked) >= (1 if self._server.probes_for_free else CHECK_EVERY):
                await self._check(era, doubt=doubt)
            era.check_lasts()
        except ModelChanged as change:
            era.change = change
            with contextlib.suppress(ModelError):  # the next batch then tries again
                async with self._lock:
                    if self._era is era:
                        await self._start_era()
            raise

    async def _check(self, era: _Era, *, doubt: bool) -> None:
        """A model with no signature names itself in each reply, so it is probed only in doubt."""
        keys, era.unchecked, era.confirmed = era.unchecked, [], time.monotonic()
        if not (era.signature or doubt or self._server.probes_for_free):
            return
        try:
            if await self._match([era.signature], await self._probe(0), _SAME_AT_WORK) is None:
                raise ModelChanged.of(self._spec.name, "its probabilities on a fixed probe are others")
        except RequestFailed:
            era.unchecked += keys
        except ModelChanged:
            if self.store:  # either model may have given them
                self.store.delete(keys)
            raise
