"""Reading OpenAI-style messages, and rewriting them for models that take another form."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from anyorder.models.protocol import RequestFailed
from anyorder.models.reply import ToolCall, is_json_object
from anyorder.models.request import ChatMessage
from anyorder.models.settings import schema_in


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string, a list of parts or None."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part if isinstance(part, str) else part.get("text") or "" for part in content)


def tool_calls_of(message: ChatMessage) -> list[ToolCall]:
    """Those of an assistant's message. Some servers give the arguments as an object, or leave them out."""
    calls = []
    for call in message.get("tool_calls") or ():
        if "custom" in call:  # a tool that takes free text
            custom = call["custom"]
            call = {**call, "function": {**custom, "arguments": {"input": custom.get("input")}}}
        arguments = call["function"].get("arguments") or {}
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        calls.append(ToolCall(call["function"]["name"], text, call.get("id") or ""))
    return calls


def plain_messages(messages: Sequence[ChatMessage]) -> list[dict[str, Any]]:
    """As chat templates and Ollama take them: contents are text, and arguments are objects."""
    plain = []
    for message in messages:
        content = message.get("content")
        if isinstance(content, list) and not all(isinstance(part, str) or "text" in part for part in content):
            raise RequestFailed("a message holds more than text.", "use a model that takes such messages.")
        role = "system" if message["role"] == "developer" else message["role"]
        plain.append({**message, "role": role, "content": text_of(content)})
        if plain[-1].pop("tool_calls", None):
            plain[-1]["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": arguments_of(call)},
                }
                for call in tool_calls_of(message)
            ]
    return plain


@contextmanager
def rewriting() -> Iterator[None]:
    """Goes round code that takes a request apart, so that a malformed one fails alone."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        cause = f"the messages or tools are not in OpenAI's form ({type(error).__name__}: {error})."
        raise RequestFailed(cause, "write them as for Chat Completions.") from error


def arguments_of(call: ToolCall) -> Any:
    """The arguments of a call in the conversation so far."""
    if not is_json_object(call.arguments):
        raise RequestFailed(
            f"an earlier call of {call.name} has arguments that are not a JSON object.", "fix that message."
        )
    return json.loads(call.arguments)


def showing_format(messages: Sequence[ChatMessage], response_format: Mapping[str, Any]) -> list[ChatMessage]:
    """For a model that cannot be held to it. It then at least sees the schema, in its order."""
    wanted = "Reply with one JSON object and nothing else."
    if schema := schema_in(response_format):
        shown = json.dumps(schema, ensure_ascii=False)
        wanted = f"Reply with nothing but JSON that fits this schema:\n{shown}"
    if messages and messages[0]["role"] in ("system", "developer"):
        return [{**messages[0], "content": f"{text_of(messages[0]['content'])}\n\n{wanted}"}, *messages[1:]]
    return [{"role": "system", "content": wanted}, *messages]


def with_system_in_user_turn(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """For a model that has no system turn."""
    system = [text_of(each["content"]) for each in messages if each["role"] in ("system", "developer")]
    turns = [each for each in messages if each["role"] not in ("system", "developer")]
    if turns and turns[0]["role"] == "user" and isinstance(turns[0]["content"], str):
        system.append(turns.pop(0)["content"])
    return [{"role": "user", "content": "\n\n".join(system)}, *turns] if system else turns
