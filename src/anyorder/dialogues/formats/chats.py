"""Marks on messages that say where the file had them: on top of a prompt, or in the field of an answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anyorder.chats.messages import Message, MessageFields, as_read
from anyorder.dialogues.episodes import Episode, Turn

_PERSONA = re.compile(r"(?:(?:your|partner's) persona: .*(?:\n|\Z))+")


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


def in_order(episode: Episode) -> list[Message]:
    """Its messages, with persona lines back on top of the prompt that they were cut from."""
    messages, at = episode.messages, len(episode.context) - 1
    if at >= 0 and len(messages) > at + 1:
        persona, first = messages[at : at + 2]
        if isinstance(persona.fields, _CutOff) and first.role == "user" and isinstance(first.content, str):
            messages[at : at + 2] = [replace(first, content=f"{persona.text}\n{first.content}")]
    return messages


def marked_as_answer(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The mark stays with the message through any mutator."""
    first, *rest = messages
    fields = MessageFields(first.fields)
    vars(fields).update(vars(as_read(first)), starts_answer=True)
    return replace(first, fields=fields), *rest
