"""Files of decisions."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from anyorder.choices import menus
from anyorder.choices.decisions import (
    DEFAULT_KEY,
    DEFAULT_QUESTION,
    Criterion,
    Decision,
    checked_rows,
    row_name,
)
from anyorder.choices.records import from_record, has_options, to_record
from anyorder.errors import DataError
from anyorder.files import atomic, jsons
from anyorder.files.records import Located, read_records
from anyorder.files.text import PathLike, source_name

T = TypeVar("T")


def _each(records: Iterable[Located], convert: Callable[[dict[str, Any]], T]) -> Iterator[T]:
    for where, record in records:
        try:
            yield convert(record)
        except DataError as error:
            raise DataError(f"{where}: {error.cause}", error.fix) from None


class Source:
    """A file's rows, streamed. A file can be gone through again; a pipe only once."""

    def __init__(
        self,
        path: PathLike,
        *,
        labels: menus.Labels | None = None,
        question: str | None = None,
        fields: Mapping[str, str] | None = None,
    ) -> None:
        name, columns = source_name(path), menus.Columns(fields or {})
        options = None if labels is None else menus.load_labels(labels)
        self.piped = path == "-" or Path(path).is_fifo() or Path(path).is_char_device()
        records = read_records(path)
        if (first := next(records, None)) is None:
            raise DataError(f"{name} holds no rows.", "give a file with one question on each line.")
        self._path = path
        self._held: Iterable[Located] | None = itertools.chain([first], records) if self.piped else None
        self._convert: Callable[[dict[str, Any]], Decision] = from_record
        self.is_menu = not has_options(first[1])
        if not self.is_menu:
            if options or question is not None or fields:
                raise DataError(
                    f"The rows of {name} have their own questions and options.",
                    "drop --labels, --question and --field, which are for texts that share one menu.",
                )
            return
        next(_each([first], columns.check))
        if options is None:
            # The menu is that of the whole file, however few rows are used.
            self._held = None if self._held is None else list(self._held)
            options = menus.menu_from(_each(self._records(), columns.label), name)
        criterion = Criterion(DEFAULT_KEY, DEFAULT_QUESTION if question is None else question, options)
        self._convert = lambda record: columns.decision(record, criterion)

    def _records(self) -> Iterable[Located]:
        return read_records(self._path) if self._held is None else self._held

    def __iter__(self) -> Iterator[Decision]:
        return _each(self._records(), self._convert)


def load_decisions(
    path: PathLike,
    *,
    labels: menus.Labels | None = None,
    question: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> list[Decision]:
    """Read anyorder's JSON Lines, ARC in either layout, or texts that share one menu (CSV or JSON Lines).

    That menu is `labels` (a list, `{id: description}` or a file), else the label column's distinct values.
    `fields` names the columns where they are unusual: `{"state": "body", "answer": "queue"}`.
    A bad row is an error that names its line.
    """
    return list(Source(path, labels=labels, question=question, fields=fields))


def write_decisions(decisions: Iterable[Decision], path: PathLike) -> None:
    """Write anyorder's JSON Lines. If that fails, a file already at `path` is left as it was."""
    with atomic.writing(path) as file:
        for decision in checked_rows(decisions):
            try:
                file.write(jsons.dumps(to_record(decision)))
            except (TypeError, ValueError) as error:
                raise DataError(
                    f"{row_name(decision)} cannot be written: {error}.",
                    "keep only JSON values in `meta`.",
                ) from error
