"""Keys and values by token: those of the path being walked, and prefixes kept between calls."""

from collections import OrderedDict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import DynamicCache

from anyorder.models.local.engine.trie import ROOT, Trie

_MOST_TOKENS = 8192  # room for every rotation of any lettered menu; more would only hold spent rows


class Pool:
    """Numbered slots, each holding one token's keys and values for every layer."""

    def __init__(self) -> None:
        self._tensors: dict[tuple[int, int], torch.Tensor] = {}  # each is (1, heads, slots, width)
        self._free: list[int] = []
        self._slots = 0
        self.expected = 0  # slots to make room for in one step; growing bit by bit fragments the heap

    @property
    def bytes_per_slot(self) -> int:
        return sum(t.shape[1] * t.shape[3] * t.element_size() for t in self._tensors.values())

    def take(self) -> int:
        if self._free:
            return self._free.pop()
        self._slots += 1
        return self._slots - 1

    def release(self, slot: int) -> None:
        self._free.append(slot)

    def release_all(self) -> None:
        self._free, self._slots = [], 0

    def reserve(self, slots: int) -> None:
        """For a user who numbers the slots itself."""
        self._slots = slots

    def move_to_front(self, slots: torch.Tensor) -> None:
        for held in self._tensors.values():
            held[:, :, : len(slots)] = held.index_select(2, slots.to(held.device))

    def tensor(self, name: tuple[int, int], like: torch.Tensor) -> torch.Tensor:
        """One layer's keys or values, with room for every slot taken."""
        old = self._tensors.get(name)
        if old is None or old.shape[2] < self._slots:
            room = max(self._slots, self.expected) * 5 // 4 + 64
            grown = like.new_empty((1, like.shape[1], room, like.shape[3]))
            if old is not None:
                grown[:, :, : old.shape[2]] = old
            self._tensors[name] = grown
        return self._tensors[name]


class _PoolCache(DynamicCache):
    """What transformers sees as its cache: it reads from the pool and writes to it."""

    def __init__(self, pool: Pool, length: int) -> None:
        super().__init__()
        self._pool, self._length = pool, length

    def get_seq_length(self, *args: Any, **kwargs: Any) -> int:
        return self._length

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *args: Any, **kwargs: Any) -> Any:
        return self._extend((layer_idx, 0), key_states), self._extend((layer_idx, 1), value_states)

    def _extend(self, name: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


class PackCache(_PoolCache):
    def __init__(self, pool: Pool, context: torch.Tensor, rows: torch.Tensor, slots: torch.Tensor) -> None:
        """`context` are the slots to attend to. The pack's `rows` are saved to `slots`."""
        super().__init__(pool, len(context))
        self._context, self._rows, self._slots = context, rows, slots

    def _extend(self, name: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        held = self._pool.tensor(name, states)
        # Each layer's keys lie on its own GPU.
        context, rows, slots = (each.to(states.device) for each in (self._context, self._rows, self._slots))
        held.index_copy_(2, slots, states.index_select(2, rows))
        parts = (held.index_select(2, context), states)
        return torch.cat([part.transpose(1, 2) for part in parts], dim=1).transpose(1, 2)  # token by token


class StepCache(_PoolCache):
    """Of one generation step. Each row adds a token after the first `length` slots, and sees all."""

    def _extend(self, name: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        held, end = self._pool.tensor(name, states), self._length + len(states)
        held[:, :, self._length : end] = states.transpose(0, 2)
        return held[:, :, :end].expand(len(states), -1, -1, -1)  # a view: nothing is copied


class KeptPrefixes:
    """A trie of pool slots that outlives a call, within `limit` bytes. The least recently used go first."""

    def __init__(self, pool: Pool, limit: int) -> None:
        self._pool = pool
        self._limit = limit
        # (parent's slot, token) -> slot. A child always stands before its parent, so it is dropped first.
        self._slots: OrderedDict[tuple[int, int], int] = OrderedDict()

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def capacity(self) -> int:
        """In tokens. Known once a walk has run."""
        size = self._pool.bytes_per_slot
        return min(self._limit // size, _MOST_TOKENS) if size else 0

    def clear(self) -> None:
        self._slots.clear()
        self._pool.release_all()

    def plan(self, trie: Trie) -> tuple[dict[int, int], NDArray[np.bool_]]:
        """The slots of the nodes already held, and which nodes are worth keeping. Makes room for those."""
        held = self._held(trie)
        self.keep(trie, held)
        # A node whose logits are needed has to run each time, and so has everything below it.
        below_wanted = np.maximum.accumulate(np.where(trie.wanted, trie.last, ROOT)) >= np.arange(len(trie))
        new = ~below_wanted
        new[list(held)] = False

        capacity = self._pool.expected = self.capacity
        room = max(0, capacity - len(held))
        if new.sum() > room:
            new &= trie.shared
            new &= new.cumsum() <= room
        for _ in range(len(self._slots) - max(len(held), capacity - int(new.sum()))):
            self._pool.release(self._slots.popitem(last=False)[1])
        return held, new

    def _held(self, trie: Trie) -> dict[int, int]:
        held = {ROOT: ROOT}
        node = 0
        while node < len(trie):
            slot = self._slots.get((held[trie.parent.item(node)], trie.token.item(node)))
            if slot is None or trie.wanted[node]:
                node = trie.last.item(node) + 1
            else:
                held[node] = slot
                node += 1
        del held[ROOT]
        return held

    def keep(self, trie: Trie, slots: dict[int, int]) -> None:
        """Mark nodes as just used. `slots` holds each one's ancestors too."""
        nodes = sorted(slots, reverse=True)
        for node, parent, token in zip(
            nodes, trie.parent[nodes].tolist(), trie.token[nodes].tolist(), strict=True
        ):
            key = (slots.get(parent, ROOT), token)
            self._slots[key] = slots[node]
            self._slots.move_to_end(key)
