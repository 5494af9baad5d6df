"""Looking at the start of a text to tell what it is."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from anyorder.errors import DataError
from anyorder.files import documents, jsons
from anyorder.files.records import Form, Located
from anyorder.files.text import Text

_JSON_START = re.compile(r'\s*(?:\{\s*(?:["\'}]|$)|\[\s*(?:[{\["\]]|$))')
_REMARK = re.compile("#|//|```")


class Head:
    """A text's first lines, read no further than needed: a pipe may not have written more yet."""

    def __init__(self, text: Text) -> None:
        self._rest = iter(text)
        self._lines: list[str] = []

    def since(self, index: int, most: int) -> Iterator[str]:
        for at in range(index, index + most):
            self._lines += itertools.islice(self._rest, max(0, at + 1 - len(self._lines)))
            if at >= len(self._lines):
                return
            yield self._lines[at]

    def filled(self, index: int = 0) -> Iterator[tuple[int, str]]:
        return ((at, line) for at, line in enumerate(self.since(index, 10_000), index) if line.strip())


def _is_document(head: Head) -> bool:
    lines = (line for _, line in head.filled())
    if _REMARK.match(start := next(lines)):  # in JSON Lines that is a bad row, which can be skipped
        return False
    if not isinstance(first := jsons.record(start, ""), DataError):
        return documents.list_key(first) is not None
    # Indented, or else JSON Lines with a bad first line.
    opens = start.lstrip().startswith("[") or start.rstrip().endswith(("{", "[", ","))
    return opens or not next(lines, "").startswith("{")


def json_records(text: Text, head: Head) -> tuple[Form, Callable[[], Iterable[Located]]] | None:
    """None if the text is not JSON of any kind."""
    if not _JSON_START.match(next((line for _, line in head.filled() if not _REMARK.match(line)), "")):
        return None
    if not _is_document(head):
        return Form("jsonl"), lambda: jsons.parse_lines(text, text.name)
    if next(head.filled())[1].lstrip().startswith("["):
        return Form("json"), lambda: documents.stream_lists(text, text.name)
    document = documents.Document(text)
    return document.form, lambda: document
