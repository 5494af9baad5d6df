"""Files of decisions."""

from collections.abc import Iterable, Iterator

from anyorder.choices.decisions import Decision
from anyorder.choices.records import from_record, to_record
from anyorder.errors import DataError, brief
from anyorder.files import atomic, jsons
from anyorder.files.text import PathLike, read_lines, source_name


def iter_decisions(path: PathLike) -> Iterator[Decision]:
    empty = True
    for where, record in jsons.parse_lines(read_lines(path), source_name(path)):
        try:
            decision = from_record(record)
        except DataError as error:
            raise DataError(f"{where}: {error.cause}", error.fix) from None
        empty = False
        yield decision
    if empty:
        raise DataError(f"{source_name(path)} holds no rows.", "give a file with one question on each line.")


def load_decisions(path: PathLike) -> list[Decision]:
    """Read anyorder's JSON Lines, or ARC in either layout. A bad row is an error that names its line."""
    return list(iter_decisions(path))


def write_decisions(decisions: Iterable[Decision], path: PathLike) -> None:
    """Write anyorder's JSON Lines. If that fails, a file already at `path` is left as it was."""
    with atomic.writing(path) as file:
        for decision in decisions:
            try:
                file.write(jsons.dumps(to_record(decision)))
            except (TypeError, ValueError) as error:
                raise DataError(
                    f"Row {brief(decision.id)} cannot be written: {error}.",
                    "keep only JSON values in `meta`.",
                ) from error
