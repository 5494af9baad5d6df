"""The Model that runs on this machine."""

import math
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import torch
import transformers

from anyorder.errors import ModelError, option
from anyorder.models.backend import BatchedModel
from anyorder.models.cache.keys import LOCAL_VALUES_VERSION, fingerprint
from anyorder.models.local import checkpoint, hardware
from anyorder.models.local.chat import LocalChat
from anyorder.models.local.engine import generation, int8
from anyorder.models.local.engine.engines import Engine, Packed
from anyorder.models.local.engine.model_runner import ModelRunner
from anyorder.models.local.engine.patching import quantise
from anyorder.models.local.engine.routes import choose_engines, share_out
from anyorder.models.local.engine.scoring import Scored, score_causal, score_encoder_decoder
from anyorder.models.local.engine.trie import Queries
from anyorder.models.local.tokens import texts_to_score
from anyorder.models.protocol import ModelInfo, PromptError, too_long
from anyorder.models.reply import OnReply, written_at_once
from anyorder.models.request import Request, Requests
from anyorder.models.spec import ModelSpec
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
        module, self.encoder, revision = checkpoint.load_checkpoint(
            name, dtype=dtype, device=device, trust=spec.trust_remote_code
        )
        self._engines: list[Engine] = []  # an encoder-decoder has none
        with checkpoint.quiet():
            if in_int8:
                quantise(name, module, next(self.encoder.prompt_ids([_INT8_PROBE])))
            self._runner = ModelRunner(module)
            if not module.config.is_encoder_decoder:
                probe = self.encoder.ids(_PROBE_TEXT)
                self._engines += choose_engines(self._runner, probe, kept_bytes=KEPT_BYTES)
            ends = generation.end_tokens(module, self.encoder.tokenizer)
            self._write = partial(generation.generate, self._runner, self._engines, ends)
            self._chat = LocalChat(name, self.encoder, self._write)
        hardware.keep_freed_memory()
        self._runner.tokens_computed = 0
        self._kept = [engine.kept for engine in self._engines if isinstance(engine, Packed)]
        self.limits = replace(
            self.encoder.limits,
            prompts_per_pass=hardware.prompts_per_pass(device),
            tokens_kept=min((kept.capacity for kept in self._kept), default=math.inf),
        )
        engine = self._engines[0].name if self._engines else "encoder-decoder"
        keyed = ModelInfo(name, self._runner.precision, str(device), revision, engine)
        # The revision already tells a quantised checkpoint from others, so its key can stay as it was.
        quantised = checkpoint.quantised_precision(module.config, dtype)
        devices = "+".join(hardware.spread_over(module))
        self.info = replace(keyed, precision=quantised or keyed.precision, device=devices or keyed.device)
        versions = (LOCAL_VALUES_VERSION, torch.__version__, transformers.__version__)
        own_code = ["its own code"] if spec.trust_remote_code else []
        key, form = partial(fingerprint, keyed, *versions, *own_code), self.encoder.form
        super().__init__(spec, key(*form.read_key), key(*form.chat_key))

    @property
    def tokens_computed(self) -> int:  # type: ignore[override]
        return self._runner.tokens_computed

    def is_current(self) -> bool:
        """Whether loading the same name now would give these weights."""
        return checkpoint.revision_of(self.info.name) == self.info.revision

    def fresh(self) -> None:
        with self._lock:
            for kept in self._kept:
                kept.clear()

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        with self._lock:
            return self.encoder.count_tokens(requests)

    def compute(self, requests: Requests, on_reply: OnReply) -> None:
        kind = next(iter(requests.values())).kind
        run = {"chat": self._chat.chat, "at_once": self._generate}.get(kind, self._read)
        try:
            with self._lock, checkpoint.quiet(), torch.inference_mode():
                run(requests, on_reply)
        except (RuntimeError, MemoryError) as error:
            if not checkpoint.is_out_of_memory(error):
                raise
            raise ModelError(
                f"{self.info.name} ran out of memory on {self.info.device}.",
                f"try {option('dtype', 'bfloat16')}, a smaller model or shorter rows.",
            ) from error

    def _generate(self, requests: Requests, on_reply: OnReply) -> None:
        queries = self._queries(requests)
        for index, tokens, truncated, logprob in self._write(queries):
            reply = written_at_once(
                self.encoder.text(tokens),
                truncated=truncated,
                input_tokens=len(queries[index].prompt),
                output_tokens=len(tokens),
                logprobs=(logprob,) if requests[index].expected else (),
            )
            on_reply(index, reply)

    def _read(self, requests: Requests, on_reply: OnReply) -> None:
        queries = self._queries(requests)
        with closing(self._score(queries)) as scored:
            for index, values in scored:
                if any(map(math.isnan, values)):
                    fix = f"use {option('dtype', 'float32')}."
                    raise PromptError("the model's logits are NaN.", fix).at(index)
                query = queries[index]
                on_reply(index, to_scores(query.continuations, values, query.spellings, len(query.prompt)))

    def _queries(self, requests: Requests) -> Queries:
        """Each must fit the context window, with any reply."""
        window = self.limits.window
        for index, request in requests.items():
            if self.encoder.overflows(request.text + max(texts_to_score(request), key=len)):
                raise too_long(self.info.name, None, window).at(index)
        queries = dict(self.encoder.queries(requests))
        for index, query in queries.items():
            if (length := query.length_with_reply if self._engines else len(query.prompt)) > window:
                raise too_long(self.info.name, length, window).at(index)
        return queries

    def _score(self, queries: Queries) -> Scored:
        if not self._engines:
            yield from score_encoder_decoder(self._runner, queries)
        for engine, mine in share_out(self._engines, queries):
            yield from score_causal(engine, mine)
