"""The user's own function as a model."""

import copy
import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, ModelError, brief, check_count
from anyorder.files.scripts import named_in_file
from anyorder.models.backend import Backend
from anyorder.models.cache.file_reads import FileUse, forget_imports, watching
from anyorder.models.cache.function_identity import FunctionIdentity
from anyorder.models.cache.keys import fingerprint
from anyorder.models.cache.store import SIGNATURES, Store, digest
from anyorder.models.caller import Caller
from anyorder.models.concurrency import for_each
from anyorder.models.model import Model
from anyorder.models.protocol import (
    Capabilities,
    Limits,
    ModelInfo,
    RequestFailed,
)
from anyorder.models.remote.formats import anthropic, completions
from anyorder.models.reply import OnReply, Reply, cut_counts, failed_reply, make_reply
from anyorder.models.request import Request, prefix_order
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Usage


def chat_model(
    fn: Callable[..., Any], name: str | None = None, concurrency: int = 8, *, max_calls: int | None = None
) -> Model:
    """Makes a model of a function, plain or async, that takes OpenAI-style messages and returns the reply.

    The reply is a string. It may also be an OpenAI-style assistant message or chat completion, or an
    Anthropic message, whose tool calls, finish reason and token counts are then read. Only a reply with a
    finish reason can be seen to be cut off. To be offered tools, take a `tools` argument.

    - `name`: replies are cached on disk under it, for as long as the function's code, the values that it
      refers to and the files that it reads stay the same. Without a name, nothing is kept on disk.
    - `concurrency`: calls at once. A plain function is called from that many threads.
    - `max_calls`: a hard cap on calls of the function.

    An exception fails only its own request. It is tried again first, unless it looks like a bug.
    """
    if not callable(fn):
        raise DataError(f"`fn` is {brief(fn)}.", "give a function that takes messages and returns text.")
    if name is not None and not (isinstance(name, str) and name):
        raise DataError(f"`name` is {brief(name)}.", "give some text, or None for no cache.")
    check_count("concurrency", concurrency, least=1)
    check_count("max_calls", max_calls, least=1, optional=True)
    label = name or getattr(fn, "__name__", type(fn).__name__)
    model = FunctionModel(fn, _Settings(label, name is not None, None, concurrency, max_calls), FileUse())
    reload = partial(chat_model, fn, name, concurrency, max_calls=max_calls)
    return Model(model, reload=reload)


def from_file(spec: ModelSpec) -> "FunctionModel":
    """FILE.py:NAME. A bare function is cached under its file's contents, so an edit starts afresh."""
    forget_imports()
    with watching(loaded := FileUse()):
        named = named_in_file(spec.name, "name a function that takes messages and returns text.")
    if isinstance(made := getattr(named, "backend", None), FunctionModel):  # by `chat_model`
        function, settings = made.function, made.settings
    elif callable(named):
        file = Path(spec.name.rpartition(":")[0]).resolve()
        revision = hashlib.sha256(bytes(file) + file.read_bytes()).hexdigest()[:16]
        function, settings = named, _Settings(spec.name, True, revision, spec.concurrency, None)
        if spec.cache:  # one file has many spellings, and its entries go by the first
            key = digest(revision, spec.name.rpartition(":")[2])
            settings = replace(settings, stored_as=Store(spec.name).setdefault(key, SIGNATURES, spec.name))
    else:
        raise DataError(f"{spec.name} is {brief(named)}.", "name a function, or the result of chat_model.")
    if spec.concurrency != ModelSpec.concurrency:
        settings = replace(settings, concurrency=spec.concurrency)
    cached, max_calls = settings.cached and spec.cache, spec.max_calls or settings.max_calls
    return FunctionModel(
        function, replace(settings, cached=cached, max_calls=max_calls, timeout=spec.timeout), loaded
    )


