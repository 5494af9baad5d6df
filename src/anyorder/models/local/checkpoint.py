"""Finding and loading a checkpoint, with every failure as one clear error."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    modeling_utils,
)
from transformers.utils import logging
from transformers.utils.hub import cached_file

from anyorder.errors import AnyOrderError, ModelError
from anyorder.models.local import hub


@dataclass(frozen=True)
class Checkpoint:
    module: Any
    tokenizer: Any
    revision: str


@contextmanager
def quiet() -> Iterator[None]:
    """Silence transformers' notes for a while: those that matter become our errors."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(level)


@contextmanager
def _unmapped(device: torch.device) -> Iterator[None]:
    """Have weights read, not mapped, as transformers does on Windows but offers no switch for.

    A mapped file stays resident beside the converted or repacked copy of it, which would raise the peak
    by the size of the checkpoint. Where transformers names no back end, this changes nothing.
    """
    opener: Any = getattr(modeling_utils, "safe_open", None)
    if opener is None or device.type != "cpu":
        yield
        return

    def read(*args: Any, **kwargs: Any) -> Any:
        return opener(*args, **(kwargs | {"backend": "pread"} if "backend" in kwargs else kwargs))

    vars(modeling_utils)["safe_open"] = read
    try:
        yield
    finally:
        vars(modeling_utils)["safe_open"] = opener


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error)


def _explain(name: str, error: Exception) -> ModelError:
    text = " ".join(str(error).split())
    if "trust_remote_code" in text:
        return ModelError(
            f"{name} needs to run code of its own, which anyorder does not do unasked.",
            "read that code, then pass --trust-remote-code (trust_remote_code=True in Python).",
        )
    if is_out_of_memory(error):
        return ModelError(f"{name} does not fit in memory.", "try --dtype bfloat16, or a smaller model.")
    return ModelError(
        f"Cannot load the model {name}: {text[:240]}",
        "give a whole causal or encoder-decoder language model. If a download broke off, run again.",
    )


@lru_cache(maxsize=1024)
def _digest(path: Path, *marks: int) -> str:
    """`marks` change whenever the file does."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder_revision(folder: Path) -> str:
    """Of the files' contents. A training checkpoint's optimiser state is large, and no part of the model."""

    def entry(path: Path) -> tuple[str, str]:
        stat = path.stat()
        return path.name, _digest(path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    files = sorted(
        path for path in folder.iterdir() if path.is_file() and not path.name.startswith("optimizer")
    )
    with ThreadPoolExecutor() as pool:
        return hashlib.sha256(repr(list(pool.map(entry, files))).encode()).hexdigest()[:40]


def revision_of(name: str) -> str:
    if Path(name).is_dir():
        return _folder_revision(Path(name))
    config = cached_file(name, "config.json", local_files_only=True)
    return Path(str(config)).parent.name  # the hub's cache names this folder after the commit


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except AnyOrderError:
        raise
    except Exception as error:  # the hub, safetensors and each architecture raise their own kinds
        raise _explain(name, error) from error


def _source(name: str, trust: bool) -> dict[str, Any]:
    return {"trust_remote_code": trust, "local_files_only": hub.must_stay_local(name)}


def load_outline(name: str, *, trust: bool) -> tuple[Any, Any]:
    """The config and the tokenizer, without the weights."""
    return _outline(name, _source(name, trust))


def _outline(name: str, source: dict[str, Any]) -> tuple[Any, Any]:
    with _explained(name):
        config = AutoConfig.from_pretrained(name, **source)
        tokenizer = AutoTokenizer.from_pretrained(name, **source)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelError(f"{name} has no tokenizer.", "save the tokenizer into the model's folder.")
    if any(built.endswith("ForMaskedLM") for built in config.architectures or ()):
        raise ModelError(f"{name} is a masked language model.", "use a causal or encoder-decoder model.")
    return config, tokenizer


def _load(name: str, dtype: torch.dtype, device: torch.device, trust: bool) -> Checkpoint:
    source = _source(name, trust)
    config, tokenizer = _outline(name, source)
    kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    # Only eager attention applies a soft cap.
    capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
    module, report = kind.from_pretrained(
        name,
        dtype=dtype,
        output_loading_info=True,
        **source,
        **({"attn_implementation": "eager"} if capped else {}),
    )
    if missing := sorted(report["missing_keys"]):
        raise ModelError(
            f"{name} has no weights for {missing[0]} ({len(missing)} missing), so it would answer at random.",
            "use a checkpoint that was saved as a whole language model.",
        )
    return Checkpoint(module.to(device).eval().requires_grad_(False), tokenizer, revision_of(name))


def load_checkpoint(name: str, *, dtype: torch.dtype, device: torch.device, trust: bool) -> Checkpoint:
    with _explained(name), _unmapped(device):
        return _load(name, dtype, device, trust)
