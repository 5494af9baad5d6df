"""Talking to a chat route whose rules vary by model. They are learnt from what the server refuses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from anyorder.errors import ModelError, option
from anyorder.models.messages import rewriting, with_system_in_user_turn
from anyorder.models.native import for_route
from anyorder.models.protocol import ComplaintError, PromptError, Refused
from anyorder.models.remote.faults import NO_PROVIDER, CapCounted, NotFound
from anyorder.models.remote.formats import anthropic, completions, responses
from anyorder.models.remote.transport import Transport, batch_reply
from anyorder.models.reply import Reply, make_reply
from anyorder.models.request import Request
from anyorder.models.retries import logger
from anyorder.models.settings import merged, placed
from anyorder.models.spec import DEFAULT_MAX_TOKENS, ModelSpec

TOP_LOGPROBS = 20
LEAST_CAP = 16  # the models that want `max_completion_tokens` or Responses refuse fewer
_SHORT_TOP = 5  # Azure's, and OpenAI's newer models'
_ABOUT_THE_CAP = (
    r"max.?(completion|output|new)?.?tokens|in the (completion|output)|output tokens|request too large"
)
_NO_SYSTEM_TURN = (
    r"(system|developer) (role|message|instruction)s? (is |are )?not|not support '(system|developer)'"
)


@dataclass(frozen=True)
class Dialect:
    """What one model accepts."""

    api: str = "completions"  # or "responses", or "messages"
    tools_need_responses: bool = False
    has_responses: bool = True  # for a request that was logged on that route
    is_openrouter: bool = False
    has_new_cap: bool = False  # it wants `max_completion_tokens`
    default_cap: int | None = DEFAULT_MAX_TOKENS  # None: the server cannot take ours, so its own serves
    temperature: bool = True
    system_turn: bool = True
    top_logprobs: int = TOP_LOGPROBS  # 0: it refuses to give them
    extra: Mapping[str, Any] = field(default_factory=dict)  # fields for Chat Completions
    effort: str | None = None  # of its reasoning, unless the user names one


@dataclass(frozen=True)
class Completion:
    reply: Reply
    top_tokens: Sequence[tuple[str, float]] = ()  # for the first token
    raw: Mapping[str, Any] = field(default_factory=dict)


def settings_of(request: Request, spec: ModelSpec, **defaults: Any) -> dict[str, Any]:
    """The user's, over those that it was logged with, or else over our defaults."""
    values = dict(request.settings.values if request.settings else defaults)
    if spec.temperature is not None:
        values["temperature"] = spec.temperature
    if "reasoning_effort" in (extra := spec.extra_body or {}):  # each route has its own place for it
        values["reasoning_effort"] = extra["reasoning_effort"]
    if not request.tools:
        values.pop("parallel_tool_calls", None)
    return values | {"max_tokens": request.max_tokens or (None if request.settings else values["max_tokens"])}


def _api_for(request: Request, dialect: Dialect) -> str:
    was_there = request.settings and request.settings.api == "responses" and dialect.has_responses
    needs_it = was_there or (request.tools and dialect.tools_need_responses)
    return "responses" if needs_it and dialect.api == "completions" else dialect.api


def _can_drop_cap(request: Request, dialect: Dialect) -> bool:
    is_ours = not (request.max_tokens or request.settings)
    return is_ours and bool(dialect.default_cap) and dialect.api != "messages"


