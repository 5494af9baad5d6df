"""A chat provider on loopback with OpenAI's and Anthropic's three routes, and our proxy before it."""

import itertools
import json
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse

from anyorder.requests.cures import Cures
from anyorder.server.proxy.app import make_proxy
from anyorder.server.proxy.by_name import ByName
from anyorder.server.proxy.by_policy import ByPolicy
from anyorder.server.proxy.keys import Keys
from anyorder.server.proxy.upstream import Upstream
from tests.support.serving import listening

ARGUMENTS = '{"city": "Oslo"}'
CHAT, RESPONSES, MESSAGES = ROUTES = ("/v1/chat/completions", "/v1/responses", "/v1/messages")


@dataclass
class Say:
    """What the model answers: calls, or else words."""

    calls: tuple = ()
    text: str = "Done."
    truncated: bool = False
    thinking: bool = False
    arguments: str = ARGUMENTS


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def names(self):
        tools = self.body.get("tools") or self.body.get("functions") or []
        return [tool.get("function", tool).get("name", tool.get("type")) for tool in tools]


def first_tool(seen):
    return Say(seen.names[:1])


def _chat(say, key, body):
    calls = [
        {"id": f"call_{key}_{k}", "type": "function", "function": {"name": name, "arguments": say.arguments}}
        for k, name in enumerate(say.calls)
    ]
    message = {"role": "assistant", "content": None if calls else say.text}
    if say.thinking:
        message["reasoning_details"] = [{"type": "reasoning.text", "text": "Hm.", "signature": key}]
    finish = "length" if say.truncated else "tool_calls" if calls else "stop"
    head = {"id": key, "created": 1, "model": body["model"]}
    choice = {
        "index": 0,
        "message": message | ({"tool_calls": calls} if calls else {}),
        "finish_reason": finish,
    }
    usage = {"prompt_tokens": 99, "completion_tokens": 3, "total_tokens": 102}
    deltas = [message]
    for k, call in enumerate(calls):
        deltas.append({"tool_calls": [call | {"index": k, "function": call["function"] | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": k, "function": {"arguments": part}}]} for part in _halves(say.arguments)
        ]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    chunks = [head | {"object": "chat.completion.chunk", "choices": each} for each in choices]
    chunks.append(chunks[0] | {"choices": [], "usage": usage})
    events = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def _halves(text):
    return text[:7], text[7:]


def _named(events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def _responses(say, key, body):
    items = [{"type": "reasoning", "id": f"rs_{key}", "summary": []}] if say.thinking else []
    items += [
        {"type": "function_call", "id": f"fc_{key}_{k}", "call_id": f"call_{key}_{k}", "name": name}
        | {"arguments": say.arguments, "status": "completed"}
        for k, name in enumerate(say.calls)
    ]
    if not say.calls:
        text = {"type": "output_text", "text": say.text, "annotations": []}
        items.append(
            {"type": "message", "id": key, "role": "assistant", "status": "completed", "content": [text]}
        )
    status = "incomplete" if say.truncated else "completed"
    response = {"id": key, "object": "response", "created_at": 1, "model": body["model"], "status": status}
    response |= {"output": items, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for k, item in enumerate(items):
        for step in ("added", "done"):
            events.append({"type": f"response.output_item.{step}", "output_index": k, "item": item})
    events.append({"type": f"response.{status}", "response": response})
    return response, _named(event | {"sequence_number": k} for k, event in enumerate(events))


def _messages(say, key, body):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": key}] if say.thinking else []
    given = {} if say.truncated else json.loads(say.arguments)
    blocks += [
        {"type": "tool_use", "id": f"toolu_{key}_{k}", "name": name, "input": given}
        for k, name in enumerate(say.calls)
    ] or [{"type": "text", "text": say.text}]
    stop = "max_tokens" if say.truncated else "tool_use" if say.calls else "end_turn"
    usage = {"input_tokens": 9, "output_tokens": 3}
    message = {"id": key, "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for k, block in enumerate(blocks):
        deltas = []
        if block["type"] == "tool_use":
            block = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in _halves(say.arguments)]
        elif block["type"] == "text":
            block, deltas = (
                block | {"text": ""},
                [{"type": "text_delta", "text": part} for part in _halves(say.text)],
            )
        events.append({"type": "content_block_start", "index": k, "content_block": block})
        events += [{"type": "content_block_delta", "index": k, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": k})
    events += [
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    return message | {"content": blocks, "stop_reason": stop}, _named(events)


WRITERS = {"completions": _chat, "responses": _responses, "messages": _messages}


class Provider:
    """`answer(seen)` gives a `Say`, or any ASGI response. Each reply has an id of its own."""

    def __init__(self):
        self.answer = first_tool
        self.seen, self.sent = [], []
        self._numbers = itertools.count()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        target = b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))).decode()
        self.seen.append(seen := Seen(request.method, target, dict(request.headers), await request.body()))
        response = self.answer(seen)
        if isinstance(response, Say):
            write = WRITERS[scope["path"].rpartition("/")[2]]
            whole, events = write(response, f"id{next(self._numbers)}", seen.body)
            response = JSONResponse(whole | {"vendor_field": [1.5]})
            self.sent.append("".join(events).encode() if seen.body.get("stream") else response.body)
            if seen.body.get("stream"):
                response = StreamingResponse(_one_by_one(events), media_type="text/event-stream")
        await response(scope, receive, send)


async def _one_by_one(events):
    for event in events:
        yield event


def proxy_for(base_url, *, orders=1, policy=None, models=(), queue=256, key=None, provider_key=None):
    upstream = Upstream(base_url, provider_key)
    rule = ByPolicy(Cures(policy, models)) if policy else ByName(orders)
    return listening(make_proxy(upstream, Keys(key, provider_key), rule, queue=queue))


def request_for(route, names, **fields):
    """A body in the route's own form."""
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    turns = [{"role": "user", "content": "Weather in Oslo?"}]
    if route == CHAT:
        tools = [{"type": "function", "function": {"name": name, "parameters": schema}} for name in names]
        return {"model": "m", "messages": turns, "tools": tools} | fields
    if route == RESPONSES:
        tools = [{"type": "function", "name": name, "parameters": schema} for name in names]
        return {"model": "m", "input": turns, "tools": tools} | fields
    tools = [{"name": name, "input_schema": schema} for name in names]
    return {"model": "m", "max_tokens": 99, "messages": turns, "tools": tools} | fields
