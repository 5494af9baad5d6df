"""One menu for many texts: from the user, or from the classes that the cells of a label column name."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from functools import lru_cache

from anyorder.choices.datasets.field_map import FieldMap, other_shape, shape_option
from anyorder.choices.datasets.label_sets import SURE_SEPARATOR, labels_in
from anyorder.choices.datasets.levels import from_column, plain_number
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
_JOINER = re.compile(r"[/+&\u3001]| and ")
# A placeholder that is a class as often as not, where the other labels are written like it.
_LOOKS_LIKE: dict[str, Callable[[str], bool]] = {"None": str.istitle, "NA": str.isupper, "-": "+".__eq__}


def _labels_option() -> str:
    return option("labels", flag="--labels FILE")


def _name_the_labels() -> str:
    return (
        f"give the menu with {_labels_option()}, or name the field of labels: {field_option(answer='NAME')}."
    )


def no_menu(name: str, fields: Sequence[str], shape: str = "choice") -> DataError:
    marks = " If each label has a column of 0 and 1, the menu is their names." if shape == "multiple" else ""
    others = f" Its other fields are {brief(fields, 300)}." if fields else ""
    return DataError(
        f"{name} has texts, but neither options nor labels.{others}",
        f"name the options with {field_option(options='NAME')}; or {_name_the_labels()}"
        + (marks or other_shape(fields)),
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
        several = f"if a text can have several, add {shape_option('multiple')}; or "
        raise DataError(f"The label is {brief(value)}.", f"{several}give each text one label, as a string.")
    return as_name(value).strip()


def cells_of(record: Record, mapped: FieldMap) -> list[str] | str:
    """A list has whole labels, and a text may name several."""
    if mapped.shape == "multiple":
        return labels_in(mapped.value("answer", record))
    return plain_number(cell_of(record, mapped)) if mapped.shape == "scale" else cell_of(record, mapped)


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
    return SURE_SEPARATOR.split(cell)


def _named(cell: str, known: Collection[str]) -> list[str]:
    labels = [] if is_placeholder(cell) else _labels_in(cell, known)
    return [label.strip() for label in labels if not is_placeholder(label)]


def _pieces(text: str, whole: Collection[str], known: Collection[str]) -> list[str]:
    """Of several labels. Commas part them, but for those whose keys are `whole`."""
    pieces = map(str.strip, [text] if _key(text) in whole else text.split(","))
    return [label for each in pieces for label in ([each] if _key(each) in whole else _named(each, known))]


def _refuse_spaces(texts: Iterable[str], known: Collection[str]) -> None:
    """Where no cell has two labels, spaces may be what parts them."""
    for text in texts:
        if len(words := text.split()) > 1 and all(_key(word) in known for word in words):
            raise DataError(
                f"{brief(text)} may be one label, or {len(words)}.",
                f"part the labels with |, or list the menu: {_labels_option()}.",
            )


def _of_sets(rows: Iterable[list[str] | str]) -> Iterator[str]:
    """Every label that the rows name. Their lists show which labels have a comma or a slash in them."""
    whole, texts = set[str](), Counter[str]()
    for row in rows:
        if isinstance(row, str):
            texts[row] += 1
        else:
            whole.update(map(_key, row))
            yield from row
    known = whole | {_key(piece) for text in texts for piece in text.split(",")}
    named = {text: _pieces(text, whole, known) for text in texts}
    if not whole and all(len(labels) <= 1 for labels in named.values()):
        _refuse_spaces(texts, known)
    for text, count in texts.items():
        yield from named[text] * count


def _classes_of(cells: Counter[str], name: str, *, are_whole: bool) -> list[str]:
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
        for label in [cell] if are_whole and not is_placeholder(cell) else _named(cell, known):
            spellings[_key(label)][label] += count
    return [max(sorted(counts), key=counts.__getitem__) for counts in spellings.values()]


def classes_in(value: object, menu: Sequence[str]) -> frozenset[str]:
    """All those of the `menu` that the value names."""
    keys, listed = set(map(_key, menu)), labels_in(value, menu)
    named = _pieces(listed, keys, keys) if isinstance(listed, str) else listed
    return frozenset(
        _on_menu(each, menu)
        for each in named
        if _key(each) in keys or not (is_placeholder(each) or _key(each) in ("none", NO_CLASS))
    )


def _on_menu(label: str, menu: Sequence[str]) -> str:
    alike = [label] if label in menu else [each for each in menu if _key(each) == _key(label)]
    if len(alike) != 1:
        codes = f" {name_the_numbers()}" if label.isdigit() and not menu[0].isdigit() else ""
        raise DataError(
            f"The label {brief(label)} is not in the menu.", f"add it to the labels, or fix the row.{codes}"
        )
    return alike[0]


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
            f"if a text can have several, add {shape_option('multiple')}. "
            f"If it is one class, list the menu: {_labels_option()}.",
        )
    return _on_menu(labels[0], menu) if labels else None


def _names_of_numbers(part: Part, column: str) -> dict[str, str]:
    """From the ClassLabel that Hugging Face stores in Parquet, or from a column such as `label_text`."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        features = json.loads(part.form.schema.metadata[b"huggingface"])["info"]["features"]
        names_in = features[column].get("feature", features[column])  # that of a list's entries
        return {str(number): str(name) for number, name in enumerate(names_in["names"])}
    names: dict[str, str] = {}
    for _, record in part.records():
        with suppress(DataError):
            if isinstance(record, dict) and (number := as_name(record.get(column)).strip()):
                name = record.get(f"{column}_text") or record.get(f"{column}_name")
                if name and names.setdefault(number, str(name)) != str(name):
                    return {}
    return names


def menu_from(
    rows: Iterable[list[str] | str], name: str, part: Part, column: str, shape: str
) -> tuple[Option, ...]:
    """The classes that the cells of a label column name. If those are numbers, `part` may name them."""
    is_set = shape == "multiple"
    labels = (each for each in _of_sets(rows) if _key(each) != "none") if is_set else map(str, rows)
    menu = _menu_of(labels, name, part, column, are_whole=is_set)
    if shape == "scale":
        return from_column(menu, name)
    if all(each.description.isdigit() for each in menu):
        warn(f"The labels of {name} are numbers. {name_the_numbers()}")
    return menu


def _menu_of(
    labels: Iterable[str], name: str, part: Part, column: str, *, are_whole: bool
) -> tuple[Option, ...]:
    cells: Counter[str] = Counter()
    for label in filter(None, labels):
        cells[label] += 1
        _check_count(len(cells), name)
    distinct = _classes_of(cells, name, are_whole=are_whole)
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
    return as_options(distinct)
