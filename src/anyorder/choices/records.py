"""One record of a file as a Decision, and back. The layout is told from the record's structure."""

import hashlib
import json
import re
from typing import Any

from anyorder.choices.decisions import DEFAULT_KEY, Criterion, Decision, Option, options_from_texts
from anyorder.errors import DataError, brief

_OWN_FIELDS = {"id", "state", "key", "question", "options", "answer_id", "group_id"}
_ARC_FIELDS = {"id", "question", "choices", "answerKey"}
_LOOKALIKES = {
    "answer": {
        "answer",
        "answerid",
        "answerkey",
        "answerindex",
        "correctanswer",
        "gold",
        "label",
        "target",
        "correct",
    },
    "state": {"state", "text", "context", "evidence", "passage", "input"},
    "question": {"question", "criterionquestion", "prompt", "query"},
}
_SHAPE = '{"question": "...", "options": [{"id": "a", "description": "..."}, ...], "answer_id": "a"}'


def _name(value: Any) -> Any:
    """An id, which may have been written as a whole number."""
    return str(value) if type(value) is int else value


def _text(record: dict[str, Any], key: str, default: str = "") -> Any:
    return default if record.get(key) is None else record[key]


def _options(items: Any, id_key: str, text_key: str) -> tuple[Option, ...]:
    if not isinstance(items, list):
        raise DataError(f"The options are {brief(items)}, not a list.", f"write a row as {_SHAPE}.")
    entries = [item if isinstance(item, dict) else {text_key: item} for item in items]
    for entry in entries:
        if text_key not in entry:
            raise DataError(f"The option {brief(entry)} has no {text_key!r}.", "give each option its text.")
    by_text = options_from_texts([entry[text_key] for entry in entries])
    return tuple(
        option if entry.get(id_key) is None else Option(_name(entry[id_key]), option.description)
        for entry, option in zip(entries, by_text, strict=True)
    )


def _arc_options(choices: Any) -> tuple[Option, ...]:
    if isinstance(choices, dict):  # the Hugging Face layout, by column
        texts, labels = choices.get("text"), choices.get("label")
        if not (isinstance(texts, list) and isinstance(labels, list) and len(texts) == len(labels)):
            raise DataError(
                f"The choices are {brief(choices)}.", "give `text` and `label` lists of one length."
            )
        choices = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    return _options(choices, "label", "text")


def content_id(state: str, criterion: Criterion) -> str:
    """An id for a row without one: the same for any order of its options and any place in a file."""
    content = [state, criterion.question, sorted(option.description for option in criterion.options)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _refuse_lookalikes(record: dict[str, Any], extra: dict[str, Any], answer_key: str) -> None:
    """Passing over such a field would quietly drop a row's label, or hide its text from the model."""
    for role, names in _LOOKALIKES.items():
        home = answer_key if role == "answer" else role
        for key in extra if record.get(home) in (None, "") else ():
            if extra[key] not in (None, "") and re.sub("[ _-]", "", key).lower() in names:
                raise DataError(
                    f"The field {key!r} looks like the {role}, which this layout keeps in {home!r}.",
                    f"rename it to {home!r}, or to 'meta_{key}' if it is something else.",
                )


def to_meta(extra: dict[str, Any]) -> dict[str, Any]:
    meta = {key.removeprefix("meta_"): value for key, value in extra.items()}
    if len(meta) < len(extra):
        raise DataError("A field stands both with and without the prefix `meta_`.", "rename one of the two.")
    return meta


def has_options(record: dict[str, Any]) -> bool:
    question = record.get("question")
    holders = (
        record.get("options"),
        record.get("choices"),
        isinstance(question, dict) and question.get("choices"),
    )
    return any(isinstance(holder, list | dict) for holder in holders)


def from_record(record: dict[str, Any]) -> Decision:
    """Fields that the layout does not know are kept in `meta`."""
    question = _text(record, "question")
    if "options" in record:
        known, answer_key = _OWN_FIELDS, "answer_id"
        options = _options(record["options"], "id", "description")
    elif isinstance(question, dict) and "choices" in question:  # AI2's own layout
        known, answer_key = _OWN_FIELDS - {"answer_id"} | _ARC_FIELDS, "answerKey"
        options = _arc_options(question["choices"])
        question = question.get("stem")
    elif "choices" in record:
        known, answer_key = _OWN_FIELDS - {"answer_id"} | _ARC_FIELDS, "answerKey"
        options = _arc_options(record["choices"])
    else:
        raise DataError(f"No options among the fields {brief(list(record))}.", f"write a row as {_SHAPE}.")

    extra = {key: value for key, value in record.items() if key not in known}
    _refuse_lookalikes(record, extra, answer_key)
    state = _text(record, "state")
    criterion = Criterion(_text(record, "key", DEFAULT_KEY), question, options)
    name, answer, group = (
        None if record.get(k) == "" else _name(record.get(k)) for k in ("id", answer_key, "group_id")
    )
    return Decision(
        content_id(state, criterion) if name is None else name,
        state,
        criterion,
        answer,
        group,
        to_meta(extra),
    )


def to_record(decision: Decision) -> dict[str, Any]:
    criterion = decision.criterion
    return {
        "id": decision.id,
        "state": decision.state,
        "key": criterion.key,
        "question": criterion.question,
        "options": [{"id": option.id, "description": option.description} for option in criterion.options],
        "answer_id": decision.answer_id,
        "group_id": decision.group_id,
        **{f"meta_{key}": value for key, value in decision.meta.items()},
    }
