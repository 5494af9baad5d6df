"""Parquet files, a batch of records at a time."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from anyorder.errors import DataError, brief
from anyorder.files.inputs import Input, check_unpacked
from anyorder.files.records import Located, Record
from anyorder.files.tables import check_header

MAGIC = b"PAR1"
_NO_PYTHON_VALUE = (ValueError, OverflowError, KeyError, TypeError)
_READ_AT_ONCE, _WRITTEN_AT_ONCE = 256, 8192


@contextmanager
def _opened(source: Input) -> Iterator[Any]:
    import pyarrow
    from pyarrow import parquet

    with source.open() as file:
        try:
            table = parquet.ParquetFile(file, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_unpacked(source.name, sum(group.total_byte_size for group in groups), file.seek(0, 2))
            check_header(table.schema_arrow.names, source.name)
            yield table
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            cause = f"{source.name} is corrupt Parquet ({brief(str(error), 80)})."
            raise DataError(cause, "download or write it again.") from error


def schema(source: Input) -> Any:
    with _opened(source) as table:
        return table.schema_arrow


class _AsText(str):
    """A cell that Python has no value for, such as a date in the year 99999. Parquet gets `cell` back."""

    cell: Any


def _value(column: Any, index: int) -> Any:
    try:
        return column[index].as_py(maps_as_pydicts="strict")
    except _NO_PYTHON_VALUE:
        cell = column.take([index])
        text = _AsText(" ".join(cell.to_string(skip_new_lines=True)[1:-1].split()))
        text.cell = cell
        return text


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist(maps_as_pydicts="strict"))
    except _NO_PYTHON_VALUE:
        return [_value(column, index) for index in range(len(column))]


def read(source: Input) -> Iterator[Located]:
    with _opened(source) as table:
        names, batches = table.schema_arrow.names, table.iter_batches(_READ_AT_ONCE, use_threads=False)
        rows = (row for batch in batches for row in zip(*map(_values, batch.columns), strict=True))
        for number, row in enumerate(rows, start=1):
            yield f"{source.name}, row {number}", dict(zip(names, row, strict=True))


def write(records: Iterable[Record], columns: Iterable[str], known: Any, file: BinaryIO) -> None:
    """Columns that the schema `known` lacks are text."""
    import pyarrow
    from pyarrow import parquet

    fields = [known.field(name) if name in known.names else (name, pyarrow.string()) for name in columns]
    # Another program's notes on the columns hold only while the columns are the same.
    whole = pyarrow.schema(fields, known.metadata if len(fields) == len(known) else None)
    stream, kept = iter(records), known.names
    with parquet.ParquetWriter(file, whole) as writer:
        while batch := list(itertools.islice(stream, _WRITTEN_AT_ONCE)):
            rows = [row | {k: row[k].cell[0] for k in kept if type(row.get(k)) is _AsText} for row in batch]
            writer.write_table(pyarrow.Table.from_pylist(rows, whole))
