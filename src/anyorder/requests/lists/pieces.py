"""Documents that are each a content block or a message. They are read as a text, with one on each line."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby, takewhile
from typing import Any

from anyorder.models.messages import text_of
from anyorder.requests.lists import cues
from anyorder.requests.lists.blocks import title_of
from anyorder.requests.lists.text import Item, TextList, excerpt, line_before
from anyorder.requests.ordering import CACHE_MARKER, without_marker

Piece = Mapping[str, Any]

_FILES = ("document", "search_result", "file", "input_file")
_NOUN = rf"(?:(?:retrieved|search)[ _])?(?:{cues.DOCUMENT})"
HEADING = re.compile(
    rf"[\s#*=-]*(?:\[(?=\d+\])|<{_NOUN}(?![a-z])|\[?(?:{_NOUN}|title)(?=:|[ _#\[]*\d+\W))", re.IGNORECASE
)
# These two are for a piece as JSON.
_LABEL = re.compile(
    rf"""
    "(?:title|text|content|data)":[ ]"(?:\\n|[ #*=-])*
    (?:\[|[\[<]?{_NOUN}(?:[ _#\[]*|[ ]\w+=\\?["']?))(\d+)(?![\w-]|\.\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOSING_LABEL = r"</[a-z_]+({})>"


def as_lines(pieces: Sequence[Piece]) -> str:
    return "\n".join(json.dumps(without_marker(each), ensure_ascii=False) for each in pieces)


def from_lines(text: str, before: Sequence[Piece]) -> list[Piece]:
    """A cache marker ends a prefix, so it keeps its place."""
    pairs = zip(text.split("\n"), before, strict=True)
    return [json.loads(line) | {key: old[key] for key in old.keys() & {CACHE_MARKER}} for line, old in pairs]


def _text(piece: Piece) -> str:
    source = piece.get("source")
    held = source.get("data") if isinstance(source, dict) and source.get("type") == "text" else None
    return str(held or piece.get("text") or text_of(piece.get("content")))


def _shape(piece: Piece) -> str:
    """What the documents of one list share. Empty for any other piece."""
    if piece.get("type") in _FILES:
        return "file"
    heading = piece.get("role") not in ("assistant", "tool") and HEADING.match(_text(piece))
    return f"{piece.get('role')} {heading[0].strip().lower()}" if heading else ""


def _lead(pieces: Sequence[Piece], at: int) -> str:
    text = _text(pieces[at - 1]) if at else ""
    return line_before(text, len(text))


def _is_passage(text: str) -> bool:
    return bool(text) and not (text.endswith((":", "?")) or cues.are_instructions([text]))


def runs_in(pieces: Sequence[Piece]) -> Iterator[range]:
    """Bare texts count where a line announces them as documents. The last is taken to be the question."""
    shapes = list(map(_shape, pieces))
    for at in range(1, len(pieces) - 2):
        lead = _lead(pieces, at)
        if lead.endswith(":") and cues.kind_led_to(lead) == "documents" and not any(shapes[at:]):
            texts = (_text(each) * (each.get("role") == pieces[at].get("role")) for each in pieces[at:-1])
            count = len(list(takewhile(_is_passage, texts)))
            shapes[at : at + count] = ["bare"] * count
    for shape, group in groupby(range(len(pieces)), shapes.__getitem__):
        if shape and len(run := list(group)) > 1:
            yield range(run[0], run[-1] + 1)


def _item(piece: Piece, line: str, start: int, *, has_label: bool) -> Item:
    label = _LABEL.search(line) if has_label else None
    file = piece.get("file") or piece
    title = piece.get("title") or file.get("filename") or ""
    if not label:
        name = title or title_of(_text(piece)) or f"file {len(line)}"
        return Item(start, start + len(line), excerpt(str(name)))
    places = (label, *re.compile(_CLOSING_LABEL.format(label[1])).finditer(line, label.end()))
    name = title_of(re.sub(rf"^\W*[A-Za-z _]*\W*{label[1]}\W+", "", _text(piece))) or str(title)
    return Item(start, start + len(line), name, label[1], tuple(start + each.start(1) for each in places))


def list_of(pieces: Sequence[Piece], run: range) -> TextList:
    own = pieces[run.start : run.stop]
    lines, texts, lead = as_lines(own).split("\n"), list(map(_text, own)), _lead(pieces, run.start)
    has_label = len({label[1] for label in map(_LABEL.search, lines) if label}) == len(lines)
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    items = tuple(_item(*each, has_label=has_label) for each in zip(own, lines, starts, strict=False))
    after = "".join(map(_text, pieces[run.stop : run.stop + 1]))[:300]
    bodies = [re.sub(r"^\W*[A-Za-z _]*\W*\d+[\]:>]+", "", text) for text in texts]
    runs_on = cues.run_on(bodies, are_named=run[0] > 0 or not has_label)
    return TextList(
        "messages" if "role" in own[0] else "content blocks",
        "other" if runs_on or cues.is_sequence(lead, after) else "documents",
        items,
        lead,
        has_clear_end=run.stop < len(pieces) or own[-1].get("type") in _FILES or "?" not in texts[-1],
    )
