"""Fixed menus: one list of labels, asked of many texts."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from anyorder.choices.decisions import DEFAULT_KEY, DEFAULT_QUESTION, Criterion, Decision, Option, as_options
from anyorder.choices.records import content_id, to_meta
from anyorder.errors import DataError, brief, check_one_of, warn
from anyorder.files import jsons
from anyorder.files.text import PathLike, read_text, source_name

Labels = PathLike | Sequence[str] | Mapping[str, str]

_NAMES = {
    "state": ("text", "state", "sentence", "utterance", "message"),
    "answer": ("label", "category", "intent", "class", "answer_id", "answer"),
    "question": ("question",),
    "id": ("id",),
}
_OWN_OPTIONS = re.compile(r"options|choices|endings|(option|choice|output)[ _-]?(\d+|[a-z])|a", re.IGNORECASE)


def load_labels(labels: Labels) -> tuple[Option, ...]:
    """From a list, a mapping of ids to descriptions, or a file: one of those as JSON, or a label a line."""
    name, found = "The labels", labels
    if isinstance(labels, str | os.PathLike):
        name, text = source_name(labels), read_text(labels)
        if text.lstrip().startswith(("[", "{")):
            found = jsons.parse(text, name, "write a JSON list of labels, or one label on each line.")
        else:
            found = [line.strip() for line in text.split("\n") if line.strip()]
    try:
        assert not isinstance(found, os.PathLike)
        options = as_options(found)
        if not isinstance(found, Mapping) and (twice := [o for o in options if o.id != o.description]):
            raise DataError(f"{brief(twice[0].description)} stands twice.", "list each label once.")
        return Criterion(DEFAULT_KEY, "", options).options
    except DataError as error:
        raise DataError(f"{name}: {error.cause}", error.fix) from None


class Columns:
    """Which fields of a file hold the text, the right label and the id."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        for role in fields:
            check_one_of("field", role, _NAMES)
        self._fields = fields

    def find(self, record: Mapping[str, Any], role: str) -> str | None:
        if role in self._fields:
            found = [self._fields[role]] if self._fields[role] in record else []
        else:
            taken = self._fields.values()
            found = [key for key in record if key.casefold() in _NAMES[role] and key not in taken]
        if len(found) > 1:
            raise DataError(
                f"Both {found[0]!r} and {found[1]!r} could hold the {role}.",
                f"say which: --field {role}={found[0]}.",
            )
        return found[0] if found else None

    def check(self, first: Mapping[str, Any]) -> None:
        """Make sure, from the first record, that the file is a list of texts."""
        names = brief(list(first), 100)
        for role, column in self._fields.items():
            if column not in first:
                raise DataError(f"There is no field {column!r} for the {role}.", f"name one of {names}.")
        if "state" not in self._fields and (
            self.find(first, "state") is None or any(map(_OWN_OPTIONS.fullmatch, first))
        ):
            raise DataError(
                f"The fields {names} are not a layout that anyorder reads.",
                'give JSON Lines with "question" and "options"; or, for texts that share one menu, '
                "name the columns: --field state=COLUMN --field answer=COLUMN.",
            )

    def label(self, record: Mapping[str, Any]) -> str | None:
        value = record.get(self.find(record, "answer") or "")
        if value is not None and not isinstance(value, str) and type(value) is not int:
            raise DataError(f"The label is {brief(value)}.", "give each text one label, as a string.")
        return None if value is None else str(value).strip() or None

    def decision(self, record: dict[str, Any], criterion: Criterion) -> Decision:
        used = {role: self.find(record, role) or "" for role in _NAMES}
        state, name, answer = record.get(used["state"]), record.get(used["id"]), self.label(record)
        if not isinstance(state, str) or not state.strip():
            raise DataError(f"The text is {brief(state)}.", "fill it in, or remove the row.")
        if answer is not None and answer not in criterion.option_ids:
            raise DataError(
                f"The label {brief(answer)} is not in the menu.", "add it to the labels, or mend the row."
            )
        if question := record.get(used["question"]):
            if criterion.question != DEFAULT_QUESTION:
                raise DataError("The row has its own question, and another was given.", "drop --question.")
            criterion = replace(criterion, question=question)
        name = content_id(state, criterion) if name in (None, "") else str(name)
        meta = to_meta({key: value for key, value in record.items() if key not in used.values()})
        return Decision(name, state, criterion, answer, meta=meta)


def menu_from(labels: Iterable[str | None], name: str) -> tuple[Option, ...]:
    """The distinct labels, in the order in which they first appear."""
    distinct = [label for label in dict.fromkeys(labels) if label is not None]
    if len(distinct) < 2:
        raise DataError(
            f"{name} has {len(distinct)} distinct label(s), and a menu needs two.",
            "give the menu with --labels FILE, or name the label column with --field answer=COLUMN.",
        )
    spelled: dict[str, str] = {}
    for label in distinct:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if spelled.setdefault(plain, label) != label:
            warn(f"{name} has both {spelled[plain]!a} and {label!a}. They are separate options.")
    if all(label.isdigit() for label in distinct):
        warn(f'The labels of {name} are numbers. If they are codes, give --labels: {{"0": "negative"}}.')
    return as_options(distinct)
