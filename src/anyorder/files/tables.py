"""Rows of text cells: from delimited text, and to records under a header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from anyorder.errors import DataError, brief
from anyorder.files.records import Located, ShortRecord
from anyorder.files.text import MAX_RECORD
from anyorder.formatting import counted

DELIMITERS = ",;\t|"
ONE_COLUMN = "\0"  # as a delimiter: text never holds it

Cells = tuple[str, list[str] | DataError]  # where a row stands, and its cells

_FORMULA = re.compile(r"('*)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")
_NUMBER = re.compile(r"-\d+(\.\d+)?")
_MOST_LABELS, _LONGEST_LABEL, _ROWS_FOR_A_LABEL = 1000, 100, 5
_QUOTE_FIX = 'put a cell that holds a quote mark in quotes, and double the mark: "a ""b"" c".'


def defused(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run. `restored` undoes it.

    A cell such as `'-1'` in someone else's file is a quotation, and must be read as it is. So where a later
    apostrophe could close ours, we write two.
    """
    if not (match := _FORMULA.match(text)) or _NUMBER.fullmatch(text):
        return text
    marks = len(match[1])
    return {0: "''", 1: ""}.get(marks, "'") + text if "'" in text[marks:] else f"'{text}"


def restored(cell: str) -> str:
    if not cell.startswith("'") or not (match := _FORMULA.match(cell)):
        return cell
    marks = len(match[1])
    return cell[{1: 0, 2: 2}.get(marks, 1) if "'" in cell[marks:] else 1 :]


def guess_splits(lines: Callable[[], Iterable[str]], delimiters: str = DELIMITERS) -> dict[str, list[str]]:
    """The first row's cells for each delimiter that splits it. The likeliest, which makes most, is first."""
    splits = {}
    for mark in delimiters:
        with suppress(csv.Error):
            splits[mark] = next(csv.reader(lines(), delimiter=mark, skipinitialspace=True), [])
    ranked = sorted(splits.items(), key=lambda split: -len(split[1]))
    whole = {ONE_COLUMN: splits.get(delimiters[0], [])}
    return {mark: cells for mark, cells in ranked if len(cells) > 1} or whole


class _Shape:
    """What the rows so far look like, to tell one cell's lines from rows that a stray quote joins."""

    def __init__(self, delimiter: str, *, spaced: bool) -> None:
        self._delimiter, self._width, self._count = delimiter, 0, 0
        # In prose a comma has a space after it, or is inside a number.
        in_prose = "" if spaced or delimiter == "\t" else r"(?!\s|\d{3}\b)"
        self._between_cells = re.compile(re.escape(delimiter) + in_prose)
        self._edges: dict[int, set[str]] = {0: set(), -1: set()}  # the first and last columns, if of labels

    def add(self, cells: list[str]) -> None:
        self._width, self._count = self._width or len(cells), self._count + 1
        for edge, seen in list(self._edges.items()) if cells else ():
            seen.add(cells[edge])
            if len(seen) > _MOST_LABELS or len(cells[edge]) > _LONGEST_LABEL:
                del self._edges[edge]

    def _lack_labels(self, lines: list[str]) -> bool:
        """Where a column keeps to a few values, two rows would have two of those."""
        for edge, seen in self._edges.items():
            cells = (line.split(self._delimiter)[edge].strip(' "\r\n') for line in lines)
            if self._count >= _ROWS_FOR_A_LABEL * len(seen) and sum(cell in seen for cell in cells) < 2:
                return True
        return False

    def are_rows(self, lines: list[str], cells: list[str]) -> bool:
        """Whether lines that quote marks join into `cells` would each be a row of the table without them."""
        fit = [
            self._width - 1 in (line.count(self._delimiter), len(self._between_cells.findall(line)))
            for line in lines
            if line.strip()
        ]
        has_cells = any(self._between_cells.search(cell) for cell in cells if "\n" in cell or "\r" in cell)
        return has_cells and fit[0] and fit[-1] and 2 * sum(fit) > len(fit) and not self._lack_labels(lines)


def delimited(
    lines: Iterable[str], delimiter: str, name: str, *, start: int, spaced: bool
) -> Iterator[Cells]:
    """`start` numbers the first line. In a `spaced` file a space follows every delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    held: list[str] = []  # the lines of the row at hand
    shape = _Shape(delimiter, spaced=spaced)

    def remembered() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    while True:
        first = start + reader.line_num
        where = f"{name}, line {first}"
        held.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            bad = DataError(f"not a valid table row ({error}).", _QUOTE_FIX)
            if "field limit" in str(error):
                cause = f"{where}: a cell of over {MAX_RECORD:,} characters."
                raise DataError(cause, "close its quote mark, or shorten it.") from None
            if len(held) > 1:  # there is no telling where the next row begins
                raise bad._within(where) from None
            # Tab-separated text often has no quoting at all.
            yield where, held[0].rstrip("\r\n").split("\t") if delimiter == "\t" else bad
            continue
        shape.add(cells)
        if len(held) > 1 and shape.are_rows(held, cells):
            last = first + len(held) - 1
            cause = f"a quote mark joins lines {first} to {last}, which each look like a row."
            fix = f"{_QUOTE_FIX} If they are one row, save the file as JSON or .xlsx."
            yield where, DataError(cause, fix)
        else:
            yield where, [restored(cell) for cell in cells]


def titles(cells: Sequence[str]) -> list[str]:
    """Trimmed, without the empty ones at the end."""
    names = [cell.strip("\ufeff").strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def check_header(header: Sequence[str], where: str) -> None:
    for title, count in Counter(filter(None, header)).items():
        if count > 1:
            raise DataError(f"{where}: duplicate column {brief(title)}.", "give each its own name.")


def field_names(header: Sequence[str]) -> list[str]:
    return [title or f"column_{number}" for number, title in enumerate(header, start=1)]


def under_header(rows: Iterable[Cells], header: Sequence[str], *, padded: bool = False) -> Iterator[Located]:
    """Empty rows and repeats of the header are skipped. With `padded`, a short row lacks no cell."""
    names = field_names(header)
    for where, cells in rows:
        if isinstance(cells, DataError):
            yield where, cells
        elif not "".join(cells).strip() or (header[0] in cells[0] and titles(cells) == list(header)):
            continue
        elif "".join(cells[len(header) :]).strip():
            yield where, misfit(counted(len(titles(cells)), "cell"), header)
        else:
            kind = ShortRecord if len(cells) < len(header) and not padded else dict
            yield where, kind(zip(names, cells + [""] * len(header), strict=False))


def misfit(cells: str, header: Sequence[str]) -> DataError:
    return DataError(
        f"{cells} under the {len(header)} columns {brief(list(header))}.",
        "give each row a cell for each column, and put quotes around a cell that holds the delimiter.",
    )
