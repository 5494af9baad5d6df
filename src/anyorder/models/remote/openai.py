"""OpenAI, and the services that copy its routes: Azure, OpenRouter, Gemini and many more."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anyorder.errors import ModelError, option
from anyorder.models.cache.identity import Signature
from anyorder.models.cache.keys import fingerprint, request_settings
from anyorder.models.protocol import Limits, Refused
from anyorder.models.remote.base import as_signature, check_whole
from anyorder.models.remote.dialect import (
    LEAST_CAP,
    TOP_LOGPROBS,
    ChatClient,
    Completion,
    Dialect,
    TemperatureRefused,
)
from anyorder.models.remote.top_tokens import TopTokensModel, usable_top
from anyorder.models.reply import Reply
from anyorder.models.request import Request

PROBE = Request([{"role": "user", "content": "Reply with A."}], max_tokens=LEAST_CAP)
_NEIGHBOUR = Request([{"role": "user", "content": "Reply with B."}], max_tokens=LEAST_CAP)
_NO_THINKING = {"reasoning_effort": "none"}


def _answers_at_once(completion: Completion) -> bool:
    return bool(completion.reply.text.strip()) and not completion.reply.has_thought


class OpenAI(TopTokensModel):
    """It chats as the model likes to. For log-probabilities and short replies, thinking is turned off."""

    async def connect(self) -> Signature:
        signature = await super().connect()
        # What the probes find may vary between runs where the model samples, and a chat does not use it.
        self.chat_fingerprint = fingerprint(replace(self.info, precision=None), *request_settings(self._spec))
        return signature

    async def _connect(self) -> Sequence[Any]:
        """Tiny requests learn what this model accepts, and which snapshot its name stands for."""
        self.limits = Limits(has_tokenizer=False, no_scoring="a chat route scores no given text")
        extra_body = self._spec.extra_body or {}
        logprobs = self.capabilities.logprobs and bool(extra_body.get("logprobs", True))
        self._chat, self._direct = (ChatClient(self._http, self._spec, Dialect()) for _ in range(2))
        probe = await self._settle(logprobs=logprobs)
        if probe.raw.get("system_fingerprint") == "fp_ollama":
            raise ModelError(
                f"{self._http.url} is Ollama, which on this route cuts a long prompt and does not say so.",
                f"use ollama:{self._spec.served_name} with the same {option('base_url')}.",
            )
        self._thinks = probe.reply.has_thought or (
            probe.reply.failure == "truncated" and not probe.reply.text
        )
        has_logprobs = logprobs and bool(usable_top(probe)) and not self._thinks
        self.capabilities = replace(self.capabilities, logprobs=has_logprobs)
        self.signature = await self._first_signature(probe, has_asked=logprobs)
        direct = self._direct.dialect
        return (
            None if self._http.is_router else str(probe.raw.get("model") or "") or None,
            None,
            direct.extra,
            direct.top_logprobs or TOP_LOGPROBS,
        )

    async def _first_signature(self, probe: Completion, *, has_asked: bool) -> Signature:
        """From the usual chat, so that it is the same whether labels are read or written."""
        usual = self._chat.dialect
        # llama-server, which tells its timings, rounds a quantised model by what its prompt cache holds.
        exact = {"cache_prompt": False} if "timings" in probe.raw else {}
        self._prober = ChatClient(self._http, self._spec, replace(usual, extra={**usual.extra, **exact}))
        if self._http.is_known_by_name or not usual.top_logprobs:
            return {}
        if has_asked and self._prober.dialect == self._direct.dialect:
            return as_signature(usable_top(probe))
        with contextlib.suppress(Refused):
            return await self._probe(0)
        return {}

    async def _probe(self, attempt: int) -> Signature:
        if attempt == 1:  # repeats that the prompt cache serves alike would hide the rounding
            await self._prober.complete(_NEIGHBOUR, logprobs=True)
        return as_signature(
            usable_top(await self._prober.complete(PROBE, logprobs=not self._http.is_known_by_name))
        )

    async def _settle(self, *, logprobs: bool) -> Completion:
        """A reasoning model refuses a temperature and log-probabilities, or thinks, unless told not to."""
        try:
            first = await self._first_reply(self._chat, logprobs=logprobs)
        except (Refused, TemperatureRefused) as refusal:
            if not (quiet := await self._without_thinking(logprobs=logprobs)):
                raise refusal from None
            self._chat.dialect = self._direct.dialect
            return quiet
        usual = self._direct.dialect = self._chat.dialect
        is_plain = _answers_at_once(first) and usual.temperature
        if is_plain and usual.top_logprobs:
            return first
        quiet = await self._without_thinking(logprobs=logprobs)
        if quiet and (usable_top(quiet) or not is_plain):
            return quiet
        self._direct.dialect = usual
        return first

    async def _without_thinking(self, *, logprobs: bool) -> Completion | None:
        usual = self._chat.dialect
        if usual.api != "completions" or {"reasoning_effort", "reasoning"} & set(self._spec.extra_body or {}):
            return None
        top = usual.top_logprobs or TOP_LOGPROBS
        self._direct.dialect = replace(usual, temperature=True, top_logprobs=top, extra=_NO_THINKING)
        with contextlib.suppress(Refused, TemperatureRefused):
            return await self._direct.complete(PROBE, logprobs=logprobs)
        return None

    async def _first_reply(self, client: ChatClient, *, logprobs: bool) -> Completion:
        try:
            completion = await client.complete(PROBE, logprobs=logprobs)
        except Refused:  # in words that we do not know, perhaps about log-probabilities or the tiny cap
            client.dialect = replace(client.dialect, top_logprobs=0)
        else:
            if completion.raw:
                return completion
        return await client.complete(replace(PROBE, max_tokens=self._spec.max_tokens), logprobs=logprobs)

    async def _answer_at_once(self, request: Request, *, logprobs: bool) -> Completion:
        return await self._direct.complete(request, logprobs=logprobs)

    async def _reply(self, request: Request) -> Reply:
        return check_whole(request, (await self._chat.complete(request)).reply)
