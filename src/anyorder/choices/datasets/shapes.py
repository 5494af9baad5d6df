"""The shapes in which a record holds its options. Each can be read, and written again in another order."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

from anyorder import orders
from anyorder.choices.datasets.field_map import Column, FieldMap, shape_option
from anyorder.choices.datasets.values import as_name, as_text, as_truth
from anyorder.choices.decisions import Option, options_from_texts
from anyorder.errors import DataError, brief
from anyorder.files import cell_lists
from anyorder.files.fields import field_option, is_blank, snake_case
from anyorder.files.records import Record
from anyorder.orders import Order

_TEXT_KEYS = ("text", "description", "option", "choice", "content", "answer", "value", "name", "label")
_ID_KEYS = ("id", "label", "key", "letter")
_RIGHT_KEYS = ("correct", "is_correct", "iscorrect")
_SCORED = ("target_scores", "mc1_targets", "mc2_targets")

Separator = Callable[[], str]  # of a list in a cell; finding it takes a pass over the file
Store = Callable[[Any], Record]  # from a new value to the record's fields that then change


@dataclass(slots=True)
class OptionList:
    """`write` takes an order and the texts in that order, and gives the record's fields that change."""

    texts: list[str]
    write: Callable[[Order, Sequence[str]], Record]
    ids: Sequence[str] = ()  # the file's own, of which some may be empty
    labels_stay: bool = False  # they are A, B, C or 1, 2, 3, and belong to the positions
    scores: Sequence[Any] = ()  # where the options themselves say which is right
    marks: Sequence[bool | None] = ()
    columns: Sequence[str] = ()
    prefixes: Sequence[str] = ()  # such as "(A) ", taken off the texts
    as_written: Sequence[int] = ()  # where labels were out of order: the position of the file's first, ...
    stems: dict[str, str] = field(default_factory=dict)  # fields that listed the options, without the list
    has_tail: bool = False  # text below such a list joined the question

    def options(self) -> tuple[Option, ...]:
        """One without an id has its text for one."""
        if not (self.ids or self.marks):
            return options_from_texts(self.texts)
        ids = self.ids
        if not (ids and all(ids)):
            usual = [option.id for option in options_from_texts(self.texts)]
            ids = [own or other for own, other in itertools.zip_longest(ids, usual)]
        return tuple(map(Option, ids, self.texts, self.marks or itertools.repeat(None)))


@lru_cache(maxsize=64)
def _positions(n: int) -> list[str]:
    return [",".join(map(str, run)) for run in (ascii_uppercase[:n], range(n), range(1, n + 1))]


def are_positions(ids: Sequence[str | None]) -> bool:
    return ",".join([name or "" for name in ids]).upper() in _positions(len(ids))


def several_right(cause: str) -> DataError:
    fix = f"if several can be right, add {shape_option('multiple')}. Or name a field that holds one: "
    return DataError(cause, f"{fix}{field_option(answer='NAME')}.")


