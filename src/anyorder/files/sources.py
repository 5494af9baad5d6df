"""Whatever a user gave, as numbered records, with one handling of bad rows for every loader."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from anyorder.errors import DataError, option, warn
from anyorder.files import objects
from anyorder.files.containers import Opener
from anyorder.files.fields import missing_field, paths_in
from anyorder.files.inputs import is_path, source_name
from anyorder.files.records import AmbiguousFile, Part, Record, ShortRecord
from anyorder.files.schema import Schema
from anyorder.files.text import check_encoding
from anyorder.formatting import shortened

T = TypeVar("T")


class Row(NamedTuple):
    record: Record  # as `Schema.flattened` gives it
    original: Record
    number: int  # in the whole source, from 1
    where: str
    part: Part


@dataclass
class Source:
    """Its rows are streamed, as often as they are asked for."""

    name: str
    parts: list[Part]
    schema: Schema
    skip_bad: bool | None  # None for a command that has no such option
    skipped: dict[str, str] = field(default_factory=dict)  # where, and why

    @property
    def piped(self) -> bool:
        """Going through the rows may wait for their writer."""
        return any(part.piped for part in self.parts)

    def reject(self, where: str, error: DataError) -> None:
        """Stops at a bad row, or with `skip_bad` lists it, once however often it is met."""
        if isinstance(error, AmbiguousFile) or self.skip_bad is None:
            raise error._within(where) from None
        if not self.skip_bad:
            raise error._within(where)._skippable() from None
        if where not in self.skipped:
            warn(f"Skipped {where}: {error.cause}")
            self.skipped[where] = error.cause

    def rows(self) -> Iterator[Row]:
        numbers = itertools.count(1)
        for part in self.parts:
            for (where, record), number in zip(part.records(), numbers, strict=False):
                if isinstance(record, DataError):
                    self.reject(where, record)
                elif isinstance(record, ShortRecord) and not self.schema.short_rows:
                    # Its cells may stand under the wrong columns.
                    error = DataError("the row has fewer cells than columns.", "give it a cell for each.")
                    self.reject(where, error)
                else:
                    yield Row(self.schema.flattened(record), record, number, where, part)

    def parsed(self, parse: Callable[[Row], T]) -> Iterator[T]:
        """What `parse` makes of each row. Where it raises a `DataError`, the row is bad."""
        any_good = False
        for row in self.rows():
            try:
                made = parse(row)
            except DataError as error:
                self.reject(row.where, error)
            else:
                any_good = True
                yield made
        if not any_good:
            raise self.no_rows()

    def no_rows(self) -> DataError:
        if self.skipped:
            fix = f"drop {option('skip_bad', True)} to see each fix."
            return DataError(f"Every row of {self.name} is bad.", fix)
        return DataError(f"{self.name} holds no rows.", "give at least one.")


def check_names(parts: list[Part], schema: Schema) -> None:
    """A record may lack a field that the user named. If all do, the name was mistyped."""
    located = (each for part in parts for each in part.records())
    records = ((where, record) for where, record in located if not isinstance(record, DataError))
    for where, first in itertools.islice(records, 1):
        missing = schema.missing(schema.flattened(first))
        while missing and (later := next(records, None)):
            also_missing = schema.missing(schema.flattened(later[1]))
            missing = [each for each in missing if each in also_missing]
        if missing:
            raise missing_field(*missing[0], paths_in(first))._within(where)


def parts_of(data: Any, schema: Schema, encoding: str | None, skip_bad: bool) -> list[Part]:
    if encoding is not None:
        check_encoding(encoding)
    given = [data] if is_path(data) else objects.listed(data)
    if given and all(map(is_path, given)):
        return [part for path in given for part in Opener(schema, encoding, skip_bad).parts(path)]
    return [schema.regrouped(objects.part(given, as_json=schema.as_json))]


def open_source(
    data: Any, schema: Schema, *, encoding: str | None = None, skip_bad: bool | None = False
) -> Source:
    """`data` is a file, a folder, `-`, an `hf://` path, a list of those, or records from Python."""
    parts = parts_of(data, schema, encoding, bool(skip_bad))
    if schema.fields:
        check_names(parts, schema)
    name = source_name(data) if is_path(data) else shortened(", ".join(part.name for part in parts), 300)
    return Source(name, parts, schema, skip_bad)
