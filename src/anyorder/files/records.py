"""What every parser gives, and every writer takes."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

from anyorder.errors import DataError
from anyorder.files.text import Text

Record = dict[str, Any]
# Where a record stands, for messages, and the record. One that is bad, but spoils no other, is its error.
Located = tuple[str, Record | DataError]


class ShortRecord(Record):
    """From a table row with fewer cells than columns. The cells that it lacks are blank here."""


class AmbiguousFile(DataError):
    """Any row may be misread, so leaving out the one that shows it is no cure."""


class NoRecords(DataError):
    """The file is not even like a table. In a folder it is skipped."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    headless: bool = False  # the row is data, and the names are ours
    unused: Container[int] = ()  # the columns that are only carried along, such as a ticket's date


@dataclass
class Form:
    """How a file holds its records: enough to describe it, and to write another like it."""

    kind: str  # jsonl, json, csv, xlsx, parquet, python, or a part's own
    header: tuple[str, ...] = ()
    headless: bool = False  # the header is ours, not the file's
    delimiter: str = ","
    marked: bool = False  # with a byte order mark, without which Excel does not take it for UTF-8
    shell: Record = field(default_factory=dict)  # the JSON object round the list, whose own key holds None
    list_key: str | None = None
    schema: Any = None

    @property
    def tabular(self) -> bool:
        """Every record has every field, so a blank one is no field at all."""
        return self.kind not in ("jsonl", "json")


@dataclass(frozen=True, eq=False)
class Part:
    """One file or sheet. `records()` streams its records, as often as it is called."""

    name: str
    form: Form
    records: Callable[[], Iterable[Located]]
    text: Text | None = None
    piped: bool = False  # going through the records may wait for their writer
