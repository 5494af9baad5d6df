"""Records that each hold a passage and a list of questions on it."""

from collections.abc import Iterable, Iterator

from anyorder.choices.datasets import field_map
from anyorder.errors import DataError
from anyorder.files.fields import Fields, snake_case
from anyorder.files.records import Located, Record


def _joined(outer: Record, question: Record) -> Record:
    """The outer record's id names no question, and its other fields must not hide a question's."""
    return {
        f"parent_{key}" if key in question or snake_case(key) in field_map.NAMES["id"] else key: value
        for key, value in outer.items()
    } | question


def _has_options(record: Record, fields: Fields) -> bool:
    try:
        return not field_map.find(list(record), fields).is_menu
    except DataError:
        return False


def questions_key(record: Record, fields: Fields) -> str | None:
    """The field that holds a list of questions with options, in a record that is no question itself."""
    if _has_options(record, fields) or any(
        snake_case(key) in ("label", "category", "intent") for key in record
    ):
        return None
    lists = (key for key, value in record.items() if isinstance(value, list) and value)
    objects = (key for key in lists if isinstance(record[key][0], dict))
    keys = [key for key in objects if _has_options(_joined(record, record[key][0]), fields)]
    return keys[0] if len(keys) == 1 else None


def each_question(located: Iterable[Located], key: str) -> Iterator[Located]:
    for where, record in located:
        if isinstance(record, DataError) or not isinstance(record.get(key), list):
            yield where, record
            continue
        outer = {name: value for name, value in record.items() if name != key}
        for number, question in enumerate(record[key], start=1):
            bad = DataError("not a JSON object.", "give each question as an object with its options.")
            yield (
                f"{where}, question {number}",
                _joined(outer, question) if isinstance(question, dict) else bad,
            )