def _texts(values: Sequence[Any]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(values)
    while end and is_blank(values[end - 1]):
        end -= 1
    return [value if type(value) is str else as_text(value) for value in values[:end]]


def _moved(values: Sequence[Any], order: Order, texts: Sequence[str]) -> list[Any]:
    """A value whose text has not changed keeps its type."""
    pairs = zip(orders.apply(order, values[: len(order)]), texts, strict=True)
    return [*(value if as_text(value) == text else text for value, text in pairs), *values[len(order) :]]


class _OptionKeys(NamedTuple):
    """Those of an option that is an object. One that it lacks is empty."""

    text: str
    id: str
    right: str
    fixed: str
    shown: str  # a form has its own pair: the "label" that is shown, and the "value" that is sent


@lru_cache(maxsize=256)
def _option_keys(names: tuple[str, ...], *, is_form: bool = False) -> _OptionKeys:
    keys = {key.lower(): key for key in names}
    if is_form:
        keys = {"text": keys.pop("label"), "id": keys.pop("value")} | keys
    text = next((keys[key] for key in _TEXT_KEYS if key in keys), "")
    return _OptionKeys(
        text,
        next((keys[key] for key in _ID_KEYS if keys.get(key, text) != text), ""),
        next((keys[key] for key in _RIGHT_KEYS if key in keys), ""),
        keys.get("fixed", ""),
        keys.get("label", "") if "value" in keys else "",
    )


def _objects(items: list[Any], store: Store) -> OptionList:
    entries = [item if type(item) is dict else {"description": item} for item in items]

    def column(key: str) -> list[Any]:
        return [entry.get(key) for entry in entries]

    keys = _option_keys(names := tuple(itertools.chain(*entries)))
    if keys.shown and not are_positions(list(map(as_name, column(keys.shown)))):
        keys = _option_keys(names, is_form=True)
    if not keys.text:
        raise DataError(f"The option {brief(items[0])} has no text.", "give each a 'description' or 'text'.")
    ids = [as_name(entry.get(keys.id)) for entry in entries] if keys.id else []
    # In our own layout an id names its option for good.
    stay = bool(ids) and (keys.id, keys.text) != ("id", "description") and are_positions(ids)

    def write(order: Order, texts: Sequence[str]) -> Record:
        pairs = zip(order, _moved(column(keys.text), order, texts), strict=True)
        moved = [entries[old] | {keys.text: text} for old, text in pairs]
        return store([e | {keys.id: entries[p][keys.id]} for p, e in enumerate(moved)] if stay else moved)

    found = OptionList([as_text(entry.get(keys.text)) for entry in entries], write, ids, stay)
    if keys.right:
        found.scores = [as_truth(value) or 0 for value in column(keys.right)]
    if keys.fixed:
        found.marks = list(map(as_truth, column(keys.fixed)))
    return found


def _side_by_side(holder: Record, text_key: str, store: Store) -> OptionList:
    """Lists, as Hugging Face stores a list of objects."""
    # TruthfulQA's "labels" are 1 for the right option and 0 for the others.
    renamed = {text_key: "text", "labels": "correct"}
    keys = {renamed.get(key, key): key for key, value in holder.items() if isinstance(value, list)}
    if len({len(holder[key]) for key in keys.values()}) > 1 or not holder[text_key]:
        raise DataError(f"The choices are {brief(holder)}.", "give lists of one length.")
    entries = [{name: holder[key][k] for name, key in keys.items()} for k in range(len(holder[text_key]))]
    return _objects(
        entries, lambda moved: store(holder | {key: [e[name] for e in moved] for name, key in keys.items()})
    )


def _mapping(holder: Record, store: Store, *, scored: bool) -> OptionList:
    """From texts to scores, or from ids to texts."""
    # Parquet gives every row the keys of all rows.
    keys = [key for key, value in holder.items() if value is not None]
    values = [holder[key] for key in keys]
    marked = all(type(value) in (int, float) and value in (0, 1) for value in values) and sum(values) == 1

    def write_scores(order: Order, texts: Sequence[str]) -> Record:
        return store(dict(zip(texts, orders.apply(order, values), strict=True)))

    if scored or (marked and not are_positions(keys)) or all(isinstance(value, bool) for value in values):
        return OptionList(keys, write_scores, scores=values)
    stay = are_positions(list(holder)) or are_positions(keys)
    if not stay:  # an id with no description shows itself
        keys, values = list(holder), [key if value is None else value for key, value in holder.items()]

    def write(order: Order, texts: Sequence[str]) -> Record:
        names = keys if stay else [*(keys[old] for old in order), *keys[len(order) :]]
        return store((holder if stay else {}) | dict(zip(names, _moved(values, order, texts), strict=True)))

    texts = _texts(values)
    return OptionList(texts, write, keys[: len(texts)], stay)


def _in_value(value: Any, store: Store, separator: Separator, *, scored: bool = False) -> OptionList:
    if isinstance(value, str):
        content, join = cell_lists.split(value, separator)
        return _in_value(content, lambda new: store(join(new)), separator, scored=scored)
    if isinstance(value, dict):
        text_key = next((key for key in (*_TEXT_KEYS, "choices") if isinstance(value.get(key), list)), None)
        return _side_by_side(value, text_key, store) if text_key else _mapping(value, store, scored=scored)
    if not isinstance(value, list):
        raise DataError(f"The options are {brief(value)}, not a list.", 'give a list, such as ["yes", "no"].')
    if dict in map(type, value):
        return _objects(value, store)
    return OptionList(_texts(value), lambda order, texts: store(_moved(value, order, texts)))


def _in_field(record: Record, key: str, separator: Separator) -> OptionList:
    return _in_value(record[key], lambda new: {key: new}, separator, scored=snake_case(key) in _SCORED)


def _in_columns(record: Record, columns: Sequence[Column]) -> OptionList:
    found = _texts([record[column.text] for column in columns])
    used = columns[: len(found)]
    names = [column.text for column in used]

    def write(order: Order, texts: Sequence[str]) -> Record:
        fields = dict(zip(names, _moved([record[name] for name in names], order, texts), strict=True))
        for new, old in zip(used, orders.apply(order, used), strict=True):
            for new_key, old_key in ((new.id, old.id), (new.fixed, old.fixed)):
                value = record[old_key] if old_key else None
                if new_key:
                    fields[new_key] = value
                elif not is_blank(value):
                    raise DataError(f"{old_key!r} has no column to move to.", "add one for every option.")
        return fields

    own = [as_name(record[column.id]) if column.id else "" for column in used]
    ids = own if any(own) else [column.label or "" for column in used]
    marks = [as_truth(record[column.fixed]) if column.fixed else None for column in used]
    return OptionList(found, write, ids if any(ids) else (), not any(own), marks=marks, columns=names)


def _no_order(order: Order, texts: Sequence[str]) -> Record:
    raise DataError("This layout gives its options no order.", "write another format.")


def _apart(record: Record, mapped: FieldMap, separator: Separator) -> OptionList:
    """The right answer, then the wrong ones. A cell with a plural name holds a list."""

    def is_list_cell(key: str) -> bool:
        return isinstance(record[key], str) and snake_case(key).endswith("s")

    key = next(iter(mapped.answers))
    right = cell = record[key]
    if is_list_cell(key):  # a comma is too common to split an answer at
        right = cell_lists.literal(cell) if separator() == "," else cell_lists.split(cell, separator)[0]
    values = list(_texts(right) or [""]) if isinstance(right, list) else [cell]
    if (count := len(values)) > 1 and mapped.shape != "multiple":
        raise several_right(f"The field {key!r} holds {count} right answers: {brief(cell)}.")
    for key in mapped.wrong:
        wrong = cell_lists.split(record[key], separator)[0] if is_list_cell(key) else record[key]
        values += wrong if isinstance(wrong, list) else [wrong]
    if not (texts := _texts(values)):
        raise DataError("The row has neither a right answer nor wrong ones.", "fill them in.")
    mark = separator() if is_list_cell(mapped.wrong[0]) else ","
    if mark != "," and mark in texts[0].strip() and mark in record[mapped.wrong[0]]:
        raise several_right(f"The right answer {brief(texts[0])} holds {mark!r}, as a list would.")
    return OptionList(texts, _no_order, scores=[1] * count + [0] * (len(texts) - count))


def _with_ids(options: OptionList, ids: OptionList) -> OptionList:
    if not len(ids.texts) == (given := sum(not is_blank(name) for name in ids.texts)) == len(options.texts):
        raise DataError(
            f"There are {len(options.texts)} options and {given} ids.",
            "give one id for each, and keep the separator out of the options' texts.",
        )
    stay = are_positions(ids.texts)

    def write(order: Order, texts: Sequence[str]) -> Record:
        return options.write(order, texts) | (
            {} if stay else ids.write(order, orders.apply(order, ids.texts))
        )

    return replace(options, write=write, ids=ids.texts, labels_stay=stay)


def read(record: Record, mapped: FieldMap, separator: Separator) -> OptionList:
    if mapped.layout == "apart":
        return _apart(record, mapped, separator)
    if mapped.layout == "columns":
        options = _in_columns(record, mapped.columns)
    else:
        options = _in_field(record, mapped.by_role["options"], separator)
    if mapped.value("option_ids", record) in (None, ""):
        return options
    return _with_ids(options, _in_field(record, mapped.by_role["option_ids"], separator))
