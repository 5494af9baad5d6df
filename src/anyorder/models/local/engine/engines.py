"""Three ways to walk a trie with a causal model. They differ in speed and in which models they suit."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from anyorder.models.local.engine import blocks
from anyorder.models.local.engine.kv_cache import KeptPrefixes, PackCache, Pool
from anyorder.models.local.engine.model_runner import ModelRunner
from anyorder.models.local.engine.trie import ROOT, IntArray, Trie

Step = tuple[IntArray, torch.Tensor]  # wanted nodes, and a row of logits for each
_Slots = dict[int, int] | range  # by node
_LOGIT_ROWS = 384  # each is as long as the vocabulary
_MASK_CELLS = 2**22  # a pack's tokens times its depth: long prompts get smaller packs, to bound the mask


class Engine:
    name: str
    longest = math.inf  # the most tokens of a query that it gets right

    def __init__(self, runner: ModelRunner) -> None:
        self.runner = runner

    def walk(self, trie: Trie) -> Iterator[Step]:
        """Every wanted node once, in rising order."""
        raise NotImplementedError


class Plain(Engine):
    """One ordinary forward pass for each leaf. Right for every model."""

    name = "plain"
    resets = False  # dynamic RoPE remembers the longest prompt until it sees a short one

    def walk(self, trie: Trie) -> Iterator[Step]:
        done = ROOT
        for leaf in np.unique(trie.last):
            nodes = trie.path(leaf)
            rows = np.flatnonzero(trie.wanted[nodes] & (nodes > done))
            logits, _ = self.runner.run(trie.token[nodes], rows, use_cache=False)
            if self.resets:
                self.runner.run(trie.token[[leaf]], [0], use_cache=False)
            done = leaf
            yield nodes[rows], logits


class Forked(Engine):
    """Continues a copy of the model's own cache down each branch. Suits recurrent layers and windows."""

    name = "forked"

    def walk(self, trie: Trie) -> Iterator[Step]:
        forks: dict[int, Any] = {}
        for nodes in trie.chains():
            parent = trie.parent[nodes[0]]
            if parent == ROOT:
                cache = None
            elif trie.last[nodes[0]] == trie.last[parent]:  # the last branch may use the cache up
                cache = forks.pop(parent)
            else:
                cache = copy.deepcopy(forks[parent])
            rows = np.flatnonzero(trie.wanted[nodes])
            logits, cache = self.runner.run(trie.token[nodes], rows, cache=cache, use_cache=True)
            if cache is None:
                raise NotImplementedError("the model returns no cache")
            if trie.last[nodes[-1]] > nodes[-1]:
                forks[nodes[-1]] = cache
            yield nodes[rows], logits


class Packed(Engine):
    """Runs the nodes depth first, `size` at a time, under a mask that shows each its ancestors alone.

    With `block`, attention is our own, and skips the keys that no token of a block sees. Without, it is
    the model's own, under one mask over the whole pack.
    """

    name = "trie"

    def __init__(self, runner: ModelRunner, size: int, kept_bytes: int, block: int | None = None) -> None:
        super().__init__(runner)
        self.size, self.block = size, block
        self._pool = Pool()
        self.kept = KeptPrefixes(self._pool, kept_bytes)

    def walk(self, trie: Trie) -> Iterator[Step]:
        try:
            slots, keep = self.kept.plan(trie)
            passing: list[int] = []  # nodes held only while the walk is below them
            for nodes, context in self._packs(trie, np.delete(np.arange(len(trie)), list(slots))):
                self._leave(trie, passing, slots, nodes[0])
                saved = np.flatnonzero(keep[nodes] | (trie.last[nodes] > nodes[-1]))
                slots.update((node, self._pool.take()) for node in nodes[saved].tolist())
                passing += [node for node in nodes[saved].tolist() if not keep[node]]
                yield self._run(self._pool, trie, nodes, context, saved, slots)
            self._leave(trie, passing, slots, len(trie))
            self.kept.keep(trie, slots)
        except BaseException:
            self.kept.clear()  # an interrupted walk leaves slots half written
            raise

    @property
    def bytes_per_token(self) -> int:
        """Of keys and values. Known once the probe has run."""
        return self._pool.bytes_per_slot

    def fill(self, trie: Trie, pool: Pool, held: int) -> Iterator[Step]:
        """A walk that leaves every node in the slot of its own number. The first `held` are there already."""
        for nodes, context in self._packs(trie, np.arange(held, len(trie))):
            yield self._run(pool, trie, nodes, context, np.arange(len(nodes)), range(len(trie)))

    def _leave(self, trie: Trie, passing: list[int], slots: dict[int, int], reached: int) -> None:
        """Not as a stack: the path of the last pack lies on top of nodes that the walk has already left."""
        for node in passing:
            if trie.last[node] < reached:
                self._pool.release(slots.pop(node))
        passing[:] = [node for node in passing if node in slots]

    def _packs(self, trie: Trie, todo: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
        """Each pack's nodes, and their ancestors outside it."""
        size = min(self.size, max(self.size // 4, _MASK_CELLS // (int(trie.depth.max()) + 1)))
        # Equal packs: a last one of a few tokens would cost a whole pass over the weights.
        for nodes in np.array_split(todo, math.ceil(len(todo) / size)):
            yield from self._within_bounds(trie, nodes)

    def _within_bounds(self, trie: Trie, nodes: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
        """Halves a pack that needs many logits, or many kept prefixes, which every layer copies."""
        context = trie.ancestors(nodes)
        few_prefixes = len(context) <= trie.depth[nodes].max() + 2 * self.size
        if few_prefixes and trie.wanted[nodes].sum() <= max(self.size // 4, _LOGIT_ROWS):
            yield nodes, context
        else:
            for half in np.array_split(nodes, 2):
                yield from self._within_bounds(trie, half)

    def _run(
        self, pool: Pool, trie: Trie, nodes: IntArray, context: IntArray, saved: IntArray, slots: _Slots
    ) -> Step:
        runner, ints = self.runner, self.runner.ints
        keys = np.concatenate([context, nodes])
        # The rows of the pack that see a key are those of its subtree, which are consecutive.
        first_row, end_row = np.searchsorted(nodes, keys), np.searchsorted(nodes, trie.last[keys], "right")
        rows = np.flatnonzero(trie.wanted[nodes])
        cache = PackCache(
            pool,
            context=ints([slots[node] for node in context.tolist()]),
            rows=ints(saved),
            slots=ints([slots[node] for node in nodes[saved].tolist()]),
        )
        with blocks.tree_mask(runner, first_row, end_row, self.block) as mask:
            logits, _ = runner.run(
                trie.token[nodes],
                rows,
                cache=cache,
                use_cache=True,
                attention_mask=mask,
                position_ids=ints(trie.depth[nodes])[None],
            )
        return nodes[rows], logits
