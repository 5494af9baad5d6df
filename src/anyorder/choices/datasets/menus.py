"""Fixed menus: one list of labels, asked of many texts."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress

from anyorder.choices.datasets import classes
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.values import as_name
from anyorder.choices.decisions import DEFAULT_KEY, Criterion, Option, as_options
from anyorder.errors import DataError, brief, option, warn
from anyorder.files import jsons
from anyorder.files.fields import field_option
from anyorder.files.inputs import PathLike, source_name
from anyorder.files.records import Part
from anyorder.files.text import MAX_SMALL, read_text
from anyorder.formatting import counted

Labels = PathLike | Sequence[str] | Mapping[str, str]
MAX_LABELS = 1000  # more is a column of ids or texts, and every row would carry them all


def _name_the_labels() -> str:
    menu = option("labels", flag="--labels FILE")
    return f"give the menu with {menu}, or name the field of labels: {field_option(answer='NAME')}."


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
    distinct = classes.classes_of(cells, name)
    are_numbers = all(label.removeprefix("-").isdigit() for label in distinct)
    named = _names_of_numbers(part, column) if are_numbers else {}
    if len(named) > 1 and set(distinct) <= {*named, classes.NO_CLASS}:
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
