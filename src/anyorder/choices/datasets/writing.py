"""Decisions to files, in our own layout."""

from collections.abc import Callable, Iterable

from anyorder.choices.datasets import own
from anyorder.choices.decisions import Decision, checked_rows
from anyorder.errors import check_one_of
from anyorder.files import atomic
from anyorder.files.inputs import PathLike, check_path, ending
from anyorder.files.records import Form, Record
from anyorder.files.writers import write_records

FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet")


def format_of(path: PathLike | None) -> str:
    return ending(path) if ending(path) in FORMATS else "jsonl"


def own_layout(format: str) -> tuple[Form, Callable[[Decision], Record]]:
    check_one_of("format", format, FORMATS)
    if format == "parquet":
        return Form(format, schema=own.parquet_schema()), own.columnar
    if format == "tsv":
        return Form("csv", delimiter="\t"), own.flat
    return Form(format), own.nested if format.startswith("json") else own.flat


def write_decisions(decisions: Iterable[Decision], path: PathLike, *, format: str | None = None) -> None:
    """Write "jsonl", "json", "csv", "tsv", "xlsx" or "parquet": by default what the path ends in, or "jsonl".

    Each reads back as equal rows. If writing fails, a file already at `path` is left as it was.
    """
    check_path(path)
    form, convert = own_layout(format or format_of(path))
    with atomic.writing_bytes(path) as file:
        write_records(map(convert, checked_rows(decisions)), form, file)
