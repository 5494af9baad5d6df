"""A model that computes whole batches, on this machine or on a cluster. Each request is one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from anyorder.models.backend import Backend
from anyorder.models.cache.identity import Identity
from anyorder.models.cache.store import Store
from anyorder.models.concurrency import check_cancelled, in_callers_thread
from anyorder.models.protocol import PromptError
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Meter, Usage


class BatchedModel(Backend):
    def __init__(self, spec: ModelSpec, fingerprint: str, *, takes_tools: bool) -> None:
        self.fingerprint = fingerprint
        self.identity = Identity(Store(spec.name) if spec.cache else None, fingerprint)
        self.meter = Meter(spec.name, spec.max_calls, resumable=spec.cache)
        logprobs = not spec.generated_labels
        self.capabilities = replace(spec.backend.capabilities, logprobs=logprobs, tools=takes_tools)

    def compute(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        """Blocks. The requests are of one kind, and each reply goes by its request's position."""
        raise NotImplementedError

    async def send(self, requests: Mapping[int, Request], on_reply: OnReply) -> None:
        # There Ctrl-C reaches it, and torch keeps the threads that it has started.
        await in_callers_thread(partial(self._compute_under_cap, requests, on_reply))

    def _compute_under_cap(self, requests: Mapping[int, Request], on_reply: OnReply) -> None:
        indices = list(requests)[: self.meter.take_calls(len(requests))]
        unfinished = len(indices)

        def count(position: int, reply: Reply) -> None:
            nonlocal unfinished
            unfinished -= 1
            self.meter.add(Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens))
            on_reply(indices[position], reply)
            check_cancelled()

        try:
            if indices:
                self.compute([requests[index] for index in indices], count)
        except PromptError as error:
            raise error.at(indices[error.index]) from None
        finally:
            self.meter.add(Usage(calls=-unfinished))
        if len(indices) < len(requests):
            raise self.meter.limit_reached()
