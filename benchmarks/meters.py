"""Time, peak memory and arithmetic of a piece of work."""

import os
import platform
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from processes import resident_bytes

from anyorder.models.local import hardware
from anyorder.models.local.engine import int8, kernels


def _now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


@dataclass
class Meter:
    """Totals over several pieces of work. Memory is the GPU's, or the process's resident set (Linux only)."""

    device: torch.device
    seconds: float = 0.0
    peak: int = 0
    rise: int = 0  # the most that one piece added to what was held when it began

    @contextmanager
    def running(self):
        cuda = self.device.type == "cuda"
        if cuda:
            torch.cuda.reset_peak_memory_stats()
        else:
            Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
        held = torch.cuda.memory_allocated() if cuda else resident_bytes()
        started = _now(self.device)
        yield
        self.seconds += _now(self.device) - started
        peak = torch.cuda.max_memory_allocated() if cuda else resident_bytes(peak=True)
        self.peak, self.rise = max(self.peak, peak), max(self.rise, peak - held)


class Counts:
    """Tokens embedded (padding included), and the operations of the linear layers, as really run."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.tokens = self.operations = 0
        module.get_input_embeddings().register_forward_hook(self._embedded)
        for part in module.modules():
            if isinstance(part, torch.nn.Linear | kernels.Prepacked | kernels.Widened | int8.Int8Linear):
                part.register_forward_hook(self._multiplied)

    def _embedded(self, module, inputs, output) -> None:
        self.tokens += inputs[0].numel()

    def _multiplied(self, module, inputs, output) -> None:
        self.operations += 2 * inputs[0].shape[-1] * output.numel()


@torch.inference_mode()
def best_matmul_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second of the fastest kernel on its best shape, each the best of five."""
    best = 0.0
    for rows, width, out in [(512, 2048, 8192), (2048, 2048, 2048), *[(8192,) * 3] * (device.type == "cuda")]:
        linear = torch.nn.Linear(width, out, bias=False, device=device, dtype=dtype)
        x = torch.randn(rows, width, device=device, dtype=dtype)
        layers = [linear]
        if hardware.prefers_onednn(device) and kernels.onednn_works(dtype):
            layers.append(kernels.Prepacked(linear))
        for layer in layers * 5:
            started = _now(device)
            layer(x)
            best = max(best, 2 * rows * width * out / (_now(device) - started))
    return best


def machine(device: torch.device) -> str:
    cpu = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", platform.processor())
    chip = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"{cpu} ({torch.backends.cpu.get_cpu_capability()})"
    )
    return (
        f"{chip}, {torch.get_num_threads()} threads of {os.cpu_count()} cores, "
        f"torch {torch.__version__}, transformers {transformers.__version__}"
    )
