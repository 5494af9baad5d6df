"""The user's own function as a model."""

import hashlib
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, replace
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
from anyorder.models.model import Model
from anyorder.models.protocol import Capabilities, Limits, ModelInfo, RequestFailed
from anyorder.models.remote.formats import anthropic, completions
from anyorder.models.reply import Reply, cut_counts, failed_reply, make_reply
from anyorder.models.request import Request
from anyorder.models.spec import Default, ModelSpec


def chat_model(
    fn: Callable[..., Any], name: str | None = None, concurrency: int = 8, *, max_calls: int | None = None
) -> Model:
    """Makes a model of a function, plain or async, that takes OpenAI-style messages and returns the reply.

    The reply is a string. It may also be an OpenAI-style assistant message or chat completion, or an
    Anthropic message, whose tool calls, finish reason and token counts are then read. Only a reply with a
    finish reason can be seen to be cut off. To be offered tools, take a `tools` argument.
    To be sent a response schema, take `response_format`.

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
    backend = FunctionModel(fn, label, name is not None, concurrency, max_calls)
    return Model(backend, reload=partial(chat_model, fn, name, concurrency, max_calls=max_calls))


def from_file(spec: ModelSpec) -> "FunctionModel":
    """FILE.py:NAME. A bare function is cached under its file's contents, so an edit starts afresh."""
    forget_imports()
    with watching(loaded := FileUse()):
        named = named_in_file(spec.name, "name a function that takes messages and returns text.")
    if isinstance(made := getattr(named, "backend", None), FunctionModel):  # by `chat_model`
        return replace(
            made,
            cached=made.cached and spec.cache,
            concurrency=made.concurrency if isinstance(spec.concurrency, Default) else spec.concurrency,
            max_calls=spec.max_calls or made.max_calls,
            timeout=spec.timeout,
            loaded=loaded,
        )
    if not callable(named):
        raise DataError(f"{spec.name} is {brief(named)}.", "name a function, or the result of chat_model.")
    file, _, function = spec.name.rpartition(":")
    path = Path(file).resolve()
    revision = hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]
    key = digest(revision, function)  # one file has many spellings, and its entries go by the first
    first = Store(spec.name).setdefault(key, SIGNATURES, spec.name) if spec.cache else None
    return FunctionModel(
        named, spec.name, spec.cache, spec.concurrency, spec.max_calls, spec.timeout, loaded, revision, first
    )


def _takes(function: Callable[..., Any], argument: str) -> bool:
    try:
        inspect.signature(function).bind_partial([], **{argument: None})
    except (TypeError, ValueError):
        return False
    return True


@dataclass(eq=False)
class FunctionModel(Backend):
    """Its tokens are words, unless its replies count them."""

    function: Callable[..., Any]
    name: str
    cached: bool
    concurrency: int
    max_calls: int | None = None
    timeout: float | None = None
    loaded: InitVar[FileUse | None] = None
    revision: str | None = None
    stored_as: str | None = None  # in the cache, if not under `name`

    def __post_init__(self, loaded: FileUse | None) -> None:
        self.info = ModelInfo(self.name, revision=self.revision, engine="function")
        self.limits = Limits(no_scoring="a function only writes text")
        self.capabilities = Capabilities(response_format=_takes(self.function, "response_format"))
        stored = replace(self.info, name=self.stored_as or self.name)
        key = fingerprint(stored) if self.cached else None
        self.identity: FunctionIdentity = FunctionIdentity(
            self.function, stored.name, key, loaded or FileUse()
        )
        self._caller = Caller(self._call, self.name, self.concurrency, self.max_calls, timeout=self.timeout)
        self.meter = self._caller.meter

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        return [sum(len(message["content"].split()) for message in each.messages) for each in requests]

    async def answer(self, request: Request) -> Reply:
        if request.tools and not _takes(self.function, "tools"):
            raise ModelError(
                f"{self.name} cannot be offered tools.",
                "define it as fn(messages, tools), and return the assistant's message with its tool_calls.",
            )
        try:
            with self.identity.call():
                returned = await self._caller.call(request.as_chat())
            reply = self._read(returned)
        except RequestFailed as error:
            return failed_reply(error)
        self.meter.add_reply(reply.input_tokens, reply.output_tokens)
        if request.at_once:
            return replace(cut_counts(reply), input_tokens=self.count_tokens([request])[0])
        return reply

    def _call(self, request: Request) -> Any:
        more = {"tools": request.tools, "response_format": request.response_format}
        # Copies, since a function may well append to its messages. JSON is faster than `deepcopy`.
        messages, more = json.loads(json.dumps([request.messages, more]))
        return self.function(messages, **{name: value for name, value in more.items() if value})

    def _read(self, returned: Any) -> Reply:
        if returned is None or isinstance(returned, str):
            return make_reply(returned or "")
        reply = returned.model_dump() if hasattr(returned, "model_dump") else returned
        try:
            if isinstance(reply, Mapping) and (read := self._read_fields(reply)):
                return read
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            raise RequestFailed(f"{self.name} returned {brief(returned)}.", "return text.") from error
        fix = "return the reply's text, or an OpenAI-style assistant message."
        raise ModelError(f"{self.name} returned {brief(returned)}.", fix)

    def _read_fields(self, reply: Mapping[str, Any]) -> Reply | None:
        """LangChain's messages say beside their content who wrote them, why they ended and what they cost."""
        about = reply.get("response_metadata") or reply
        if snapshot := about.get("model_name") or about.get("model"):
            self.identity.answered_by(str(snapshot))
        if "choices" in reply:
            return completions.read_reply(reply)
        if "stop_reason" in reply and isinstance(reply["content"], list):
            return anthropic.read_reply(reply)
        if "content" not in reply and "tool_calls" not in reply:
            return None
        reason = about.get("finish_reason") or about.get("stop_reason") or about.get("done_reason")
        choice = {"message": reply, "finish_reason": reason}
        return completions.read_reply({"choices": [choice], "usage": reply.get("usage_metadata")})
