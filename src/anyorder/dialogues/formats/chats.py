"""Chat messages as JSON objects, OpenAI's or ShareGPT's, and ParlAI's logged conversations."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from anyorder.dialogues.episodes import CALLS, ROLES, Episode, Message, Turn, from_messages, is_text_part
from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option
from anyorder.files.names import name_key
from anyorder.files.records import Record

KEYS = {"messages": ("role", "content"), "sharegpt": ("from", "value")}  # of the speaker and the text

_SPEAKERS = {"user": "human", "assistant": "gpt", "tool": "observation"}  # as ShareGPT calls them
_ROLES = {name: role for role, name in _SPEAKERS.items()}
# Their own spelling is kept under "from".
_OTHER_NAMES = {
    **dict.fromkeys(("chatgpt", "bing", "bard", "model", "bot", "ai", "agent", "function_call"), "assistant"),
    "customer": "user",
    "function_response": "tool",
}
_PERSONA = re.compile(r"(?:(?:your|partner's) persona: .*(?:\n|\Z))+")
# A part that has one of these in its type, or else in a key, holds nothing for a mutator to change.
_NOT_SPEECH = re.compile(
    "image|audio|video|file|document|upload|inline|cache|tool|function|search|thinking|reasoning|refusal",
    re.IGNORECASE,
)
# Keys that hold the text in some layout, so are refused even beside an empty text or a tool call.
_TEXT_LIKE = {"content", "value", "text", "parts", "message", "body", "utterance"}
# What a message with no content may hold.
_NOT_CONTENT = (
    *("type", "id", "name", "from", "status", "tool_call_id", "audio", "images", "refusal"),
    *("thinking", "reasoning", "reasoning_content", *CALLS),
)


class MessageFields(dict[str, Any]):
    """A message's fields, with what it takes to write the message back in its record's own layout."""

    starts_answer = False  # it is the first message of the record's completion, or of its chosen reply
    source: tuple[Record, ...] = ()  # the Responses items that it was read from


def role_of(name: str) -> str:
    name = name.strip().lower()
    return _ROLES.get(name, _OTHER_NAMES.get(name, name))


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(value.strip())


def _refuse_unread_text(holder: Record, known: Iterable[str], what: str, usual: str) -> None:
    """It would come out of every mutator unchanged. Of several keys, the longest is likeliest the text."""
    unread = [key for key, value in holder.items() if key not in known and _holds_text(value)]
    if not unread:
        return
    key = max(unread, key=lambda key: len(str(holder[key])))
    if key == usual:
        raise DataError(f"{what} has {brief(holder[key])} as its {key!r}.", "give the text itself there.")
    raise DataError(
        f"{what} has {key!r} in place of {usual!r}: {brief(holder[key])}.",
        f"if that is its text, add {field_option(text=key)}, or rename the key.",
    )


def _renamed(item: Record, old: str, new: str) -> Record:
    return {new if key == old else key: value for key, value in item.items() if key != new or old == new}


def read_content(content: Any, part_key: str = "text") -> Any:
    """With the text of each part under "text"."""
    if not isinstance(content, list | tuple):
        return content
    parts = [_renamed(p, part_key, "text") if isinstance(p, dict) and p.get(part_key) else p for p in content]
    for part in parts:
        if isinstance(part, list):
            raise DataError(f"A part of a message is the list {brief(part)}.", "give each part as an object.")
        is_unknown = isinstance(part, dict) and not is_text_part(part)
        if is_unknown and not _NOT_SPEECH.search(str(part.get("type") or list(part))):
            _refuse_unread_text(part, ["type"], "A part of a message", "text")
    return parts


def write_content(content: Any, part_key: str) -> Any:
    if not isinstance(content, list | tuple):
        return content
    return [_renamed(part, "text", part_key) if is_text_part(part) else part for part in content]


def read_message(item: Any, role_key: str, text_key: str, part_key: str = "text") -> Message:
    if not isinstance(item, dict) or not isinstance(name := item.get(role_key), str):
        raise DataError(
            f"The message {brief(item)} has no {role_key!r}.",
            f"say who speaks in each message, or name the key that does with {field_option(role='NAME')}.",
        )
    fields = {key: value for key, value in item.items() if key not in (role_key, text_key)}
    role = role_of(name)
    if name == "function_call" or (
        role_key == "from" and role in ROLES and name != _SPEAKERS.get(role, role)
    ):
        fields["from"] = name
    content = item.get(text_key)
    if not content:
        may_be_silent = content is not None or any(fields.get(key) for key in CALLS)
        known = fields.keys() - _TEXT_LIKE if may_be_silent else _NOT_CONTENT
        _refuse_unread_text(fields, known, "A message", text_key)
    if content is None and text_key in item:
        fields["content"] = None
    return Message(role, read_content(content, part_key), fields)


class _CutOff(dict[str, Any]):
    """The empty fields of persona lines that were the top of a prompt, and are written there again."""


def with_persona(episode: Episode) -> Episode:
    """Persona lines on top of the first prompt are context."""
    turn, *later = episode.turns
    context, prompt = list(episode.context), list(turn.prompt)
    while prompt and isinstance(text := prompt[0].content, str) and (match := _PERSONA.match(text)):
        if match.end() < len(text) and prompt[0].role == "user":
            context.append(Message("user", match[0][:-1], _CutOff()))
            prompt[0] = replace(prompt[0], content=text[match.end() :])
        if match.end() < len(text) or not (prompt[1:] or turn.reply):
            break
        context.append(prompt.pop(0))
    return Episode((Turn(tuple(prompt), turn.reply), *later), tuple(context), episode.fields)


def _speaker(item: Record) -> str:
    return name_key(str(item.get("id")))


def _logged(record: Record) -> Iterator[Message]:
    """Of two speakers, the first is the user. Any other number take turns by position, as in ParlAI."""
    given = record.get("context")
    items = (
        [*({**item, "id": "context"} for item in given if isinstance(item, dict))]
        if isinstance(given, list)
        else []
    )
    items += [item for pair in record["dialog"] for item in (pair if isinstance(pair, list) else [pair])]
    if not all(isinstance(item, dict) and isinstance(item.get("text"), str) for item in items):
        raise DataError("A turn of the dialog has no text.", 'write each as {"id": "...", "text": "..."}.')
    speakers = list(dict.fromkeys(_speaker(item) for item in items if item.get("id") != "context"))
    spoken = 0
    for item in sorted(items, key=lambda item: item.get("id") != "context"):
        if item.get("id") == "context":
            yield Message("system", item["text"], {k: v for k, v in item.items() if k not in _CONTEXT_KEYS})
            continue
        second = _speaker(item) == speakers[1] if len(speakers) == 2 else spoken % 2
        fields = {key: value for key, value in item.items() if key not in ("text", "episode_done")}
        yield Message("assistant" if second else "user", item["text"], fields)
        spoken += 1


_CONTEXT_KEYS = ("id", "text", "episode_done")


def read_log(record: Record) -> Episode:
    """One of ParlAI's conversations, whose turns are under "dialog"."""
    fields = {name: value for name, value in record.items() if name != "dialog"}
    context = fields.get("context")
    if isinstance(context, list) and all(isinstance(item, dict) for item in context):
        del fields["context"]
    return from_messages(_logged(record), fields)


