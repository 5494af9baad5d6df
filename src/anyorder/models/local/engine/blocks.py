"""Attention under a pack's tree mask, in blocks.

A token sees its ancestors alone, so most of a pack's mask is empty. Each block of consecutive tokens gathers
the keys that any of them sees, and the blocks run as one batch. The cost then grows with the pack's length,
not with its square, so packs can be long enough to keep the hardware busy.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from anyorder.models.local import hardware
from anyorder.models.local.engine import attention, kernels
from anyorder.models.local.engine.model_runner import ModelRunner
from anyorder.models.local.engine.trie import IntArray

_ALIGNMENT = 16  # keys; CUDA's kernel would copy a mask of any other width in every layer
_GATHER_COST = 0.25  # of gathering a key, against that of showing it to the smallest block


def _keys_seen(first_row: IntArray, end_row: IntArray, block: int) -> NDArray[np.bool_]:
    """By block and key, whether any row of the block sees the key."""
    starts = np.arange(0, end_row.max(), block)[:, None]
    return (first_row < starts + block) & (starts < end_row)


def _cheapest_block(first_row: IntArray, end_row: IntArray, smallest: int) -> int:
    """Small blocks skip more of the mask, but each gathers its own copy of a long prefix."""
    rows = int(end_row.max())
    counts = {math.ceil(rows / (smallest << doublings)) for doublings in range(rows.bit_length())}

    def cost(block: int) -> float:
        seen = _keys_seen(first_row, end_row, block)
        return float(len(seen) * seen.sum(1).max() * (block + _GATHER_COST * smallest))

    return min((math.ceil(rows / count) for count in sorted(counts)), key=cost)


class Blocks:
    """One pack's blocks. Key `k` is seen by the rows from `first_row[k]` to just before `end_row[k]`."""

    def __init__(self, runner: ModelRunner, first_row: IntArray, end_row: IntArray, smallest: int) -> None:
        self._size = _cheapest_block(first_row, end_row, smallest)
        seen = _keys_seen(first_row, end_row, self._size)
        self._count = len(seen)
        counts = seen.sum(1, keepdims=True)
        used = np.arange(math.ceil(counts.max() / _ALIGNMENT) * _ALIGNMENT) < counts
        keys = np.zeros(used.shape, dtype=np.int64)
        keys[used] = seen.nonzero()[1]
        self._keys = runner.ints(keys.ravel())

        first, end = runner.ints(first_row[keys]), runner.ints(np.where(used, end_row[keys], 0))
        rows = torch.arange(self._count * self._size, device=runner.device).view(self._count, -1, 1)
        # By the number of query heads that share a key head.
        self._masks = {1: runner.additive((first[:, None] <= rows) & (rows < end[:, None]))[:, None]}
        # What the model is given. It hides nothing, so a layer that does not come here fails the probe.
        self.placeholder = self._masks[1].new_zeros((1, 1, 1, 1))

    def _gathered(self, states: torch.Tensor) -> torch.Tensor:
        by_token = states[0].transpose(0, 1)  # as they lie in memory, so that each is one copy
        return torch.unflatten(by_token.index_select(0, self._keys), 0, (self._count, -1)).transpose(1, 2)

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        """Query heads that share a key head stand in one long row, so that no key is repeated."""
        _, heads, length, width = query.shape
        groups = key.shape[1]
        sharing = heads // groups
        if sharing not in self._masks:
            self._masks[sharing] = self._masks[1].repeat_interleave(sharing, dim=2)
        queries = query[0].transpose(0, 1)
        if padding := self._count * self._size - length:
            queries = functional.pad(queries, (0, 0, 0, 0, 0, padding))
        queries = queries.reshape(self._count, self._size, groups, sharing, width).transpose(1, 2)
        attend: Callable[..., torch.Tensor] = functional.scaled_dot_product_attention
        if hardware.has_slow_attention(query.dtype, query.device):
            # Softmax ignores what all keys have in common, which in Qwen2 would swamp the rounded scores.
            attend, key = kernels.attention_by_matmul, key - key[:, :, :1]
        attended = attend(
            queries.flatten(2, 3),
            self._gathered(key),
            self._gathered(value),
            self._masks[sharing],
            scale=scale,
        )
        by_row = torch.unflatten(attended, 2, (self._size, sharing)).transpose(1, 2)
        return by_row.reshape(1, self._count * self._size, heads, -1)[:, :length]


_running: ContextVar[Blocks] = ContextVar("blocks")


def _attend_in_blocks(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: Any,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    blocks = _running.get()
    if attention_mask is not blocks.placeholder or attention.has_extras(options):
        raise NotImplementedError("the model changes its attention scores")
    return blocks.attend(query, key, value, options.get("scaling")), None


@contextmanager
def tree_mask(
    runner: ModelRunner, first_row: IntArray, end_row: IntArray, block: int | None
) -> Iterator[torch.Tensor]:
    """The mask to call the model with, inside this context. Without `block`, it is the whole mask."""
    if block is None:
        rows = torch.arange(int(end_row.max()), device=runner.device)[:, None]
        yield runner.additive((runner.ints(first_row) <= rows) & (rows < runner.ints(end_row)))[None, None]
        return
    blocks = Blocks(runner, first_row, end_row, block)
    token = _running.set(blocks)
    try:
        with attention.using(_attend_in_blocks, runner.text_config):
            yield blocks.placeholder
    finally:
        _running.reset(token)
