"""Tables of text, and their look in a terminal."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Shows control characters as escapes, so that users' text cannot act on a terminal."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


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


Block = Table | str


def show(blocks: Sequence[Block], file: TextIO, *, width: int | None = None) -> None:
    """Print tables and paragraphs, the last one in bold."""
    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    console = Console(file=file, width=width, highlight=False, force_jupyter=False)
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            console.print(
                Text(printable(block), style="bold" if index == len(blocks) - 1 else ""), soft_wrap=True
            )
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
