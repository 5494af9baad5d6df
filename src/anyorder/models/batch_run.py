"""Asking ahead through a batch API. The replies go into the cache, where the run then finds them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

from anyorder.errors import DataError, ModelError, option
from anyorder.models.cache.store import Store
from anyorder.models.concurrency import block_on, for_each
from anyorder.models.cost_estimate import TRIES
from anyorder.models.model import Model
from anyorder.models.protocol import PromptError
from anyorder.models.remote.batch_apis import BATCH_APIS, BatchApi
from anyorder.models.remote.batches import Batches, refusing_sent
from anyorder.models.remote.dialect import LEAST_CAP
from anyorder.models.remote.endpoints import resolve
from anyorder.models.remote.faults import NotFound
from anyorder.models.remote.transport import Transport, Withheld, batch_reply, is_withholding
from anyorder.models.reply import OnReply, Reply, failed_reply
from anyorder.models.request import Request, Requests
from anyorder.models.retries import TransientFault, logger
from anyorder.models.spec import DEFAULT_MAX_TOKENS, ModelSpec
from anyorder.models.usage import BATCH_SHARE, CallLimitReached

_ROUNDS = 2
# Of the dollars left, for each round. The first goes by a few replies, and the second by many.
_SHARES = (0.5, 0.9)
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens")
_ANY_MODEL_TAKES = 4096  # as a cap on a reply's tokens
_IDENTITY_CHECKS = 3  # calls that are kept back, where probes tell a server's model from another


def check_takes_batches(spec: ModelSpec | None, name: str = "This model") -> ModelSpec:
    """What can be refused with no request."""
    flag = option("batch", True)
    if not spec or spec.kind not in BATCH_APIS:
        kinds = " or ".join(f"{kind}:" for kind in BATCH_APIS)
        raise DataError(f"{spec.name if spec else name} has no batch API.", f"drop {flag}, or use {kinds}")
    if not spec.cache:
        raise DataError(
            f"{flag} records its batches in the cache, so as never to pay twice.",
            f"drop {option('cache', False)}. To start afresh, set ANYORDER_CACHE_DIR to a new folder.",
        )
    return spec


def check_batch_api(spec: ModelSpec | None, name: str = "This model") -> BatchApi:
    """One free request shows whether its address has one."""
    spec = check_takes_batches(spec, name)
    if not Store(spec.name).keeps:
        raise ModelError(
            f"{option('batch', True)} records its batches in the cache, which cannot be written.",
            "make room for it, or set ANYORDER_CACHE_DIR to a folder that can be written.",
        )
    api = BATCH_APIS[spec.kind](http := Transport(spec))
    try:
        with suppress(TransientFault), http.parsing():
            next(api.newest_first(), None)
    except NotFound:
        raise ModelError(f"{http.url} has no batch API.", f"drop {option('batch', True)}.") from None
    return api


@contextmanager
def without_batches(model: Model | None) -> Iterator[None]:
    """Meanwhile, a request that an earlier run sent in a batch is refused."""
    spec = model and model.spec
    if not (model and spec and spec.kind in BATCH_APIS and model.meter.store):
        yield
        return
    model._cache.check_unpaid = refusing_sent(model.meter.store, resolve(spec).url, spec.served_name)
    try:
        yield
    finally:
        model._cache.check_unpaid = None


def _held_to(tokens: int, request: Withheld) -> Withheld:
    """Its own cap stays, if that is lower."""
    usual = "max_output_tokens" if request.route.endswith("/responses") else "max_completion_tokens"
    caps = {name: cap for name in _CAP_FIELDS if (cap := request.body.get(name))} or {usual: _ANY_MODEL_TAKES}
    return replace(request, body={**request.body, **{name: min(cap, tokens) for name, cap in caps.items()}})


def _shape(request: Request) -> Hashable:
    """What a server may refuse of a request, whatever its texts."""
    logged = request.settings and (request.settings.api, *sorted(request.settings.values))
    has = (request.tools, request.response_format, request.max_tokens, request.messages[0]["role"] != "user")
    return request.kind, logged, *map(bool, has)


class BatchRun:
    """One run's use of a model's batch API. Requests go by their keys in the cache."""

    @classmethod
    def of(cls, model: Model | None, name: str, tell: Callable[[str], None] | None) -> Self:
        """A bare function has no `model`."""
        api = check_batch_api(model.spec if model else None, name)
        assert model and model.meter.store
        return cls(model, Batches(api, model.meter.store, tell or logger.info))

    def __init__(self, model: Model, batches: Batches) -> None:
        self._model, self._meter, self._batches = model, model.meter, batches
        self._open: dict[str, Request] = {}  # with no reply yet
        self._prepaid: dict[bytes, Reply] = {}
        self._uncached: list[str] = []
        self._tried: set[Hashable] = set()  # shapes that the model has answered directly, in this run
        self._has_answered, self._rounds = False, 0
        self._seen: list[tuple[float, int]] = []  # tokens read for each character sent, and tokens written

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Meanwhile a request that failed in a batch is not sent again, nor after the run is interrupted."""
        self._model._cache.prepaid = self._prepaid
        try:
            yield
        except Exception:
            self._batches.forget(self._uncached)
            raise
        else:
            self._batches.forget(self._uncached)
        finally:
            self._model._cache.prepaid = {}

    @property
    def is_capped(self) -> bool:
        return min(self._meter.calls_left(), self._meter.dollars_left()) < math.inf

    def known(self, requests: Sequence[Request]) -> dict[Request, Reply | None]:
        """The replies so far. It asks nothing, and counts nothing."""
        return {
            request: self._prepaid.get(key) or self._model._stored(key, request)
            for request, key in self._model._keys(requests).items()
        }

    def affords(self, cases: Sequence[Sequence[Request]]) -> bool:
        """Whether one round could take them all. Not where an earlier run has chosen some."""
        by_case = self._open_keys(cases)
        if self._batches.sent(self._open):
            return False
        with suppress(CallLimitReached):
            return len(self._chosen(by_case, _SHARES[0])) == len(self._open)
        return False

    def ask(self, cases: Sequence[Sequence[Request]]) -> int:
        """Gets the replies of as many of the first cases as the caps allow, and returns that number.

        Once the rounds are used up, it leaves them all to be asked directly.
        """
        by_case = self._open_keys(cases)
        if self._rounds >= _ROUNDS:
            self._round([], 0)  # for what an earlier run has sent
            return len(cases)
        with suppress(CallLimitReached):
            for share in _SHARES:
                self._round(by_case, share)
        return next((k for k, own in enumerate(by_case) if self._unanswered(own)), len(cases))

    def _open_keys(self, cases: Sequence[Sequence[Request]]) -> list[list[str]]:
        keys = self._model._keys([request for case in cases for request in case])
        self._open = {
            key.hex(): request
            for request, key in keys.items()
            if not (key in self._prepaid or self._model._stored(key, request))
        }
        self._has_answered |= len(self._open) < len(set(keys.values()))
        return [[keys[request].hex() for request in case] for case in cases]

    def _unanswered(self, keys: Sequence[str]) -> list[str]:
        return [key for key in dict.fromkeys(keys) if key in self._open]

    def _round(self, cases: Sequence[Sequence[str]], share: float) -> None:
        sent = self._batches.sent(self._open)
        self._has_answered |= bool(sent)
        # Under a cap, what an earlier run sent has had this round's share.
        unsent = [[key for key in case if key not in sent] for case in cases]
        new = [] if sent and self.is_capped else self._chosen(unsent, share)
        if sent or new:
            requests = self._within_the_money(block_on(self._withheld(new)))
            lost = self._batches.wait_for(sent, requests, self._is_cached)
            arrived = {key: self._open[key] for key in (*sent, *new) if key not in lost}
            self._answer(list(arrived))
            self._rounds += not lost
            self._ask_again_if_held_back(arrived)
            if lost:
                self._round(cases, share)

    def _within_the_money(self, requests: Mapping[str, Withheld]) -> Mapping[str, Withheld]:
        """Each reply gets an even part of the dollars left, so that no length can overshoot them."""
        if not (requests and self._meter.dollars_left() < math.inf):
            return requests
        shortest, longest = (
            sum(map(self._cost_at(tokens), (self._open[key] for key in requests)))
            for tokens in (0, DEFAULT_MAX_TOKENS)
        )
        if longest == shortest:  # output is free
            return requests
        tokens = int(DEFAULT_MAX_TOKENS * (self._meter.dollars_left() - shortest) / (longest - shortest))
        return {key: _held_to(tokens, each) for key, each in requests.items()}

    def _ask_again_if_held_back(self, arrived: Mapping[str, Request]) -> None:
        """Directly, where the money's cap may have failed them: that is no fault of the model's."""
        if self._meter.dollars_left() == math.inf:
            return
        held = [
            key
            for key, request in arrived.items()
            if (reply := self._prepaid[bytes.fromhex(key)]).failure in ("truncated", "rejected")
            and reply.output_tokens < (self._model._cap(request) or DEFAULT_MAX_TOKENS)
        ]
        self._batches.forget(held)
        for key in held:
            del self._prepaid[bytes.fromhex(key)]
            self._open[key] = arrived[key]
        self._answer(held)

    def _is_cached(self, key: str) -> bool:
        return bool(self._model._stored(bytes.fromhex(key), self._open[key]))

    def _chosen(self, cases: Sequence[Sequence[str]], share: float) -> list[str]:
        """For a new batch, once a few of them were asked directly."""
        if self._meter.dollars_left() < math.inf and len(self._seen) < TRIES:
            self._answer([own[0] for case in cases if (own := self._unanswered(case))][:TRIES])
        if share == _SHARES[0] and not self._affordable(cases, share):  # a part of a case is a start
            cases = [[key] for case in cases for key in case]
        self._try_each_shape(self._affordable(cases, share))
        return self._affordable(cases, share)

    def _affordable(self, cases: Sequence[Sequence[str]], share: float) -> list[str]:
        """Of whole cases. A batch is all in flight at once, so it must fit before it is sent."""
        calls = self._meter.calls_left() - _IDENTITY_CHECKS * bool(self._model.identity.signature)
        dollars, taken = share * self._meter.dollars_left(), dict[str, None]()
        cost_of = self._cost_at(max([LEAST_CAP, *(written for _, written in self._seen)]))
        for case in cases:
            own = [key for key in self._unanswered(case) if key not in taken]
            calls -= len(own)
            dollars -= sum(cost_of(self._open[key]) for key in own) if dollars < math.inf else 0
            if own and min(calls, dollars) < 0:
                break
            taken |= dict.fromkeys(own)
        return list(taken)

    def _cost_at(self, written: int) -> Callable[[Request], float]:
        """In a batch, with a reply of so many tokens, and a prompt as dense as this run's densest."""
        if not (self._seen and (price := self._meter.price)):
            return lambda request: math.inf
        density = max(density for density, _ in self._seen)
        return lambda request: BATCH_SHARE * price(math.ceil(len(request.prefix_key) * density), written)

    def _try_each_shape(self, keys: Sequence[str]) -> None:
        """What a model refuses is learnt from a direct request. A batch would take a day to show it."""
        by_shape, failed = defaultdict(list), []
        for key in keys:
            by_shape[_shape(self._open[key])].append(key)
        for shape, own in by_shape.items():
            for key in own[:: max(1, len(own) // TRIES)][:TRIES]:
                if shape not in self._tried:
                    failed += self._answer([key])
        if failed and not self._has_answered and self._unanswered(keys):
            raise self._model._stopped(ModelError, f"all of its first {len(failed)} requests", failed[0])

    async def _withheld(self, keys: Sequence[str]) -> Mapping[str, Withheld]:
        """As they would be sent. One that fails before that is left out."""
        is_withholding.set(True)
        found = {}
        for key in keys:
            try:
                await self._model.backend.answer(self._model._as_sent(self._open[key]))
            except Withheld as request:
                found[key] = request.with_traceback(None)
        return found

    def _answer(self, keys: Sequence[str]) -> list[Reply]:
        """From a batch's reply where there is one, and else directly. Returns those that failed."""
        keys, model, failed = self._unanswered(keys), self._model, []
        requests = [self._open[key] for key in keys]

        async def compute(missed: Requests, save: OnReply) -> None:
            async def ask(index: int) -> None:
                batch_reply.set(delivered := self._batches.reply(keys[index]))
                try:
                    reply = await model.backend.answer(model._as_sent(missed[index]))
                except PromptError as error:
                    reply = failed_reply(error)
                if not (delivered or reply.failure):
                    self._tried.add(_shape(missed[index]))
                save(index, reply)

            await for_each(list(missed), ask, concurrency=model.backend.concurrency)

        def keep(index: int, reply: Reply) -> None:
            key, request = keys[index], self._open.pop(keys[index])
            self._prepaid[bytes.fromhex(key)] = reply
            if reply.input_tokens:
                self._seen.append((reply.input_tokens / len(request.prefix_key), reply.output_tokens))
            if model._is_sound(request, reply):
                self._has_answered = True
                self._batches.forget([key])
            else:
                self._uncached.append(key)
                failed.append(reply)

        model._fetch(requests, keep, compute)
        return failed
