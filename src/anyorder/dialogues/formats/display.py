"""Episodes for a person to read, in the manner of ParlAI's display_data."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.table import Column, Table
from rich.text import Text

from anyorder.chats.messages import Message
from anyorder.dialogues.episodes import Episode
from anyorder.reports.tables import printable
from anyorder.reports.terminal import console_for

_STYLES = {"system": "dim", "user": "", "assistant": "bold blue", "tool": "green"}


def _line(message: Message, *, replies: bool) -> Text:
    """Replies are indented. Without colour, a word tells the other speakers apart."""
    usual = ("assistant",) if replies else ("system", "user")
    text = printable(("" if message.kind in usual else f"[{message.kind}] ") + message.transcript)
    return Text(textwrap.indent(text, "   " if replies else ""), style=_STYLES[message.kind])


def _lines(episode: Episode) -> list[Text]:
    name = f": {printable(episode.id)}" if "id" in episode.fields else ""
    lines = [Text(f"- - - NEW EPISODE{name} - - -", style="bold red")]
    lines += [_line(message, replies=False) for message in episode.context]
    for turn in episode.turns:
        lines += [_line(message, replies=False) for message in turn.prompt]
        lines += [_line(message, replies=True) for message in turn.reply]
    return lines


def _side_by_side(left: list[Text], right: list[Text], *, is_one_episode: bool) -> Table:
    """Line against line where the mutators kept the episode's shape."""
    columns = (Column(title, ratio=1, overflow="fold") for title in ("before", "after"))
    table = Table(*columns, box=box.MINIMAL, expand=True, show_edge=False)
    if not is_one_episode or len(left) != len(right):
        left, right = [Text("\n").join(left)], [Text("\n").join(right)]
    for old, new in zip(left, right, strict=True):
        if len(left) > 1 and old.plain != new.plain:
            new.stylize("yellow")
        table.add_row(old, new)
    return table


def show(changes: Iterable[tuple[Episode, Sequence[Episode]]], file: TextIO, *, diff: bool) -> None:
    """Each change is an episode, with those that were made of it."""
    console = console_for(file)
    for before, after in changes:
        lines = [line for episode in after for line in _lines(episode)]
        if diff:
            console.print(_side_by_side(_lines(before), lines, is_one_episode=len(after) == 1))
        elif lines:
            console.print(Text("\n").join(lines), soft_wrap=True)