class ChatClient:
    def __init__(self, http: Transport, spec: ModelSpec, dialect: Dialect, *, prefix: str = "") -> None:
        self._http, self._spec, self.dialect, self._prefix = http, spec, dialect, prefix

    async def complete(self, request: Request, *, logprobs: bool = False) -> Completion:
        """A change is kept only once the server has accepted it, so one odd request teaches nothing."""
        dialect = known = self.dialect
        while True:
            try:
                completion = await self._send(request, dialect, logprobs=logprobs)
            except (Refused, NotFound, PromptError, CapCounted) as error:
                if not (adapted := self._adapt(dialect, request, error, logprobs=logprobs)):
                    raise
                dialect = adapted
            else:
                if dialect != known:
                    logger.info("Learnt what %s accepts: %s", self._spec.name, dialect)
                    self.dialect = dialect
                return completion

    async def _send(self, request: Request, dialect: Dialect, *, logprobs: bool) -> Completion:
        api = _api_for(request, dialect)
        if delivered := batch_reply.get():  # the run that sent it may have learnt of another route
            api = next(name for name, (route, _) in _APIS.items() if delivered.route.endswith(route))
        route, wire = _APIS[api]
        with rewriting():
            request = for_route(request, api)
            if not dialect.system_turn:
                request = replace(request, messages=with_system_in_user_turn(request.messages))
            body = wire.request_body(request)
        body = merged(body, self._settings(request, dialect, api))
        if api == "completions":
            body = merged(body, dialect.extra)
            if logprobs and dialect.top_logprobs:
                body |= {"logprobs": True, "top_logprobs": dialect.top_logprobs}
            is_needed = "logprobs" in body or (request.response_format and not request.settings)
            if dialect.is_openrouter and is_needed:
                body["provider"] = {"require_parameters": True}  # or one that ignores them may get it

        def read(raw: Any) -> Completion:
            top = completions.read_top_tokens(raw) if "logprobs" in body else ()
            return Completion(wire.read_reply(raw), top, raw)

        try:
            return await self._http.infer(
                self._prefix + route, body, read, may_drop_cap=_can_drop_cap(request, dialect)
            )
        except Refused as error:
            if "could not finish the message" not in error.complaint.lower():
                raise
            return Completion(make_reply("", finish_reason="length"))

    def _settings(self, request: Request, dialect: Dialect, api: str) -> dict[str, Any]:
        logged, cap = request.settings, dialect.default_cap
        values = settings_of(
            request,
            self._spec,
            temperature=0 if dialect.temperature else None,
            max_tokens=cap,
            reasoning_effort=dialect.effort,
        )
        if api == "messages":  # which needs a cap
            values["max_tokens"] = values["max_tokens"] or cap
        has_new_cap = dialect.has_new_cap or (logged and "max_completion_tokens" in logged.values)
        if values["max_tokens"] and (api == "responses" or (api == "completions" and has_new_cap)):
            values["max_tokens"] = max(values["max_tokens"], LEAST_CAP)
        fields = placed(values, "openrouter" if dialect.is_openrouter and api == "completions" else api)
        if api == "completions" and has_new_cap and "max_tokens" in fields:
            fields["max_completion_tokens"] = fields.pop("max_tokens")
        return merged(logged.own_fields(api) if logged else {}, fields)

    def _adapt(
        self, dialect: Dialect, request: Request, error: ComplaintError, *, logprobs: bool
    ) -> Dialect | None:
        """The next thing to try, or None. No step is ever undone, so the tries come to an end."""
        said = error.complaint.lower()
        api = _api_for(request, dialect)
        without = replace(dialect, has_responses=False)
        if isinstance(error, NotFound) and api != _api_for(request, without):
            return without
        if api == "completions" and re.search(r"/responses|responses (api|endpoint)", said):
            if not (request.tools and "tool" in said):
                return replace(dialect, api="responses")
            if not dialect.tools_need_responses:
                return replace(dialect, tools_need_responses=True)
        if isinstance(error, NotFound):
            return None
        if isinstance(error, CapCounted):
            return replace(dialect, default_cap=None) if _can_drop_cap(request, dialect) else None
        if isinstance(error, Refused) and (
            adapted := self._without_refused(dialect, request, said, logprobs)
        ):
            return adapted
        cap = dialect.default_cap
        if request.max_tokens or not cap or not (re.search(_ABOUT_THE_CAP, said) or str(cap) in said):
            return None
        if dialect.api != "messages":
            return replace(dialect, default_cap=None)
        # Here a cap is required, and the complaint names the largest.
        smaller = [number for number in map(int, re.findall(r"\d+", said)) if 256 <= number < cap]
        return replace(dialect, default_cap=max(smaller)) if smaller and isinstance(error, Refused) else None

    def _without_refused(
        self, dialect: Dialect, request: Request, said: str, logprobs: bool
    ) -> Dialect | None:
        has_old_cap = dialect.api == "completions" and not dialect.has_new_cap
        if has_old_cap and "max_completion_tokens" in said and "too large" not in said:
            return replace(dialect, has_new_cap=True)
        if logprobs and dialect.top_logprobs and re.search(f"log.?prob|{NO_PROVIDER}", said):
            names_five = re.search(r"top_logprobs.*(?<![\w.-])5\b", said)
            lists_five = names_five and dialect.top_logprobs > _SHORT_TOP
            return replace(dialect, top_logprobs=_SHORT_TOP if lists_five else 0)
        may_be_temperature = "temperature" in said or (NO_PROVIDER in said and self._spec.temperature is None)
        if dialect.temperature and may_be_temperature and not request.settings:
            if self._spec.temperature is None:
                return replace(dialect, temperature=False)
            raise TemperatureRefused(
                f"{self._spec.name} refuses a temperature of {self._spec.temperature:g}.",
                f"drop {option('temperature')}, and the model will use its own.",
            )
        if dialect.system_turn and re.search(_NO_SYSTEM_TURN, said):
            return replace(dialect, system_turn=False)
        return None


class TemperatureRefused(ModelError):
    """The user asked for it, so it is not dropped as our own default would be."""


_APIS: dict[str, tuple[str, Any]] = {
    "completions": ("/chat/completions", completions),
    "responses": ("/responses", responses),
    "messages": ("/messages", anthropic),
}
