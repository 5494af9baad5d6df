"""Messages as they are sent to a model, in the form of Chat Completions. The cache's keys hold them."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from anyorder.chats import responses
from anyorder.chats.messages import Message, is_text_part, is_thinking, type_of
from anyorder.chats.records import decoded
from anyorder.errors import DataError, brief
from anyorder.files.records import Record

_FIX = "give the request as it was sent to the model."


def _unsendable(part: Any) -> DataError:
    return DataError(
        f"the conversation holds {brief(type_of(part) or part)}, which cannot be sent to every model.",
        "keep requests of text, images, and calls of function tools.",
    )


def _image(url: str) -> Record:
    return {"type": "image_url", "image_url": {"url": url}}


def _part(part: Any) -> Record:
    match type_of(part):
        case "text" | "input_text" | "output_text" | None if is_text_part(part):
            return {"type": "text", "text": part["text"]}
        case "refusal":
            return {"type": "text", "text": part["refusal"]}
        case "image_url":
            return {"type": "image_url", "image_url": part["image_url"]}
        case "input_image":
            return _image(part["image_url"])
        case "image":
            source = part["source"]
            return _image(source.get("url") or f"data:{source['media_type']};base64,{source['data']}")
    raise _unsendable(part)


def _content(given: Sequence[Any]) -> str | list[Record]:
    """A string wherever it is all text, since some chat templates take nothing else."""
    parts = list(map(_part, given))
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_sharegpt_call(message: Message) -> bool:
    return message.fields.get("from") == "function_call"


def _logged_calls(message: Message) -> list[Any]:
    if _is_sharegpt_call(message):  # its text is one call or a list of them, after any thinking
        given = decoded(message.text.rpartition("</think>")[2])
        return [{"arguments": {}, **call} for call in (given if isinstance(given, list) else [given])]
    if items := responses.call_items(message):
        names = (".".join(filter(None, (item.get("namespace"), item["name"]))) for item in items)
        return [item | {"id": item["call_id"], "name": name} for item, name in zip(items, names, strict=True)]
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
        turn, function = self.messages[-1], logged.get("function", logged)
        turn["content"], calls = turn["content"] or None, turn.setdefault("tool_calls", [])
        name, arguments = self._sent_name(function["name"]), _as_text(function["arguments"])
        call_id = logged.get("id") or f"call_{len(self.messages)}_{len(calls)}"
        calls.append({"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}})
        if "extra_content" in logged:  # Gemini refuses a call without its signature
            calls[-1]["extra_content"] = logged["extra_content"]

    def _open_calls(self) -> list[str]:
        answered = {message.get("tool_call_id") for message in self.messages}
        calls = (call for message in self.messages for call in message.get("tool_calls", ()))
        return [str(call["id"]) for call in calls if call["id"] not in answered]

    def _result(self, call_id: str | None, result: Message) -> None:
        """One that names no call answers the first that is open."""
        if not (call_id := call_id or next(iter(self._open_calls()), None)):
            raise DataError("a tool's result follows no call.", _FIX)
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": _content(result.parts)})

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
                raise _unsendable(item)
        blocks = [part for part in message.parts if type_of(part) == "tool_result"]
        for block in blocks:
            self._result(block["tool_use_id"], Message("tool", block.get("content")))
        # Thinking is signed for one model and one order of the tools, so it cannot be sent again.
        others = [part for part in message.parts if not is_thinking(part)]
        spoken = [part for part in others if type_of(part) not in ("tool_use", "tool_result")]
        is_only_a_call = _is_sharegpt_call(message) or responses.call_items(message)
        if message.kind == "tool" and not blocks:
            self._result(message.fields.get("tool_call_id"), message)
        elif message.content is None and message.role != "assistant" and "content" not in message.fields:
            raise DataError("a message lacks its 'content'.", _FIX)
        elif (spoken or not message.parts) and not is_only_a_call:
            self.messages.append({"role": message.role, "content": _content(spoken)})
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
