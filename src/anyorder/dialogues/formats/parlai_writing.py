"""An episode as ParlAI text, with word of whatever that cannot hold."""

import re
from collections.abc import Callable
from typing import Any

from anyorder.chats.messages import CALL_FIELDS, Message, has_media
from anyorder.dialogues.episodes import Episode, Turn
from anyorder.dialogues.formats.parlai import LISTS, SILENCE
from anyorder.errors import DataError, brief, option

LINES_AS_CONTEXT = "a first prompt of several lines, all but the last of which will read as context"
SPEAKERS = "who said each line of a prompt"
_OWN = ("text", "labels", "episode_done")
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


def _line(text: str, label: str | None, owner: Message | None, lose: Lose) -> list[tuple[str, str]]:
    """With a gap for `episode_done`, in ParlAI's order of fields."""
    fields = {
        k: v
        for k, v in (owner.fields if owner else {}).items()
        if k not in CALL_FIELDS and (k, v) != ("content", None)
    }
    labels = [] if label is None else [label]
    labels += fields.pop("other_labels") if labels and _is_texts(fields.get("other_labels")) else []
    held = {"text": _escaped(text, lose)} | (
        {"labels": "|".join(_escaped(x, lose) for x in labels)} if labels else {}
    )
    for key, value in fields.items():
        if key in LISTS and key not in _OWN and _is_texts(value):
            held[key] = "|".join(_escaped(item, lose) for item in value)
        elif (
            key not in _OWN + LISTS
            and re.fullmatch(r"[^\s:]+", key)
            and isinstance(value, int | float if key == "reward" else str)
        ):
            held[key] = _escaped(str(value), lose)
        else:
            lose(f"a message's field {key!r}")
    ranks = {
        key: rank
        for rank, key in enumerate(("id", "text", "labels", "label_candidates", "episode_done", "reward"))
    }
    return sorted({**held, "episode_done": ""}.items(), key=lambda pair: ranks.get(pair[0], len(ranks)))


def _exchanges(turn: Turn, lose: Lose) -> list[tuple[str, Message | None, bool]]:
    """Each line's text, the message whose fields it takes, and whether that is its label."""
    prompts = [_said(message, lose) for message in turn.prompt]
    if any(message.kind != "user" for message in turn.prompt):
        lose(SPEAKERS)
        lines: list[tuple[str, Message | None, bool]] = [("\n".join(prompts), None, False)]
    else:
        lines = [(text, message, False) for text, message in zip(prompts, turn.prompt, strict=True)]
    for message in turn.reply:
        if message.kind == "tool":
            lines.append((_said(message, lose), None, False))
        elif lines and not lines[-1][2]:
            text, asker, _ = lines.pop()
            for key in asker.fields if asker else ():
                lose(f"a prompt's field {key!r}")
            lines.append((text, message, True))
        else:
            lines.append((SILENCE, message, True))
    return lines


def write(episode: Episode, lose: Lose) -> str:
    exchanges = [each for turn in episode.turns for each in _exchanges(turn, lose)] or [
        (SILENCE, None, False)
    ]
    for key in episode.fields:
        lose(f"the field {key!r}")
    if len(episode.context) > 1 or any(message.fields for message in episode.context):
        lose("the separate messages of a context, which become its lines")
    if "\n" in exchanges[0][0]:
        lose(LINES_AS_CONTEXT)
    lines = []
    for index, (text, owner, labelled) in enumerate(exchanges):
        context = [_said(message, lose) for message in episode.context] if not index else []
        pairs = _line(
            "\n".join([*context, text]), _said(owner, lose) if owner and labelled else None, owner, lose
        )
        done = "True" if index == len(exchanges) - 1 else ""
        lines.append(
            "\t".join(
                f"{k}:{done if k == 'episode_done' else v}" for k, v in pairs if k != "episode_done" or done
            )
        )
    return "\n".join(lines) + "\n"
