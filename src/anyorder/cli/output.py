"""Data goes to standard output or a file. Everything else goes to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import BinaryIO, TextIO

from anyorder.files import atomic, jsons
from anyorder.models.bill import Bill
from anyorder.reports.progress import say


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


def show_bill(bill: Bill, *, json: bool) -> None:
    if json:
        sys.stdout.write(jsons.dumps(asdict(bill), indent=2))
        return
    print("Requests: {:,} to {:,}".format(*bill.requests))
    print("Prompt tokens: {:,} to {:,}".format(*bill.prompt_tokens))
    print(f"Generated tokens: at most {bill.reply_tokens:,}")
    say(
        "That is one request for each prompt, with nothing cached. llamacpp: and vllm: add small ones, to "
        "tokenise and to score single tokens. The model was asked nothing."
    )
