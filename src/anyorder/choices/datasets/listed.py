"""The shapes in which a record lists its options. Each can be read, and written again in another order."""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any

from anyorder import orders
from anyorder.choices.constraints import phrases
from anyorder.choices.datasets.field_map import Column, FieldMap
from anyorder.choices.decisions import Option, options_from_texts
from anyorder.errors import DataError, brief
from anyorder.files import cell_lists
from anyorder.files.fields import field_option, snake_case
from anyorder.files.records import Record
from anyorder.orders import Order

_TEXT_KEYS = ("text", "description", "option", "choice", "content", "answer", "value", "name", "label")
_ID_KEYS = ("id", "label", "key", "letter")
_RIGHT_KEYS = ("correct", "is_correct", "iscorrect")
_SCORED = ("target_scores", "mc1_targets", "mc2_targets")
_YES, _NO = ("true", "yes", "1", "1.0", "x", "y"), ("false", "no", "0", "0.0", "n")

# Takes an order, and the texts that change, by their old position. Gives the field's new value.
Mover = Callable[[Order, dict[int, str]], Any]


@dataclass(slots=True)
class Listed:
    texts: list[str]
    move: Mover
    ids: list[str | None] | None = None  # the file's own
    labels_stay: bool = False  # they are A, B, C or 1, 2, 3, and belong to the positions
    scores: Sequence[Any] | None = None  # where the options themselves say which is right
    marks: list[bool | None] | None = None
    columns: Sequence[str] = ()
    prefixes: Sequence[str] = ()  # such as "(A) ", taken off the texts
    as_written: Sequence[int] = ()  # where labels were out of order: the position of the file's first, ...
    stems: Mapping[str, str] = field(default_factory=dict)  # fields that listed the options, without the list

    def options(self) -> tuple[Option, ...]:
        """One without an id has its text for one."""
        if not (self.ids or self.marks):
            return options_from_texts(self.texts)
        ids = list(filter(None, self.ids or ()))
        if len(ids) < len(self.texts):
            usual = [option.id for option in options_from_texts(self.texts)]
            ids = [own or other for own, other in zip(self.ids or usual, usual, strict=True)]
        return tuple(map(Option, ids, self.texts, self.marks or itertools.repeat(None)))


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any) -> str:
    """A number or a truth value, as JSON writes it."""
    if isinstance(value, str):
        return value
    if is_blank(value) or isinstance(value, list | dict | bytes):
        raise DataError(f"{brief(value)} is not text.", "give it as a string.")
    return json.dumps(value) if isinstance(value, int | float) else str(value)


def as_truth(value: Any) -> bool | None:
    word = "" if is_blank(value) else as_text(value).strip().lower()
    if word and word not in _YES + _NO:
        raise DataError(f"{brief(value)} is neither true nor false.", "write true or false, or nothing.")
    return word in _YES if word else None


def _name(value: Any) -> str | None:
    return None if is_blank(value) else as_text(value)


def are_positions(ids: Sequence[str | None]) -> bool:
    n, joined = len(ids), ",".join(name or "" for name in ids).upper()
    return any(joined == ",".join(map(str, run)) for run in (ascii_uppercase[:n], range(n), range(1, n + 1)))


def _filled(values: list[Any]) -> list[Any]:
    """Without the empty cells at the end."""
    end = len(values)
    while end and is_blank(values[end - 1]):
        end -= 1
    return values[:end]


def _moved(values: list[Any], order: Order, changed: dict[int, str]) -> list[Any]:
    return [changed.get(old, values[old]) for old in order] + values[len(order) :]


def _scalars(items: list[Any]) -> Listed:
    texts = [item if type(item) is str else as_text(item) for item in _filled(items)]
    return Listed(texts, lambda order, changed: _moved(items, order, changed))


