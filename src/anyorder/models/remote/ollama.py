"""Ollama, on its native route: the OpenAI-style one cuts a long prompt and does not say so."""

import re
from collections.abc import Sequence
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.cache.identity import Signature
from anyorder.models.messages import plain_messages, rewriting, tool_calls_of
from anyorder.models.protocol import Limits, ModelChanged
from anyorder.models.remote.base import check_whole
from anyorder.models.remote.dialect import TOP_LOGPROBS, Completion
from anyorder.models.remote.formats.tokens import token_counts
from anyorder.models.remote.top_tokens import TopTokensModel
from anyorder.models.reply import Reply, make_reply
from anyorder.models.request import Request
from anyorder.models.spec import DEFAULT_MAX_TOKENS

_OLDEST = (0, 12, 11)  # with log-probabilities. An older one may also ignore `truncate`.


def _read(raw: Any) -> Completion:
    message = raw["message"]
    reply = make_reply(
        message["content"],
        thinking=message.get("thinking") or "",
        tool_calls=tool_calls_of(message),
        finish_reason="length" if raw.get("done_reason") == "length" else "stop",
        **token_counts(raw),
    )
    listed = (raw.get("logprobs") or [{}])[0].get("top_logprobs") or ()
    return Completion(reply, [(each["token"], float(each["logprob"])) for each in listed], raw)


class Ollama(TopTokensModel):
    probes_for_free = True  # it lists a digest of the model

    async def _connect(self) -> Sequence[Any]:
        self.limits = Limits(has_tokenizer=False, no_scoring="Ollama scores no given text")
        version = str((await self._http.call("/api/version"))["version"])
        numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
        if any(numbers) and numbers < _OLDEST:  # a build from source says 0.0.0
            raise ModelError(f"{self._http.url} runs Ollama {version}.", "upgrade it to 0.12.11 or later.")
        model = await self._held()
        return model["digest"], model.get("details", {}).get("quantization_level"), version

    async def _probe(self, attempt: int) -> Signature:
        if (now := (await self._held())["digest"]) != self.info.revision:
            raise ModelChanged.of(self._spec.name, f"from {self.info.revision} to {now}")
        return {}

    async def _held(self) -> Any:
        name, held = self._spec.served_name.lower(), (await self._http.call("/api/tags"))["models"] or []
        for model in held:
            if model["name"].lower() in (name, f"{name}:latest"):
                return model
        raise ModelError(
            f"{self._http.url} has no model {self._spec.served_name}.",
            f"run `ollama pull {self._spec.served_name}`.",
        )

    async def _send(self, request: Request, **fields: Any) -> Completion:
        with rewriting():
            messages = plain_messages(request.messages)
        body = {
            "model": self._spec.served_name,
            "messages": messages,
            **({"tools": list(request.tools)} if request.tools else {}),
            **dict.fromkeys(("stream", "truncate", "shift"), False),
            **fields,
            "options": {
                "num_predict": request.max_tokens or DEFAULT_MAX_TOKENS,
                "temperature": self._spec.temperature or 0,
                "repeat_penalty": 1,
                **dict.fromkeys(("presence_penalty", "frequency_penalty"), 0),
            },
        }
        completion: Completion = await self._http.infer("/api/chat", body, _read)
        return completion

    async def _answer_at_once(self, request: Request, *, logprobs: bool) -> Completion:
        asked = {"logprobs": True, "top_logprobs": TOP_LOGPROBS} if logprobs else {}
        return await self._send(request, think=False, **asked)

    async def _reply(self, request: Request) -> Reply:
        return check_whole(request, (await self._send(request)).reply)
