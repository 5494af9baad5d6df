"""Tables of text, and their look in a terminal."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

from anyorder.masking import masked

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Without secrets, and with escapes for control characters, which could act on a terminal."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), masked(text))


def with_interval(saved: Mapping[str, Any], key: str, form: Callable[[float], str]) -> str:
    """A saved number, with the interval that stands beside it under "intervals"."""
    low, high = saved["intervals"][key]
    return f"{form(saved[key])} [{form(low)}, {form(high)}]"


@dataclass(frozen=True)
class Table:
    """The first column names each row. An empty cell was not measured."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def trimmed(self) -> "Table":
        """Without its empty columns; and without rows, if only their names are left."""
        kept = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows] if len(kept) > 1 else []
        return Table([self.header[i] for i in kept], rows, self.note)


class Headline(str):
    """The paragraph to print in bold, where that is not the last one."""

    __slots__ = ()


Block = Table | str


def console_for(file: TextIO, width: int | None = None) -> "Console":
    from rich.console import Console

    class Raising(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with 1, which means that order dependence was found

    return Raising(file=file, width=width, highlight=False, force_jupyter=False)


def show(blocks: Sequence[Block], file: TextIO, *, width: int | None = None) -> None:
    """Print tables and paragraphs, any `Headline` or else the last one in bold."""
    from rich import box, table
    from rich.text import Text

    console = console_for(file, width)
    bold = [index for index, block in enumerate(blocks) if isinstance(block, Headline)] or [len(blocks) - 1]
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            console.print(Text(printable(block), style="bold" if index in bold else ""), soft_wrap=True)
        elif (shown := block.trimmed()).rows:
            grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for column, title in enumerate(shown.header):
                grid.add_column(Text(title), justify="right" if column else "left", overflow="fold")
            for row in shown.rows:
                grid.add_row(*(Text(printable(cell)) for cell in row))
            console.print(grid)
            if shown.note:
                console.print(Text(printable(shown.note.strip()), style="dim"))
        else:
            continue
        if index < len(blocks) - 1:
            console.print()


def as_text(blocks: Sequence[Block]) -> str:
    file = io.StringIO()
    show(blocks, file, width=88)
    return file.getvalue().rstrip()
