"""ParlAI's text format, and the numbered one of FbDialog and ConvAI2."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from anyorder.dialogues.episodes import Episode, Message, Turn
from anyorder.errors import DataError, brief

SILENCE = "__SILENCE__"
TEXT_LINE = re.compile(r"(?:[^\t:]+:[^\t]*\t)*text:")
NUMBERED_LINE = re.compile(r"\s*(\d{1,9})(?: (.*))?", re.DOTALL)
_LISTS = ("labels", "eval_labels", "label_candidates", "text_candidates", "other_labels")
_TRUTH = dict.fromkeys(("yes", "true", "t", "y", "1"), True) | dict.fromkeys(
    ("no", "false", "f", "n", "0"), False
)
_OWN = ("text", "labels", "episode_done")

Read = tuple[str, Episode | DataError]
Lose = Callable[[str], None]  # told what the format cannot hold


def truth(word: str, what: str) -> bool:
    if word.strip().lower() not in _TRUTH:
        raise DataError(f"{what} is {brief(word)}.", f"give one of {', '.join(_TRUTH)}.")
    return _TRUTH[word.strip().lower()]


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
    return Turn(
        () if text == SILENCE else (Message("user", text),), (Message("assistant", labels[0], fields),)
    )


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
            problem = f"The field {key!r} stands twice." if colon else f"{brief(piece)} is not key:value."
            raise DataError(problem, "write a tab inside a text as \\t.")
        fields[key] = list(map(_unescaped, value.split("|"))) if key in _LISTS else _unescaped(value)
    if "text" not in fields:
        raise DataError("The line has no text field.", "start it with text:, and write a line break as \\n.")
    return fields | ({"reward": _number(fields["reward"])} if "reward" in fields else {})


def read_text(lines: Iterable[str], name: str) -> Iterator[Read]:
    """A bad line spoils its whole episode."""
    turns: list[Turn] = []
    start, bad = "", None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        start, done = start or f"{name}, line {number}", "\tepisode_done:True" in line
        try:
            fields = _fields(line.rstrip("\r\n"))
            done = truth(fields.pop("episode_done", "") or "no", "episode_done")
            labels = fields.pop("labels" if "labels" in fields else "eval_labels", ())
            turns.append(_turn(fields.pop("text"), labels, fields))
        except DataError as error:
            bad = bad or (f"{name}, line {number}", error)
        if done:
            yield bad or (start, _episode(turns))
            turns, start, bad = [], "", None
    if start:
        yield bad or (start, _episode(turns))


def _numbered(rows: list[str]) -> Episode:
    """Lines without a label pile up in front of the next that has one."""
    turns, pile, reward = [], [], 0.0
    for index, row in enumerate(rows):
        text, labels, paid, candidates, *more = [
            cell.strip().replace("\\n", "\n") for cell in row.split("\t")
        ] + [""] * 3
        if any(more):
            raise DataError(f"{brief(row)} has over four columns.", "keep tabs out of the texts.")
        pile.append(text)
        reward += _number(paid) if paid else 0
        if labels or index == len(rows) - 1:
            fields = {"label_candidates": candidates.split("|") if candidates else None, "reward": reward}
            fields["reward"] = int(reward) if float(reward).is_integer() else reward
            turns.append(
                _turn(
                    "\n".join(pile),
                    labels.split("|") if labels else (),
                    {k: v for k, v in fields.items() if v},
                )
            )
            pile, reward = [], 0
    return _episode(turns)


def read_numbered(lines: Iterable[str], name: str) -> Iterator[Read]:
    """An episode starts where the number does not rise."""

    def rows() -> Iterator[tuple[int, str | DataError, int]]:
        start, last = 0, float("inf")
        for number, line in enumerate(lines, start=1):
            if match := NUMBERED_LINE.fullmatch(line.rstrip()):
                start, last = number if int(match[1]) <= last else start, int(match[1])
                yield start, match[2] or "", number
            elif line.strip():
                yield (
                    start,
                    DataError("The line does not start with its number.", "number every line."),
                    number,
                )

    for start, group in itertools.groupby(rows(), key=lambda row: row[0]):
        texts, where = [], f"{name}, line {start}"
        try:
            for _, row, number in group:
                if isinstance(row, DataError):
                    where = f"{name}, line {number}"
                    raise row
                texts.append(row)
            yield where, _numbered(texts)
        except DataError as error:
            yield where, error


def _escaped(text: str, lose: Lose) -> str:
    if "\\" in text or "\r" in text or "__PIPE__" in text or "\0" in text:
        if re.search(r"\\[nt]|__PIPE__|[\r\0]", text):
            lose("a return, a zero, or text that reads as an escape (\\n, \\t, __PIPE__)")
        text = re.sub("\r\n?", "\n", text).replace("\0", "")
    return text.replace("\t", "\\t").replace("\n", "\\n").replace("|", "__PIPE__")


def _said(message: Message, lose: Lose) -> str:
    if message.calls or not message.is_speech:
        lose("tool calls and results, which become plain text")
    elif not isinstance(message.content, str):
        lose("content in parts, of which only the text is kept")
    return message.transcript


def _line(text: str, label: str | None, owner: Message | None, lose: Lose) -> list[tuple[str, str]]:
    """With a gap for `episode_done`, in ParlAI's order of fields."""
    fields = {
        k: v
        for k, v in (owner.fields if owner else {}).items()
        if k not in ("content", "tool_calls", "function_call")
    }
    labels = [] if label is None else [label, *fields.pop("other_labels", ())]
    held = {"text": _escaped(text, lose)} | (
        {"labels": "|".join(_escaped(x, lose) for x in labels)} if labels else {}
    )
    for key, value in fields.items():
        if (
            key in _LISTS
            and key not in _OWN
            and value
            and isinstance(value, list)
            and all(isinstance(x, str) for x in value)
        ):
            held[key] = "|".join(_escaped(item, lose) for item in value)
        elif (
            key not in _OWN + _LISTS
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
        lose("who said each line of a prompt")
        found: list[tuple[str, Message | None, bool]] = [("\n".join(prompts), None, False)]
    else:
        found = [(text, message, False) for text, message in zip(prompts, turn.prompt, strict=True)]
    for message in turn.reply:
        if message.kind == "tool":
            found.append((_said(message, lose), None, False))
        elif found and not found[-1][2]:
            text, asker, _ = found.pop()
            for key in asker.fields if asker else ():
                lose(f"a prompt's field {key!r}")
            found.append((text, message, True))
        else:
            found.append((SILENCE, message, True))
    return found


def write(episode: Episode, lose: Lose) -> str:
    exchanges = [each for turn in episode.turns for each in _exchanges(turn, lose)] or [
        (SILENCE, None, False)
    ]
    for key in episode.fields:
        lose(f"the field {key!r}")
    if len(episode.context) > 1 or any(message.fields for message in episode.context):
        lose("the separate messages of a context, which become its lines")
    if "\n" in exchanges[0][0] and not episode.context:
        lose("a first prompt of several lines, all but the last of which will read as context")
    lines = []
    for index, (text, owner, labelled) in enumerate(exchanges):
        context = [_said(message, lose) for message in episode.context] if not index else []
        pairs = _line(
            "\n".join([*context, text]), _said(owner, lose) if owner and labelled else None, owner, lose
        )
        done = "True" * (index == len(exchanges) - 1)
        lines.append(
            "\t".join(
                f"{k}:{done if k == 'episode_done' else v}" for k, v in pairs if k != "episode_done" or done
            )
        )
    return "\n".join(lines) + "\n"