def _objects(items: list[Any]) -> Listed:
    entries = [item if type(item) is dict else {"description": item} for item in items]
    keys = {key.lower(): key for entry in entries for key in entry}
    # A form's own pair: what is shown, and what is sent.
    is_form = keys.keys() >= {"label", "value"}
    if is_form and not are_positions([_name(entry.get(keys["label"])) for entry in entries]):
        keys = {"text": keys.pop("label"), "id": keys.pop("value")} | keys
    if (text_key := next((keys[key] for key in _TEXT_KEYS if key in keys), None)) is None:
        raise DataError(f"The option {brief(items[0])} has no text.", "give each a 'description' or 'text'.")
    id_key = next((keys[key] for key in _ID_KEYS if keys.get(key, text_key) != text_key), "")
    ids = [_name(entry.get(id_key)) for entry in entries] if id_key else None
    # In our own layout an id names its option for good.
    stay = bool(ids) and (id_key, text_key) != ("id", "description") and are_positions(ids or ())

    def move(order: Order, changed: dict[int, str]) -> list[Any]:
        moved = [entries[old] | ({text_key: changed[old]} if old in changed else {}) for old in order]
        return [e | {id_key: entries[p][id_key]} for p, e in enumerate(moved)] if stay else moved

    listed = Listed([as_text(entry.get(text_key)) for entry in entries], move, ids, stay)
    if len(keys) > 1 + bool(id_key):
        if right_key := next((keys[key] for key in _RIGHT_KEYS if key in keys), None):
            listed.scores = [as_truth(entry.get(right_key)) or 0 for entry in entries]
        if "fixed" in keys:
            listed.marks = [as_truth(entry.get(keys["fixed"])) for entry in entries]
    return listed


def _by_column(holder: dict[str, Any], text_key: str) -> Listed:
    """Lists side by side, as Hugging Face stores a list of objects."""
    lists = {key: value for key, value in holder.items() if isinstance(value, list)}
    if len({len(value) for value in lists.values()}) > 1:
        raise DataError(f"The choices are {brief(holder)}.", "give lists of one length.")
    # TruthfulQA's "labels" are 1 for the right option and 0 for the others.
    names = {key: {text_key: "text", "labels": "correct"}.get(key, key) for key in lists}
    rows = zip(*lists.values(), strict=True)
    inner = _objects([dict(zip(names.values(), row, strict=True)) for row in rows])

    def move(order: Order, changed: dict[int, str]) -> dict[str, Any]:
        moved = inner.move(order, changed)
        return holder | {key: [entry[name] for entry in moved] for key, name in names.items()}

    return replace(inner, move=move)


def _mapping(holder: dict[str, Any], *, scored: bool) -> Listed:
    if text_key := next((key for key in (*_TEXT_KEYS, "choices") if isinstance(holder.get(key), list)), None):
        return _by_column(holder, text_key)
    # Parquet gives every row the keys of all rows.
    held = {key: value for key, value in holder.items() if value is not None}
    keys, values = list(held), list(held.values())
    marked = all(type(value) in (int, float) and value in (0, 1) for value in values) and sum(values) == 1
    if scored or (marked and not are_positions(keys)) or all(isinstance(value, bool) for value in values):
        return Listed(
            keys, lambda order, changed: {changed.get(k, keys[k]): values[k] for k in order}, scores=values
        )
    stay = are_positions(list(holder)) or are_positions(keys)
    if not stay:  # an id with no description shows itself
        keys, values = list(holder), [key if value is None else value for key, value in holder.items()]
    inner = _scalars(values)

    def move(order: Order, changed: dict[int, str]) -> dict[str, Any]:
        moved = dict(zip(keys if stay else _moved(keys, order, {}), inner.move(order, changed), strict=True))
        return holder | moved if stay else moved

    return Listed(inner.texts, move, list(keys[: len(inner.texts)]), stay)


def _field(value: Any, key: str, separator: Callable[[], str]) -> Listed:
    if type(value) is list:
        return _objects(value) if dict in map(type, value) else _scalars(value)
    if isinstance(value, dict):
        return _mapping(value, scored=snake_case(key) in _SCORED)
    if not isinstance(value, str):
        raise DataError(f"The options are {brief(value)}, not a list.", 'give a list, such as ["yes", "no"].')
    content, join = cell_lists.split(value, separator)
    inner = _field(content, key, separator)
    return replace(inner, move=lambda order, changed: join(inner.move(order, changed)))


def _wide(record: Record, columns: Sequence[Column]) -> Listed:
    inner = _scalars([record[column.text] for column in columns])
    used = columns[: len(inner.texts)]
    own = [_name(record[column.id]) if column.id else None for column in used]
    ids = own if any(own) else [column.label for column in used]

    def move(order: Order, changed: dict[int, str]) -> Record:
        fields = dict(zip((column.text for column in columns), inner.move(order, changed), strict=True))
        for new, old in zip(used, orders.apply(order, used), strict=True):
            for new_key, old_key in ((new.id, old.id), (new.fixed, old.fixed)):
                value = record[old_key] if old_key else None
                if new_key:
                    fields[new_key] = value
                elif value not in (None, ""):
                    raise DataError(f"{old_key!r} has no column to move to.", "add one for every option.")
        return fields

    marks = [as_truth(record[column.fixed]) if column.fixed else None for column in used]
    names = [column.text for column in used]
    return Listed(inner.texts, move, ids if any(ids) else None, not any(own), marks=marks, columns=names)


