"""OpenTelemetry's GenAI attributes and events, of today and of older releases."""

import re
from typing import Any

from anyorder.chats import unsent
from anyorder.chats.loggers import turns
from anyorder.chats.loggers.attributes import listed
from anyorder.chats.loggers.entries import Entry, as_list, as_object, copied, loaded
from anyorder.chats.messages import is_text_part, type_of
from anyorder.chats.records import first_filled
from anyorder.files.records import Record

EVENT = re.compile(r"gen_ai\.(?:(system|developer|user|assistant|tool)\.message|choice)")
_FORMAT_KEYS = ("gen_ai.openai.request.response_format", "gen_ai.output.type")


def _with_parts(content: Any) -> Any:
    """Where attributes are flat, a list of parts is logged as JSON."""
    parts = as_list(content)
    kinds = ("text", "image", "image_url", "tool_use", "tool_result", "input_text", "output_text", "thinking")
    are_parts = (type_of(part) in kinds or (is_text_part(part) and len(part) == 1) for part in parts)
    return parts if parts and all(are_parts) else content


def _flat_message(flat: Record) -> Record:
    calls = [
        {"name": each.get("function.name"), "arguments": each.get("function.arguments")} | each
        for each in listed(flat, "tool_calls")
    ]
    if "function_call.name" in flat:
        calls.append({"name": flat["function_call.name"], "arguments": flat.get("function_call.arguments")})
    content = _with_parts(flat.get("content"))
    content = None if calls and content == "null" else content
    return {"role": "user"} | flat | {"content": content, "tool_calls": calls}


def _flat_messages(attributes: Record, name: str) -> Any:
    """Some log the whole list, or a bare prompt, under the name itself."""
    if name not in attributes:
        return list(map(_flat_message, listed(attributes, name)))
    return as_list(attributes[name]) or [{"role": "user", "content": attributes[name]}]


def read_event(name: str, body: Record, entry: Entry) -> None:
    """Before the messages were one attribute, each was an event."""
    if not (event := EVENT.fullmatch(name)):
        return
    body = as_object(body.get("gen_ai.event.content")) or body
    if not event[1]:
        message = as_object(body.get("message")) or {"content": _with_parts(body.get("message"))}
        entry.reply = entry.reply or [{"role": "assistant"} | message]
        return
    message = {"role": body.get("role") or event[1], "content": _with_parts(body.get("content"))}
    message |= {"tool_calls": body.get("tool_calls"), "tool_call_id": body.get("id")}
    entry.request.setdefault("messages", []).append(message)


def _pydantic_ai(parameters: Record) -> Record:
    tools = [*as_list(parameters.get("function_tools")), *as_list(parameters.get("output_tools"))]
    tools += [{"type": f"builtin {tool.get('kind')}"} for tool in as_list(parameters.get("builtin_tools"))]
    request: Record = {"tools": tools}
    if tools and parameters.get("allow_text_output") is False:
        request["tool_choice"] = "required"
    if parameters.get("output_mode") == "native" and (wanted := parameters.get("output_object")):
        schema = {"name": wanted.get("name") or "final_result", "schema": wanted["json_schema"]}
        schema |= {key: wanted[key] for key in ("description", "strict") if wanted.get(key) is not None}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def _response_format(attributes: Record) -> Record | None:
    if schema := as_object(attributes.get("gen_ai.request.structured_output_schema")):
        return schema
    if "json" not in (kind := str(first_filled(attributes, _FORMAT_KEYS))):
        return None
    return {"type": "json_object" if kind == "json_object" else "json_schema"}


def _settings(attributes: Record) -> Record:
    prefixes = ("gen_ai.request.", "llm.request.")
    settings = {
        key.partition("request.")[2]: value for key, value in attributes.items() if key.startswith(prefixes)
    }
    for key in ("frequency_penalty", "presence_penalty"):
        settings.setdefault(key, attributes.get(f"llm.{key}"))
    return {key: loaded(value) for key, value in settings.items()}


def _api(attributes: Record) -> str:
    reply_id = str(attributes.get("gen_ai.response.id"))
    if attributes.get("openai.api.type") == "responses" or reply_id.startswith("resp_"):
        return "responses"
    vendor = first_filled(attributes, ("gen_ai.provider.name", "gen_ai.system"))
    return "messages" if str(vendor).lower() == "anthropic" else ""


def read(attributes: Record, entry: Entry) -> None:
    entry.api = entry.api or _api(attributes)
    request = {
        "model": attributes.get("gen_ai.response.model"),
        "response_format": _response_format(attributes),
        "tools": first_filled(attributes, ("gen_ai.tool.definitions", "ai.prompt.tools"))
        or listed(attributes, "llm.request.functions"),
    }
    if attributes.get("openai.api.type") == "responses":  # only there is the id that of a stored conversation
        request["conversation"] = attributes.get("gen_ai.conversation.id")
    if instructions := attributes.get("gen_ai.system_instructions"):
        request["instructions"] = turns.content_of(as_list(instructions)) or instructions
    own = _pydantic_ai(as_object(attributes.get("model_request_parameters")))
    google = as_object(attributes.get("gcp.vertex.agent.llm_request"))
    entry.request = copied(request, _settings(attributes), own, google) | entry.request
    for event in as_list(attributes.get("events")):
        read_event(str(as_object(event).get("event.name")), as_object(event), entry)
    replies = as_list(attributes.get("gen_ai.output.messages"))
    replies = replies or _flat_messages(attributes, "gen_ai.completion")
    entry.reply = [as_object(each) | {"role": "assistant"} for each in replies[:1]] or entry.reply
    given = loaded(first_filled(attributes, ("gen_ai.input.messages", "ai.prompt.messages")))
    # A limit on an attribute's length cuts its JSON.
    tools = entry.request.get("tools")
    if isinstance(given, str) or (isinstance(tools, str) and not tools.rstrip('" \n').endswith("]")):
        raise unsent.Unsendable(unsent.REDACTED)
    if messages := given or _flat_messages(attributes, "gen_ai.prompt"):
        entry.request["messages"] = messages
