"""A model's shape with random weights, to time it where its checkpoint cannot be had."""

import string
from contextlib import contextmanager
from unittest import mock

import torch
import transformers

_LEAN = 20.0  # logits; a read whose labels get next to no probability has failed


def _build(name: str, *, dtype: torch.dtype, device: str) -> torch.nn.Module:
    config = transformers.AutoConfig.from_pretrained(name)
    torch.manual_seed(0)
    with torch.device(device):
        module = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
        lean = torch.zeros(config.vocab_size, dtype=dtype)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    lean[tokenizer.convert_tokens_to_ids(list(string.ascii_uppercase))] = _LEAN
    module.get_output_embeddings().bias = torch.nn.Parameter(lean)
    return module


@contextmanager
def random_weights(device: str):
    """Meanwhile, loading a causal model needs only its config and its tokenizer."""

    def load(name, *, dtype, output_loading_info=False, **ignored):
        module = _build(name, dtype=dtype, device=device)
        return (module, {"missing_keys": []}) if output_loading_info else module

    with mock.patch.object(transformers.AutoModelForCausalLM, "from_pretrained", load):
        yield
