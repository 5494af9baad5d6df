"""vLLM's OpenAI-style server, with the fields that it adds."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from anyorder.errors import ModelError
from anyorder.models.cache.identity import Signature
from anyorder.models.chat_form import Chat
from anyorder.models.protocol import Limits
from anyorder.models.remote.base import ABSENT, as_signature
from anyorder.models.remote.dialect import TOP_LOGPROBS
from anyorder.models.remote.tokenised import NO_THINKING, SIGNATURE_TEXT, TokenisedModel
from anyorder.models.request import Request
from anyorder.models.spelling import Tokens

_IDS_AT_ONCE = 256
_GREEDY = {"temperature": 0, "repetition_penalty": 1}


class Vllm(TokenisedModel):
    async def _pick(self, served: list[Any]) -> None:
        if not (model := {each["id"]: each for each in served}.get(self._spec.served_name)):
            raise self._not_among(served)
        self.limits = Limits(model.get("max_model_len") or math.inf)
        version = await self._http.call("/version")
        template = await self._prompt_ids(Request.of("a").messages, "")
        self._describe(model.get("root"), [version, template])

    async def probe(self, attempt: int) -> Signature:
        top = await self._top(await self._ids(SIGNATURE_TEXT), None)
        return as_signature(top.items())

    async def _rendered(self, chat: Chat, **fields: Any) -> str:
        return await self._text(tuple(await self._prompt_ids(chat, "", **fields)))

    async def _prompt_ids(self, chat: Chat, prefill: str, **fields: Any) -> list[int]:
        reply = await self._http.call(
            "/tokenize", messages=chat, add_generation_prompt=True, **NO_THINKING, **fields
        )
        return [*reply["tokens"], *(await self._ids(prefill) if prefill else ())]

    async def _ids(self, text: str) -> list[int]:
        return list((await self._http.call("/tokenize", prompt=text, add_special_tokens=False))["tokens"])

    async def _text(self, tokens: Tokens) -> str:
        return str((await self._http.call("/detokenize", tokens=tokens))["prompt"])

    async def _completion(self, ids: list[int], **fields: Any) -> Any:
        body = {"prompt": ids, **_GREEDY, **fields}
        return await self._http.infer("/v1/completions", body, lambda reply: reply["choices"][0])

    def _logprobs_are_off(self) -> ModelError:
        return ModelError(
            f"{self._spec.name} answered without log-probabilities.", "start it with --max-logprobs 20."
        )

    async def _top(self, ids: list[int], wanted: list[int] | None) -> dict[int, float]:
        choice = await self._completion(
            ids,
            max_tokens=1,
            logprobs=TOP_LOGPROBS,
            logprob_token_ids=wanted,
            return_tokens_as_token_ids=True,
        )
        if not (listed := ((choice.get("logprobs") or {}).get("top_logprobs") or [None])[0]):
            raise self._logprobs_are_off()
        return {int(key.removeprefix("token_id:")): float(v) for key, v in listed.items() if v > ABSENT}

    async def _next(self, ids: list[int], wanted: Collection[int]) -> tuple[dict[int, float], float]:
        """A server too old for `logprob_token_ids` ignores it, and lists its top 20."""
        values: dict[int, float] = {}
        for start in range(0, len(wanted), _IDS_AT_ONCE):
            values |= await self._top(ids, sorted(wanted)[start : start + _IDS_AT_ONCE])
        return values, min(values.values())

    async def _along(self, ids: list[int], continuations: Sequence[Tokens]) -> list[tuple[float, bool]]:
        """`prompt_logprobs` scores a text in one request, but skips the prefix cache: it suits long ones."""
        forks = {tokens[:end] for tokens in continuations for end in range(len(tokens))}
        if len(forks) <= 2 * len(continuations):
            return await super()._along(ids, continuations)
        scored = []
        for tokens in continuations:
            choice = await self._completion([*ids, *tokens], max_tokens=1, prompt_logprobs=0)
            if not (listed := choice.get("prompt_logprobs")):
                raise self._logprobs_are_off()
            values = [at[str(token)]["logprob"] for at, token in zip(listed[len(ids) :], tokens, strict=True)]
            scored.append((math.fsum(values), min(values) > ABSENT))
        return scored

    async def _complete(self, ids: list[int], max_tokens: int) -> tuple[str, bool]:
        choice = await self._completion(ids, max_tokens=max_tokens, temperature=self._spec.temperature or 0)
        return choice["text"], choice["finish_reason"] == "length"
