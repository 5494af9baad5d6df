"""PEFT adapters: each is loaded on top of the base model that its config names."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

from torch import nn

from anyorder.errors import ModelError, warn
from anyorder.models.local import hub

_WHOLE_WEIGHTS = [
    file + end for file in ("model.safetensors", "pytorch_model.bin") for end in ("", ".index.json")
]
_TABLE = re.compile(r"\.(embed_tokens|wte|lm_head)\.(base_layer\.)?weight$")
_LANGUAGE_TASKS = (None, "CAUSAL_LM", "SEQ_2_SEQ_LM")


def options_to_ignore_one(name: str, source: str) -> dict[str, Any]:
    """For loading a whole model. transformers would apply an adapter beside it, perhaps once more."""
    if hub.fetch(source, hub.ADAPTER_CONFIG) is None:
        return {}
    warn(
        f"{name} holds both a whole model and an adapter, so the adapter is taken to be merged, and is not "
        "applied. To apply it, move its files to a folder of their own, and name that."
    )
    return {"adapter_kwargs": {"subfolder": "no-adapter-here"}}


def base_of(name: str, source: str) -> str | None:
    """The name of an adapter's base model, or None for a whole model."""
    path = hub.fetch(source, hub.ADAPTER_CONFIG)
    if path is None or any(hub.has_file(source, weights) for weights in _WHOLE_WEIGHTS):
        return None
    config = json.loads(path.read_bytes())
    if (task := config.get("task_type")) not in _LANGUAGE_TASKS:
        raise ModelError(
            f"{name} is an adapter for the task {task}, and anyorder reads a language model's next token.",
            "use an adapter of the task CAUSAL_LM or SEQ_2_SEQ_LM, or wrap this one in a reader function.",
        )
    if config.get("num_virtual_tokens"):
        raise ModelError(
            f"{name} is a {config.get('peft_type')} adapter, whose virtual tokens anyorder cannot run.",
            "use an adapter that changes the weights, such as LoRA.",
        )
    base = config.get("base_model_name_or_path")
    if not base or Path(base).resolve() == Path(source).resolve():
        raise ModelError(
            f"The adapter {name} names no base model.", f"set `base_model_name_or_path` in its {path.name}."
        )
    return str(base)


def locate(name: str) -> tuple[str, str | None]:
    """The folder or hub id of the whole model, and that of its adapter if it has one."""
    source = hub.locate(name)
    base = base_of(name, source)
    try:
        return (hub.locate(base), source) if base else (source, None)
    except ModelError as error:
        raise ModelError(
            f"The base model of the adapter {name} cannot be loaded. {error.cause}",
            f"correct `base_model_name_or_path` in its {hub.ADAPTER_CONFIG}, or {error.fix}",
        ) from error


def _merged(adapted: Any, table: nn.Parameter) -> Any:
    """Where the embeddings are tied, a change to one end must not reach the other through their `table`."""
    model = adapted.get_base_model()
    ends = model.get_input_embeddings(), model.get_output_embeddings()
    if any(type(end).__module__.startswith("peft.") for end in ends):
        for part in ends[1].modules():
            if isinstance(part, nn.Linear) and part.weight is table:
                part.weight = nn.Parameter(table.detach().clone())
    return adapted.merge_and_unload()


def apply(name: str, source: str, base: Any) -> Any:
    """The base model with the adapter merged in, so that it runs as fast as the base alone."""
    from peft import PeftModel, load_peft_weights

    # Where tokens were added for training, the adapter holds a table of embeddings of another size.
    tables = (weight for key, weight in load_peft_weights(source, device="cpu").items() if _TABLE.search(key))
    if size := next(map(len, tables), None):
        base.resize_token_embeddings(size, mean_resizing=False)
    table = base.get_input_embeddings().weight
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        adapted = PeftModel.from_pretrained(base, source)
        # Merging into quantised weights would round most of the adapter away.
        module = adapted.get_base_model() if getattr(base, "is_quantized", False) else _merged(adapted, table)
    if any("missing adapter keys" in str(note.message) for note in notes):
        raise ModelError(
            f"The weights of the adapter {name} do not fit its base model, so they would have no effect.",
            f"check `base_model_name_or_path` and `target_modules` in its {hub.ADAPTER_CONFIG}.",
        )
    return module
