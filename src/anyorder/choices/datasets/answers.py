"""What the value in an answer field means. Where a row leaves that open, the whole file has to settle it."""

import re
from collections.abc import Callable
from typing import Any

from anyorder.choices.constraints.languages import narrow
from anyorder.choices.datasets.listed import Listed, as_text, several_right
from anyorder.errors import DataError, brief, option
from anyorder.files.fields import snake_case
from anyorder.files.names import name_key
from anyorder.files.records import AmbiguousFile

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


def _index(wanted: str, among: list[str] | list[str | None]) -> int | None:
    """Letter case, spaces and Unicode form are forgiven, unless they tell two options apart."""
    if wanted in among:
        return among.index(wanted)
    folded = name_key(wanted)
    alike = [text for text in among if text and name_key(text) == folded]
    return among.index(alike[0]) if len(set(alike)) == 1 else None


def _by_id(text: str, listed: Listed) -> int | None:
    position = _index(text, listed.ids) if listed.ids else None
    if position is None and len(text) > 2 and listed.columns:
        position = _index(snake_case(text), [snake_case(name) for name in listed.columns])
        return position if position is None else _as_read(position, listed)
    return position


def _as_read(index: int, listed: Listed) -> int:
    """A number counts the options as the file lists them, though their labels put them in another order."""
    return listed.as_written[index] if 0 <= index < len(listed.as_written) else index


def _has_letters_in_texts(listed: Listed) -> bool:
    return bool(listed.prefixes and listed.ids and str(listed.ids[0]).isalpha())


def whole_text(value: Any) -> str:
    """pandas turns a column of whole numbers into floats once a cell is empty."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def fits(value: Any, listed: Listed, convention: str | None) -> Fits:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, list | dict):
        return {}
    text = whole_text(value)
    meanings = {"id": _by_id(text, listed), "text": _index(text, listed.texts)}
    if letter := _LETTER.fullmatch(narrow(text)):
        labelled_so = _index(letter[2], listed.ids or [])
        meanings["letter"] = (
            labelled_so if _has_letters_in_texts(listed) else ord(letter[2].upper()) - ord("A")
        )
        if meanings["id"] is None and meanings["text"] is None:
            meanings["id"] = labelled_so  # "(B)" is the option labelled B, wherever that stands
    elif number := _NUMBER.fullmatch(text):
        meanings |= {name: _as_read(int(number[1]) - base, listed) for name, base in _BASES.items()}
    if meanings["text"] is None and listed.prefixes:
        labelled = [prefix + rest for prefix, rest in zip(listed.prefixes, listed.texts, strict=True)]
        meanings["text"] = _index(text, labelled)
    if meanings["text"] is None and isinstance(value, float):
        meanings["text"] = _index(as_text(value), listed.texts)
    valid = {name: at for name, at in meanings.items() if at is not None and 0 <= at < len(listed.texts)}
    if convention in _BASES and _NUMBER.fullmatch(text):
        return {name: position for name, position in valid.items() if name == convention}
    if convention == "id":  # an option without an id has its text for one
        if (at := valid.get("id", valid.get("text"))) is None:
            return {}
        if not (listed.ids and listed.ids[at]):
            return {"text": at}
        return {"id": at} if "id" in valid else {}
    if listed.columns and listed.labels_stay and "letter" in valid:
        valid.pop("id", None)  # a column's letter proves nothing against an option that is a letter
    return valid


def no_fit(value: Any, listed: Listed, convention: str | None) -> DataError:
    pieces = value if isinstance(value, list) else _SEVERAL.split(value) if isinstance(value, str) else []
    if len(pieces) > 1 and all(piece not in (None, "") and fits(piece, listed, None) for piece in pieces):
        return several_right(f"The answer {brief(value)} names {len(pieces)} options.")
    expected = READINGS.get(convention or "", "an option's id, letter, number or text")
    shown = [name or text for name, text in zip(listed.ids or listed.texts, listed.texts, strict=True)]
    return DataError(
        f"The answer {brief(value)} is not {expected}, among the {len(shown)} options {brief(shown, 100)}.",
        "name one right option, or leave the answer empty.",
    )


def settle(value: Any, meanings: Fits, whole_file: Callable[[], set[str]], *, exact: bool) -> str:
    """The reading to use. Unless `exact`, any will do of several that give the same position."""
    numeric = not meanings.keys().isdisjoint(_BASES)
    if not numeric and (len(meanings) == 1 or (not exact and len(set(meanings.values())) == 1)):
        return next(iter(meanings))
    alive = whole_file()
    usable = [name for name in READINGS if name in meanings and name in alive]
    if usable and (usable[0] == "id" or len({meanings[name] for name in usable}) == 1):
        return usable[0]
    if not numeric and len(set(meanings.values())) == 1:
        return next(name for name in READINGS if name in meanings)
    names = usable or [name for name in READINGS if name in meanings]
    why = "no row of the file settles it" if usable else "no one reading fits every row of the file"
    raise AmbiguousFile(
        f"The answer {brief(value)} could be {' or '.join(READINGS[name] for name in names)}, and {why}.",
        f"say which: {' or '.join(option('answers', name) for name in names)}.",
    )


def _relettered(value: str, letter: str | None) -> str:
    """In the same style: "(b)" may become "(c)"."""
    match = _LETTER.fullmatch(narrow(value))
    assert match and letter
    return (
        value[: match.start(2)]
        + (letter.upper() if match[2].isupper() else letter.lower())
        + value[match.end(2) :]
    )


def rewritten(value: Any, reading: str, old: int, new: int, listed: Listed, text: str) -> Any:
    """`value` for a right option that moved from `old` to `new` and now reads `text`, in the same style."""
    if isinstance(value, list):
        return [rewritten(value[0], reading, old, new, listed, text)]
    if reading == "text":
        if listed.prefixes and _index(as_text(value), listed.texts) is None:
            return listed.prefixes[new] + text
        return value if text == listed.texts[old] else text
    if reading == "letter":
        if new >= 26:
            raise DataError("The right option moved past the letter Z.", "write another format.")
        return _relettered(
            value, listed.ids[new] if listed.ids and _has_letters_in_texts(listed) else chr(ord("A") + new)
        )
    if reading in _BASES:
        return type(value)(new + _BASES[reading])
    name = listed.ids[new] if listed.ids and listed.labels_stay else None
    if not isinstance(value, str) or _index(value, listed.ids or []) is not None:
        return value if name is None else type(value)(name)
    if (
        listed.columns
        and _index(snake_case(value), [snake_case(column) for column in listed.columns]) is not None
    ):
        return listed.columns[new]
    return value if name is None else _relettered(value, name)
