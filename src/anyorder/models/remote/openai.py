"""OpenAI's chat completions, and the servers that copy them."""

from collections.abc import Sequence
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.protocol import Limits
from anyorder.models.remote.chat import TOP, Chat, ChatModel, no_logprobs
from anyorder.models.remote.transport import Refused


class OpenAI(ChatModel):
    def _connect(self) -> Sequence[Any]:
        self.limits = Limits(has_tokenizer=False, no_scoring="OpenAI's chat route scores no given text")
        self._cap = "max_tokens"
        # A tiny request learns which parameters this model takes, and which snapshot its name stands for.
        # A reasoning model gives log-probabilities only when told not to reason. Any model can generate.
        complaints: list[Refused] = []
        for logprobs in [False] if self._spec.generated_labels else [True, False]:
            for extra in ({}, {"reasoning_effort": "none"}):
                self._extra: dict[str, str] = extra
                try:
                    return self._revision(self._probe(logprobs)), None, self._extra
                except Refused as error:
                    if error.status not in (400, 422):
                        raise
                    complaints.append(error)
        raise complaints[-2]

    def _revision(self, reply: Any) -> str | None:
        if reply.get("system_fingerprint") == "fp_ollama":
            raise ModelError(
                f"{self._http.url} is Ollama, which on this route cuts a long prompt and does not say so.",
                f"use ollama:{self._spec.served_name} with the same --base-url.",
            )
        return str(reply.get("model") or "") or None

    def _probe(self, logprobs: bool) -> Any:
        try:
            return self._post([{"role": "user", "content": "Reply with A."}], 16, logprobs=logprobs)
        except Refused as error:
            if self._cap != "max_tokens" or "max_completion_tokens" not in error.cause:
                raise
        self._cap = "max_completion_tokens"
        return self._probe(logprobs)

    def _post(self, turns: list[dict[str, str]], max_tokens: int, *, logprobs: bool) -> Any:
        body = {"model": self._spec.served_name, "messages": turns, "temperature": 0, self._cap: max_tokens}
        asked = {"logprobs": True, "top_logprobs": TOP} if logprobs else {}
        return self._http.call("/chat/completions", {**body, **self._extra, **asked})

    def _chat(self, turns: list[dict[str, str]], max_tokens: int, *, logprobs: bool) -> Chat:
        try:
            reply = self._post(turns, max_tokens, logprobs=logprobs)
        except Refused as error:
            if logprobs and "logprobs" in error.cause:
                raise no_logprobs(self._spec.name, "refuses to give log-probabilities") from None
            raise
        [choice] = reply["choices"]
        first = ((choice.get("logprobs") or {}).get("content") or [{}])[0]
        return Chat(
            choice["message"].get("content") or "",
            choice.get("finish_reason") == "length",
            int((reply.get("usage") or {}).get("prompt_tokens") or 0),
            [
                (each["token"], float(each["logprob"] if each["logprob"] is not None else "-inf"))
                for each in first.get("top_logprobs") or ()
            ],
        )
