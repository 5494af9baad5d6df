"""Faster or more exact stand-ins for a model's linear layers. The architecture's own code calls them."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.nn import functional

_WIDEN_ON_CPU = 2**20  # weights at once: few enough to stay in the processor's cache until they are used
_WIDEN_ELSEWHERE = 2**26
_SCORES_AT_ONCE = 2**20
TYPICAL_ROWS = 256
_SHAPES_KEPT = 64


def _onednn(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, then: str = "none"
) -> torch.Tensor:
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, then, [], "")
    return result


def _prepack(weight: torch.Tensor) -> torch.Tensor:
    packed: torch.Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), TYPICAL_ROWS)
    return packed


def limit_onednn_caches() -> None:
    """oneDNN and torch each keep 1,024 compiled shapes, over a gigabyte, and packs vary in length."""
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, str(_SHAPES_KEPT))


@cache
def onednn_works(dtype: torch.dtype) -> bool:
    """The two calls above are private to torch, so each is checked against the public one before use."""
    limit_onednn_caches()
    values = torch.arange(64 * 51.0).sin().to(dtype).reshape(51, 64)
    x, weight, bias = values[None, :3], values[3:], values[0, :48]
    expected = functional.linear(x.float(), weight.float(), bias.float())
    try:
        pairs = [(_onednn(x, form, bias), expected) for form in (weight, _prepack(weight))]
        pairs.append((_onednn(x, _prepack(weight), bias, "swish"), functional.silu(expected)))
        tolerance = 1e-4 if dtype == torch.float32 else 0.5
        return all(torch.allclose(y.float(), right, atol=tolerance) for y, right in pairs)
    except Exception:  # gone, renamed or given other arguments
        return False


def attention_by_matmul(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float | None
) -> torch.Tensor:
    """`scaled_dot_product_attention`, as two batched products."""
    step = max(1, _SCORES_AT_ONCE // (query.shape[1:3].numel() * key.shape[2]))
    attended = query.new_empty((*query.shape[:3], value.shape[3]))
    for q, k, v, hidden, out in zip(
        *(torch.split(t, step) for t in (query, key, value, mask, attended)), strict=True
    ):
        scores = q.contiguous() @ k.contiguous().mT
        torch.add(hidden, scores, alpha=scale or query.shape[3] ** -0.5, out=scores)
        torch.matmul(scores.softmax(-1), v.contiguous(), out=out)
    return attended


class Prepacked(nn.Module):
    """Weights laid out once for oneDNN, in place of at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._packed = _prepack(linear.weight)
        self.weight = linear.weight.detach().to("meta")  # architectures ask for its type, not its values
        self.bias = linear.bias

    def forward(self, x: torch.Tensor, then: str = "none") -> torch.Tensor:
        """`then` is oneDNN's name for an activation, which it applies as it writes the result."""
        return _onednn(x, self._packed, self.bias, then)


class SwiGLU(nn.Module):
    """Llama's MLP, with two of its four wide intermediate tensors."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = mlp.gate_proj, mlp.up_proj, mlp.down_proj

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if isinstance(self.gate_proj, Prepacked):
            gate = self.gate_proj(x, "swish")
        else:
            gate = functional.silu(self.gate_proj(x), inplace=True)
        y: torch.Tensor = self.down_proj(gate.mul_(self.up_proj(x)))
        return y


class RMSNorm(nn.Module):
    """Llama's norm as torch's own, which on CUDA is one kernel in place of eight."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight, self._epsilon = norm.weight, norm.variance_epsilon

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, self.weight.shape, self.weight, self._epsilon)


class Widened(nn.Module):
    """Multiplies in float32 by weights that stay in their own, perhaps narrow, type."""

    def __init__(self, linear: nn.Linear, *, onednn: bool) -> None:
        super().__init__()
        # Not registered as parameters, so that converting the rest of the model leaves them alone.
        self._source = [linear]
        self._multiply: Callable[..., torch.Tensor] = _onednn if onednn else functional.linear

    @property
    def weight(self) -> torch.Tensor:
        return self._source[0].weight

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x, weight, bias = x.to(self.weight.device, torch.float32), self.weight, self._source[0].bias
        if not x.numel():
            return x.new_empty((*x.shape[:-1], len(weight)))
        if weight.dtype == torch.float32:
            y = self._multiply(x, weight)
        else:
            step = max(1, (_WIDEN_ON_CPU if weight.is_cpu else _WIDEN_ELSEWHERE) // weight.shape[1])
            y = torch.cat([self._multiply(x, part.float()) for part in torch.split(weight, step)], dim=-1)
        return y if bias is None else y + bias.float()


class Rows:
    """The positions of the running sequence whose logits are needed; None for all."""

    wanted: torch.Tensor | None = None

    def select(self, layer: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        """A hook before the output layer. Soft caps and scales are left to the model."""
        return inputs[0] if self.wanted is None else inputs[0][:, self.wanted.to(inputs[0].device)]


class AtWantedRows(nn.Module):
    """A per-token part of the last layer, whose other rows nothing reads. They are left at zero."""

    def __init__(self, inner: nn.Module, rows: Rows) -> None:
        super().__init__()
        self.inner = inner
        self._rows = rows

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        wanted = self._rows.wanted
        if wanted is None or not len(wanted):
            wanted = torch.arange(x.shape[1] if wanted is None else 1, device=x.device)
        y: torch.Tensor = self.inner(x[:, wanted])
        return y.new_zeros((*x.shape[:2], y.shape[2])).index_copy_(1, wanted, y)
