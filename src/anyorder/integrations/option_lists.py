"""Finding the lettered options in a prompt that another tool has written, so that they can be exchanged."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

Span = tuple[int, int]
_HEADING = re.compile(r"^[ \t]*(?:answer )?(?:options|choices):", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class OptionList:
    """A prompt, cut at its options. `between` is the text before each of them, and then after the last."""

    between: tuple[str, ...]
    options: tuple[str, ...]

    def filled(self, options: Sequence[str]) -> str:
        return "".join(map(str.__add__, self.between, (*options, "")))


def _marker(label: str) -> str:
    return rf"(?<![\w(\[])[(\[]?{re.escape(label)}(?:[)\]][.:]?|[.:\uff0e\uff1a\u3001])[ \t]*"


def _spans(
    text: str, start: int, labels: Sequence[str], known: Collection[str] | None
) -> Iterator[list[Span]]:
    """Every way to read an option from `start`, and then one for each of `labels`.

    An option is one of the `known` texts, the longest first. With none given, it is the rest of its line.
    """
    if known is None:
        candidates, gap = [text[start:].partition("\n")[0].rstrip()], r"[ \t]*\n\s*"
    else:
        starting_here = (each for each in known if text.startswith(each, start))
        candidates, gap = sorted(starting_here, key=len, reverse=True), r"[\s,;]*"
    for end in (start + len(candidate) for candidate in candidates if candidate):
        if not labels:
            if _is_whole(text, start, end):
                yield [(start, end)]
        elif following := re.compile(gap + _marker(labels[0])).match(text, end):
            for rest in _spans(text, following.end(), labels[1:], known):
                yield [(start, end), *rest]


def _is_whole(text: str, start: int, end: int) -> bool:
    """No label ends the last option. It must end a word, and its line too if only its label opens that."""
    has_own_line = len(text[:start].rpartition("\n")[2].split()) <= 1
    after = text[end:].partition("\n")[0]
    return not (after if has_own_line else after[:1]).strip()


def _opens_a_line(text: str, position: int) -> bool:
    return not text[:position].rpartition("\n")[2].strip()


def find_options(text: str, labels: Sequence[str], known: Collection[str]) -> OptionList | None:
    """The one list in `text` with these labels, or None if there is none or more than one.

    `known` are the texts of the record that the prompt was made from. Where the options are among them, they
    may span lines or share one. Otherwise each must be a line of its own.
    """
    markers = list(re.finditer(_marker(labels[0]), text))
    on_own_line = [marker for marker in markers if _opens_a_line(text, marker.start())]
    for starts, texts in ((markers, known), (on_own_line, None)):
        readings = (next(_spans(text, marker.end(), labels[1:], texts), None) for marker in starts)
        lists = [spans for spans in readings if spans]
        if len(lists) > 1:
            return None
        if lists:
            edges = [0, *(edge for span in lists[0] for edge in span), len(text)]
            pieces = [text[start:end] for start, end in itertools.pairwise(edges)]
            return OptionList(tuple(pieces[::2]), tuple(pieces[1::2]))
    return None


def seems_to_list_options(text: str) -> bool:
    """Options A and B anywhere; (a) and (b); lines that open with a and b, or 1 and 2; or a heading."""
    return bool(
        all(re.search(_marker(label), text) for label in "AB")
        or any(all(f"({label}) " in text for label in labels) for labels in ("ab", "12"))
        or any(all(_line_opens_with(label, text) for label in labels) for labels in ("AB", "ab", "12"))
        or _HEADING.search(text)
    )


def _line_opens_with(label: str, text: str) -> bool:
    return bool(re.search(rf"^[ \t]*(?:{_marker(label)}|{label} - )", text, re.MULTILINE))
