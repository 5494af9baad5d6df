"""A logged conversation in any vendor's form, as the messages of Chat Completions."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.requests.schemas import ToolList

_ROLES = ("system", "developer", "user", "assistant", "tool")
_TEXT_PARTS = ("text", "input_text", "output_text")
# Thinking is signed for one model and one order of the tools, so it cannot be sent again.
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_FIX = "give the request as it was sent to OpenAI or Anthropic."


def _unreadable(kind: object) -> DataError:
    return DataError(
        f"the conversation holds a part of the type {brief(kind)}, which cannot be sent to every model.",
        "keep requests of text, images, and calls of function tools.",
    )


def _image(url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": url}}


def _part(block: Mapping[str, Any]) -> dict[str, Any]:
    kind = block.get("type")
    if kind in _TEXT_PARTS:
        return {"type": "text", "text": block["text"]}
    if kind == "refusal":
        return {"type": "text", "text": block["refusal"]}
    if kind == "image_url":
        return {"type": kind, kind: block[kind]}
    if kind == "input_image":
        return _image(block["image_url"])
    if kind == "image":
        source = block["source"]
        return _image(source.get("url") or f"data:{source['media_type']};base64,{source['data']}")
    raise _unreadable(kind)


def _content(content: Any) -> str | list[dict[str, Any]]:
    """A string wherever it is all text, since some chat templates take nothing else."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise DataError(f"a message's content is {brief(content)}.", "give text, or a list of parts.")
    parts = [_part(block) for block in content]
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


class _Conversation:
    def __init__(self, tools: ToolList) -> None:
        self._tools = tools
        self.messages: list[dict[str, Any]] = []

    def say(self, role: str, content: Any) -> None:
        self.messages.append({"role": role, "content": _content(content)})

    def call(self, call_id: str, name: str, arguments: Any) -> dict[str, Any]:
        """Joins the assistant's turn, or starts one."""
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self.say("assistant", None)
        turn = self.messages[-1]
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        function = {"name": self._tools.sent_name(name), "arguments": text}
        call = {"id": call_id, "type": "function", "function": function}
        turn.setdefault("tool_calls", []).append(call)
        turn["content"] = turn["content"] or None
        return call

    def result(self, call_id: str, content: Any) -> None:
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": _content(content)})

    def _open_call(self) -> str:
        """The first call with no result yet, for the forms in which a result names no call."""
        answered = {message.get("tool_call_id") for message in self.messages}
        calls = (call["id"] for message in self.messages for call in message.get("tool_calls", ()))
        for call_id in calls:
            if call_id not in answered:
                return str(call_id)
        raise DataError("a tool's result follows no call.", _FIX)

    def add(self, item: Mapping[str, Any]) -> None:
        kind, role = item.get("type"), item.get("role")
        if kind in _THINKING:
            return
        if kind == "function_call":
            name = ".".join(filter(None, (item.get("namespace"), item["name"])))
            self.call(item["call_id"], name, item["arguments"])
        elif kind == "function_call_output":
            self.result(item["call_id"], item["output"])
        elif role in ("tool", "function"):
            self.result(item.get("tool_call_id") or self._open_call(), item["content"])
        elif role in _ROLES:
            self._add_turn(role, item)
        elif kind in (None, "message"):
            raise DataError(f"a message has the role {brief(role)}.", f"use one of {', '.join(_ROLES)}.")
        else:
            raise _unreadable(kind)

    def _add_turn(self, role: str, turn: Mapping[str, Any]) -> None:
        content = turn.get("content") if role == "assistant" else turn["content"]
        blocks = content if isinstance(content, list) else []
        for block in _of_type(blocks, "tool_result"):
            self.result(block["tool_use_id"], block.get("content"))
        spoken = [block for block in blocks if block["type"] not in (*_THINKING, "tool_use", "tool_result")]
        if spoken or not blocks:
            self.say(role, spoken or content)
        for block in _of_type(blocks, "tool_use"):
            self.call(block["id"], block["name"], block["input"])
        older = [turn["function_call"]] if turn.get("function_call") else []
        for number, logged in enumerate(turn.get("tool_calls") or older):
            function = logged.get("function", logged)
            call_id = logged.get("id") or f"call_{len(self.messages)}_{number}"
            call = self.call(call_id, function["name"], function["arguments"])
            if "extra_content" in logged:  # Gemini refuses a call without its signature
                call["extra_content"] = logged["extra_content"]


def _of_type(blocks: list[Any], kind: str) -> Iterator[Mapping[str, Any]]:
    return (block for block in blocks if block["type"] == kind)


def parse_messages(system: Any, turns: Any, tools: ToolList) -> list[dict[str, Any]]:
    """`turns` is a list of messages or of Responses' items."""
    conversation = _Conversation(tools)
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise DataError(f"the conversation is {brief(turns)}.", "give a text, or a list of messages.")
    try:
        if system:
            conversation.say("system", system)
        for turn in turns:
            conversation.add(turn)
    except KeyError as error:
        raise DataError(f"a message lacks its {error}.", _FIX) from None
    except (TypeError, AttributeError):
        raise DataError("a message is not in OpenAI's or Anthropic's form.", _FIX) from None
    return conversation.messages