@dataclass(frozen=True)
class _Settings:
    name: str
    cached: bool
    revision: str | None
    concurrency: int
    max_calls: int | None
    timeout: float | None = None
    stored_as: str | None = None  # in the cache, if not under `name`


def _takes_tools(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind_partial([], tools=[])
    except (TypeError, ValueError):
        return False
    return True


def _as_completion(message: Mapping[str, Any]) -> dict[str, Any]:
    """LangChain's messages say beside their content why they ended, and what they cost."""
    metadata = message.get("response_metadata") or message
    reason = metadata.get("finish_reason") or metadata.get("stop_reason") or metadata.get("done_reason")
    return {
        "choices": [{"message": message, "finish_reason": reason}],
        "usage": message.get("usage_metadata"),
    }


def _snapshot(reply: Mapping[str, Any]) -> str:
    metadata = reply.get("response_metadata") or reply
    return str(metadata.get("model_name") or metadata.get("model") or "")


class FunctionModel(Backend):
    """Its tokens are words, unless its replies count them."""

    limits = Limits(no_scoring="a function only writes text")
    identity: FunctionIdentity

    def __init__(self, function: Callable[..., Any], settings: _Settings, loaded: FileUse) -> None:
        self.function, self.settings = function, settings
        self.info = ModelInfo(settings.name, revision=settings.revision, engine="function")
        stored = replace(self.info, name=settings.stored_as or settings.name)
        key = fingerprint(stored) if settings.cached else None
        self.identity = FunctionIdentity(function, stored.name, key, loaded)
        self.capabilities = Capabilities(tools=_takes_tools(function))
        self._caller = Caller(
            self._call,
            settings.name,
            settings.concurrency,
            settings.max_calls,
            timeout=settings.timeout,
            resumable=settings.cached,
        )
        self.meter, self.concurrency = self._caller.meter, settings.concurrency

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        return [sum(len(message["content"].split()) for message in each.messages) for each in requests]

    async def send(self, requests: Mapping[int, Request], on_reply: OnReply) -> None:
        if not self.capabilities.tools and any(request.tools for request in requests.values()):
            raise ModelError(
                f"{self.info.name} cannot be offered tools.",
                "define it as fn(messages, tools), and return the assistant's message with its tool_calls.",
            )

        async def ask(index: int) -> None:
            on_reply(index, await self._reply(requests[index]))

        await for_each(prefix_order(requests), ask, concurrency=self.concurrency)

    async def _reply(self, request: Request) -> Reply:
        try:
            with self.identity.call():
                returned = await self._caller.call(request.as_chat())
            reply = self._read(returned)
        except RequestFailed as error:
            return failed_reply(error)
        self.meter.add(Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens))
        if request.at_once:
            return replace(cut_counts(reply), input_tokens=self.count_tokens([request])[0])
        return reply

    def _call(self, request: Request) -> Any:
        # Copies, since a function may well append to its messages.
        tools = {"tools": copy.deepcopy(list(request.tools))} if request.tools else {}
        return self.function(copy.deepcopy(list(request.messages)), **tools)

    def _read(self, returned: Any) -> Reply:
        if returned is None or isinstance(returned, str):
            return make_reply(returned or "")
        reply = returned.model_dump() if hasattr(returned, "model_dump") else returned
        try:
            if isinstance(reply, Mapping) and (snapshot := _snapshot(reply)):
                self.identity.answered_by(snapshot)
            if isinstance(reply, Mapping) and "choices" in reply:
                return completions.read_reply(reply)
            if isinstance(reply, Mapping) and "stop_reason" in reply and isinstance(reply["content"], list):
                return anthropic.read_reply(reply)
            if isinstance(reply, Mapping) and {"content", "tool_calls"} & set(reply):
                return completions.read_reply(_as_completion(reply))
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise RequestFailed(f"{self.info.name} returned {brief(returned)}.", "return text.") from error
        raise ModelError(
            f"{self.info.name} returned {brief(returned)}.",
            "return the reply's text, or an OpenAI-style assistant message.",
        )
