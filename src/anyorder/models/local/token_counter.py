"""Measuring prompts for a local model, which needs none of its weights."""

from collections.abc import Sequence
from typing import Any

from anyorder.models.local.checkpoint import load_outline, quiet
from anyorder.models.local.tokens import Encoder
from anyorder.models.protocol import Limits
from anyorder.models.request import Request


def _context_window(config: Any, tokenizer: Any) -> float:
    config = config if config.is_encoder_decoder else config.get_text_config()
    for name in ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length"):
        if isinstance(window := getattr(config, name, None), int) and window > 0:
            rope = getattr(config, "rope_parameters", None) or {}
            return window * rope["factor"] if rope.get("rope_type") == "dynamic" else window
    return float(tokenizer.model_max_length)


class LocalTokenCounter:
    def __init__(self, config: Any, tokenizer: Any) -> None:
        self.encoder = Encoder(tokenizer, encoder_decoder=config.is_encoder_decoder)
        self.limits = Limits(_context_window(config, tokenizer), not config.is_encoder_decoder)

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        queries = self.encoder.queries(requests, [()] * len(requests), labels=False)
        return [len(query.prompt) for query, _ in queries]


def load_token_counter(name: str, *, trust_remote_code: bool) -> LocalTokenCounter:
    with quiet():
        return LocalTokenCounter(*load_outline(name, trust=trust_remote_code))
