"""All of a logged request but its conversation. One place in an application mostly repeats it."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from anyorder.chats.loggers.entries import BESIDE_THE_PROMPT, loaded
from anyorder.chats.logs import TOOL_KEYS
from anyorder.chats.records import decoded, first_filled, snake_cased
from anyorder.errors import DataError, brief
from anyorder.files.records import Record
from anyorder.models.settings import Settings, response_format_of, schema_format
from anyorder.requests.restraints import reason_to_send_once
from anyorder.requests.schemas import ToolList, parse_tools, valid_name

# A query's other columns are no settings.
_OF_A_QUERY = {*TOOL_KEYS, "tool_choice", "tool_config", "response_format"}
_OF_A_REQUEST = {*_OF_A_QUERY, *BESIDE_THE_PROMPT, "config"} - {"conversation"}
_CAPS = ("max_tokens", "max_completion_tokens")
_WHOLE = (*_CAPS, "seed", "top_k")
_PENALTIES = ("frequency_penalty", "presence_penalty", "repetition_penalty")
_NUMBERS = (*_WHOLE, *_PENALTIES, "temperature", "top_p", "min_p")
_OBJECTS = ("reasoning", "thinking", "chat_template_kwargs", "logit_bias", "provider")


def _number(name: str, value: Any) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        number = int(value) if str(value).lstrip("-").isdecimal() else float(value)
        if math.isfinite(number) and not isinstance(value, bool) and (number >= 1 or name not in _CAPS):
            return int(number) if name in _WHOLE else number
    return None


def _valid(name: str, value: Any) -> Any:
    """Tables and some loggers hold every value as text. Others write -1 or "" for none."""
    if name in _NUMBERS:
        return _number(name, value)
    if name in _OBJECTS:
        return (value if isinstance(value := loaded(value), dict) else None) or None
    if name in ("parallel_tool_calls", "enable_thinking"):
        return {"true": True, "false": False}.get(str(value).lower())
    if name == "stop" and isinstance(listed := loaded(value), list):
        return listed or None
    return value if isinstance(value, str) and value not in ("", "None") else None


def _chosen_name(choice: Mapping[str, Any]) -> str:
    return str(choice["function"]["name"] if "function" in choice else choice["name"])


def _tool_choice(choice: Any, tools: ToolList) -> tuple[str | Record | None, Record]:
    """In the form of Chat Completions, and what only its own route takes of it."""
    kind = choice.get("type", "function") if isinstance(choice, dict) else choice
    if kind in (None, "", "auto"):
        return None, {"tool_choice": "auto"} if kind else {}
    if kind in ("none", "required", "any"):
        return "none" if kind == "none" else "required", {}
    with suppress(KeyError, TypeError, AttributeError):
        if kind == "allowed_tools":
            allowed = choice.get("allowed_tools", choice)
            names = [_chosen_name(tool) for tool in allowed["tools"] if tool["type"] == "function"]
            native = {"tool_choice": choice, "allowed": list(map(tools.sent_name, names))}
            return _tool_choice(allowed.get("mode"), tools)[0], native
        name = _chosen_name(choice) if kind in ("function", "tool") else choice  # LangChain gives a name
        if name in tools.names:
            return {"type": "function", "function": {"name": tools.sent_name(name)}}, {}
    raise DataError(f"`tool_choice` is {brief(choice)}.", "use auto, required, none or a listed function.")


def _gemini_choice(fields: Record, tools: ToolList) -> tuple[str | None, ToolList]:
    config = snake_cased(snake_cased(fields.get("tool_config")).get("function_calling_config"))
    mode = {"ANY": "required", "NONE": "none"}.get(str(config.get("mode") or "").upper())
    names = config.get("allowed_function_names")
    return mode, tools.only(list(map(str, names))) if isinstance(names, list) and names else tools


def _response_format(fields: Record) -> Record | None:
    """Where the application gave its SDK a class, a log has that one's schema, or only its name."""
    given = loaded(first_filled(fields, ("response_format", "text_format")))
    kind = given.get("type") if isinstance(given, dict) else None
    if given in ("text", "json_object"):
        given = {"type": given}
    elif isinstance(given, dict) and "properties" in given:
        given = schema_format(given, valid_name(str(given.get("title") or "reply")))
    elif given and kind not in ("text", "json_object", "json_schema"):
        given = {"type": "json_schema"}
    return response_format_of(fields | {"response_format": given, "text": loaded(fields.get("text"))})


class Setup(NamedTuple):
    """Calls share it, so nothing in it may be changed."""

    listed: list[Any]  # the tools, as they were logged
    tools: ToolList
    response_format: Record | None
    settings: Record
    once: str | None  # why the proxy would hold no vote


@lru_cache(maxsize=256)
def _setup(text: str) -> Setup:
    fields = {key: value for key, value in json.loads(text).items() if value != ""}
    listed = decoded(first_filled(fields, TOOL_KEYS)) or []
    listed = list(map(decoded, listed)) if isinstance(listed, list) else listed
    tools = parse_tools(listed)
    valid = ((name, _valid(name, value)) for name, value in Settings.of(fields).values.items())
    return Setup(
        listed,
        tools,
        _response_format(fields),
        {name: value for name, value in valid if value is not None},
        reason_to_send_once(fields, [*tools.tools, *tools.others], {}),
    )


def setup_of(fields: Record, *, is_request: bool, has_own_tools: bool) -> Setup:
    keys = fields.keys() & (_OF_A_REQUEST if is_request else _OF_A_QUERY)
    keys -= set() if has_own_tools else set(TOOL_KEYS)
    return _setup(json.dumps({key: fields[key] for key in sorted(keys)}, default=str))


def choice_in(fields: Record, tools: ToolList) -> tuple[str | Record | None, ToolList, Record]:
    """The choice, the tools that it leaves, and what only its own route takes of it."""
    if given := decoded(first_filled(fields, ("tool_choice", "function_call"))):
        choice, native = _tool_choice(given, tools)
        return choice, tools, native
    return (*_gemini_choice(fields, tools), {}) if fields.get("tool_config") else (None, tools, {})
