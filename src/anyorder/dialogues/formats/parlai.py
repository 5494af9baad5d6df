"""Reading ParlAI's text format, and the numbered one of FbDialog and ConvAI2."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from anyorder.chats.messages import Message
from anyorder.dialogues.episodes import Episode, Turn
from anyorder.errors import DataError, brief

SILENCE = "__SILENCE__"
_DONE = re.compile(r"(?:^|\t)episode_done:\s*(?:true|t|yes|y|1)\s*(?:\t|$)", re.IGNORECASE)
TEXT_LINE = re.compile(r"(?:[^\t:]+:[^\t]*\t)*text:")
NUMBERED_LINE = re.compile(r"\s*(\d{1,9})(?: (.*))?", re.DOTALL)
LISTS = ("labels", "eval_labels", "label_candidates", "text_candidates", "other_labels")
_YES, _NO = ("yes", "true", "t", "y", "1"), ("no", "false", "f", "n", "0")

Episodes = Iterator[tuple[int, Episode | DataError]]  # each with its first line, or its first bad one


def truth(word: str, what: str) -> bool:
    if word.strip().lower() not in _YES + _NO:
        raise DataError(f"{what} is {brief(word)}.", f"give one of {', '.join(_YES + _NO)}.")
    return word.strip().lower() in _YES


def _unescaped(text: str) -> str:
    return text.replace("\\t", "\t").replace("\\n", "\n").replace("__PIPE__", "|")


def _number(text: str) -> float:
    try:
        return int(text) if re.fullmatch(r"\s*[-+]?\d{1,18}\s*", text) else float(text)
    except ValueError:
        raise DataError(
            f"The reward is {brief(text)}.", "give a number, and keep tabs out of the texts."
        ) from None


def _turn(text: str, labels: Sequence[str], fields: dict[str, Any]) -> Turn:
    """A turn's fields go with its reply, so that they stay when its text moves."""
    if not labels:
        return Turn((Message("user", text, fields),))
    fields = fields | ({"other_labels": list(labels[1:])} if labels[1:] else {})
    prompt = () if text == SILENCE else (Message("user", text),)
    return Turn(prompt, (Message("assistant", labels[0], fields),))


def _episode(turns: list[Turn]) -> Episode:
    """The context is every line of the first text but its last."""
    first = turns[0]
    context, newline, text = first.text.rpartition("\n")
    if not newline:
        return Episode(tuple(turns))
    prompt = () if text == SILENCE and first.reply else (replace(first.prompt[0], content=text),)
    return Episode((Turn(prompt, first.reply), *turns[1:]), (Message("system", context),))


def _fields(line: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for piece in filter(str.strip, line.split("\t")):
        key, colon, value = piece.partition(":")
        if not colon or key in fields:
            cause = f"The line has the field {key!r} twice." if colon else f"{brief(piece)} is not key:value."
            raise DataError(cause, "write a tab inside a text as \\t.")
        fields[key] = list(map(_unescaped, value.split("|"))) if key in LISTS else _unescaped(value)
    if "text" not in fields:
        raise DataError("The line has no text field.", "start it with text:, and write a line break as \\n.")
    return fields | ({"reward": _number(fields["reward"])} if "reward" in fields else {})


def read_text(lines: Iterable[str]) -> Episodes:
    """A bad line spoils its whole episode."""
    turns: list[Turn] = []
    start, bad = 0, None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        start, done = start or number, bool(_DONE.search(line))
        try:
            fields = _fields(line.rstrip("\r\n"))
            done = truth(fields.pop("episode_done", "") or "no", "episode_done")
            labels = fields.pop("labels" if "labels" in fields else "eval_labels", ())
            turns.append(_turn(fields.pop("text"), labels, fields))
        except DataError as error:
            bad = bad or (number, error)
        if done:
            yield bad or (start, _episode(turns))
            turns, start, bad = [], 0, None
    if start:
        yield bad or (start, _episode(turns))


def _numbered(rows: list[str]) -> Episode:
    """Lines without a label pile up in front of the next that has one."""
    turns, pile, reward = [], [], 0.0
    for index, row in enumerate(rows):
        cells = [cell.strip().replace("\\n", "\n") for cell in row.split("\t")]
        text, labels, paid, candidates, *more = [*cells, "", "", ""]
        if any(more):
            raise DataError(f"{brief(row)} has over four columns.", "keep tabs out of the texts.")
        pile.append(text)
        reward += _number(paid) if paid else 0
        if labels or index == len(rows) - 1:
            fields: dict[str, Any] = {"label_candidates": candidates.split("|")} if candidates else {}
            if reward:
                fields["reward"] = int(reward) if reward.is_integer() else reward
            turns.append(_turn("\n".join(pile), labels.split("|") if labels else (), fields))
            pile, reward = [], 0.0
    return _episode(turns)


def _numbered_lines(lines: Iterable[str]) -> Iterator[tuple[int, int, str | None]]:
    """The line at which its episode starts, its own, and its text: None if it has no number."""
    start, last = 0, math.inf
    for at, line in enumerate(lines, start=1):
        if match := NUMBERED_LINE.fullmatch(line.rstrip()):
            start, last = at if int(match[1]) <= last else start, int(match[1])
        if line.strip():
            yield start, at, (match[2] or "") if match else None


def read_numbered(lines: Iterable[str]) -> Episodes:
    """An episode starts where the number does not rise."""
    for start, group in itertools.groupby(_numbered_lines(lines), key=lambda line: line[0]):
        rows = {at: text for _, at, text in group}
        if bad := next((at for at, text in rows.items() if text is None), None):
            yield bad, DataError("The line does not start with its number.", "number every line.")
            continue
        try:
            yield start, _numbered([text or "" for text in rows.values()])
        except DataError as error:
            yield start, error
