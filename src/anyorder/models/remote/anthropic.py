"""Anthropic's models, which give no log-probabilities."""

from dataclasses import replace

from anyorder.models.cache.identity import Signature
from anyorder.models.protocol import Limits
from anyorder.models.remote.dialect import ChatClient, Completion, Dialect
from anyorder.models.remote.openai import PROBE
from anyorder.models.remote.top_tokens import TopTokensModel
from anyorder.models.request import Request


class Anthropic(TopTokensModel):
    routes = ("messages",)
    limits = Limits(has_tokenizer=False, no_scoring="Anthropic scores no given text")

    async def connect(self) -> Signature:
        """One short request, under the real cap, since a thinking budget must fit inside that."""
        self._client = ChatClient(self._http, self._spec, Dialect(api="messages"), prefix="/v1")
        probe = await self._client.complete(replace(PROBE, max_tokens=self._spec.max_tokens))
        self._thinks = probe.reply.has_thought
        self._describe(None if self._http.is_router else probe.raw["model"], [])
        return {}

    async def probe(self, attempt: int) -> Signature:
        """Its reply names the snapshot."""
        await self._client.complete(replace(PROBE, max_tokens=self._spec.max_tokens))
        return {}

    async def _complete(self, request: Request, *, at_once: bool, logprobs: bool) -> Completion:
        if at_once and "thinking" in (self._spec.extra_body or {}):  # its budget would not fit a tight cap
            request = replace(request, max_tokens=self._spec.max_tokens)
        return await self._client.complete(request)
