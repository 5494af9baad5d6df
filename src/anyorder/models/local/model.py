"""The Model that runs on this machine."""

import math
import threading
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import torch
import transformers

from anyorder._version import __version__
from anyorder.errors import ModelError
from anyorder.models.local import hardware
from anyorder.models.local.checkpoint import load_checkpoint, quiet
from anyorder.models.local.engines import Packed
from anyorder.models.local.network import Network
from anyorder.models.local.routes import Route, choose_routes
from anyorder.models.local.scoring import Scored, exclusive, score_causal, score_encoder_decoder
from anyorder.models.local.tokens import Encoder
from anyorder.models.local.trie import Query
from anyorder.models.protocol import Model, ModelInfo, OnScores, Prompt, PromptError, Scores

KEPT_BYTES = 2**30
_PROBE_TEXT = "Seven grey herons stood in the cold river, and one of them caught a fish before dawn."


def _context_window(config: Any, tokenizer: Any) -> float:
    config = config if config.is_encoder_decoder else config.get_text_config()
    for name in ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length"):
        if isinstance(window := getattr(config, name, None), int) and window > 0:
            rope = getattr(config, "rope_parameters", None) or {}
            return window * rope["factor"] if rope.get("rope_type") == "dynamic" else window
    return float(tokenizer.model_max_length)


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class LocalModel:
    def __init__(self, name: str, *, dtype: str, device: str, trust_remote_code: bool) -> None:
        place = hardware.pick_device(device)
        weights = hardware.pick_dtype(dtype, place)
        self._lock = threading.Lock()
        self._routes: list[Route] = []
        with quiet():
            checkpoint = load_checkpoint(name, dtype=weights, device=place, trust=trust_remote_code)
            config = checkpoint.module.config
            self._network = Network(checkpoint.module)
            self._encoder = Encoder(checkpoint.tokenizer, encoder_decoder=config.is_encoder_decoder)
            self._window = _context_window(config, checkpoint.tokenizer)
            if not config.is_encoder_decoder:
                probe = self._encoder.ids(_PROBE_TEXT)
                pack = hardware.pack_size(place, checkpoint.module.get_input_embeddings().weight.shape[1])
                self._routes = list(choose_routes(self._network, probe, pack=pack, kept_bytes=KEPT_BYTES))
        self._network.tokens_computed = 0
        arithmetic = self._network.arithmetic
        widened = "" if arithmetic == weights else f" weights, {_name(arithmetic)} arithmetic"
        self.info = ModelInfo(
            name=name,
            precision=_name(weights) + widened,
            device=str(place),
            revision=checkpoint.revision,
            engine=self._routes[0].engine.name if self._routes else "encoder-decoder",
        )
        self.fingerprint = repr((self.info, __version__, torch.__version__, transformers.__version__))

    @property
    def tokens_computed(self) -> int:
        return self._network.tokens_computed

    def fresh(self) -> Model:
        with self._lock:
            for route in self._routes:
                if isinstance(route.engine, Packed):
                    route.engine.kept.clear()
        return self

    def label_logprobs(
        self, prompts: Sequence[Prompt], labels: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        return self._ask(prompts, labels, on_scores, labels=True)

    def continuation_logprobs(
        self, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        return self._ask(prompts, texts, on_scores, labels=False)

    def _ask(
        self,
        prompts: Sequence[Prompt],
        texts: Sequence[Sequence[str]],
        on_scores: OnScores | None,
        *,
        labels: bool,
    ) -> list[Scores]:
        found: dict[int, Scores] = {}
        with self._lock, quiet(), torch.inference_mode():
            asked = [self._query(index, prompt, texts[index], labels) for index, prompt in enumerate(prompts)]
            with closing(self._score([query for query, _ in asked])) as scored:
                for index, values in scored:
                    query, spellings = asked[index]
                    if any(map(math.isnan, values)):
                        raise PromptError("the model's logits are NaN.", "use --dtype float32.").at(index)
                    starts = np.cumsum([0, *spellings[:-1]])
                    by_label = np.logaddexp.reduceat(exclusive(query.continuations, values), starts)
                    lengths = tuple(len(query.continuations[start]) for start in starts)
                    found[index] = Scores(tuple(by_label.tolist()), len(query.prompt), lengths)
                    if on_scores:
                        on_scores(index, found[index])
        return [found[index] for index in range(len(prompts))]

    def _query(
        self, index: int, prompt: Prompt, texts: Sequence[str], labels: bool
    ) -> tuple[Query, list[int]]:
        try:
            query, spellings = self._encoder.query(prompt, texts, labels=labels)
        except PromptError as error:
            raise error.at(index) from None
        length = query.length if self._routes else len(query.prompt)
        if length > self._window:
            raise PromptError(
                f"its prompt has {length:,} tokens, and {self.info.name} reads at most {self._window:,.0f}.",
                "shorten that row, or use a model with a longer context window.",
            ).at(index)
        return query, spellings

    def _score(self, queries: list[Query]) -> Scored:
        try:
            if not self._routes:
                yield from score_encoder_decoder(self._network, queries)
            covered = 0.0
            for route in self._routes:
                mine = [i for i, query in enumerate(queries) if covered < query.length <= route.longest]
                covered = route.longest
                for place, values in score_causal(route.engine, [queries[i] for i in mine]):
                    yield mine[place], values
        except torch.OutOfMemoryError as error:
            raise ModelError(
                f"{self.info.name} ran out of memory on {self.info.device}.",
                "try --dtype bfloat16, a smaller model or shorter rows.",
            ) from error
