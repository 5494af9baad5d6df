"""A record's other fields, once its options have moved. What names a position follows it, or is refused."""

import re
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, Literal

from anyorder import orders
from anyorder.choices.constraints.languages import narrow
from anyorder.choices.constraints.phrases import ALONE, BEFORE_A_THINGS_LETTER, as_letter
from anyorder.choices.datasets import answers, inline
from anyorder.choices.datasets.other_fields import is_metadata
from anyorder.choices.datasets.shapes import OptionList, are_positions
from anyorder.errors import DataError, brief
from anyorder.files.fields import snake_case
from anyorder.files.records import Record
from anyorder.orders import Order

# Names of fields, in snake case.
_OF_AN_OPTION = re.compile(
    r"(?!is_|has_|num_|n_)(?:.*_)?(?:answer|ans|correct|gold|truth|gt|label|target|key|solution|reference"
    r"|expected|completion|output|response|pred|prediction|predicted|guess|choice|option|chosen|rejected"
    r"|wrong|incorrect|distractor|picked|selected)s?"
    r"(?:_(?:id|idx|index|num|number|letter|pos|position|text))?"
)
_OF_A_GUESS = re.compile("pred|model|guess|response|output|rejected|student|user")
_OF_THE_ROW = re.compile(
    r"(?:.*_)?(?:id|n|no|nr|number|index|grade|level|difficulty|points|marks|weight|year|section|part|chapter"
    r"|unit|version|form|set|split|group|class|category|type|subject|topic|tag|keyword|source|url|title|language)s?"
)
_FOR_EACH_OPTION = re.compile(
    "option|choice|answer|score|prob|logit|likelihood|vote|count|label|target|correct|feedback|explanation"
    "|rationale|reason|one.?hot"
)
_COLUMN_MARK = re.compile(r"(?<![^\W_])[A-Za-z](?![^\W_])|(?<=[a-z])[A-Z]$|\d+")

_LETTER = re.compile(ALONE.format(r"(?<![\u00b0-])(?<!\w[.'\u2019])[A-Za-z](?![.'\u2019-]\w)"))
_BEFORE_A_LABEL = re.compile(
    r"(?i)(?:(?:answer|\bans\b\.?|option|choice)s?(?: is| was| are)?[\s:*\"'\u2018\u201c(\[>]*|\\boxed\{)$"
)
_AFTER_A_LABEL = re.compile(r" (?:is|are) (?:the |not )?(?:correct|incorrect|right|wrong|best|true|false)\b")
_NEXT_IN_A_LIST = re.compile(r"\)?(?:,|,? and|,? or) \(?")
_ARTICLE = re.compile(r"A (?!(?:is|and|or|was)\b)\w")
_BY_PLACE = re.compile(
    r"(?i)\b(?:(?:first|second|third|fourth|fifth|last) (?:option|choice|answer|one is)"
    r"|(?:option|choice) [(#]?\d)"
)
# Of reasons, or of the options?
_ENUMERATION = re.compile(r"\(a\) (?!is |and |or )\w.{0,500}\(b\) (?!is )\w", re.DOTALL)
_DECORATION = 20  # characters round an option, such as "Option (A)"
_NUMBERS = re.compile(r"-?\d[\d.e-]*")


@lru_cache(maxsize=1024)
def _named_for(path: str) -> Literal["option", "row"] | None:
    """Whether the name is that of a field which holds an option, or of one which describes the row."""
    name = snake_case(path.rpartition(".")[2])
    if is_metadata(path):
        return "row"
    return "option" if _OF_AN_OPTION.fullmatch(name) else "row" if _OF_THE_ROW.fullmatch(name) else None


@lru_cache(maxsize=64)
def _column_families(keys: tuple[str, ...]) -> list[list[str]]:
    """Those with a column for each option, such as `feedback_a` to `feedback_d`."""
    families: dict[tuple[str, str], dict[str, str]] = {}
    for key in keys:
        for mark in () if is_metadata(key) else _COLUMN_MARK.finditer(key):
            families.setdefault((key[: mark.start()], key[mark.end() :]), {})[mark[0]] = key
    found = []
    for family in families.values():
        marks = sorted(family, key=lambda mark: (len(mark), mark))
        if (marks[0].isalpha() or _FOR_EACH_OPTION.search(family[marks[0]].lower())) and are_positions(marks):
            found.append([family[mark] for mark in marks])
    return found


