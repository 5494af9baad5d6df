"""Tables of text, and text that is safe to print."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder.masking import masked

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
