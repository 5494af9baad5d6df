"""What the value in an answer field means. Where a row leaves that open, the whole file has to settle it."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from anyorder.choices.constraints.languages import narrow
from anyorder.choices.datasets.field_map import FieldMap, shape_option
from anyorder.choices.datasets.menus import NO_CLASS
from anyorder.choices.datasets.shapes import OptionList, several_right
from anyorder.choices.datasets.values import as_name, as_text, as_truth
from anyorder.errors import DataError, brief, option
from anyorder.files import cell_lists
from anyorder.files.fields import field_option, is_blank, snake_case
from anyorder.files.names import is_placeholder, name_key
from anyorder.files.records import AmbiguousFile, Record
from anyorder.orders import Order

# In order of preference, where several fit a whole file alike.
READINGS = {
    "id": "an option's id",
    "letter": "a letter",
    "text": "an option's text",
    "from0": "a number from 0",
    "from1": "a number from 1",
}
_BASES = {"from0": 0, "from1": 1}
_LETTER = re.compile(
    r"(\s*+(?:option|choice|answer)?\s*+[(\[]?)([a-z])([)\]]?\.?\s*)", re.IGNORECASE | re.ASCII
)
_NUMBER = re.compile(r"\s*(\d{1,9})(?:[.,]0+)?\s*", re.ASCII)
_SEVERAL = re.compile(r"\s*[,;|/&\u3001]\s*| and |(?<=[A-J]) ?(?=[A-J])")

Fits = dict[str, int]  # each reading that makes sense of a value, and the position that it gives


def _index(wanted: str, among: Sequence[str]) -> int | None:
    """Letter case, spaces and Unicode form are forgiven, unless they tell two options apart."""
    if wanted in among:
        return among.index(wanted)
    folded = name_key(wanted)
    alike = [text for text in among if text and name_key(text) == folded]
    return among.index(alike[0]) if len(set(alike)) == 1 else None


def _column_named(text: str, options: OptionList) -> int | None:
    """A column's letter alone is read as a letter."""
    is_a_name = len(text) > 2 and options.columns
    return _index(snake_case(text), list(map(snake_case, options.columns))) if is_a_name else None


def _by_id(text: str, options: OptionList) -> int | None:
    if options.ids and (position := _index(text, options.ids)) is not None:
        return position
    return None if (column := _column_named(text, options)) is None else _as_read(column, options)


def _as_read(index: int, options: OptionList) -> int:
    """A number counts the options as the file lists them, though their labels put them in another order."""
    return options.as_written[index] if 0 <= index < len(options.as_written) else index


def _has_letters_in_texts(options: OptionList) -> bool:
    return bool(options.prefixes and options.ids and options.ids[0].isalpha())


def fits(value: Any, options: OptionList, convention: str | None) -> Fits:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, list | dict) or not (text := as_name(value)):
        return {}
    if convention == "id" and text in options.ids:
        return {"id": options.ids.index(text)}
    meanings = {"id": _by_id(text, options), "text": _index(text, options.texts)}
    if letter := _LETTER.fullmatch(narrow(text)):
        labelled_so = _index(letter[2], options.ids)
        meanings["letter"] = (
            labelled_so if _has_letters_in_texts(options) else ord(letter[2].upper()) - ord("A")
        )
        if meanings["id"] is None and meanings["text"] is None:
            meanings["id"] = labelled_so  # "(B)" is the option labelled B, wherever that stands
    elif number := _NUMBER.fullmatch(text):
        meanings |= {name: _as_read(int(number[1]) - base, options) for name, base in _BASES.items()}
    if meanings["text"] is None and options.prefixes:
        labelled = [prefix + rest for prefix, rest in zip(options.prefixes, options.texts, strict=True)]
        meanings["text"] = _index(text, labelled)
    if meanings["text"] is None and isinstance(value, float):
        meanings["text"] = _index(as_text(value), options.texts)
    valid = {name: at for name, at in meanings.items() if at is not None and 0 <= at < len(options.texts)}
    if convention in _BASES and _NUMBER.fullmatch(text):
        return {name: position for name, position in valid.items() if name == convention}
    if convention == "id":  # an option without an id has its text for one
        if (at := valid.get("id", valid.get("text"))) is None:
            return {}
        if not (options.ids and options.ids[at]):
            return {"text": at}
        return {"id": at} if "id" in valid else {}
    if options.columns and options.labels_stay and "letter" in valid:
        valid.pop("id", None)  # a column's letter proves nothing against an option that is a letter
    return valid


