"""One menu for many texts: from the user, or from the classes that the cells of a label column name."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from functools import lru_cache

from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.values import as_name
from anyorder.choices.decisions import DEFAULT_KEY, Criterion, Option, as_options
from anyorder.errors import DataError, brief, option, warn
from anyorder.files import cell_lists, jsons
from anyorder.files.fields import field_option
from anyorder.files.inputs import PathLike, source_name
from anyorder.files.names import is_placeholder, name_key
from anyorder.files.records import Part, Record
from anyorder.files.text import MAX_SMALL, read_text
from anyorder.formatting import counted

Labels = PathLike | Sequence[str] | Mapping[str, str]
MAX_LABELS = 1000  # more is a column of ids or texts, and every row would carry them all
NO_CLASS = "-1"  # as in the test splits on Hugging Face
_SURE_SEPARATOR = re.compile(r"[|;\n]")
_JOINER = re.compile(r"[/+&\u3001]| and ")
# A placeholder that is a class as often as not, where the other labels are written like it.
_LOOKS_LIKE: dict[str, Callable[[str], bool]] = {"None": str.istitle, "NA": str.isupper, "-": "+".__eq__}


def _labels_option() -> str:
    return option("labels", flag="--labels FILE")


def _name_the_labels() -> str:
    return (
        f"give the menu with {_labels_option()}, or name the field of labels: {field_option(answer='NAME')}."
    )


def no_menu(name: str, mapped: FieldMap) -> DataError:
    others = f" Its other fields are {brief(mapped.others, 300)}." if mapped.others else ""
    return DataError(
        f"{name} has texts, but neither options nor labels.{others}",
        f"name the options with {field_option(options='NAME')}; or {_name_the_labels()}",
    )


def name_the_numbers() -> str:
    example = option("labels", {"0": "negative"}, flag='--labels FILE, with JSON such as {"0": "negative"}')
    return f"If the numbers are codes, say what they mean: {example}."


def _check_count(count: int, name: str) -> None:
    if count > MAX_LABELS:
        raise DataError(f"{name} has over {MAX_LABELS:,} labels.", _name_the_labels())


def load_labels(labels: Labels) -> tuple[Option, ...]:
    """From a list, a mapping of ids to descriptions, or a file: one of those as JSON, or a label a line."""
    name, listed = "The menu", labels
    if isinstance(labels, str | os.PathLike):
        name, text = source_name(labels), read_text(labels, most=MAX_SMALL)
        if text.lstrip().startswith(("[", "{")):
            listed = jsons.parse(text, name, "write a JSON list of labels, or one label on each line.")
        else:
            listed = [line.strip() for line in text.split("\n") if line.strip()]
    _check_count(len(listed) if isinstance(listed, Sized) else 0, name)
    try:
        assert not isinstance(listed, os.PathLike)
        options = as_options(listed)
        if not isinstance(listed, Mapping) and (twice := [o for o in options if o.id != o.description]):
            raise DataError(f"duplicate label {brief(twice[0].description)}.", "list each label once.")
        return Criterion(DEFAULT_KEY, "", options).options
    except DataError as error:
        raise error._within(name) from None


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


def _classes_of(cells: Counter[str], name: str) -> list[str]:
    """In the order in which they first appear, each as it is most often spelled."""
    for cell, is_alike in _LOOKS_LIKE.items():
        if cell in cells and any(is_alike(other) and not is_placeholder(other) for other in cells):
            raise DataError(
                f"In {name}, the label {cell!r} may be a class, or mean that a text has none.",
                f"list the classes, with or without it: {_labels_option()}.",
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
            f"give each text one. If it is one, list the menu: {_labels_option()}.",
        )
    if labels and keys.count(_key(labels[0])) != 1:
        raise DataError(
            f"The label {brief(cell)} is not in the menu.", "add it to the labels, or fix the row."
        )
    return menu[keys.index(_key(labels[0]))] if labels else None


def _names_of_numbers(part: Part, column: str) -> dict[str, str]:
    """From the ClassLabel that Hugging Face stores in Parquet, or from a column such as `label_text`."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        features = json.loads(part.form.schema.metadata[b"huggingface"])["info"]["features"]
        return {str(number): str(name) for number, name in enumerate(features[column]["names"])}
    names: dict[str, str] = {}
    for _, record in part.records():
        with suppress(DataError):
            if isinstance(record, dict) and (number := as_name(record.get(column)).strip()):
                name = record.get(f"{column}_text") or record.get(f"{column}_name")
                if name and names.setdefault(number, str(name)) != str(name):
                    return {}
    return names


def menu_from(labels: Iterable[str], name: str, part: Part, column: str) -> tuple[Option, ...]:
    """The classes that the cells of a label column name. If those are numbers, `part` may name them."""
    cells: Counter[str] = Counter()
    for label in filter(None, labels):
        cells[label] += 1
        _check_count(len(cells), name)
    distinct = _classes_of(cells, name)
    are_numbers = all(label.removeprefix("-").isdigit() for label in distinct)
    named = _names_of_numbers(part, column) if are_numbers else {}
    if len(named) > 1 and set(distinct) <= {*named, NO_CLASS}:
        _check_count(len(named), name)
        return as_options(named)
    if len(distinct) < 2:
        raise DataError(
            f"{name} has {counted(len(distinct), 'distinct label')}, and a menu needs two.",
            _name_the_labels(),
        )
    if all(map(str.isdigit, distinct)):
        warn(f"The labels of {name} are numbers. {name_the_numbers()}")
    return as_options(distinct)
