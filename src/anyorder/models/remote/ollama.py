"""Ollama, on its native route: the OpenAI-style one cuts a long prompt and does not say so."""

import re
from collections.abc import Sequence
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.protocol import Limits
from anyorder.models.remote.chat import TOP, Chat, ChatModel

_OLDEST = (0, 12, 11)  # with log-probabilities. An older one may also ignore `truncate`.


class Ollama(ChatModel):
    def _connect(self) -> Sequence[Any]:
        self.limits = Limits(has_tokenizer=False, no_scoring="Ollama scores no given text")
        version = str(self._http.call("/api/version")["version"])
        numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
        if any(numbers) and numbers < _OLDEST:  # a build from source says 0.0.0
            raise ModelError(f"{self._http.url} runs Ollama {version}.", "upgrade it to 0.12.11 or later.")
        name, held = self._spec.served_name.lower(), self._http.call("/api/tags")["models"] or []
        for model in held:
            if model["name"].lower() in (name, f"{name}:latest"):
                return model["digest"], model.get("details", {}).get("quantization_level"), version
        raise ModelError(
            f"{self._http.url} has no model {self._spec.served_name}.",
            f"run `ollama pull {self._spec.served_name}`.",
        )

    def _chat(self, turns: list[dict[str, str]], max_tokens: int, *, logprobs: bool) -> Chat:
        body = {
            "model": self._spec.served_name,
            "messages": turns,
            **dict.fromkeys(("stream", "think", "truncate", "shift"), False),
            **({"logprobs": True, "top_logprobs": TOP} if logprobs else {}),
            "options": {
                "num_predict": max_tokens,
                "repeat_penalty": 1,
                **dict.fromkeys(("temperature", "presence_penalty", "frequency_penalty"), 0),
            },
        }
        reply = self._http.call("/api/chat", body)
        first = (reply.get("logprobs") or [{}])[0]
        return Chat(
            reply["message"]["content"],
            reply.get("done_reason") == "length",
            int(reply.get("prompt_eval_count") or 0),
            [(each["token"], float(each["logprob"])) for each in first.get("top_logprobs") or ()],
        )
