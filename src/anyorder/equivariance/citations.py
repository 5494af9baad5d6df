"""Text that names an element by its position, as in "Paris [2]" or "Passage 2 says so"."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from anyorder.equivariance.values import containers, frames, records
from anyorder.equivariance.values.containers import Ints

_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_PASSAGE = "passage|document|snippet|excerpt|chunk"
_NOUN = (
    f"(?i:{_PASSAGE}|doc|source|context|reference|candidate|response|image"
    "|documento|dokument|quelle|abschnitt|fuente|fonte|pasaje|extrait|bron|документе?|источнике?)|Answer"
)
_RANGE = re.compile(r"(\d+)\s*[-\u2013]\s*(\d+)")
_NUMBER = r"\d{1,4}(?![.,]?\d|[A-Za-z%])"
_NUMBERS = rf"{_NUMBER}(?:\s*(?:, and|and|[-\u2013,;&\u3001\uff0c])\s*{_NUMBER})*"
# Each form has one group, which holds the positions.
_CITATION = re.compile(
    "|".join(
        [
            r"```.*?```|`[^`\n]*`",  # code, whose brackets are no citations
            rf"[\[\u3010\uff3b][\^#]?(?:[^\W\d]+[ #:.]*)?({_NUMBERS})(?=[\]\u3011\uff3d\u2020]).",
            rf"<(?:cite|sup|ref)>({_NUMBERS})<",
            rf"\b(?:(?:{_NOUN})s |(?i:sources?|citations?|references?): )({_NUMBERS})",
            rf" \(({_NUMBERS})\)(?=[.,;]|\s*$)|(?<![\w&])#({_NUMBER})",
            rf"(?:\b(?:{_NOUN})|文档|文書|段落|来源|资料)[ _#]*({_NUMBER})",
            rf"\[([A-Z])\]|\b(?:{_NOUN}) ([A-HJ-Z])\b",
            rf"\b((?i:{'|'.join(_ORDINALS)})) (?:{_PASSAGE})\b",
        ]
    ),
    re.DOTALL,
)
_NUMBERED = re.compile(r"\W*(?:\w+ )?(?:\d{1,3}|[A-Z])[\]):.]\s")
_CONTEXT = 12  # characters before a citation, which show that it was quoted


def _with_texts(value: Any, change: Callable[[str], str], depth: int = records.DEPTH) -> Any:
    """The value itself, if none of its texts changes."""
    if isinstance(value, str):
        return value if (changed := change(value)) == value else changed
    if not depth:
        return value
    old = dict(enumerate(value)) if isinstance(value, list) else records.fields(value)
    new = {key: _with_texts(inner, change, depth - 1) for key, inner in old.items()}
    if all(new[key] is old[key] for key in old):
        return value
    if not isinstance(value, Mapping | list | tuple):
        return records.with_fields(value, new)
    return containers.like(value, new.items() if isinstance(value, Mapping) else new.values())


def _texts(value: Any) -> list[str]:
    texts: list[str] = []

    def noted(text: str) -> str:
        texts.append(text)
        return text

    _with_texts(value, noted)
    return texts


def _ordinal(position: int, like: str) -> str:
    number = position + 1
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    word = _ORDINALS[position] if position < len(_ORDINALS) else f"{number}{ending}"
    return word.capitalize() if like.istitle() else word


class Citations:
    """Of `n` elements, which `inputs` hold."""

    def __init__(self, inputs: Sequence[Any], n: int) -> None:
        self._inputs, self._n = inputs, n

    @cached_property
    def _sources(self) -> list[str]:
        """The elements' own texts and names."""
        parts = []
        for value in self._inputs:
            is_shaped = containers.is_shaped(value) or frames.is_frame(value)
            parts += [containers.ids(value, 0), containers.leaves(value) if is_shaped else value]
            if isinstance(value, list | tuple):
                parts += [getattr(element, "__dict__", None) for element in value]
        return _texts(parts)

    def _is_quoted(self, found: re.Match[str]) -> bool:
        """A passage's footnote, or an element's own name such as "doc2", is no position."""
        name = found[0].strip("[]")
        if found.string in self._sources or (name[0].isalpha() and name in self._sources):
            return True
        before = found.string[: found.start()][-_CONTEXT:]
        quote = before + found[0] if before.strip() else found.string[: found.end() + _CONTEXT]
        return quote.strip() != found[0] and any(quote in source for source in self._sources)

    def _is_in_range(self, cited: str) -> bool:
        if cited[0].isdigit():
            return any(int(number) <= self._n for number in re.findall(r"\d+", cited))
        return (ord(cited) - ord("A") if len(cited) == 1 else _ORDINALS.index(cited.lower())) < self._n

    def first_in(self, value: Any) -> str | None:
        """None too where the elements begin with numbers of their own, which move with them."""
        for found in (each for text in _texts(value) for each in _CITATION.finditer(text)):
            if found.lastindex and self._is_in_range(found[found.lastindex]) and not self._is_quoted(found):
                numbered = {each[0] for each in map(_NUMBERED.match, self._sources) if each}
                return found[0] if len(numbered) < self._n else None
        return None

    def _moved(self, cited: str, style: str, now: Ints) -> str:
        start = style.removeprefix("from ")
        if cited.lower() in _ORDINALS and self._is_in_range(cited):
            return _ordinal(now[_ORDINALS.index(cited.lower())], cited)
        if start == "A" and cited.isalpha() and self._is_in_range(cited):
            return chr(ord("A") + now[ord(cited) - ord("A")])
        if not (start.isdigit() and cited[0].isdigit()):
            return cited
        moved = {old + int(start): new + int(start) for old, new in enumerate(now.tolist())}

        def spelled_out(span: re.Match[str]) -> str:
            low, high = int(span[1]), int(span[2])
            return ", ".join(map(str, range(low, high + 1))) if low < high and high in moved else span[0]

        # Sorted, so that two replies which cite the same elements agree.
        cited = _RANGE.sub(spelled_out, cited)
        numbers = [int(number) for number in re.findall(r"\d+", cited)]
        if not moved.keys() & numbers:
            return cited
        renumbered = iter(sorted(moved.get(number, number) for number in numbers))
        return re.sub(r"\d+", lambda _: str(next(renumbered)), cited)

    def renumbered(self, value: Any, style: str, now: Ints) -> Any:
        """Each cited position `p` becomes `now[p]`. A number that no element has stays."""

        def changed(found: re.Match[str]) -> str:
            if not found.lastindex or self._is_quoted(found):
                return found[0]
            (start, end), text = found.span(found.lastindex), found.string
            return (
                text[found.start() : start]
                + self._moved(text[start:end], style, now)
                + text[end : found.end()]
            )

        return _with_texts(value, lambda text: _CITATION.sub(changed, text))
