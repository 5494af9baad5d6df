"""OpenAI's chat completions, and the servers that copy them."""

from collections.abc import Sequence
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.protocol import Limits, Refused
from anyorder.models.remote.chat import TOP, Chat, ChatModel, no_logprobs

_LEAST_CAP = 16  # the models that want `max_completion_tokens` refuse fewer
_SHORT_TOP = 5  # Azure's


class OpenAI(ChatModel):
    def _connect(self) -> Sequence[Any]:
        """Tiny requests learn which parameters this model takes, and which snapshot its name stands for."""
        self.limits = Limits(has_tokenizer=False, no_scoring="OpenAI's chat route scores no given text")
        self._cap, self._top, self._extra = "max_tokens", TOP, dict[str, str]()
        try:
            reply = self._settle(logprobs=not self._spec.generated_labels)
        except Refused:
            reply = self._settle(logprobs=False)  # it may still generate
        if reply.get("system_fingerprint") == "fp_ollama":
            raise ModelError(
                f"{self._http.url} is Ollama, which on this route cuts a long prompt and does not say so.",
                f"use ollama:{self._spec.served_name} with the same --base-url.",
            )
        return str(reply.get("model") or "") or None, None, self._extra, self._top

    def _settle(self, *, logprobs: bool) -> Any:
        """A reasoning model refuses log-probabilities, or thinks its tokens away, unless told not to."""
        self._extra, reply, complaint = {}, None, None
        try:
            reply = self._probe(logprobs)
            if (text := reply["choices"][0]["message"].get("content")) and "<think>" not in text:
                return reply
        except Refused as error:
            complaint = error
        self._extra = {"reasoning_effort": "none"}
        try:
            return self._probe(logprobs)
        except Refused:
            self._extra = {}
            if complaint:
                raise complaint from None
            return reply

    def _probe(self, logprobs: bool) -> Any:
        try:
            return self._post([{"role": "user", "content": "Reply with A."}], _LEAST_CAP, logprobs=logprobs)
        except Refused as error:
            if self._cap == "max_tokens" and "max_completion_tokens" in error.cause:
                self._cap = "max_completion_tokens"
            elif (
                self._top == TOP
                and "top_logprobs" in error.cause
                and str(_SHORT_TOP) in error.cause.split(":")[-1]
            ):
                self._top = _SHORT_TOP
            else:
                raise
        return self._probe(logprobs)

    def _post(self, turns: list[dict[str, str]], max_tokens: int, *, logprobs: bool) -> Any:
        cap = max_tokens if self._cap == "max_tokens" else max(max_tokens, _LEAST_CAP)
        body = {"model": self._spec.served_name, "messages": turns, "temperature": 0, self._cap: cap}
        asked = {"logprobs": True, "top_logprobs": self._top} if logprobs else {}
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
        listed = [each for each in first.get("top_logprobs") or () if each["logprob"] is not None]
        return Chat(
            choice["message"].get("content") or "",
            choice.get("finish_reason") == "length",
            int((reply.get("usage") or {}).get("prompt_tokens") or 0),
            [(each["token"], float(each["logprob"])) for each in listed],
        )
