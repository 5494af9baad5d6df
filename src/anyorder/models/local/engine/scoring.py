"""From queries to the log-probabilities of their continuations."""

import itertools
import math
from collections import deque
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from anyorder.models.local.engine.engines import Engine
from anyorder.models.local.engine.model_runner import ModelRunner, upload
from anyorder.models.local.engine.trie import ROOT, IntArray, Queries, Query, Trie

# Yields a query's index and its values, as each is finished.
Scored = Generator[tuple[int, list[float]], None, None]

_QUERIES_PER_TRIE = 2048  # bounds the trie's own memory; sorting keeps shared prefixes together
_ENCODER_TOKENS = 2048  # per batch, padding included
_DECODER_ROWS = 64


def by_tokens(queries: Queries) -> list[int]:
    return sorted(queries, key=lambda i: (queries[i].prompt.tobytes(), queries[i].continuations))


class Download:
    """Values on their way from a GPU. Nothing waits for them, so the next pack is ready in time."""

    def __init__(self, values: torch.Tensor) -> None:
        self._values = values.to("cpu", non_blocking=values.is_cuda)
        self._event = torch.cuda.current_stream(values.device).record_event() if values.is_cuda else None

    def has_arrived(self) -> bool:
        return self._event is None or bool(self._event.query())

    def wait(self) -> NDArray[Any]:
        if self._event is not None:
            self._event.synchronize()
        return self._values.numpy()


class Terms:
    """The log-probabilities of a trie's terms, filled in as a walk goes."""

    def __init__(self, trie: Trie) -> None:
        self._trie = trie
        self._by_node = np.argsort(trie.term_node, kind="stable")
        self._nodes = trie.term_node[self._by_node]
        self._values = np.empty(len(self._nodes))
        self._pending: deque[tuple[IntArray, Download]] = deque()
        self.reached = ROOT  # every term up to this node has its value

    def add(self, nodes: IntArray, logits: torch.Tensor) -> None:
        """A step of the walk. Its values may arrive later."""
        if len(nodes):
            terms = self._by_node[slice(*np.searchsorted(self._nodes, [nodes[0], nodes[-1] + 1]))]
            rows = np.searchsorted(nodes, self._trie.term_node[terms])
            rows_there, tokens_there = upload([rows, self._trie.term_token[terms]], logits.device)
            self._pending.append((terms, Download(logits.log_softmax(-1)[rows_there, tokens_there])))

    def collect(self, *, wait: bool) -> None:
        while self._pending and (wait or self._pending[0][1].has_arrived()):
            terms, download = self._pending.popleft()
            self._values[terms] = download.wait()
            self.reached = self._trie.term_node.item(terms[-1])

    def logprobs(self, index: int, query: Query) -> list[float]:
        """Of each continuation of the trie's query `index`."""
        values: list[float] = self._values[slice(*self._trie.first_term[index : index + 2])].tolist()
        if len(values) == len(query.continuations):
            return values
        remaining = iter(values)
        return [math.fsum(itertools.islice(remaining, len(tokens))) for tokens in query.continuations]


def _score_trie(engine: Engine, queries: Queries, indices: list[int]) -> Scored:
    trie = Trie([queries[index] for index in indices])
    terms = Terms(trie)
    last_needed = np.maximum.reduceat(trie.term_node, trie.first_term[:-1]).tolist()
    waiting = sorted(range(len(indices)), key=last_needed.__getitem__, reverse=True)

    def finished(*, wait: bool) -> Scored:
        terms.collect(wait=wait)
        while waiting and last_needed[waiting[-1]] <= terms.reached:
            position = waiting.pop()
            yield indices[position], terms.logprobs(position, queries[indices[position]])

    for nodes, logits in engine.walk(trie):
        terms.add(nodes, logits)
        yield from finished(wait=False)
    yield from finished(wait=True)


def score_causal(engine: Engine, queries: Queries) -> Scored:
    order = by_tokens(queries)
    for start in range(0, len(order), _QUERIES_PER_TRIE):
        yield from _score_trie(engine, queries, order[start : start + _QUERIES_PER_TRIE])


def encoder_batches(queries: Queries) -> Iterator[list[int]]:
    """An encoder reads in both directions, so prompts share nothing: those of like length are batched."""
    batch: list[int] = []
    for index in sorted(by_tokens(queries), key=lambda i: len(queries[i].prompt)):
        if batch and (len(batch) + 1) * len(queries[index].prompt) > _ENCODER_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def score_encoder_decoder(runner: ModelRunner, queries: Queries) -> Scored:
    for batch in encoder_batches(queries):
        yield from zip(batch, _decode(runner, [queries[i] for i in batch]), strict=True)


def _decode(runner: ModelRunner, queries: list[Query]) -> list[list[float]]:
    states, mask = runner.encode([query.prompt.tolist() for query in queries])
    # Labels of one token all follow the same decoder input, so they share a row.
    inputs = sorted({(row, c[:-1]) for row, query in enumerate(queries) for c in query.continuations})
    values = [[0.0] * len(query.continuations) for query in queries]
    for start in range(0, len(inputs), _DECODER_ROWS):
        part = inputs[start : start + _DECODER_ROWS]
        rows = [row for row, _ in part]
        logprobs = runner.decode(states[rows], mask[rows], [given for _, given in part]).log_softmax(-1)
        for line, (row, given) in zip(logprobs, part, strict=True):
            for which, continuation in enumerate(queries[row].continuations):
                if continuation[:-1] == given:
                    values[row][which] = float(line[torch.arange(len(continuation)), continuation].sum())
    return values