def _no_fit(value: Any, options: OptionList, convention: str | None) -> DataError:
    pieces = value if isinstance(value, list) else _SEVERAL.split(value) if isinstance(value, str) else []
    if len(pieces) > 1 and all(fits(piece, options, None) for piece in pieces):
        return several_right(f"The answer {brief(value)} names {len(pieces)} options.")
    expected = READINGS.get(convention or "", "an option's id, letter, number or text")
    shown = [name or text for name, text in zip(options.ids or options.texts, options.texts, strict=True)]
    return DataError(
        f"The answer {brief(value)} is not {expected}, among the {len(shown)} options {brief(shown, 100)}.",
        "name one right option, or leave the answer empty.",
    )


def _agreed(value: Any, meanings: Fits, whole_file: Callable[[], set[str]]) -> Fits:
    """The readings to go by, which all give one position. A number's base always takes the whole file."""
    if meanings.keys().isdisjoint(_BASES) and len(set(meanings.values())) == 1:
        return meanings
    names = [name for name in READINGS if name in meanings]
    usable = [name for name in names if name in whole_file()]
    if usable and (usable[0] == "id" or len({meanings[name] for name in usable}) == 1):
        return {usable[0]: meanings[usable[0]]}
    why = "no row of the file settles it" if usable else "no one reading fits every row of the file"
    names = usable or names
    raise AmbiguousFile(
        f"The answer {brief(value)} could be {' or '.join(READINGS[name] for name in names)}, and {why}.",
        f"say which: {' or '.join(option('answers', name) for name in names)}.",
    )


def _of_first_field(
    value: Any,
    options: OptionList,
    convention: str | None,
    forced: str | None,
    whole_file: Callable[[], set[str]],
) -> Fits:
    meanings = fits(value, options, forced or convention)
    if forced and forced != "id":
        meanings = {forced: meanings[forced]} if forced in meanings else {}
    if not meanings and not _is_no_answer(value):
        raise _no_fit(value, options, forced or convention)
    if not meanings or (len(meanings) == 1 and (forced or convention in READINGS)):
        return meanings
    if convention == "usually0" and type(value) is int and "from0" in whole_file():
        return _agreed(value, meanings, lambda: {"from0"})
    return _agreed(value, meanings, whole_file)


def _of_later_field(key: str, value: Any, options: OptionList, convention: str | None, right: int) -> Fits:
    """It need only be able to mean the same option."""
    meanings = fits(value, options, convention)
    same = {name: right for name, at in meanings.items() if options.texts[at] == options.texts[right]}
    if meanings and not same:
        raise DataError(
            f"The field {key!r} ({brief(value)}) names another option than the row's answer.",
            f"fix the row, or name the field to go by: {field_option(answer='NAME')}.",
        )
    return same


def _marked_right(scores: Sequence[Any]) -> list[int]:
    if not all(isinstance(score, int | float) and abs(score) < math.inf for score in scores):
        raise DataError(f"The scores are {brief(scores)}.", "give the right option 1 and the others 0.")
    return [position for position, score in enumerate(scores) if score > 0 and score == max(scores)]


def _is_no_answer(value: Any) -> bool:
    """For a value that names no option. "None" may stand for "None of the above"."""
    text = as_name(value) if isinstance(value, str | int | float) else "None"
    return text == NO_CLASS or (is_placeholder(text) and text != "None")


