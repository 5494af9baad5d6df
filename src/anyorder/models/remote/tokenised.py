"""Servers that can be asked to tokenise, so that labels are read by token id, as a local model reads them."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from anyio import from_thread, to_thread
from anyio.functools import lru_cache

from anyorder.errors import ModelError, brief
from anyorder.models import chat_form, spelling
from anyorder.models.cache.identity import Signature
from anyorder.models.concurrency import block_on
from anyorder.models.messages import rewriting
from anyorder.models.protocol import PromptError, Refused, too_long
from anyorder.models.remote.base import RemoteModel
from anyorder.models.remote.dialect import ChatClient, Dialect
from anyorder.models.reply import Reply, written_at_once
from anyorder.models.request import Request
from anyorder.models.spec import LOCAL_MAX_TOKENS
from anyorder.models.spelling import Tokens

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
SIGNATURE_TEXT = "Seven grey herons stood in the"
_TOOL = {
    "name": "find_heron",
    "description": "Finds one.",
    "parameters": {"type": "object", "properties": {}},
}
_TAIL = 2  # tokens of context that settle how a label is split


class TokenisedModel(RemoteModel):
    async def connect(self) -> Signature:
        self._chat = ChatClient(self._http, self._spec, Dialect(), prefix="/v1")
        self._spelled = lru_cache(maxsize=4096)(self._spellings)
        self._cached_text = lru_cache(maxsize=4096)(self._text)
        self._shows_tools = False
        await self._pick((await self._http.call("/v1/models"))["data"])
        await self._learn_template()
        return await self.probe(0)

    async def _learn_template(self) -> None:
        def render(chat: chat_form.Chat) -> str:
            try:
                return from_thread.run(self._rendered, chat)
            except Refused:
                return ""

        self._form = form = await to_thread.run_sync(chat_form.learn, self._spec.name, render)
        # Most templates need nothing of this, and keep the keys of their stored replies.
        if form.in_parts or not form.takes_system:
            self.fingerprint += repr((form.in_parts, form.takes_system))
            self.chat_fingerprint = self.fingerprint
        self.fingerprint += form.opening

    @abstractmethod
    async def _pick(self, served: list[Any]) -> None:
        """Finds the model among those that the server lists, sets `limits`, and calls `_describe`."""

    def _not_among(self, served: list[Any]) -> ModelError:
        names = [each["id"] for each in served]
        return ModelError(f"{self._http.url} has no model {self._spec.served_name}.", f"use one of {names}.")

    @abstractmethod
    async def _rendered(self, chat: chat_form.Chat, **fields: Any) -> str:
        """The chat in the server's template, with thinking off."""

    @abstractmethod
    async def _prompt_ids(self, chat: chat_form.Chat, prefill: str) -> list[int]: ...

    @abstractmethod
    async def _ids(self, text: str) -> list[int]: ...

    @abstractmethod
    async def _text(self, tokens: Tokens) -> str: ...

    @abstractmethod
    async def _next(self, ids: list[int], wanted: Collection[int]) -> tuple[dict[int, float], float]:
        """The log-probabilities of the wanted tokens after `ids`, and a bound for any that is left out."""

    @abstractmethod
    async def _complete(self, ids: list[int], max_tokens: int) -> tuple[str, bool]:
        """A reply, greedy unless the user set a temperature, and whether the cap ended it."""

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        replies: dict[int, Reply] = {}
        measuring = {index: replace(request, length_only=True) for index, request in enumerate(requests)}
        block_on(self.send(measuring, replies.__setitem__))
        return [replies[index].input_tokens for index in measuring]

    async def _along(self, ids: list[int], continuations: Sequence[Tokens]) -> list[tuple[float, bool]]:
        """Each continuation's log-probability, and whether that is exact. One request for each fork."""
        wanted: dict[Tokens, set[int]] = defaultdict(set)
        for tokens in continuations:
            for end, token in enumerate(tokens):
                wanted[tokens[:end]].add(token)
        after = {start: await self._next([*ids, *start], wanted[start]) for start in sorted(wanted)}
        scored = []
        for tokens in continuations:
            steps = [(*after[tokens[:end]], token) for end, token in enumerate(tokens)]
            total = math.fsum(values.get(token, bound) for values, bound, token in steps)
            scored.append((total, all(token in values for values, _, token in steps)))
        return scored

    async def _spellings(self, context: str, text: str, label: bool) -> list[Tokens]:
        forms = spelling.forms(text, context, label=label, after_special=context.endswith((">", "]")))
        ids = {whole: await self._ids(whole) for whole in (context, *(context + form for form in forms))}
        spelled = spelling.in_context(ids.__getitem__, context, forms) or [tuple(await self._ids(forms[0]))]
        if not all(spelled):
            raise PromptError(f"the model has no tokens for {brief(text)}.", "use another model.")
        return spelled

    def _check_fits(self, length: int) -> None:
        if length > self.limits.window:
            raise too_long(self._spec.name, length, self.limits.window)

    async def _scores(self, ids: list[int], texts: Sequence[str], *, labels: bool) -> Reply:
        context = await self._cached_text(tuple(ids[-_TAIL:]))
        spelled = [await self._spelled(context, text, labels) for text in texts]
        continuations = [tokens for each in spelled for tokens in each]
        self._check_fits(len(ids) + max(map(len, continuations)))
        scored = dict(zip(continuations, await self._along(ids, continuations), strict=True))
        # A bound stands in only where no spelling of a text is known.
        missing = tuple(k for k, each in enumerate(spelled) if not any(scored[tokens][1] for tokens in each))
        spelled = [[tokens for tokens in each if scored[tokens][1]] or each[:1] for each in spelled]
        kept = [tokens for each in spelled for tokens in each]
        scores = spelling.to_scores(kept, [scored[t][0] for t in kept], list(map(len, spelled)), len(ids))
        return replace(scores, missing=missing)

    async def _shown_whole(self, request: Request) -> chat_form.Chat:
        rendered = partial(self._rendered, **({"tools": request.tools} if request.tools else {}))

        def render(chat: chat_form.Chat) -> str:
            return from_thread.run(rendered, self._form.arranged(chat))

        return await to_thread.run_sync(chat_form.shown_whole, request.messages, render)

    async def _check_shows_tools(self) -> None:
        """The server accepts tools that its template leaves out, and the model never sees them."""
        chat = self._form.arranged([{"role": "user", "content": "Where is it?"}])
        prompt = await self._rendered(chat, tools=[{"type": "function", "function": _TOOL}])
        self._shows_tools = str(_TOOL["name"]) in prompt
        if not self._shows_tools:
            raise ModelError(
                f"{self._spec.name} cannot be offered tools: its chat template has no place for them.",
                "use a model that was trained to call tools, or start the server with a template for them.",
            )

    async def _answer(self, request: Request) -> Reply:
        if request.tools and not self._shows_tools:
            await self._check_shows_tools()
        with rewriting():
            has_results = any(each["role"] == "tool" for each in request.messages)  # untried at loading
            chat = self._form.arranged(await self._shown_whole(request) if has_results else request.messages)
        if request.kind == "chat":
            return (await self._chat.complete(replace(request, messages=chat))).reply
        ids = await self._prompt_ids(chat, self._form.opening + request.prefill)
        if request.kind == "length":
            return Reply(input_tokens=len(ids))
        if request.kind != "at_once":
            return await self._scores(
                ids, request.labels or request.continuations, labels=bool(request.labels)
            )
        cap = request.max_tokens or LOCAL_MAX_TOKENS
        self._check_fits(len(ids) + cap)
        text, truncated = await self._complete(ids, cap)
        scores = await self._scores(ids, [request.expected], labels=False) if request.expected else None
        logprobs = scores.logprobs if scores and not scores.missing else ()
        return written_at_once(text, truncated=truncated, input_tokens=len(ids), logprobs=logprobs)
