"""Data goes to standard output or a file. Everything else goes to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from anyorder.files import atomic
from anyorder.reports.tables import printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def binary_output(path: str | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic.writing_bytes(path) as file:
            yield file


@contextmanager
def data_output(path: str | None) -> Iterator[TextIO]:
    if path is None or path == "-":
        yield sys.stdout
    else:
        with atomic.writing(path) as file:
            yield file