def in_order(episode: Episode) -> list[Message]:
    """Its messages, with persona lines back on top of the prompt that they were cut from."""
    messages, at = episode.messages, len(episode.context) - 1
    if at >= 0 and len(messages) > at + 1:
        persona, first = messages[at : at + 2]
        if isinstance(persona.fields, _CutOff) and first.role == "user" and isinstance(first.content, str):
            messages[at : at + 2] = [replace(first, content=f"{persona.text}\n{first.content}")]
    return messages


def write_message(message: Message, role_key: str, text_key: str, renamed: Callable[[str], None]) -> Record:
    fields, name = dict(message.fields), message.role
    if role_key == "from":
        own = isinstance(fields.get("from"), str) and role_of(fields["from"]) == message.role
        name = fields.pop("from") if own else _SPEAKERS.get(name, name)
    null = fields.get("content", "") is None and fields.pop("content") is None
    item: Record = {role_key: name} | (
        {text_key: message.content} if message.content is not None or null else {}
    )
    for key, value in fields.items():
        if clash := key in (role_key, text_key):
            renamed(key)
        item[f"original_{key}" if clash else key] = value
    return item


def write(episode: Episode, kind: str, renamed: Callable[[str], None]) -> Record:
    """`renamed` is told of each field whose name the format needs for itself."""
    key, (role_key, text_key) = "messages" if kind == "messages" else "conversations", KEYS[kind]
    if key in episode.fields:
        raise DataError(f"Episode {episode.id} has a field {key!r} of its own.", "rename that field.")
    first = {"id": episode.fields["id"]} if "id" in episode.fields else {}
    return {
        **first,
        key: [write_message(message, role_key, text_key, renamed) for message in in_order(episode)],
        **episode.fields,
    }
