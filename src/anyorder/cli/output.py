"""Data goes to standard output or a file. Everything else goes to standard error."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from anyorder.errors import DataError
from anyorder.files import atomic, jsons, studies
from anyorder.files.inputs import PathLike, ending
from anyorder.reports.blocks import Block
from anyorder.reports.progress import say
from anyorder.reports.report import Report
from anyorder.reports.terminal import show


def checked_output(
    path: str | None, *inputs: PathLike | None, source: str | None = None, overwrite: bool = False
) -> str | None:
    """None for standard output. `source` is the one input that --overwrite lets it replace."""
    path = None if path == "-" else path
    atomic.refuse_overwrite(path, *inputs)
    if path and ending(path) == "py":  # a model, a plug-in, or a module that one of them imports
        raise DataError(f"{path} is named as a program, and would hold data.", "choose another ending.")
    if not overwrite:
        atomic.refuse_overwrite(path, source, fix="choose another output, or add --overwrite.")
    return path


def prepare_out(
    kind: type[Report], out: Path | None, *inputs: PathLike | None, names: Collection[str] = ()
) -> None:
    if out:
        studies.prepare(out, kind._SUMMARY, *inputs, names=names)


def refuse_table(path: str | None, written: str) -> None:
    if ending(path) in ("csv", "tsv", "xlsx", "parquet"):
        raise DataError(f"{path} is named as a table, and would hold {written}.", "choose another ending.")


@contextmanager
def binary_output(path: str | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic.writing_bytes(path) as file:
            yield file


def data_output(path: str | None) -> AbstractContextManager[TextIO]:
    return nullcontext(sys.stdout) if path is None else atomic.writing(path)


def show_result(saved: Mapping[str, Any], blocks: Sequence[Block], *, json: bool) -> None:
    if json:
        sys.stdout.write(jsons.dumps(saved, indent=2))
    else:
        show(blocks, sys.stdout)
    sys.stdout.flush()


def show_report(
    report: Report, out: Path | None, *, json: bool, more_files: Mapping[str, Iterable[str]] | None = None
) -> None:
    """Files come first, so that a closed pipe cannot cost them; and a failed save still prints."""
    try:
        if out:
            report._save(out, more_files or {})
    except Exception:
        with suppress(OSError):
            show_result(report.to_dict(), report._summary, json=json)
        raise
    show_result(report.to_dict(), report._summary, json=json)
    if out:
        say(f"Report: {out / studies.PAGE}")
    if out and (line := report._last_line(out)):
        show([line], sys.stderr if json else sys.stdout)
