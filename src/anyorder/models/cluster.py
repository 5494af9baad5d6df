"""A local model whose work is done by the workers of a Dask cluster."""

import itertools
import math
import os
import pickle
import queue
import socket
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from anyorder._version import __version__
from anyorder.errors import AnyOrderError, ModelError
from anyorder.models.backend import BatchedModel
from anyorder.models.protocol import ModelInfo
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Request, Requests, prefix_order
from anyorder.models.spec import ModelSpec
from anyorder.orders import common_length

CHUNK = 64  # prompts in one task, about: what a lost worker or a killed run can cost
CONNECT_TIMEOUT = 15  # seconds
WORKER_PATIENCE = 300.0  # seconds with no worker at all

_held: dict[ModelSpec, Any] = {}  # on a worker: its one model
_gpus: list[int] = []  # on a worker: its share of its machine's
_working = threading.Lock()


def _gpus_here() -> tuple[object, list[int]]:
    """Only workers that are alike in the first part mean the same GPU by a number."""
    return (socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")), _gpus


def gpu_share(count: int, shares: Sequence[Sequence[int]]) -> list[int]:
    """`shares` are those of a machine's workers. That of one which has none yet, as this one, is empty."""
    free = [gpu for gpu in range(count) if not any(gpu in share for share in shares)]
    waiting = sum(not share for share in shares)
    # A model fills its worker's GPUs from the first, so a late worker is best off on another.
    firsts = [share[0] for share in shares if share]
    return free[: max(1, len(free) // waiting)] or [min(range(count), key=firsts.count)]


def _take_gpus(count: int) -> None:
    client, (machine, _) = distributed.get_client(), _gpus_here()
    with distributed.Lock("anyorder-gpus"):
        workers = client.run(_gpus_here, on_error="ignore").values()
        _gpus[:] = gpu_share(count, [share for theirs, share in workers if theirs == machine])


@contextmanager
def _model_here(spec: ModelSpec) -> Iterator[Any]:
    """A worker may have several threads, and its tasks take turns."""
    spec.check_installed()
    from anyorder.models.local import hardware  # the client may lack torch

    # Dask limits torch to one thread, for tasks that run side by side. Each of ours gets all.
    hardware.use_threads(distributed.get_worker().state.nthreads)
    with _working:
        if spec.device in ("auto", "cuda") and hardware.gpu_count() > 1:
            if not _gpus:
                _take_gpus(hardware.gpu_count())
            hardware.use_gpus(_gpus)
        if spec not in _held:
            _held.clear()
            _held[spec] = spec.open_backend()
        yield _held[spec]


def _drop_if_changed() -> None:
    """A model held from an earlier run may be out of date."""
    if not all(model.is_current() for model in list(_held.values())):
        _held.clear()


def _describe(spec: ModelSpec) -> Any:
    with _model_here(spec) as model:
        fingerprints = model.identity.fingerprint, model.identity.chat_fingerprint
        return model.info, model.limits, fingerprints, __version__


def _work(spec: ModelSpec, packed: bytes) -> Any:
    """The requests come as bytes, or Dask would search every one for its own kinds."""
    replies: dict[int, Reply] = {}
    with _model_here(spec) as model:
        before = model.tokens_computed
        model.compute(pickle.loads(packed), replies.__setitem__)
        return replies, model.tokens_computed - before, model.info


def _count_tokens(spec: ModelSpec, packed: bytes) -> Any:
    with _model_here(spec) as model:
        return model.count_tokens(pickle.loads(packed))


def _forget() -> None:
    for model in list(_held.values()):
        model.fresh()


def _cut(shared: Sequence[int], target: int, reach: int) -> int:
    """The place near `target` whose prompt shares the least with the one before it."""
    places = range(max(1, target - reach), min(len(shared) - 1, target + reach) + 1)
    return min(places, key=lambda place: (shared[place], abs(place - target)), default=len(shared))


def chunks_by_worker(prompts: Requests, workers: int) -> Iterator[tuple[int, list[int]]]:
    """Chunks of indices, each with its worker. Sorted prompts are cut where they share the least."""
    order = prefix_order(prompts)
    keys = [prompts[index].prefix_key for index in order]
    shared = [0, *(common_length(a, b) for a, b in itertools.pairwise(keys))]
    each = len(order) / workers
    ends = sorted([0, *(_cut(shared, round(k * each), int(each / 2)) for k in range(1, workers)), len(order)])
    for worker, (start, end) in enumerate(itertools.pairwise(ends)):
        while start < end:
            stop = end if end - start <= 1.5 * CHUNK else _cut(shared, start + CHUNK, CHUNK // 2)
            yield worker, order[start:stop]
            start = stop


class ClusterModel(BatchedModel):
    def __init__(self, spec: ModelSpec) -> None:
        self._address = spec.scheduler
        name = str(Path(spec.name).resolve()) if Path(spec.name).is_dir() else spec.name
        # A worker holds its model by this, so it leaves out what only this side uses.
        self._spec = ModelSpec(
            name, spec.dtype, spec.device, cache=False, trust_remote_code=spec.trust_remote_code
        )
        try:
            self._client: Any = distributed.Client(
                self._address, timeout=CONNECT_TIMEOUT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            fix = "give its address, as tcp://HOST:8786."
            raise ModelError(f"Cannot reach a Dask scheduler at {self._address}.", fix) from error
        self.close = weakref.finalize(self, self._client.close)
        self._everywhere(_drop_if_changed)
        [described] = self._gather([self._client.submit(_describe, self._spec, pure=False)])
        info, limits, fingerprints, version = described
        if version != __version__:
            raise ModelError(f"The workers run anyorder {version}.", f"install {__version__} on them.")
        self.info = replace(info, name=spec.name)
        self.limits = replace(limits, tokens_kept=math.inf)  # a row's next read may go to another worker
        super().__init__(spec, *fingerprints)

    def _everywhere(self, function: Callable[[], None]) -> None:
        self._client.run(function, on_error="ignore")  # a worker that is gone, or lacks us, holds nothing

    def _workers(self) -> list[str]:
        return sorted(self._client.nthreads())

    def _gather(self, futures: list[Any]) -> Generator[Any, None, None]:
        """Each result once, as it comes. Dask runs a lost worker's tasks again."""
        waiting, staffed = dict(enumerate(futures)), time.monotonic()
        futures.clear()  # or the cluster would keep, and after a loss compute again, what has been fetched
        finished: queue.SimpleQueue[str] = queue.SimpleQueue()
        numbers = {future.key: number for number, future in waiting.items()}
        for number in waiting:
            waiting[number].add_done_callback(lambda future: finished.put(future.key))
        try:
            while waiting:
                try:
                    number = numbers[finished.get(timeout=2)]
                except queue.Empty:
                    staffed = time.monotonic() if self._workers() else staffed
                    if time.monotonic() - staffed > WORKER_PATIENCE:
                        cause = f"The cluster at {self._address} has no workers."
                        raise ModelError(cause, "start some.") from None
                else:
                    yield waiting.pop(number).result()
        except AnyOrderError:
            raise
        except Exception as error:  # Dask has many kinds, and passes on the workers' own
            raise ModelError(
                f"The cluster at {self._address} failed: {type(error).__name__}: {error}",
                "install anyorder[local] on each worker, and give it memory for the model. Then run again.",
            ) from error
        finally:
            if waiting and self._client.status == "running":
                self._client.cancel(list(waiting.values()))

    def compute(self, requests: Requests, on_reply: OnReply) -> None:
        workers = self._workers()
        futures = [
            self._client.submit(
                _work,
                self._spec,
                pickle.dumps({index: requests[index] for index in chunk}),
                workers=workers[worker : worker + 1] or None,
                allow_other_workers=bool(workers),
                pure=False,
            )
            for worker, chunk in chunks_by_worker(requests, max(1, len(workers)))
        ]
        with closing(self._gather(futures)) as finished:
            for replies, tokens, info in finished:
                self._check_alike(info)
                self.tokens_computed += tokens
                for index, reply in replies.items():
                    on_reply(index, reply)

    def _check_alike(self, info: ModelInfo) -> None:
        for key in ("precision", "revision"):
            if (theirs := getattr(info, key)) != getattr(self.info, key):
                raise ModelError(
                    f"The workers differ in the model's {key}: {theirs} and {getattr(self.info, key)}.",
                    "name one --dtype, and give every worker the same copy of the model.",
                )

    def fresh(self) -> None:
        self._everywhere(_forget)

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        packed = pickle.dumps(requests)
        [counts] = self._gather([self._client.submit(_count_tokens, self._spec, packed, pure=False)])
        return list(counts)
