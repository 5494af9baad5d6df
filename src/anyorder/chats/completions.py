"""Messages as they are sent to a model, in the form of Chat Completions. The cache's keys hold them."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from anyorder.chats import responses, unsent
from anyorder.chats.messages import Message, as_read, is_text_part, is_thinking, type_of
from anyorder.chats.records import decoded
from anyorder.errors import DataError
from anyorder.files.records import Record

_FIX = "give the request as it was sent to the model."
# These go as they are. A model that has no such part refuses the request.
_OWN_PARTS = ("refusal", "input_audio", "file", "input_file", "document", "search_result", "tool_reference")
# Of a message, a call or a result: the fields that only one route takes. See `models/native.py`.
_NATIVE = ("cache_control", "is_error", "caller", "phase", "prefix", "reasoning", "reasoning_details")
_SIMPLE_ROLES = ("system", "developer", "user", "assistant", "tool")
_NOT_SIMPLE = (*_NATIVE, "name", "reasoning_content", "function_call", "type", "tools", "thinking_blocks")


def _among(holder: Mapping[str, Any], *keys: str) -> Record:
    return {key: holder[key] for key in keys if holder.get(key) is not None}


def _with_native(written: Record, native: Record) -> Record:
    return written | {"native": native} if native else written


def _image(part: Record, image: Any) -> Record:
    if isinstance(image, dict):
        image = _among(image, "url", "detail")
    else:
        image = {"url": image} | _among(part, "detail")
    if not image["url"]:
        raise unsent.Unsendable(unsent.REDACTED)
    return {"type": "image_url", "image_url": image} | _among(part, "cache_control")


def _part(part: Any) -> Record:
    kind = type_of(part)
    if kind in ("text", "input_text", "output_text", None) and is_text_part(part):
        return {"type": "text"} | _among(part, "text", "cache_control", "annotations", "citations")
    holders = (part, part.get("file"), part.get("source"))
    if any(isinstance(each, dict) and each.get("file_id") for each in holders):
        raise unsent.Unsendable(unsent.STORED_STATE)
    if kind in ("image_url", "input_image"):
        return _image(part, part["image_url"])
    if kind == "image" and (source := part.get("source")):
        return _image(part, source.get("url") or f"data:{source['media_type']};base64,{source['data']}")
    if kind in _OWN_PARTS and not part.keys() & {"modality", "mediaType", "base64"}:
        return dict(part)
    raise unsent.Unsendable(unsent.OTHER_CONTENT)


def _content(message: Message, parts: Sequence[Any]) -> str | list[Record]:
    return message.content if isinstance(message.content, str) else list(map(_part, parts)) or ""


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _written_call(call_id: str, name: str, arguments: Any) -> Record:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}


def _is_sharegpt_call(message: Message) -> bool:
    return message.fields.get("from") == "function_call"


def _logged_calls(message: Message) -> list[Any]:
    if _is_sharegpt_call(message):  # its text is one call or a list of them, after any thinking
        given = decoded(message.text.rpartition("</think>")[2])
        return [{"arguments": {}, **call} for call in (given if isinstance(given, list) else [given])]
    if items := responses.call_items(message):
        return [item | {"id": item["call_id"]} for item in items]
    blocks = [{**part, "arguments": part["input"]} for part in message.parts if type_of(part) == "tool_use"]
    older = [message.fields["function_call"]] if message.fields.get("function_call") else []
    return [*blocks, *(message.fields.get("tool_calls") or older)]


class _Chat:
    def __init__(self, sent_name: Callable[[str], str]) -> None:
        self._sent_name = sent_name
        self.messages: list[Record] = []

    def _call(self, logged: Record) -> None:
        """Joins the assistant's turn, or starts one."""
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self.messages.append({"role": "assistant", "content": None})
        if type_of(logged) == "custom":
            raise unsent.Unsendable(unsent.OTHER_CONTENT)
        turn, function = self.messages[-1], logged.get("function", logged)
        calls, native = turn.setdefault("tool_calls", []), _among(logged, *_NATIVE)
        name = function["name"]
        if space := logged.get("namespace"):
            name, native = f"{space}.{name}", native | {"namespace": space, "name": name}
        call_id = logged.get("id") or f"call_{len(self.messages)}_{len(calls)}"
        written = _written_call(call_id, self._sent_name(name), function["arguments"])
        calls.append(_with_native(written, native))
        if "extra_content" in logged:  # Gemini refuses a call without its signature
            calls[-1]["extra_content"] = logged["extra_content"]

    def _open_calls(self) -> list[str]:
        answered = {message.get("tool_call_id") for message in self.messages}
        calls = (call for message in self.messages for call in message.get("tool_calls", ()))
        return [str(call["id"]) for call in calls if call["id"] not in answered]

    def _result(self, call_id: str | None, result: Message) -> None:
        """One that names no call answers the first that is open."""
        if not (call_id := call_id or next(iter(self._open_calls()), None)):
            raise unsent.Unsendable(unsent.GAP)
        written = {"role": "tool", "tool_call_id": call_id, "content": _content(result, result.parts)}
        named = _among(result.fields, "name") if result.role == "tool" else {}
        self.messages.append(_with_native(written, _among(result.fields, *_NATIVE) | named))

    def _say(self, message: Message, parts: Sequence[Any]) -> None:
        content = None if message.calls and message.content is None else _content(message, parts)
        if not content and message.calls and self.messages and self.messages[-1]["role"] == "assistant":
            return  # some loggers give each call a message of its own
        native = _among(message.fields, *_NATIVE)
        if not isinstance(native.get("reasoning"), str):  # LangChain keeps a reasoning item there
            native.pop("reasoning", None)
        if any(item.get("type") == "message" for item in as_read(message).source):
            native["type"] = "message"
        if message.fields.get("tool_calls") and message.content is None and "content" not in message.fields:
            native["content"] = None
        # DeepSeek wants the thinking of a turn with calls back.
        kept = _among(message.fields, "name", "reasoning_content")
        self.messages.append(_with_native({"role": message.role, "content": content} | kept, native))

    def add_shared_result(self, message: Message) -> None:
        """ShareGPT has one observation for all the calls of a turn, which may list a result for each."""
        count = max(len(self._open_calls()), 1)
        results = [message.text] * count
        with suppress(DataError):
            if count > 1 and isinstance(listed := decoded(message.text), list) and len(listed) == count:
                results = list(map(_as_text, listed))
        for text in results:
            self._result(None, Message("tool", text))

    def add(self, message: Message) -> None:
        for item in responses.opaque_items(message):
            if not is_thinking(item):
                is_stored = type_of(item) == "item_reference"
                raise unsent.Unsendable(unsent.STORED_STATE if is_stored else unsent.OTHER_CONTENT)
        blocks = [part for part in message.parts if type_of(part) == "tool_result"]
        for block in blocks:
            self._result(block["tool_use_id"], Message("tool", block.get("content"), block))
        # Thinking is signed for one model and one order of the tools, so it cannot be sent again.
        others = [part for part in message.parts if not is_thinking(part)]
        spoken = [part for part in others if type_of(part) not in ("tool_use", "tool_result")]
        is_only_a_call = _is_sharegpt_call(message) or responses.call_items(message)
        if message.kind == "tool" and not blocks:
            self._result(message.fields.get("tool_call_id"), message)
        elif message.content is None and message.role != "assistant" and "content" not in message.fields:
            if message.fields.get("tools"):  # it adds them, as Codex's `additional_tools` does
                raise unsent.Unsendable(unsent.OTHER_CONTENT)
            raise DataError("a message lacks its 'content'.", _FIX)
        elif (spoken or not message.parts) and not is_only_a_call:
            self._say(message, spoken)
        for call in _logged_calls(message):
            self._call(call)