@dataclass(frozen=True)
class Reordering:
    """`options` are as they stood, `right` is the answer's old position, and `asked` the question."""

    options: OptionList
    order: Order
    texts: list[str]  # in the new order
    right: int | None
    asked: str

    def fields(self, record: Record, keys: list[str]) -> Record:
        moved = {
            names[new]: names[old]
            for names in _column_families(tuple(keys))
            if len(names) >= len(self.order)
            for new, old in enumerate(self.order)
        }
        return {key: self._value(key, record[moved.get(key, key)]) for key in keys}

    def _value(self, path: str, value: Any) -> Any:
        if (named := _named_for(path)) == "row":
            return value
        if isinstance(value, dict):
            inner = {f"{path}.{key}": each for key, each in value.items()}
            new = inner | self.fields(inner, list(inner))
            return dict(zip(value, new.values(), strict=True))
        if isinstance(value, list):
            return self._list(path, value)
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return value
        # A text that is longer than every option is none of them.
        is_prose = isinstance(value, str) and len(value) > _DECORATION + max(map(len, self.options.texts))
        fits = {} if is_prose else answers.fits(value, self.options, None)
        if named == "option" and fits:
            return self._option(path, value, fits)
        if _FOR_EACH_OPTION.search(path.lower()) and self._is_list_in_a_cell(value):
            raise _stale(path, value)
        # A field of another name that could be the answer, or a second copy of it.
        could_be = fits.values() if self.right is None else [fits.get("letter")]
        if "text" not in fits and any(at is not None and self.right in (None, at) for at in could_be):
            raise _stale(path, value)
        return self._prose(path, value) if isinstance(value, str) and not fits else value

    def _is_list_in_a_cell(self, value: Any) -> bool:
        """Of a number for each option, such as "[1, 0, 0]"."""
        rest, count = _NUMBERS.subn("", str(value)[:1000])
        return count == len(self.order) and not rest.strip("[](),;| ")

    def _list(self, path: str, items: list[Any]) -> list[Any]:
        """One with an item for each option moves with them. A chat's turns are no such items."""
        is_chat = any(isinstance(item, dict) and item.keys() & {"role", "from"} for item in items)
        if are_positions([str(item) for item in items]) and len(items) == len(self.order):
            return items
        if len(items) != len(self.order) or is_chat or all(as_letter(str(item)) for item in items):
            return [self._value(path, item) for item in items]
        if not _FOR_EACH_OPTION.search(path.lower()):  # it may be as long by chance
            raise _stale(path, items)
        moved = orders.apply(self.order, items)
        return [self._prose(path, item) if isinstance(item, str) else item for item in moved]

    def _option(self, path: str, value: Any, fits: answers.Fits) -> Any:
        """A number shows its base only by naming the right option, which a model's guess need not do."""
        if "from0" in fits or "from1" in fits or len(set(fits.values())) > 1:
            is_guess = _OF_A_GUESS.search(path.lower())
            fits = {reading: at for reading, at in fits.items() if at == self.right and not is_guess}
        if not fits or (len(fits) > 1 and "text" in fits):
            raise _stale(path, value)
        reading, old = next(iter(fits.items()))
        return answers.rewritten(value, reading, old, self.options, self.order, self.texts)

    def _prose(self, path: str, text: str) -> str:
        """With each label rewritten. One letter that may or may not be a label makes all of it unsafe."""
        plain, pieces, end = narrow(text), list(text), -1
        if (
            _BY_PLACE.search(plain)
            or _ENUMERATION.search(plain)
            or inline.repeat_of(self.options.texts, text)
        ):
            raise _stale(path, text)
        for letter in _LETTER.finditer(plain):
            old = ascii_uppercase.index(letter[0].upper())
            if old >= len(self.order):
                continue
            goes_on = end >= 0 and _NEXT_IN_A_LIST.fullmatch(plain, end, letter.start())
            heads_its_text = plain.startswith(
                (f". {self.options.texts[old]}", f") {self.options.texts[old]}"), letter.end()
            )
            is_label = goes_on or heads_its_text or _is_label(letter)
            is_in_the_row = re.search(ALONE.format(letter[0]), self.asked)
            if is_label and not (is_in_the_row and letter[0] not in "Aa"):
                shift = self.order.index(old) - old
                pieces[letter.start()], end = chr(ord(text[letter.start()]) + shift), letter.end()
            elif is_label or (not is_in_the_row and _may_be_label(letter)):
                raise _stale(path, text)
        return "".join(pieces)


def _is_label(letter: re.Match[str]) -> bool:
    before, after = letter.string[max(0, letter.start() - 30) : letter.start()], letter.string[letter.end() :]
    if re.search(r"(?<!\w)[(\[]$", before) and after.startswith((")", "]")):
        return True
    if letter[0].islower():
        return bool(_BEFORE_A_LABEL.search(before)) and not re.match(r" \w", after)
    is_article = _ARTICLE.match(letter.string, letter.start()) and before.rstrip().endswith(":")
    return not is_article and bool(_BEFORE_A_LABEL.search(before) or _AFTER_A_LABEL.match(after))


def _may_be_label(letter: re.Match[str]) -> bool:
    """A capital that is neither the word that opens a sentence, nor a vitamin's."""
    before = letter.string[max(0, letter.start() - 30) : letter.start()]
    is_article = _ARTICLE.match(letter.string, letter.start()) and not re.search(r"[\w,] $", before)
    return (
        letter[0].isupper() and letter[0] != "I" and not (is_article or BEFORE_A_THINGS_LETTER.search(before))
    )


def _stale(path: str, value: Any) -> DataError:
    return DataError(
        f"The field {path!r} ({brief(value)}) may name options by position, and cannot be rewritten safely.",
        f"write --format jsonl. Or, to keep the field as it is, call it 'meta_{path.split('.')[0]}'.",
    )