def several_right(cause: str) -> DataError:
    fix = "anyorder takes one right answer for each question. Keep one, or name a field that holds one: "
    return DataError(cause, f"{fix}{field_option(answer='NAME')}.")


def _one_right_answer(record: Record, mapped: FieldMap, separator: Callable[[], str]) -> Any:
    """A cell with a plural name is split like that of the wrong answers."""
    key = mapped.answers[0][0]
    value = right = record[key]
    if isinstance(value, str) and snake_case(key).endswith("s"):
        right = cell_lists.literal(value) if separator() == "," else cell_lists.split(value, separator)[0]
    if not isinstance(right, list):
        return value
    if len(right := _filled(right)) > 1:
        raise several_right(f"The field {key!r} holds {len(right)} right answers: {brief(value)}.")
    return right[0] if right else None


def _right_and_wrong(record: Record, mapped: FieldMap, separator: Callable[[], str]) -> Listed:
    def move(order: Order, changed: dict[int, str]) -> Record:
        raise DataError("This layout gives its options no order.", "write another format.")

    values = [_one_right_answer(record, mapped, separator)]
    for key in mapped.wrong:
        value = record[key]
        if isinstance(value, str) and snake_case(key).endswith("s"):
            value = cell_lists.split(value, separator)[0]
        values += value if isinstance(value, list) else [value]
    texts = _scalars(values).texts
    if not texts:
        raise DataError("The row has neither a right answer nor wrong ones.", "fill them in.")
    return Listed(texts, move, scores=[1] + [0] * (len(texts) - 1))


def _with_ids(listed: Listed, value: Any, separator: Callable[[], str]) -> tuple[Listed, Mover]:
    ids = _field(value, "", separator)
    if not len(ids.texts) == (given := sum(not is_blank(name) for name in ids.texts)) == len(listed.texts):
        raise DataError(
            f"There are {len(listed.texts)} options and {given} ids.",
            "give one id for each, and keep the separator out of the options' texts.",
        )
    stay = are_positions(ids.texts)
    named = replace(listed, ids=list(ids.texts), labels_stay=stay)
    return named, lambda order, _: ids.move(orders.identity(len(order)) if stay else order, {})


def read(
    record: Record, mapped: FieldMap, separator: Callable[[], str]
) -> tuple[Listed, dict[str | None, Mover]]:
    """The options, and for each field that holds them its mover. Under None, one for several fields."""
    if mapped.wrong:
        listed = _right_and_wrong(record, mapped, separator)
        return listed, {None: listed.move}
    key = mapped.by_role.get("options")
    listed = _wide(record, mapped.columns) if key is None else _field(record[key], key, separator)
    ids_key = mapped.by_role.get("option_ids")
    if ids_key and record[ids_key] not in (None, ""):
        named, move_ids = _with_ids(listed, record[ids_key], separator)
        return named, {key: listed.move, ids_key: move_ids}
    return listed, {key: listed.move}


def check_references(listed: Listed) -> None:
    """Once read, "both F and G" means positions, which must be what the file meant by its own labels."""
    labels = [phrases.as_letter(name or "") for name in listed.ids or ()]
    if not labels or not all(labels) or are_positions(labels):
        return
    for text in listed.texts:
        mention = phrases.find_mention(text)
        if mention and mention.first != "1" and all(ascii_uppercase[p] in labels for p in mention.positions):
            raise DataError(
                f"The option {brief(text)} names the labels {brief(labels)}, but a model sees A, B, C.",
                "label the options so, or spell out the ones that it means.",
            )


def marked_right(scores: Sequence[Any]) -> int | None:
    if not all(isinstance(score, int | float) and abs(score) < math.inf for score in scores):
        raise DataError(f"The scores are {brief(scores)}.", "give the right option 1 and the others 0.")
    best = [position for position, score in enumerate(scores) if score > 0 and score == max(scores)]
    if len(best) > 1:
        raise DataError(f"{len(best)} options are marked as right.", "mark one, or leave such rows out.")
    return best[0] if best else None
