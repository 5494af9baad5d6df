"""Anthropic's Messages API."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from anyorder.models.messages import arguments_of, showing_format, text_of, tool_calls_of
from anyorder.models.native import with_native
from anyorder.models.remote.formats.tokens import token_counts
from anyorder.models.reply import FinishReason, Reply, ToolCall, make_reply
from anyorder.models.request import ChatMessage, Request
from anyorder.models.settings import schema_in

_STOP_REASONS: dict[str, FinishReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "error",
    "schema_enforcement_failed": "error",
}
_TOOL_CHOICES = {"required": "any"}


def _source(url: str) -> dict[str, str]:
    if inline := re.fullmatch(r"data:([^;]+);base64,(.*)", url, re.DOTALL):
        return {"type": "base64", "media_type": inline[1], "data": inline[2]}
    return {"type": "url", "url": url}


def _block(part: Mapping[str, Any]) -> Mapping[str, Any]:
    kind, marked = part.get("type"), {key: part[key] for key in part.keys() & {"cache_control"}}
    if kind == "image_url":
        return {"type": "image", "source": _source(part["image_url"]["url"]), **marked}
    if kind == "file":
        return {"type": "document", "source": _source(part["file"]["file_data"]), **marked}
    return {"type": "text", "text": part["refusal"]} if kind == "refusal" else part


def _parts(content: Any) -> list[Mapping[str, Any]]:
    """An empty text block would be refused."""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return [_block(part) for part in parts if part.get("type") != "text" or part["text"]]


def _content(message: ChatMessage, *, as_logged: bool) -> Any:
    content, calls = message.get("content"), tool_calls_of(message)
    is_text = as_logged and isinstance(content, str) and not calls
    blocks = content if is_text else _parts(content)
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": blocks}
        return [with_native(message, result)]
    for call, logged in zip(calls, message.get("tool_calls") or (), strict=True):
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        blocks = [*(blocks or ()), with_native(logged, use)]
    return blocks


def _tool(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    if "function" not in tool:
        return tool
    function = tool["function"]
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key) is not None}
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    beside = {key: value for key, value in tool.items() if key not in ("type", "function")}
    return {**kept, "input_schema": schema, **beside}


def request_body(request: Request) -> dict[str, Any]:
    system, turns, messages = list[Any](), list[dict[str, Any]](), request.messages
    schema, as_logged = request.response_format and schema_in(request.response_format), bool(request.native)
    if request.response_format and not schema:  # it has no mode for any JSON
        messages = showing_format(messages, request.response_format)
    for message in messages:
        role = message["role"] if message["role"] in ("assistant", "system") else "user"
        if message["role"] in ("system", "developer") and not (as_logged and turns):
            system.append(message["content"])
        elif turns and turns[-1]["role"] == role:  # the results of parallel calls must share one turn
            added = _content(message, as_logged=as_logged)
            turns[-1]["content"] = _parts(turns[-1]["content"]) + _parts(added)
        else:
            turns.append({"role": role, "content": _content(message, as_logged=as_logged)})
    for turn in turns:
        if not as_logged and [set(block) for block in turn["content"]] == [{"type", "text"}]:
            turn["content"] = turn["content"][0]["text"]
    if request.shares_history:  # it caches only up to a marker
        turns[-2]["content"] = [{**_parts(turns[-2]["content"])[0], "cache_control": {"type": "ephemeral"}}]
    body: dict[str, Any] = {"messages": turns, **(request.native or {}).get("fields", {})}
    if any(map(text_of, system)):
        body["system"] = system[0] if as_logged and len(system) == 1 else "\n\n".join(map(text_of, system))
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
    if request.tools and isinstance(choice := request.tool_choice, str):
        body["tool_choice"] = {"type": _TOOL_CHOICES.get(choice, choice)}
    elif request.tools and isinstance(choice, Mapping):
        body["tool_choice"] = {"type": "tool", **choice["function"]} if "function" in choice else choice
    if request.tools and request.settings and "parallel_tool_calls" in request.settings.values:
        only_one = {"disable_parallel_tool_use": not request.settings.values["parallel_tool_calls"]}
        if request.tool_choice != "none":
            body["tool_choice"] = {"type": "auto", **body.get("tool_choice", {}), **only_one}
    if schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return body


def read_reply(reply: Mapping[str, Any]) -> Reply:
    def blocks(kind: str) -> list[Any]:
        return [block for block in reply["content"] if block["type"] == kind]

    reason = reply.get("stop_reason") or ""
    finish = _STOP_REASONS.get(reason, "stop")
    made = make_reply(
        text_of(blocks("text")),
        thinking="\n".join(block["thinking"] for block in blocks("thinking")),
        tool_calls=[
            ToolCall(block["name"], json.dumps(block["input"], ensure_ascii=False), block["id"])
            for block in blocks("tool_use")
        ],
        finish_reason=finish,
        detail=f"stop reason {reason}" if finish == "error" else "",
        **token_counts(reply),
    )
    # A larger cap would not help there.
    return replace(made, failure="too_long") if reason == "model_context_window_exceeded" else made
