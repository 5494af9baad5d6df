"""Which option a few words of a reply name: by its label, by its text, or by both."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

DECORATION = " \t*_`#>$\"'\u201c\u201d\u2018\u2019()[]{}<>.,:;!\u3002\u3001\uff08\uff09\u3010\u3011"
NOUN = "(?:option|choice|letter|number|answer|assistant|response|output)"  # as in "Option B"
_EMPHASIS = " \t*`\"'."  # the decorations that are unlikely to be part of an option's text
_LATEX = re.compile(r"\\(?:text(?:bf)?|mathrm|mathbf|boxed)\b|\\[()\[\]]")
_LABEL = re.compile(rf"[\W_]*(?:{NOUN}\b[\W_]*)?(?P<label>[^\W_]+)(?P<rest>.*)", re.IGNORECASE)
_SECOND_LABEL = re.compile(
    rf"(?>[\W_]*?(?:[,/&|+<>=]|\b(?:or|and)\b))[\W_]*(?:(?:maybe|perhaps|possibly|{NOUN})[\W_]*)*([^\W_]+)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")
_RUNS_ON = re.compile(r"[-.,'\u2019]\w")  # as in "3.5" or "B-cell"
_LEADING_DASH = re.compile(r"^[-\u2013\u2014] ")
_CLAUSE_END = re.compile(r"[*_`\"')\]]*(?:[.,;:!](?!\w)|\s+[-(\u2013\u2014]|\s+because\b|\s*$)")


@lru_cache(maxsize=1024)
def _plain(text: str) -> str:
    return " ".join(text.strip(DECORATION).casefold().split())


class OptionNames:
    """For one listing: its labels, and the options' texts, both by position."""

    def __init__(self, labels: Sequence[str], texts: Sequence[str]) -> None:
        self.labels = list(labels)
        self.texts = [text.strip() for text in texts]
        self._folded_labels = [label.casefold() for label in labels]
        self._plain_texts = [_plain(text) for text in texts]

    def label(self, value: str) -> int | None:
        """`value` is a label, in any case or width, with nothing but decoration round it."""
        plain = _plain(unicodedata.normalize("NFKC", value))
        return self._folded_labels.index(plain) if plain in self._folded_labels else None

    def exactly(self, value: str) -> int | None:
        """`value` is a label or an option's text, with nothing but decoration round it."""
        value = _LATEX.sub("", value).strip()
        for text in (value, value.strip(_EMPHASIS)):
            if text in self.texts and text not in self.labels:
                return self.texts.index(text)
        if (position := self.label(value)) is not None:
            return position
        plain = _plain(value)
        return self._only([k for k, text in enumerate(self._plain_texts) if plain and text == plain])

    def label_at_start(self, value: str) -> tuple[int, str] | None:
        """The position of the label that `value` opens with, and the text after it."""
        match = _LABEL.match(value)
        if not match or (position := self.label(match["label"])) is None:
            return None
        return position, match["rest"]

    def opening(self, value: str) -> tuple[int, str] | None:
        """The option that `value` opens with, and the text after it. No other option may follow at once."""
        value = _LATEX.sub("", value)
        if (position := self.exactly(value)) is not None:
            return position, ""
        labelled = self.label_at_start(value)
        if labelled:
            named, rest = self._text_at_start(labelled[1])
            if named:
                return (labelled[0], rest) if labelled[0] in named else None
        named, rest = self._text_at_start(value)
        if named and not (labelled and self._plain_texts[named[0]] in self._folded_labels):
            position = self._only(named)
            return None if position is None or self._text_at_start(rest)[0] else (position, rest)
        if not labelled or self.names_another(labelled[1]) or _RUNS_ON.match(labelled[1]):
            return None
        return labelled

    def names_another(self, rest: str) -> bool:
        """Whether the text after a label goes on with another, as in "A or B" and "a; c"."""
        if (second := _SECOND_LABEL.match(rest)) and second[1] in self.labels and second[1] != "I":
            return True
        words = _WORD.findall(rest.casefold())
        return bool(words) and set(words) <= {*self._folded_labels, "and", "or"}

    def whole_line(self, line: str) -> int | None:
        """A label, an option's text, or a label with its own text."""
        if (position := self.exactly(line)) is not None:
            return position
        if labelled := self.label_at_start(line):
            position, rest = labelled
            if not rest.strip(DECORATION) or position in self._text_at_start(rest)[0]:
                return position
        return None

    def _text_at_start(self, value: str) -> tuple[list[int], str]:
        """The longest option that `value` opens with as a clause of its own, and the text after it.

        Several options can match, where they differ only in case or decoration.
        """
        spaced = _LEADING_DASH.sub("", " ".join(value.split()).lstrip(DECORATION))
        folded = spaced.casefold()
        opening = [
            text
            for text in self._plain_texts
            if text and folded.startswith(text) and _CLAUSE_END.match(folded, len(text))
        ]
        longest = max(opening, key=len, default=None)
        positions = [k for k, text in enumerate(self._plain_texts) if text == longest]
        return positions, spaced[len(longest or "") :]

    def _only(self, positions: list[int]) -> int | None:
        """Options with the very same text count as one."""
        return positions[0] if len({self.texts[k] for k in positions}) == 1 else None
