"""The Model that runs on this machine."""

import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

import torch
import transformers

from anyorder.errors import ModelError, option
from anyorder.models.batched import BatchedModel
from anyorder.models.cache.keys import LOCAL_VALUES_VERSION, fingerprint
from anyorder.models.local import hardware
from anyorder.models.local.chat import LocalChat, Written
from anyorder.models.local.checkpoint import (
    is_out_of_memory,
    load_checkpoint,
    quantised_precision,
    quiet,
    revision_of,
)
from anyorder.models.local.engine import generation, int8
from anyorder.models.local.engine.engines import Packed
from anyorder.models.local.engine.model_runner import ModelRunner
from anyorder.models.local.engine.patching import quantise
from anyorder.models.local.engine.routes import Route, choose_routes, share_out
from anyorder.models.local.engine.scoring import Scored, score_causal, score_encoder_decoder
from anyorder.models.local.engine.trie import Query
from anyorder.models.local.token_counter import LocalTokenCounter
from anyorder.models.protocol import ModelInfo, PromptError, too_long
from anyorder.models.reply import OnReply, written_at_once
from anyorder.models.request import Request
from anyorder.models.spec import LOCAL_MAX_TOKENS, ModelSpec
from anyorder.models.spelling import to_scores

KEPT_BYTES = 768 * 2**20
_PROBE_TEXT = "Seven grey herons stood in the cold river, and one of them caught a fish before dawn."
_INT8_PROBE = Request.of(
    f"{_PROBE_TEXT}\n\nWhich animal was caught?\nA. a heron\nB. a fish\nC. an otter\nD. a frog",
    system="Choose the best option. Reply with its letter only.",
)


class LocalModel(BatchedModel):
    def __init__(self, spec: ModelSpec) -> None:
        name, device = spec.name, hardware.pick_device(spec.device)
        in_int8 = spec.dtype == "int8"
        if in_int8:
            int8.check_supported(device)
        dtype = hardware.pick_dtype("auto" if in_int8 else spec.dtype, device)
        self._lock = threading.Lock()
        self._routes: list[Route] = []
        with quiet():
            checkpoint = load_checkpoint(name, dtype=dtype, device=device, trust=spec.trust_remote_code)
            module, tokenizer = checkpoint.module, checkpoint.tokenizer
            self._token_counter = LocalTokenCounter(module.config, tokenizer)
            self.encoder = self._token_counter.encoder
            self.limits = replace(
                self._token_counter.limits, prompts_per_pass=hardware.prompts_per_pass(device)
            )
            self._chat = LocalChat(name, tokenizer, self.encoder, self.limits)
            self._ends = generation.end_tokens(module, tokenizer)
            if in_int8:
                quantise(name, module, self.encoder.query(_INT8_PROBE, (), labels=False)[0].prompt)
            self._runner = ModelRunner(module)
            if not module.config.is_encoder_decoder:
                probe = self.encoder.ids(_PROBE_TEXT)
                self._routes = list(choose_routes(self._runner, probe, kept_bytes=KEPT_BYTES))
        self._runner.tokens_computed = 0
        keyed = ModelInfo(
            name=name,
            precision=self._runner.precision,
            device=str(device),
            revision=checkpoint.revision,
            engine=self._routes[0].engine.name if self._routes else "encoder-decoder",
        )
        # The revision already tells a quantised checkpoint from others, so its key can stay as it was.
        self.info = replace(keyed, precision=quantised_precision(module.config, dtype) or keyed.precision)
        versions = (LOCAL_VALUES_VERSION, torch.__version__, transformers.__version__)
        own_code = ["its own code"] if spec.trust_remote_code else []
        super().__init__(spec, fingerprint(keyed, *versions, *own_code), takes_tools=self._chat.takes_tools)

    @property
    def tokens_computed(self) -> int:  # type: ignore[override]
        return self._runner.tokens_computed

    def is_current(self) -> bool:
        """Whether loading the same name now would give these weights."""
        return revision_of(self.info.name) == self.info.revision

    def fresh(self) -> None:
        with self._lock:
            for route in self._routes:
                if isinstance(route.engine, Packed):
                    route.engine.kept.clear()

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        with self._lock:
            return self._token_counter.count_tokens(requests)

    def compute(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        with self._running():
            if requests[0].kind == "chat":
                self._chat.chat(requests, self._write, on_reply)
            elif requests[0].kind == "at_once":
                self._generate(requests, on_reply)
            else:
                self._read(requests, on_reply)

    def _generate(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        # With nothing to score, any one token makes the trie read the prompt's last logits.
        expected = [[request.expected or "."] for request in requests]
        caps = [request.max_tokens or LOCAL_MAX_TOKENS for request in requests]
        asked = self._queries(requests, expected, caps, labels=False)
        jobs = [generation.Job(query, cap) for (query, _), cap in zip(asked, caps, strict=True)]
        for index, tokens, truncated, logprob in self._write(jobs):
            reply = written_at_once(
                self.encoder.text(tokens),
                truncated=truncated,
                input_tokens=len(jobs[index].query.prompt),
                output_tokens=len(tokens),
                logprobs=(logprob,) if requests[index].expected else (),
            )
            on_reply(index, reply)

    def _write(self, jobs: list[generation.Job]) -> Iterator[Written]:
        for index, tokens, logprob in generation.generate(self._runner, self._routes, jobs, self._ends):
            kept = list(itertools.takewhile(lambda token: token not in self._ends, tokens))
            yield index, kept, len(kept) == len(tokens), logprob

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._lock, quiet(), torch.inference_mode():
                yield
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise ModelError(
                f"{self.info.name} ran out of memory on {self.info.device}.",
                f"try {option('dtype', 'bfloat16')}, a smaller model or shorter rows.",
            ) from error

    def _read(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        texts = [request.labels or request.continuations for request in requests]
        asked = self._queries(requests, texts, [0] * len(requests), labels=bool(requests[0].labels))
        with closing(self._score([query for query, _ in asked])) as scored:
            for index, values in scored:
                query, spellings = asked[index]
                if any(map(math.isnan, values)):
                    fix = f"use {option('dtype', 'float32')}."
                    raise PromptError("the model's logits are NaN.", fix).at(index)
                on_reply(index, to_scores(query.continuations, values, spellings, len(query.prompt)))

    def _queries(
        self,
        prompts: Sequence[Request],
        texts: Sequence[Sequence[str]],
        replies: Sequence[int],
        *,
        labels: bool,
    ) -> list[tuple[Query, list[int]]]:
        """Each must fit the context window, with a reply of so many tokens."""
        window = self.limits.window
        for index, prompt in enumerate(prompts):
            if self.encoder.overflows(prompt.text + max(texts[index], key=len), window):
                raise too_long(self.info.name, None, window).at(index)
        asked = list(self.encoder.queries(prompts, texts, labels=labels))
        for index, (query, _) in enumerate(asked):
            length = query.length_with(replies[index]) if self._routes else len(query.prompt)
            if length > window:
                raise too_long(self.info.name, length, window).at(index)
        return asked

    def _score(self, queries: list[Query]) -> Scored:
        if not self._routes:
            yield from score_encoder_decoder(self._runner, queries)
        for engine, mine in share_out(self._routes, [query.length for query in queries]):
            for position, values in score_causal(engine, [queries[i] for i in mine]):
                yield mine[position], values
