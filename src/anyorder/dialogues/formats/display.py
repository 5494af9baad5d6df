"""Episodes for a person to read, in the manner of ParlAI's display_data."""

import textwrap
from collections.abc import Sequence
from typing import TextIO

from rich import box
from rich.table import Table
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


class Display:
    def __init__(self, file: TextIO) -> None:
        self._console = console_for(file)

    def show(self, episode: Episode) -> None:
        self._console.print(Text("\n").join(_lines(episode)), soft_wrap=True)

    def show_both(self, before: Episode, after: Sequence[Episode]) -> None:
        """Line against line where the mutators kept the episode's shape."""
        table = Table(box=box.MINIMAL, expand=True, show_edge=False)
        for title in ("before", "after"):
            table.add_column(title, ratio=1, overflow="fold")
        left, right = _lines(before), [line for episode in after for line in _lines(episode)]
        if len(after) != 1 or len(left) != len(right):
            left, right = [Text("\n").join(left)], [Text("\n").join(right)]
        for old, new in zip(left, right, strict=True):
            if len(left) > 1 and old.plain != new.plain:
                new.stylize("yellow")
            table.add_row(old, new)
        self._console.print(table)