def read(
    record: Record,
    mapped: FieldMap,
    options: OptionList,
    forced: str | None,
    whole_file: Callable[[str], set[str]],
) -> tuple[int | None, dict[str, list[str]]]:
    """The right option's position, and for each field that names it, the readings by which it does.

    `forced` is the user's word on what the answers are. `whole_file` gives the readings that fit a field.
    """
    marked = _marked_right(options.scores) if options.scores else []
    if len(marked) > 1:
        fix = f"if several can be right, add {shape_option('multiple')}; or mark one."
        raise DataError(f"{len(marked)} options are marked as right.", fix)
    right = marked[0] if marked else None
    readings: dict[str, list[str]] = {}
    for key, convention in () if mapped.layout == "apart" else mapped.answers.items():
        if is_blank(value := record[key]):
            continue
        if right is None:
            meanings = _of_first_field(value, options, convention, forced, partial(whole_file, key))
        else:
            meanings = _of_later_field(key, value, options, convention, right)
        if meanings:
            right, readings[key] = min(meanings.values()), list(meanings)
    return right, readings


def named_in(value: Any, options: OptionList, shape: str) -> list[Any]:
    """Each answer in a value that may hold several: a list, `A|C`, `A, C` or `AC`."""
    if shape != "multiple" or (isinstance(value, str) and fits(value, options, None)):
        return [value]
    if isinstance(value, str) and (listed := cell_lists.literal(value)) is not None:
        value = listed
    if not isinstance(value, str):
        return value if isinstance(value, list) else [value]
    splits = [
        [piece.strip() for piece in split] for split in (re.split("[|;\n]", value), _SEVERAL.split(value))
    ]
    return next((each for each in splits if all(fits(p, options, None) for p in each if p)), splits[0])


def read_set(
    record: Record,
    mapped: FieldMap,
    options: OptionList,
    forced: str | None,
    whole_file: Callable[[str], set[str]],
) -> list[int] | None:
    """The positions of all the right options. None for a blank."""
    if options.scores:
        return _marked_right(options.scores)
    if is_blank(value := mapped.value("answer", record)):
        return None
    key, convention = next(iter(mapped.answers.items()))
    named = named_in(value, options, mapped.shape)
    marks = list(map(str, named))
    if not forced and len(marks) == len(options.texts) and set(marks) <= {"0", "1", "True", "False"}:
        if sorted(marks) == ["0", "1"]:
            raise AmbiguousFile(
                f"The answer {brief(value)} could be two positions, or a mark for each option.",
                f"write true and false for marks, or add {option('answers', 'from0')}.",
            )
        return [position for position, mark in enumerate(marks) if as_truth(mark)]
    found = (
        _of_first_field(each, options, convention, forced, partial(whole_file, key))
        for each in named
        if fits(each, options, None) or str(each).casefold() != "none"
    )
    return [min(meanings.values()) for meanings in found if meanings]


def _relettered(value: str, letter: str) -> str:
    """In the same style: "(b)" may become "(c)"."""
    match = _LETTER.fullmatch(narrow(value))
    assert match
    cased = letter.upper() if match[2].isupper() else letter.lower()
    return value[: match.start(2)] + cased + value[match.end(2) :]


def rewritten(
    value: Any, reading: str, old: int, options: OptionList, order: Order, texts: Sequence[str]
) -> Any:
    """`value`, which names the option at `old`, once the options stand in `order` and read `texts`."""
    if isinstance(value, list):
        return [rewritten(value[0], reading, old, options, order, texts)]
    new = order.index(old)
    if reading == "text":
        if options.prefixes and _index(as_text(value), options.texts) is None:
            return options.prefixes[new] + texts[new]
        return value if texts[new] == options.texts[old] else texts[new]
    if reading == "letter":
        if new >= 26:
            raise DataError("The right option moved past the letter Z.", "write another format.")
        return _relettered(value, options.ids[new] if _has_letters_in_texts(options) else chr(ord("A") + new))
    if reading in _BASES:
        return type(value)(new + _BASES[reading])
    label = options.ids[new] if options.ids and options.labels_stay else ""
    if not isinstance(value, str) or _index(value, options.ids) is not None:
        return type(value)(label) if label else value
    if _column_named(value, options) is not None:
        return options.columns[new]
    return _relettered(value, label) if label else value
