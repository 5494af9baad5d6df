"""The records of a JSON text that is too large to hold: in nested envelopes, on lines of any length."""

import itertools
import re
from collections.abc import Container, Iterator
from typing import Any

from anyorder.errors import DataError
from anyorder.files import jsons
from anyorder.files.documents import Document, Event, as_record, list_key
from anyorder.files.records import Located
from anyorder.files.text import MAX_RECORD, Text

_LARGE = 1 << 20  # characters


def is_large(text: Text) -> bool:
    """Whether it is JSON of over a megabyte, and no JSON Lines."""
    pieces = text.pieces()
    first = next((piece for piece in pieces if piece.strip()), "")
    if not re.match(r'[\s\[]*(\{\s*"|\{?\s*$)', first):
        return False
    if len(first) < _LARGE and not first.rstrip().endswith(("{", "[", ",")):
        return False
    return any(size >= _LARGE for size in itertools.accumulate(map(len, pieces), initial=len(first)))


def _opened(document: Document, first: Event, envelopes: Container[str], depth: int = 0) -> Iterator[Any]:
    """A value, or the error in it. Of a large envelope, the values in its lists."""
    if first[0] != "start_map" or depth >= jsons.MAX_DEPTH:
        yield document.checked(first, depth)
        return
    start, is_envelope = document.total, False
    members: list[tuple[str, Any]] = []
    lists: list[list[Any]] = []
    for key in document.names():
        first = next(document.events)
        if key not in envelopes or first[0] != "start_array":
            members.append((key, document.checked(first, depth + 1)))
            continue
        lists.append([])
        members.append((key, lists[-1]))
        for item in document.items():
            for inner in _opened(document, item, envelopes, depth + 2):
                lists[-1].append(inner)
                is_envelope |= document.total - start > (_LARGE if item[0] == "start_map" else MAX_RECORD)
                for held in lists if is_envelope else ():
                    yield from held
                    held.clear()
    if not is_envelope:
        values = itertools.chain((value for _, value in members), *lists)
        yield next((each for each in values if isinstance(each, DataError)), None) or _as_dict(members)


def _as_dict(members: list[tuple[str, Any]]) -> dict[str, Any] | DataError:
    try:
        return jsons.as_dict(members)
    except DataError as error:
        return error


def records(text: Text, envelopes: Container[str]) -> Iterator[Located]:
    """`envelopes` are the keys under which an object lists records. A small envelope comes whole."""
    document = Document(text)
    found = (
        (document.where, each) for first in document.starts() for each in _opened(document, first, envelopes)
    )
    start = list(itertools.islice(found, 2))
    if len(start) == 1 and (key := list_key(start[0][1])):  # it is large only by its white space or escapes
        start = [(text.name, each) for each in start[0][1][key]]
    for number, (where, value) in enumerate(itertools.chain(start, found), start=1):
        yield f"{where} (record {number})", as_record(value)
