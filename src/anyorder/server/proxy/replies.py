"""What a provider's reply says and calls. A stream is put together, and read as a scan reads a reply."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from anyorder.models.messages import text_of
from anyorder.models.remote.formats import anthropic, completions, responses
from anyorder.models.reply import Reply, is_json_object
from anyorder.requests.expected import Call
from anyorder.requests.restraints import is_bound_thinking
from anyorder.requests.voting import Called
from anyorder.server.proxy import events as server_sent


@dataclass(frozen=True)
class ReplySummary:
    ballot: Called | None  # None for a reply that is empty, cut off, refused or not understood
    bound_thinking: bool = False


# Each takes a reply's events, and gives the reply with its parts. One that was not streamed is one event.
# It raises as a parser would for a reply that never ended.
Summariser = Callable[[list[Any]], tuple[Reply, list[Any]]]
Ballot = Callable[[str, Sequence[Call]], Called | None]  # from a reply's text and calls


def _calls(name: str, arguments: str) -> Iterator[dict[str, Any]]:
    """Several may stand in a row: some servers give all the calls of a stream one index."""
    arguments = arguments.strip() or "{}"
    while arguments := arguments.lstrip():
        end = len(arguments)  # what is no JSON is left for the reader to fail
        with suppress(ValueError):
            end = json.JSONDecoder().raw_decode(arguments)[1]
        yield {"function": {"name": name, "arguments": arguments[:end]}}
        arguments = arguments[end:]


def _chat_completion(events: list[Any]) -> tuple[Reply, list[Any]]:
    choices = [choice for event in events for choice in event.get("choices") or ()]
    parts = [choice.get("message") or choice.get("delta") or {} for choice in choices]
    pieces = [call for part in parts for call in part.get("tool_calls") or ()]
    pieces += [{"function": part["function_call"]} for part in parts if part.get("function_call")]
    names: dict[int | None, str] = defaultdict(str)  # the latest at each index
    arguments: dict[tuple[int | None, str], str] = defaultdict(str)
    for piece in pieces:
        index, function = piece.get("index"), piece.get("function") or piece.get("custom") or {}
        names[index], more = function.get("name") or names[index], function.get("arguments") or ""
        arguments[index, names[index]] += more if isinstance(more, str) else json.dumps(more)
    message = {key: "".join(text_of(part.get(key)) for part in parts) for key in ("content", "refusal")}
    calls = [call for (_, name), text in arguments.items() if name for call in _calls(str(name), text)]
    endings = filter(None, (choice.get("finish_reason") for choice in choices))
    worst = min(endings, key=lambda said: completions.finish_reason(said) == "stop")
    choice = {"message": {**message, "tool_calls": calls}, "finish_reason": worst}
    return completions.read_reply({"choices": [choice]}), parts


def _response(events: list[Any]) -> tuple[Reply, list[Any]]:
    last = [event for event in events if "response" in event or "output" in event][-1]
    response = last.get("response", last)
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    items = response.get("output") or done  # some servers leave the output out of the last event
    return responses.read_reply(response | {"output": items}), items


def _message(events: list[Any]) -> tuple[Reply, list[Any]]:
    blocks = dict(enumerate(block for event in events for block in event.get("content") or ()))
    blocks |= {event["index"]: event["content_block"] for event in events if "content_block" in event}
    deltas = defaultdict(list)
    for event in events:
        deltas[event.get("index")].append(event.get("delta", {}))
    for index, block in blocks.items():
        block["text"] = text_of([block, *deltas[index]])
        if arguments := "".join(each.get("partial_json", "") for each in deltas[index]):
            block["input"] = json.loads(arguments) if is_json_object(arguments) else arguments
    ending = [part for event in events if (part := event.get("delta", event)).get("stop_reason")][-1]
    parts = list(blocks.values())
    return anthropic.read_reply(ending | {"content": parts}), parts


_ROUTES = {"/chat/completions": _chat_completion, "/responses": _response, "/v1/messages": _message}
# These take a conversation too, and must see its tools as its turns did.
_SIDE_ROUTES = ("/responses/compact", "/responses/input_tokens", "/v1/messages/count_tokens")


def summariser_for(path: str) -> Summariser | None:
    """None for a route with nothing to vote on. Azure and others put their own path before a route."""
    return next((each for route, each in _ROUTES.items() if path.rstrip("/").endswith(route)), None)


def takes_tools(path: str) -> bool:
    return path.rstrip("/").endswith((*_ROUTES, *_SIDE_ROUTES))


def summarise(body: bytes, summariser: Summariser, ballot: Ballot) -> ReplySummary:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        text = body.decode("utf-8-sig")
        events = [json.loads(text)] if text.lstrip().startswith("{") else list(server_sent.parse(text))
        if not any(event.get("error") or event.get("type") == "error" for event in events):
            reply, parts = summariser(events)
            calls = (Call(each.name, json.loads(each.arguments)) for each in reply.tool_calls)
            cast = None if reply.failure else ballot(reply.text, list(calls))
            return ReplySummary(cast, any(map(is_bound_thinking, parts)))
    return ReplySummary(None)
