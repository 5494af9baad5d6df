"""An episode as ParlAI text, with word of whatever that cannot hold."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from anyorder.chats.messages import CALL_FIELDS, Message, has_media
from anyorder.chats.responses import with_opaque_items
from anyorder.dialogues.episodes import Episode, Turn
from anyorder.dialogues.formats.parlai import LISTS, SILENCE
from anyorder.errors import DataError, brief, option

LINES_AS_CONTEXT = "a first prompt of several lines, all but the last of which will read as context"
SPEAKERS = "who said each line of a prompt"
_OTHER_KEY = re.compile(r"(?!(?:text|labels|episode_done)$)[^\s:]+")
_ORDER = ("id", "text", "labels", "label_candidates", "episode_done", "reward")  # ParlAI's
Lose = Callable[[str], None]  # told what the format cannot hold


def _unwritable(what: str) -> DataError:
    return DataError(f"ParlAI text cannot hold {what}.", f"use {option('format', 'messages')}.")


def _escaped(text: str, lose: Lose) -> str:
    if escape := re.search(r"\\[nt]|__PIPE__|\0", text):
        raise _unwritable(f"the {brief(escape[0])} in {brief(text)}, which would read as something else")
    if "\r" in text:
        lose("a carriage return, which becomes a line break")
        text = re.sub("\r\n?", "\n", text)
    return text.replace("\t", "\\t").replace("\n", "\\n").replace("|", "__PIPE__")


def _said(message: Message, lose: Lose) -> str:
    if has_media(message):
        raise _unwritable("a picture, a sound or a file")
    if message.calls or not message.is_speech:
        lose("tool calls and results, which become plain text")
    elif not isinstance(message.content, str):
        lose("content in parts, of which only the text is kept")
    return message.transcript


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


class _Line(NamedTuple):
    text: str
    fields: Mapping[str, Any]
    labels: tuple[str, ...] = ()


def _fields(message: Message) -> Mapping[str, Any]:
    return with_opaque_items(message).fields


def _lines(turn: Turn, lose: Lose) -> list[_Line]:
    """A line takes the fields of its reply, or of its prompt if it has none."""
    lines = [_Line(_said(message, lose), _fields(message)) for message in turn.prompt]
    if any(message.kind != "user" for message in turn.prompt):
        lose(SPEAKERS)
        lines = [_Line("\n".join(line.text for line in lines), {})]
    for message in turn.reply:
        if message.kind == "tool":
            lines.append(_Line(_said(message, lose), {}))
            continue
        asked = lines.pop() if lines and not lines[-1].labels else _Line(SILENCE, {})
        for key in asked.fields:
            lose(f"a prompt's field {key!r}")
        lines.append(_Line(asked.text, _fields(message), (_said(message, lose),)))
    return lines


def _written(line: _Line, lose: Lose, *, is_last: bool) -> str:
    cells = {"text": [line.text], "labels": list(line.labels), "episode_done": ["True"] if is_last else []}
    for key, value in line.fields.items():
        is_plain = isinstance(value, int | float if key == "reward" else str)
        if key == "other_labels" and line.labels and _is_texts(value):
            cells["labels"] += value
        elif key in CALL_FIELDS or (key, value) == ("content", None):
            continue
        elif _OTHER_KEY.fullmatch(key) and (_is_texts(value) if key in LISTS else is_plain):
            cells[key] = value if key in LISTS else [str(value)]
        else:
            lose(f"a message's field {key!r}")
    keys = filter(cells.get, dict.fromkeys([*_ORDER, *cells]))
    return "\t".join(f"{key}:{'|'.join(_escaped(each, lose) for each in cells[key])}" for key in keys) + "\n"


def write(episode: Episode, lose: Lose) -> str:
    lines = [line for turn in episode.turns for line in _lines(turn, lose)] or [_Line(SILENCE, {})]
    for key in episode.fields:
        lose(f"the field {key!r}")
    if len(episode.context) > 1 or any(map(_fields, episode.context)):
        lose("the separate messages of a context, which become its lines")
    if "\n" in lines[0].text:
        lose(LINES_AS_CONTEXT)
    lines[0] = lines[0]._replace(text="\n".join([*(_said(m, lose) for m in episode.context), lines[0].text]))
    return "".join(_written(line, lose, is_last=line is lines[-1]) for line in lines)
