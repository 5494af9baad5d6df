"""Calling the function: several times at once, with retries, and through the cache if it has a name."""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from anyorder.core.budget import Budget
from anyorder.core.options import RunOptions
from anyorder.equivariance.calling import Values, attempt
from anyorder.equivariance.roles import function_name
from anyorder.equivariance.values.blanks import is_error
from anyorder.equivariance.values.compare import Raised
from anyorder.equivariance.values.content import ContentOrder
from anyorder.errors import AnyOrderError, DataError, brief, warn
from anyorder.functions.ambiguity.row_labels import has_unclear_labels, numbered_afresh, with_clear_labels
from anyorder.functions.results import CallResult
from anyorder.functions.sensitivity.cases import FunctionCase
from anyorder.functions.sensitivity.task import FunctionCall
from anyorder.models.cache import plain_data
from anyorder.models.cache.file_reads import FileUse
from anyorder.models.cache.function_identity import FunctionIdentity
from anyorder.models.cache.store import Store, digest
from anyorder.models.caller import Caller, Failed
from anyorder.models.usage import CallLimitReached, Usage
from anyorder.reports.progress import Progress

_KIND = "function calls"
_exact_content = ContentOrder(entry_order=True)


def _content_hash(name: str, value: Any) -> str:
    try:
        return hashlib.sha256(ascii(_exact_content(value)).encode()).hexdigest()
    except DataError as error:
        raise DataError(
            f"The argument {name!r} cannot be part of a cache key. {error.cause}",
            "take it out of the cases and bind it with functools.partial, or leave name= out.",
        ) from None


class _CallCache:
    """Keeps what the function returned, so a run with other roles or another score pays nothing again."""

    def __init__(self, store: Store, fingerprint: str, cases: Sequence[FunctionCase]) -> None:
        self._fingerprint, self._store, self._warned = fingerprint, store, False
        self._case_keys = {}
        seen: Counter[str] = Counter()  # two equal cases still need calls of their own
        for case in cases:
            hashes = {key: _content_hash(key, value) for key, value in case.call.arguments.items()}
            content = repr((sorted(hashes.items()), repr(case.call.declared.inputs)))
            self._case_keys[case] = (content, seen[content])
            seen[content] += 1

    def _key(self, call: FunctionCall) -> bytes:
        move = {name: each.tolist() for name, each in sorted(call.move.items())}
        return digest(_KIND, self._fingerprint, self._case_keys[call.case], move, call.repeat)

    def get(self, call: FunctionCall) -> CallResult | None:
        if (text := self._store.get(self._key(call))) is None:
            return None
        returned = attempt(plain_data.loads, base64.b64decode(text))
        if isinstance(returned, Raised):  # earlier releases stored any object
            return None
        result = call.result(returned)
        return None if result.failure and is_error(returned) else result  # 0.2.0 stored errors too

    def put(self, call: FunctionCall, returned: Any) -> None:
        data = attempt(plain_data.dumps, returned)
        if not isinstance(data, Raised):
            self._store.put(self._key(call), _KIND, base64.b64encode(data).decode())
        elif not self._warned:
            self._warned = True
            warn(
                f"The result {brief(returned)} is not plain data, so it is not cached, and a second run pays "
                "for it again. Return texts, numbers or NumPy arrays, in any lists, tuples, sets or dicts."
            )


class FunctionSender:
    def __init__(self, caller: Caller, cache: _CallCache | None, options: RunOptions) -> None:
        self._caller, self._cache, self.budget = caller, cache, Budget(caller.meter, options, Usage())
        self._first_answers: dict[FunctionCase, CallResult] = {}
        self.cached = 0

    def send(
        self, requests: Sequence[FunctionCall], progress: Progress
    ) -> list[CallResult | CallLimitReached]:
        results: dict[FunctionCall, CallResult] = {}

        def keep(call: FunctionCall, result: CallResult) -> None:
            results[call] = result
            progress.advance(1)
            if result.failure is None:
                call.check(result, self._first_answers.setdefault(call.case, result))

        def on_result(index: int, returned: Any) -> None:
            call = missing[index]
            result = call.result(Raised(returned.error) if isinstance(returned, Failed) else returned)
            if self._cache and result.failure is None:
                self._cache.put(call, returned)
            keep(call, result)

        for call in requests:
            if self._cache and (stored := self._cache.get(call)):
                self.cached += 1
                keep(call, stored)
        missing = [call for call in requests if call not in results]
        try:
            self._caller.map(missing, on_result)
        except CallLimitReached as reached:
            return [results.get(call, reached) for call in requests]
        return [results[call] for call in requests]


@contextmanager
def sender_for(
    function: Callable[..., Any], name: str | None, cases: Sequence[FunctionCase], options: RunOptions
) -> Iterator[FunctionSender]:
    identity = FunctionIdentity(function, name or "", name, FileUse())

    def called(arguments: Values) -> Any:
        with identity.call():
            returned = attempt(function, **arguments)
        # What is raised here may be tried again. A model that the function calls has done that already.
        error = returned.error if isinstance(returned, Raised) else None
        if isinstance(error, Exception) and not isinstance(error, AnyOrderError):
            raise error
        return returned

    def make(call: FunctionCall) -> Any:
        given, returned = call.case.call, called(call.arguments())
        if not has_unclear_labels(given, returned):
            return returned
        if not caller.meter.take_calls(1):
            raise caller.meter.limit_reached()
        second = called(numbered_afresh(given, call.arguments()))
        if isinstance(second, Raised):
            return second
        return with_clear_labels(given, call.arguments(), returned, second)

    caller = Caller(make, function_name(function), options.concurrency)
    caller.meter.store = identity.store
    with identity.calls() as batch:
        cache = _CallCache(identity.store, batch.fingerprint, cases) if identity.store else None
        yield FunctionSender(caller, cache, options)
