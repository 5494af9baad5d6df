"""Messages as OpenTelemetry, LangChain and Vercel's SDK write them, in a layout of the vendors' own."""

import json
from collections.abc import Iterator
from typing import Any

from anyorder.chats import unsent
from anyorder.chats.loggers.entries import as_list, as_object, loaded
from anyorder.chats.messages import ROLES, type_of
from anyorder.files.records import Record

_ROLES = {"human": "user", "ai": "assistant", "tool-call": "assistant", "tool-response": "user"}
_CALLS, _RESULTS = ("tool_call", "tool-call"), ("tool_call_response", "tool-result")


def _first(holder: Record, *keys: str) -> Any:
    for key in keys:
        if holder.get(key) is not None:
            return holder[key]
    return None


def tool_call(logged: Any) -> Record:
    call = as_object(logged)
    function = as_object(call.get("function")) or call
    arguments = _first(function, "arguments", "args", "input")
    name = _first(function, "name", "toolName")
    named = {"name": name, "arguments": {} if arguments is None else arguments}
    return {"id": _first(call, "id", "toolCallId"), "type": "function", "function": named}


def _result(part: Record) -> Record:
    result = _first(part, "response", "result", "output")
    if "toolCallId" in part and isinstance(result, dict) and result.keys() == {"type", "value"}:
        result = result["value"]
    is_parts = isinstance(result, list) and all(type_of(each) in ("text", "image") for each in result)
    if not (isinstance(result, str) or (is_parts and result)):
        result = "" if result is None else json.dumps(result, ensure_ascii=False)
    return {"role": "tool", "tool_call_id": _first(part, "id", "toolCallId"), "content": result}


def _part(part: Any) -> Any:
    kind = type_of(part)
    if kind == "text" and "text" not in part:
        return {"type": "text", "text": part.get("content") or ""}
    if kind == "blob" and part.get("modality") == "image":
        url = f"data:{part.get('mime_type')};base64,{part.get('content')}"
        return {"type": "image_url", "image_url": {"url": url}}
    if kind == "uri" and part.get("modality") == "image":
        return {"type": "image_url", "image_url": {"url": part.get("uri")}}
    return part


def content_of(parts: list[Any]) -> Any:
    """A lone text was most likely sent as a string."""
    parts = list(map(_part, parts))
    return parts[0]["text"] if len(parts) == 1 and type_of(parts[0]) == "text" else parts or None


def _from_parts(message: Record, parts: list[Any]) -> Iterator[Record]:
    calls, said = [], []
    for part in parts:
        if part["type"] in _RESULTS:
            yield _result(part)
        elif part["type"] in _CALLS:
            calls.append(tool_call(part))
        else:
            said.append(part)
    if said or calls or not parts:
        yield message | {"content": content_of(said), "tool_calls": calls}


def _from_langchain(item: Record) -> Record:
    """Serialised with its class, or dumped as a model."""
    fields = as_object(item.get("kwargs") or item.get("data")) or item
    kind = str(as_list(item.get("id"))[-1] if as_list(item.get("id")) else item["type"])
    extra = as_object(fields.get("additional_kwargs"))
    role = fields.get("role") or extra.get("__openai_role__") or kind.lower().partition("message")[0]
    return fields | {"role": role}


def _is_langchain(item: Record) -> bool:
    kinds = ("human", "ai", "system", "tool", "AIMessageChunk")
    return "role" not in item and ("lc" in item or item.get("type") in kinds)


def _turns(item: Record, earlier: list[Record]) -> Iterator[Record]:
    is_langchain = _is_langchain(item)
    item = _from_langchain(item) if is_langchain else item
    if not isinstance(role := item.get("role"), str):
        yield item
        return
    extra = as_object(item.get("additional_kwargs"))
    role = _ROLES.get(role, role)
    if role not in ROLES:  # LangChain for JavaScript gives a result its tool's name
        called = (call["function"]["name"] for each in earlier for call in each.get("tool_calls") or ())
        role = "tool" if role in called else role
    message = extra | item | {"role": role, "type": None}
    if role == "tool" and (is_langchain or extra):
        message.pop("name", None)
    parts = item.get("parts", item.get("content"))
    kinds = list(map(type_of, parts)) if isinstance(parts, list) else [None]
    # The text of the arguments, as the model wrote it, is in the vendor's own form of a call.
    if calls := as_list(extra.get("tool_calls") or item.get("tool_calls")):
        if not all(isinstance(call, dict) and "function" in call for call in calls):
            calls = list(map(tool_call, calls))
        message["tool_calls"] = calls
        if isinstance(parts, list):  # LangChain has each call there too
            kept = [part for part in parts if type_of(part) not in ("tool_use", "function_call", *_CALLS)]
            message["content"] = kept or None
        elif is_langchain or extra:
            message["content"] = parts or None
        yield message
    elif ("parts" in item and None not in kinds) or any(kind in (*_CALLS, *_RESULTS) for kind in kinds):
        message.pop("parts", None)
        yield from _from_parts(message, as_list(parts))
    else:
        yield message


def read(logged: Any) -> list[Record]:
    items = as_list(logged)
    if len(items) == 1 and isinstance(items[0], list):  # LangChain logs a batch of one
        [items] = items
    messages: list[Record] = []
    for item in items:
        if not (item := as_object(item)):
            raise unsent.Unsendable(unsent.UNKNOWN_FORM)
        has_more = item.get("tool_calls") or "additional_kwargs" in item
        is_plain = item.get("role") in ROLES and not has_more
        if is_plain and isinstance(item.get("content"), str):
            messages.append(item)
        elif is_plain and isinstance(parts := item.get("parts"), list) and all(map(type_of, parts)):
            messages += _from_parts({"role": item["role"], "name": item.get("name")}, parts)
        else:
            messages += _turns(item, messages)
    return messages


def reply_in(logged: Any) -> list[Any]:
    """The messages of a reply, out of any vendor's or framework's object."""
    reply = loaded(logged)
    if isinstance(reply, dict):
        for key in ("choices", "generations", "candidates"):
            if first := as_list(reply.get(key))[:1]:
                choice = as_object((as_list(first[0]) or first)[0])
                return reply_in(choice.get("message") or choice.get("content") or choice.get("text"))
        for key in ("output", "message", "body"):
            if isinstance(reply.get(key), list | dict) and "role" not in reply:
                return reply_in(reply[key])
        if isinstance(inner := reply.get("content"), dict) and "parts" in inner:
            return [inner]
        if reply.keys() & {"role", "lc", "tool_calls"} or reply.get("type") in ("ai", "function_call"):
            return [reply if _is_langchain(reply) or "call_id" in reply else {"role": "assistant"} | reply]
        if reply.keys() & {"error", "choices", "heliconeMessage"}:
            return []
    elif isinstance(reply, list) and all(isinstance(item, dict) for item in reply):
        if all("role" in item or "id" in item or "call_id" in item for item in reply):
            return reply
        if all("toolName" in item for item in reply):
            return [{"role": "assistant", "tool_calls": reply}]
        if all(type_of(item) in ("text", "tool_use", "thinking") for item in reply):
            return [{"role": "assistant", "content": reply}]
    if not reply:
        return []
    text = logged if isinstance(logged, str) else json.dumps(reply, ensure_ascii=False)
    return [{"role": "assistant", "content": text}]
