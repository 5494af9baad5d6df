"""Choices that follow from the hardware alone, so that every run on one machine makes the same ones."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from anyorder.errors import DataError, ModelError, option

_WEIGHTS_SHARE = 0.85  # of a GPU's memory. The rest is for keys, values and activations.
_own_gpus: list[int] = []  # where this process shares its machine's with others


def pick_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available = [kind for kind, there in present.items() if there]
    try:
        device = torch.device(available[0] if name == "auto" else name)
    except RuntimeError:
        raise DataError(f"Unknown device {name!r}.", "use auto, cpu, cuda, cuda:N or mps.") from None
    if device.type not in available or (
        device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()
    ):
        raise ModelError(
            f"torch finds no device {name} here.",
            f"use {' or '.join(option('device', kind) for kind in available)}.",
        )
    return device


def _cpu() -> dict[str, object]:
    """An older torch reports nothing."""
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


def is_native(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether the device has instructions for multiplying this type."""
    if dtype == torch.float32:
        return True
    if device.type == "cpu":
        return dtype == torch.bfloat16 and any(map(_cpu().get, ("avx512_bf16", "amx_bf16")))
    if device.type == "cuda" and dtype == torch.bfloat16:
        return torch.cuda.get_device_capability(device)[0] >= 8
    return True


def pick_dtype(name: str, device: torch.device) -> torch.dtype:
    if name == "auto":
        name = "bfloat16" if device.type != "mps" and is_native(torch.bfloat16, device) else "float32"
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def use_threads(count: int) -> None:
    """For the calling thread's work."""
    torch.set_num_threads(count)


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and each layer would fault their pages in again.

    It stops doing so for blocks up to the largest that it has seen freed, of at most 32 MiB.
    """
    torch.empty(2**25 - 2**16, dtype=torch.uint8)


def gpu_count() -> int:
    return torch.cuda.device_count()


def use_gpus(gpus: Sequence[int]) -> None:
    """For the calling thread's work, and for the models that are loaded from now on."""
    _own_gpus[:] = gpus
    torch.cuda.set_device(gpus[0])


def placement(device: torch.device) -> dict[str, Any]:
    """Options for `from_pretrained`, by which a model stays on one GPU if it fits, and else takes more."""
    if device != torch.device("cuda"):
        return {}
    *first, last = _own_gpus or range(torch.cuda.current_device(), gpu_count())
    room = {gpu: int(_WEIGHTS_SHARE * torch.cuda.get_device_properties(gpu).total_memory) for gpu in first}
    # No limit on the last, or the rest would quietly run from the disk, many times slower.
    return {"device_map": "sequential", "max_memory": room | {last: 2**60}} if first else {}


def spread_over(model: Any) -> list[str]:
    """The devices of a model that lies on several. Empty for any other."""
    places = dict.fromkeys(getattr(model, "hf_device_map", {}).values())
    return [f"cuda:{each}" if isinstance(each, int) else str(each) for each in places if len(places) > 1]


def prefers_onednn(device: torch.device) -> bool:
    """MKL, torch's default, holds back on AMD. On Intel it is fast, and prepacking can be far slower."""
    amd = "AMD" in str(_cpu().get("cpu_name"))
    return device.type == "cpu" and amd and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@cache
def has_slow_attention(dtype: torch.dtype, device: torch.device) -> bool:
    """Torch's fused attention multiplies through MKL, and so leaves AMD's bfloat16 instructions unused."""
    return dtype == torch.bfloat16 and prefers_onednn(device) and is_native(dtype, device)


def has_fused_norm(device: torch.device) -> bool:
    """On a CPU, torch's `rms_norm` is a chain of operations, and no faster than the model's own."""
    return device.type == "cuda"


def pack_size(device: torch.device, *, in_blocks: bool) -> int:
    """Tokens per pass: enough to hide the cost of reading the weights and of launching each operation.

    Without blocks, attention grows with the square of this.
    """
    if device.type == "cuda":
        return 8192 if in_blocks else 2048
    return 768 if in_blocks else 256


def block_size(device: torch.device) -> int:
    """The fewest tokens in a block of attention. Below it, the kernels slow down more than they save."""
    return 128 if device.type == "cuda" else 48


def prompts_per_pass(device: torch.device) -> int:
    """On a GPU a short pass waits for Python, not for arithmetic, so it costs the same whatever it holds."""
    return 32 if device.type == "cuda" else 1