def write(messages: Sequence[Message], sent_name: Callable[[str], str]) -> list[Record]:
    """`sent_name` gives the name under which a tool is sent."""
    chat = _Chat(sent_name)
    try:
        for at, message in enumerate(messages):
            is_alone = message.role == "tool" and all(m.role != "tool" for m in messages[at + 1 : at + 2])
            if is_alone and at and _is_sharegpt_call(messages[at - 1]):
                chat.add_shared_result(message)
            else:
                chat.add(message)
    except KeyError as error:
        raise DataError(f"a message lacks its {error}.", _FIX) from None
    except (TypeError, AttributeError):
        raise DataError("a tool's call or a part of a message is in no form that is known.", _FIX) from None
    return chat.messages


def write_simple(items: Sequence[Any], sent_name: Callable[[str], str]) -> list[Record] | None:
    """None unless each is already a message as it is sent, with a text or with calls."""
    messages: list[Record] = []
    try:
        for item in items:
            role, content, calls = item["role"], item["content"], item.get("tool_calls")
            is_odd = role not in _SIMPLE_ROLES or any(map(item.get, _NOT_SIMPLE))
            if is_odd or not (isinstance(content, str) or (content is None and calls)):
                return None
            if role == "tool":
                if not item["tool_call_id"]:
                    return None
                messages.append({"role": role, "tool_call_id": item["tool_call_id"], "content": content})
                continue
            messages.append({"role": role, "content": content})
            if calls:
                follows_its_own = len(messages) > 1 and messages[-2]["role"] == role
                are_plain = (len(call) == 3 and call["type"] and call["id"] for call in calls)
                if follows_its_own or not all(are_plain):
                    return None
                named = ((call["id"], call["function"]) for call in calls)
                messages[-1]["tool_calls"] = [
                    _written_call(call_id, sent_name(function["name"]), function["arguments"])
                    for call_id, function in named
                ]
    except (KeyError, TypeError, AttributeError):
        return None
    return messages
