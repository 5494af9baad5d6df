"""Making a study's calls: side by side, and through the cache if the function has a name."""

import base64
import hashlib
import pickle
import random
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from anyorder.equivariance.ambiguity.outputs import check_citations, check_study
from anyorder.equivariance.calling import attempt, own_containers
from anyorder.equivariance.order_proof.consensus import CallResult, outcomes, read_result
from anyorder.equivariance.sensitivity.study import Study, StudyCase
from anyorder.equivariance.values.blanks import is_error
from anyorder.equivariance.values.compare import Raised
from anyorder.equivariance.values.content import ContentOrder
from anyorder.errors import DataError, brief, warn
from anyorder.models.cache.file_reads import FileUse
from anyorder.models.cache.function_identity import FunctionIdentity
from anyorder.models.cache.store import Store, digest
from anyorder.models.caller import Caller
from anyorder.reports.progress import Progress

_KIND = "function calls"
_TRIED_FIRST = 8  # cases, drawn at random, since a file may be sorted or periodic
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

    def __init__(self, store: Store, fingerprint: str, study: Study) -> None:
        self._fingerprint, self._store, self._warned = fingerprint, store, False
        self._case_keys = {}
        seen: Counter[str] = Counter()  # two equal cases still need calls of their own
        for case in study.cases:
            hashes = {key: _content_hash(key, value) for key, value in case.call.arguments.items()}
            content = repr((sorted(hashes.items()), repr(case.call.declared.inputs)))
            self._case_keys[case.index] = (content, seen[content])
            seen[content] += 1

    def _key(self, case: StudyCase, order: int, repeat: int) -> bytes:
        move = {name: each.tolist() for name, each in sorted(case.moves[order].items())}
        return digest(_KIND, self._fingerprint, self._case_keys[case.index], move, repeat)

    def get(self, case: StudyCase, order: int, repeat: int) -> list[Any]:
        """The result in a list, or an empty list."""
        text = self._store.get(self._key(case, order, repeat))
        loaded = Raised(LookupError()) if text is None else attempt(pickle.loads, base64.b64decode(text))
        return [] if isinstance(loaded, Raised) else [loaded]  # its class may have gone since

    def put(self, case: StudyCase, order: int, repeat: int, returned: Any) -> None:
        data = attempt(pickle.dumps, returned)
        if not isinstance(data, Raised):
            self._store.put(self._key(case, order, repeat), _KIND, base64.b64encode(data).decode())
        elif not self._warned:
            self._warned = True
            warn(f"The result {brief(returned)} cannot be pickled, so it is not cached ({data!r}).")


def _check_comparable(case: StudyCase) -> None:
    """An output that cannot be compared should stop the run before all its calls are paid for."""
    answers = [result for result in case.results.values() if result.failure is None]
    for name, role in case.call.declared.roles.items():
        outcomes([answer.compared[name] for answer in answers], role, case.call.sets)


def _check_citations(study: Study, case: StudyCase, result: CallResult) -> None:
    """Without a score, only what is compared matters, and `by` may have removed them."""
    if result.failure is None:
        check_citations(case.call, result.values if study.from_canonical else result.compared)


def _check_role(study: Study) -> None:
    cases = []
    for case in study.cases:
        if by_order := dict(case.answers):
            cases.append((case.call, [(case.moves[order], each.result) for order, each in by_order.items()]))
    check_study(cases)


def make_calls(
    function: Callable[..., Any], study: Study, *, name: str | None, concurrency: int, progress: Progress
) -> int:
    """Fills in each case's results. Returns how many came from the cache."""
    identity = FunctionIdentity(function, name or "", name, FileUse())

    def watched(**arguments: Any) -> Any:
        with identity.call():
            return attempt(function, **arguments)

    with identity.calls() as batch:
        cache = _CallCache(identity.store, batch.fingerprint, study) if identity.store else None
        return _make_calls(watched, study, cache, concurrency, progress)


def _make_calls(
    watched: Callable[..., Any], study: Study, cache: _CallCache | None, concurrency: int, progress: Progress
) -> int:
    calls = [(case, order, repeat) for case in study.cases for order, repeat in case.calls]
    missing = []
    for case, order, repeat in calls:
        stored = cache.get(case, order, repeat) if cache else []
        result = read_result(case.call, case.moves[order], stored[0]) if stored else None
        if result is None or (result.failure and is_error(stored[0])):
            missing.append((case, order, repeat))
        else:
            case.results[order, repeat] = result
            _check_citations(study, case, result)
    progress.stage("Calling", work=len(missing))

    def call(index: int) -> Any:
        case, order, _ = missing[index]
        moved = case.call.moved(case.moves[order], sort_neighbours=study.from_canonical and order > 0)
        return watched(**own_containers(moved))

    def keep(index: int, returned: Any) -> None:
        case, order, repeat = missing[index]
        result = case.results[order, repeat] = read_result(case.call, case.moves[order], returned)
        if cache and result.failure is None:
            cache.put(case, order, repeat, returned)
        progress.advance(1)
        _check_citations(study, case, result)
        if len(case.results) == 2:
            _check_comparable(case)

    def run(batch: list[int]) -> None:
        Caller(call, "the function", concurrency).map(batch, lambda k, returned: keep(batch[k], returned))

    def unmade(repeat: int, among: Collection[int]) -> list[int]:
        return [
            index
            for index, (case, order, own) in enumerate(missing)
            if own == repeat and case.index in among and (order, own) not in case.results
        ]

    if len(study.cases) > 2 * _TRIED_FIRST and len(missing) == len(calls):
        tried = random.Random(0).sample(study.cases, _TRIED_FIRST)
        run(unmade(0, {case.index for case in tried}))
        if all(result.failure is not None for case in tried for result in case.results.values()):
            study.give_up()
            return 0
        _check_role(study)
    # Repeats come last, so that a function that drifts over time shows it as noise, and not as order.
    for repeat in sorted({repeat for _, _, repeat in missing}):
        run(unmade(repeat, {case.index for case in study.cases}))
    _check_role(study)
    return len(calls) - len(missing)
