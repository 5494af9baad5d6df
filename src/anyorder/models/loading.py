"""From a model's name to a Model."""

import os
from importlib.util import find_spec

from anyorder.errors import ModelError, check_one_of
from anyorder.files.inputs import PathLike
from anyorder.models.cache import CachedModel
from anyorder.models.protocol import Model

DTYPES = ("auto", "float32", "bfloat16", "float16")


def load_model(
    name: PathLike,
    *,
    dtype: str = "auto",
    device: str = "auto",
    cache: bool = True,
    trust_remote_code: bool = False,
) -> Model:
    """Load a causal or encoder-decoder model from a Hugging Face id or a folder.

    `dtype="auto"` is bfloat16 on hardware that multiplies it natively and float32 elsewhere.
    `device="auto"` is CUDA, else MPS, else the CPU. `cache` keeps every read on disk.
    Code that ships with a model runs only with `trust_remote_code=True`.
    """
    dtype = str(dtype).removeprefix("torch.")
    check_one_of("dtype", dtype, DTYPES)
    if not (find_spec("torch") and find_spec("transformers")):
        raise ModelError(
            f"Running {os.fspath(name)} on this machine needs torch and transformers.",
            'install the `local` extra: pip install ".[local]" in a clone of anyorder.',
        )
    from anyorder.models.local.model import LocalModel

    model = LocalModel(os.fspath(name), dtype=dtype, device=str(device), trust_remote_code=trust_remote_code)
    return CachedModel(model, model.fingerprint) if cache else model
