"""The cells of a label column: which class each names, and the menu that they make together."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache

from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.values import as_name
from anyorder.errors import DataError, brief, option
from anyorder.files import cell_lists
from anyorder.files.names import is_placeholder, name_key
from anyorder.files.records import Record

NO_CLASS = "-1"  # as in the test splits on Hugging Face
_SURE_SEPARATOR = re.compile(r"[|;\n]")
_JOINER = re.compile(r"[/+&\u3001]| and ")
# A placeholder that is a class as often as not, where the other labels are written like it.
_LOOKS_LIKE: dict[str, Callable[[str], bool]] = {"None": str.istitle, "NA": str.isupper, "-": "+".__eq__}


def cell_of(record: Record, mapped: FieldMap) -> str:
    if isinstance(value := mapped.value("answer", record), list | dict):
        raise DataError(f"The label is {brief(value)}.", "give each text one label, as a string.")
    return as_name(value).strip()


@lru_cache(maxsize=4096)
def _key(label: str) -> str:
    """`Card payment.` and `card_payment` are one class, and the grades `A-` and `A` are two."""
    return re.sub(r"(?<=\w)[_-](?=\w)", " ", name_key(label)).removesuffix(".")


def _labels_in(cell: str, known: Collection[str]) -> list[str]:
    """`known` are the keys of the labels. Commas and slashes also stand inside a name: `Sci/Tech`."""
    with suppress(DataError):
        if cell.startswith("[") and isinstance(listed := cell_lists.literal(cell), list):
            return list(map(str, listed)) if re.search(r"""["',]|^\[\]""", cell) else [cell]
    for pieces, enough in ((cell.split(","), any), (_JOINER.split(cell), all)):
        if len(pieces) > 1 and all(map(str.strip, pieces)) and enough(_key(p) in known for p in pieces):
            return pieces
    return _SURE_SEPARATOR.split(cell)


def _named(cell: str, known: Collection[str]) -> list[str]:
    labels = [] if is_placeholder(cell) else _labels_in(cell, known)
    return [label.strip() for label in labels if not is_placeholder(label)]


def classes_of(cells: Counter[str], name: str) -> list[str]:
    """In the order in which they first appear, each as it is most often spelled."""
    for cell, is_alike in _LOOKS_LIKE.items():
        if cell in cells and any(is_alike(other) and not is_placeholder(other) for other in cells):
            raise DataError(
                f"In {name}, the label {cell!r} may be a class, or mean that a text has none.",
                f"list the classes, with or without it: {option('labels', flag='--labels FILE')}.",
            )
    known = set(map(_key, cells))
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in cells.items():
        for label in _named(cell, known):
            spellings[_key(label)][label] += count
    return [max(sorted(counts), key=counts.__getitem__) for counts in spellings.values()]


def class_in(cell: str, menu: Sequence[str]) -> str | None:
    """The one of the `menu` that a cell names. None where it names nothing."""
    if cell in menu:
        return cell
    if cell == NO_CLASS:
        return None
    keys = list(map(_key, menu))
    labels = (
        [cell] if _key(cell) in keys else list({_key(each): each for each in _named(cell, keys)}.values())
    )
    if len(labels) > 1:
        raise DataError(
            f"The label {brief(cell)} names {len(labels)} classes.",
            f"give each text one. If it is one, list the menu: {option('labels', flag='--labels FILE')}.",
        )
    if labels and keys.count(_key(labels[0])) != 1:
        raise DataError(
            f"The label {brief(cell)} is not in the menu.", "add it to the labels, or fix the row."
        )
    return menu[keys.index(_key(labels[0]))] if labels else None
