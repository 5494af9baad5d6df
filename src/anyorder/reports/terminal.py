"""A report's blocks in a terminal. Charts are left to the page."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from anyorder.reports.blocks import Block, Chart, Code, Example, Heading, Verdict
from anyorder.reports.tables import Table, printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_NAME_WIDTH = 20


def console_for(file: TextIO, width: int | None = None) -> "Console":
    from rich.console import Console

    class Raising(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with 1, which means that order dependence was found

    return Raising(file=file, width=width, highlight=False, force_jupyter=False)


def _text(block: Block) -> str:
    match block:
        case str():
            return block
        case Table() | Chart():
            return ""
        case Code():
            return textwrap.indent(block.text, "  ")
        case Example():
            texts = (f"{label}: {text}" if label else text for label, text in block.texts.items())
            return "\n".join([block.title, *(textwrap.indent(text, "  ") for text in texts)])
    return block.text


def _drawn(block: Block) -> "Iterator[RenderableType]":
    from rich import box, table
    from rich.text import Text

    if isinstance(block, Table) and (shown := block.trimmed()).rows:
        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, title in enumerate(shown.header):
            grid.add_column(Text(printable(title)), justify="right" if column else "left", overflow="fold")
        # A short name, such as a list's id, is copied into commands.
        grid.columns[0].no_wrap = all(len(row[0]) <= _NAME_WIDTH for row in shown.rows)
        for row in shown.rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        yield grid
        if shown.note:
            yield Text(printable(shown.note.strip()), style="dim")
    elif text := _text(block):
        yield Text(printable(text), style="bold" if isinstance(block, Verdict | Heading) else "")


def show(blocks: Sequence[Block], file: TextIO, *, width: int | None = None) -> None:
    console = console_for(file, width)
    drawn = [(block, parts) for block in blocks if (parts := list(_drawn(block)))]
    for index, (block, parts) in enumerate(drawn):
        if index:
            console.print()
        for part in parts:  # a paragraph stays one line, so that it can be searched and pasted
            console.print(part, soft_wrap=not isinstance(block, Table))


def as_text(blocks: Sequence[Block]) -> str:
    file = io.StringIO()
    show(blocks, file, width=88)
    return file.getvalue().rstrip()
