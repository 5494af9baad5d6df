"""Anthropic's models, which give no log-probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anyorder.models.cache.identity import Signature
from anyorder.models.protocol import Limits
from anyorder.models.remote.dialect import ChatClient, Completion, Dialect
from anyorder.models.remote.openai import PROBE
from anyorder.models.remote.top_tokens import TopTokensModel
from anyorder.models.reply import Reply
from anyorder.models.request import Request

_API_VERSION = "2023-06-01"  # the later one refuses a temperature from every model


class Anthropic(TopTokensModel):
    @staticmethod
    def _headers(key: str) -> dict[str, str]:
        return {"anthropic-version": _API_VERSION, **({"x-api-key": key} if key else {})}

    async def _connect(self) -> Sequence[Any]:
        """One short request, under the real cap, since a thinking budget must fit inside that."""
        self.limits = Limits(has_tokenizer=False, no_scoring="Anthropic scores no given text")
        self._client = ChatClient(self._http, self._spec, Dialect(api="messages"), prefix="/v1")
        probe = await self._client.complete(replace(PROBE, max_tokens=self._spec.max_tokens))
        self._thinks = probe.reply.has_thought
        return None if self._http.is_router else probe.raw["model"], None

    async def _probe(self, attempt: int) -> Signature:
        """Its reply names the snapshot."""
        await self._client.complete(replace(PROBE, max_tokens=self._spec.max_tokens))
        return {}

    async def _answer_at_once(self, request: Request, *, logprobs: bool) -> Completion:
        if "thinking" in (self._spec.extra_body or {}):  # whose budget would not fit under a tight cap
            request = replace(request, max_tokens=self._spec.max_tokens)
        return await self._client.complete(request)

    async def _reply(self, request: Request) -> Reply:
        return (await self._client.complete(request)).reply
