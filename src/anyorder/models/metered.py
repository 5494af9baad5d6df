"""Counting the calls of a model that runs on this machine or on a cluster. Each prompt is one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anyorder.models.concurrency import check_cancelled
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Meter, Usage


class MeteredModel:
    def __init__(self, model: Any, spec: ModelSpec) -> None:
        self._model = model
        self.meter = Meter(spec.name, spec.max_calls, resumable=spec.cache)
        self.capabilities = replace(
            spec.backend.capabilities,
            logprobs=not spec.generated_labels,
            tools=getattr(model, "takes_tools", False),
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def send(self, requests: Sequence[Request], on_reply: OnReply) -> None:
        check_cancelled()
        unfinished = allowed = self.meter.take_calls(len(requests))

        def count(index: int, reply: Reply) -> None:
            nonlocal unfinished
            unfinished -= 1
            self.meter.add(Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens))
            on_reply(index, reply)
            check_cancelled()

        try:
            if allowed:
                self._model.send(requests[:allowed], count)
        finally:
            self.meter.add(Usage(calls=-unfinished))
        if allowed < len(requests):
            raise self.meter.limit_reached()
