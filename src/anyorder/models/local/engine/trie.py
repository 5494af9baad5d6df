"""Token sequences as one trie, so that each distinct prefix is computed once."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anyorder.models.spelling import Tokens

ROOT = -1
IntArray = NDArray[np.int64]
_SORTABLE = np.dtype(">u4")  # big-endian, so that bytes sort as their tokens do


@dataclass(frozen=True, eq=False)
class Query:
    """Asks for the log-probability of each continuation after a prompt. None of them is empty."""

    prompt: NDArray[np.int32]
    continuations: tuple[Tokens, ...]
    max_tokens: int = 0  # of a reply to generate too
    spellings: Sequence[int] = ()  # how many of the continuations in a row spell each text

    @property
    def length(self) -> int:
        """The most tokens that the model sees at once."""
        return len(self.prompt) + max(map(len, self.continuations)) - 1

    @property
    def length_with_reply(self) -> int:
        return max(self.length, len(self.prompt) + self.max_tokens - 1)


Queries = Mapping[int, Query]  # by the numbers that their results go by


def sort_key(tokens: ArrayLike) -> bytes:
    return np.asarray(tokens, dtype=_SORTABLE).tobytes()


def shared_length(a: NDArray[Any], b: NDArray[Any]) -> int:
    """How many tokens two sequences have in common at their start."""
    shorter = min(len(a), len(b))
    differing = (a[:shorter] != b[:shorter]).nonzero()[0]
    return int(differing[0]) if len(differing) else shorter


class Trie:
    """One node per distinct prefix, numbered depth first. Each array has one entry per node.

    The numbering depends on the set of queries alone, not on their order, and so does the rounding
    of every result. Node `a` is on the path to `b` exactly when `a <= b <= last[a]`.

    A *term* is one token of a continuation, with the node whose logits predict it. Terms are listed by
    query, then by continuation.
    """

    def __init__(self, queries: Sequence[Query]) -> None:
        # The model reads a prompt and a stem: all of a continuation but its last token.
        askers: dict[bytes, list[tuple[int, Tokens]]] = defaultdict(list)
        for index, query in enumerate(queries):
            prompt = sort_key(query.prompt)
            for stem in {continuation[:-1] for continuation in query.continuations}:
                askers[prompt + sort_key(stem) if stem else prompt].append((index, stem))

        keys = sorted(askers)
        predicting: dict[tuple[int, Tokens], list[int]] = {}
        for key, path in zip(
            keys, self._insert([np.frombuffer(key, _SORTABLE) for key in keys]), strict=True
        ):
            for index, stem in askers[key]:
                predicting[index, stem] = path[-len(stem) - 1 :].tolist()

        nodes: list[int] = []
        tokens: list[int] = []
        self.first_term = [0]  # of each query; the last entry is the number of terms
        for index, query in enumerate(queries):
            for continuation in query.continuations:
                nodes += predicting[index, continuation[:-1]]
                tokens += continuation
            self.first_term.append(len(nodes))
        self.term_node: IntArray = np.array(nodes, dtype=np.int64)
        self.term_token: IntArray = np.array(tokens, dtype=np.int64)
        self.wanted = np.zeros(len(self), dtype=bool)  # whether its logits are needed
        self.wanted[self.term_node] = True

    def _insert(self, sequences: list[NDArray[Any]]) -> Iterator[IntArray]:
        """Build the nodes from sorted sequences. Yields each one's path, which the next overwrites."""
        common = [0, *itertools.starmap(shared_length, itertools.pairwise(sequences))]
        added = [sequence[kept:] for sequence, kept in zip(sequences, common, strict=True)]
        self.token: IntArray = np.concatenate(added, dtype=np.int64)
        nodes = np.arange(len(self))
        self.parent: IntArray = nodes - 1
        self.depth: IntArray = np.empty_like(nodes)
        self.last: IntArray = np.full_like(nodes, len(self) - 1)
        self.shared = np.zeros(len(self), dtype=bool)  # whether several sequences pass through it

        path = np.empty(max(map(len, sequences)), dtype=np.int64)
        start = previous_length = 0
        for sequence, kept in zip(sequences, common, strict=True):
            length, end = len(sequence), start + len(sequence) - kept
            self.last[path[kept:previous_length]] = start - 1
            self.shared[path[:kept]] = True
            self.parent[start] = path[kept - 1] if kept else ROOT
            self.depth[start:end] = nodes[kept:length]
            path[kept:length] = nodes[start:end]
            yield path[:length]
            start, previous_length = end, length

    def __len__(self) -> int:
        return len(self.token)

    def path(self, node: int) -> IntArray:
        """From the root down to `node`."""
        return np.flatnonzero(self.last[: node + 1] >= node)

    def ancestors(self, nodes: IntArray) -> IntArray:
        """Those of the sorted `nodes`, less the nodes themselves."""
        candidates = np.flatnonzero(self.last[: nodes[-1]] >= nodes[0])
        following = nodes[np.searchsorted(nodes, candidates)]
        ancestors: IntArray = candidates[(candidates < following) & (following <= self.last[candidates])]
        return ancestors

    def chains(self) -> Iterator[IntArray]:
        """Runs of nodes with no fork inside, depth first."""
        nodes = np.arange(len(self))
        starts = (self.parent[1:] != nodes[:-1]) | (self.last[1:] != self.last[:-1])
        yield from np.split(nodes, np.flatnonzero(starts) + 1)
