"""The request inside a logger's record, which may be nested, or written as text."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from anyorder.chats import completions, gemini, transcripts
from anyorder.chats.conversation import LISTS, Conversation, holds_messages
from anyorder.chats.messages import Message
from anyorder.chats.records import decoded, first_filled, holds_request, snake_cased
from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option
from anyorder.files.names import is_placeholder
from anyorder.files.records import Record
from anyorder.files.split_prompts import prompt_parts

# OpenAI's Batch API, Anthropic's, Gemini's, and many loggers.
WRAPPERS = ("body", "params", "request", "request_body", "payload", "kwargs", "inputs")
# A text under one of these is the user's own words.
QUERY_KEYS = ("messages", "input", "query", "question", "prompt", "text", "instruction")
CONVERSATION_KEYS = tuple(dict.fromkeys((*QUERY_KEYS, *LISTS, "chosen")))
TOOL_KEYS = ("tools", "functions", "function")
_HISTORY_KEYS = ("history", "chat_history", "message_history", "conversation_history")
_HOLDERS = (*WRAPPERS, *QUERY_KEYS)
_OF_A_LOGGER = (*_HOLDERS, "container", "plugins", "thread", "format")  # a request has these too
_SYSTEM_KEYS = ("system", "instructions", "system_prompt", "system_message", "system_instruction")
_LATEST = ("query", "question", "input")
_GROUP_KEYS = ("group_id", "conversation_id", "thread_id", "session_id", "chat_id")


def _opened(key: str, value: Any) -> Any:
    """A request or its messages, where the field holds them as text."""
    if not isinstance(value, str):
        return value
    is_wrapped = key in WRAPPERS and re.match(r"""\s*\{\s*["']""", value)
    return decoded(value) if is_wrapped or key in LISTS or holds_request(value) else value


def unwrapped(record: Record) -> Record:
    """The request's fields in snake case, over those of the record around it."""
    fields = snake_cased(record)
    for key in filter(fields.__contains__, _HOLDERS):
        value = _opened(key, fields[key])
        is_one_message = key in QUERY_KEYS and isinstance(value, dict) and "role" in value
        fields[key] = [value] if is_one_message else value
    if isinstance(fields.get("messages"), list) and first_filled(fields, TOOL_KEYS):
        return fields
    has_query = any(isinstance(fields.get(key), str | list) and fields[key] for key in QUERY_KEYS)
    for key in _HOLDERS:
        inner = unwrapped(fields[key]) if isinstance(fields.get(key), dict) else {}
        # Beside a query, `params` may be the arguments of its call.
        is_whole = not has_query or first_filled(inner, ("messages", *TOOL_KEYS))
        if is_whole and first_filled(inner, CONVERSATION_KEYS):
            return {name: value for name, value in fields.items() if name not in _OF_A_LOGGER} | inner
    return fields


def _conversation_key(fields: Record) -> str:
    filled = (key for key in CONVERSATION_KEYS if fields.get(key) not in (None, []))
    if key := next((key for key in filled if not isinstance(fields[key], str) or fields[key].strip()), None):
        # Beside a list of messages, `text` is that list in a chat template.
        return next((name for name in LISTS if key == "text" and holds_messages(fields.get(name))), key)
    raise DataError(
        f"no request in the fields {brief(list(fields))}.",
        "give a logged request with `messages` or `input`, or a `query`; or name the field, as in "
        f"{field_option(request='NAME')} or {field_option(query='NAME')}.",
    )


def names_stored_state(fields: Record) -> bool:
    """Turns, a prompt or a cache that the provider keeps. A `conversation` may also hold its turns."""
    thread = fields.get("conversation")
    names_thread = thread and not (transcripts.is_transcript(thread) or isinstance(decoded(thread), list))
    is_continued = any(map(fields.get, ("previous_response_id", "cached_content", "resumption")))
    is_continued = is_continued or isinstance(fields.get("thread"), dict) or fields.get("thread") is True
    return bool(names_thread or is_continued or isinstance(fields.get("prompt"), dict))


def api_of(fields: Record, tools: Sequence[Record]) -> str:
    """The route that takes a request of this shape. Empty for Gemini's, and for a bare query."""
    key = _conversation_key(fields)
    items = [item for item in fields[key] if isinstance(item, dict)] if isinstance(fields[key], list) else []
    parts = [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
    kinds = {str(each["type"]) for each in items + parts if isinstance(each, dict) and "type" in each}
    if key not in ("messages", "input") or not (items or fields.get("model")):
        return ""
    if kinds & {"function_call", "function_call_output", "input_text", "output_text"}:
        return "responses"
    if any("function" in tool for tool in tools) or any(item.get("tool_calls") for item in items):
        return "completions"
    if key == "input":
        return "responses" if fields.get("model") or fields.get("instructions") else "completions"
    has_blocks = kinds & {"tool_use", "tool_result", "image", "document"}
    has_fields = fields.get("system") or fields.get("output_config")
    is_anthropic = has_blocks or has_fields or any("input_schema" in tool for tool in tools)
    # With no word of either, Anthropic's models are most often called on their own route.
    is_claude = str(fields.get("model")).startswith("claude") and fields.get("max_tokens")
    return "messages" if is_anthropic or (is_claude and not fields.get("response_format")) else "completions"


def _turns(fields: Record) -> list[Message]:
    key = _conversation_key(fields)
    turns = fields[key] if key in QUERY_KEYS else _opened(key, fields[key])
    if key in QUERY_KEYS and isinstance(turns, str | int | float):
        history = decoded(first_filled(fields, _HISTORY_KEYS)) or []
        if not isinstance(history, list):
            raise DataError(f"its history is {brief(history)}.", "give a list of messages.")
        query = "\n".join(prompt_parts(fields, key).values()).strip()
        return [*Conversation.read(history, "history").messages, Message("user", query)]
    if key != "dialog" and isinstance(turns, list) and turns and isinstance(turns[0], list):  # BFCL's
        if len(turns) > 1:
            raise DataError(
                "a case of several turns needs its tools to be run.", "use BFCL's single-turn files."
            )
        [turns] = turns
    return Conversation.read(turns, key, speaker="assistant" if key == "chosen" else "user").messages


def simple_messages(fields: Record, sent_name: Callable[[str], str]) -> list[Record] | None:
    """What `messages_in` gives for most logs, several times faster. None unless all is text and calls."""
    system, items = first_filled(fields, _SYSTEM_KEYS), fields.get("messages")
    has_query = first_filled(fields, _LATEST)
    if has_query or not (items and isinstance(items, list) and isinstance(system, str | None)):
        return None
    messages = completions.write_simple(items, sent_name)
    opening = {"role": "system", "content": system}
    return [opening, *messages] if system and messages and messages[0] != opening else messages


def messages_in(fields: Record, sent_name: Callable[[str], str]) -> list[Record]:
    """The conversation of an unwrapped request, as it is sent again."""
    system = first_filled(fields, _SYSTEM_KEYS)
    system = gemini.read_parts(system["parts"]) if gemini.is_content(system) else system
    turns = [Message("system", system)] if system else []
    said = _turns(fields)
    is_repeated = system and said and said[0].role == "system" and said[0].text == turns[0].text
    messages = completions.write(said if is_repeated else turns + said, sent_name)
    # A query that the list beside it does not hold is the latest turn.
    query = first_filled(fields, _LATEST)
    if fields.get("messages") and isinstance(query, str) and messages and messages[-1]["role"] != "user":
        texts = (Message("user", message["content"]).text for message in messages)
        if not any(query.strip() in text for text in texts):
            messages.append({"role": "user", "content": query.strip()})
    return messages


def named_group(fields: Record) -> str | None:
    holders = fields, snake_cased(fields.get("metadata"))
    ids = (str(holder[key]) for key in _GROUP_KEYS for holder in holders if key in holder)
    return next((each for each in ids if not is_placeholder(each)), None)


def group_of(fields: Record, messages: Sequence[Record]) -> str | None:
    """Its own, or else its conversation: by an id, or by its opening turns."""
    if named := named_group(fields):
        return named
    key = _conversation_key(fields)
    if key in QUERY_KEYS and not isinstance(fields[key], list) and not first_filled(fields, _HISTORY_KEYS):
        return None
    # A system prompt may hold the time, and so differ within one conversation.
    turns = [message for message in messages if message["role"] not in ("system", "developer")]
    asked_at = next((at for at, turn in enumerate(turns) if turn["role"] == "user"), 0)
    return hashlib.sha256(json.dumps(turns[: asked_at + 1]).encode()).hexdigest()[:16]
