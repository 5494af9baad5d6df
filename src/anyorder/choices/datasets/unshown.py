"""Fields that have no role: which of them the model is shown, and which leave that open."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.listed import as_text, is_blank
from anyorder.choices.datasets.own import OTHER_META
from anyorder.files import jsons
from anyorder.files.fields import field_option, snake_case
from anyorder.files.names import is_placeholder
from anyorder.files.records import AmbiguousFile, Record

_LONG = 80  # in bytes of UTF-8, which makes about the same length in any script

# A field's name, in snake case, has the first of these kinds that fits it.
_KINDS = {
    # What is said of the answer, or of the row itself.
    "aside": r"(?:is|has|uses?|with|n|num)_.*"
    r"|(?:.*_)?(?:explanation|explain|exp|rationale|reason|reasoning|why|justification|feedback|cot"
    r"|solution|thinking|answer|resolution|source|citation|licen[cs]e|canary|url|link|path|tag|keyword"
    r"|author|user_agent|address)s?(?:_(?:\w|text|content))?",
    "instruction": r"(?:task_|system_)?(?:instruction|direction|prompt)s?|query|stem",
    "heading": r"(?:email_|mail_|ticket_|message_)?(?:subject(?:_line)?|title|headline)",
    "passage": r"(?:.*_)?(?:passage|context|article|paragraph|story|premise|scenario|document|background"
    r"|dialog(?:ue)?|conversation|transcript|vignette|stimulus|excerpt)s?(?:_?\d+|_text|_info|_information)?",
    "sequel": r"(?:.*_)?(?:hint|hypothesis|body)s?|claim|facts|content|details"
    r"|(?:question|text|sentence)_?\d",
    # Beside a question, a model's reply. Beside a text to sort, perhaps what is to be sorted.
    "reply": r"(?:.*_)?(?:response|reply|output|completion|pred|prediction)s?",
    "unsure": r"description|summary",
}
_SHOWN = ("instruction", "heading", "passage", "state", "sequel")  # in the order of the prompt
_OPTION = re.compile(r"(?:option|choice)_?(?:\d+|[a-z])(?:_text|_optional)?")
_ANSWER = re.compile(r"(?:.*_)?(?:answer|ans|correct|gold|truth|label|target|completion|output)(?:_.*)?")


def is_metadata(path: str) -> bool:
    return ".meta_" in f".{path}" or path == OTHER_META


@lru_cache(maxsize=1024)
def _kind(path: str, is_menu: bool) -> str | None:
    name = snake_case(path.rpartition(".")[2])
    kind = next((kind for kind, names in _KINDS.items() if re.fullmatch(names, name)), None)
    if is_metadata(path) or (kind == "reply" and not is_menu):
        return "aside"
    # A question's subject is its topic, and a message's is its first line.
    return None if kind == "heading" and not is_menu else kind


def as_shown(value: Any) -> str:
    """A passage may come as its sentences, and several as a list of objects."""
    if type(value) is list and all(type(line) is str for line in value):
        return "\n".join(value)
    if isinstance(value, list | dict):
        return jsons.checked(value)[:-1]
    return value if type(value) is str else "" if is_blank(value) else as_text(value)


def beside_state(mapped: FieldMap) -> list[str]:
    """The fields that the model sees though they have no role. A state that the user named is all of it."""
    keys = () if "state" in mapped.named else mapped.others
    return [key for key in keys if _kind(key, mapped.is_menu) in _SHOWN]


def with_fields_beside(
    state: str, record: Record, mapped: FieldMap, asked: str, labels: Sequence[str]
) -> str:
    """`state` with those fields, each under its name. Their order in the file does not count."""
    parts = [(_SHOWN.index("state"), "", state)] if state else []
    for key in beside_state(mapped):
        kind, text = _kind(key, mapped.is_menu), as_shown(record[key])
        is_whole_prompt = kind == "instruction" and (state if mapped.is_menu else asked or state) in text
        is_the_label = mapped.is_menu and text in labels
        adds_nothing = is_placeholder(text) or text.strip() in f"{state}\n{asked}"
        if not (adds_nothing or is_whole_prompt or is_the_label):
            name = snake_case(key.rpartition(".")[2]).replace("_", " ").capitalize()
            parts.append((_SHOWN.index(kind or ""), f"{name}: ", text))
    return parts[0][2] if len(parts) == 1 else "\n".join(name + text for _, name, text in sorted(parts))


def _texts(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """The texts in a field, each with the path that would name it in every row."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield path, "\n".join(text for each in value for _, text in _texts(path, each))
    elif isinstance(value, str):
        yield path, value


def _is_long_prose(text: str) -> bool:
    """Not a link or a hash."""
    return len(text[:_LONG].encode(errors="replace")) >= _LONG and (" " in text or not text.isascii())


def _is_needed(path: str, text: str, shown: Sequence[str], is_menu: bool) -> bool:
    """Whether the model may need a text that it is not shown."""
    kind, whole = _kind(path, is_menu), "\n".join(shown)
    if kind == "aside" or is_placeholder(text) or all(line.strip() in whole for line in text.split("\n")):
        return False
    if kind == "instruction":  # the whole prompt, written out: what counts is what it adds
        for each in sorted(shown, key=len, reverse=True):
            text = text.replace(each, "")
    return kind in ("passage", "sequel", "reply") or (is_menu and kind == "unsure") or _is_long_prose(text)


def check_texts(record: Record, mapped: FieldMap, keys: Sequence[str], shown: Sequence[str]) -> None:
    """Refuses a row with a text under one of `keys` that may be a passage, or may give the answer away."""
    if "state" in mapped.named:
        return
    unsure = (key for key in keys if _kind(key, mapped.is_menu) != "aside")
    texts = (each for key in unsure for each in _texts(key, record[key]))
    if paths := [path for path, text in texts if _is_needed(path, text, shown, mapped.is_menu)]:
        now = [*(key for key in beside_state(mapped) if key not in paths), *mapped.texts]
        raise AmbiguousFile(
            f"The text in {' and '.join(map(repr, paths))} would not be shown to the model.",
            f"show it with {field_option(state=','.join([*paths, *now]))}; "
            f"or leave it out with {field_option(state=','.join(now))}",
        )


def shared_passage(shell: Record) -> str:
    """From the fields beside a file's list of questions."""
    kinds = {key: "passage" if snake_case(key) in ("state", "text") else _kind(key, False) for key in shell}
    ranked = sorted((_SHOWN.index(kind), key) for key, kind in kinds.items() if kind in _SHOWN)
    return "\n".join(filter(None, (as_shown(shell[key]) for _, key in ranked)))


def check_shell(shell: Record, shown: Sequence[str]) -> None:
    about_the_file = ("description", "notes", "summary")
    others = (key for key in shell if snake_case(key) not in about_the_file and _kind(key, False) != "aside")
    for path, text in (each for key in others for each in _texts(key, shell[key])):
        if _is_needed(path, text, shown, is_menu=False):
            raise AmbiguousFile(
                f"The text in {path!r}, beside the list of questions, would not be shown to the model.",
                f"to show it, call it 'passage'. To leave it out, call it 'meta_{path.partition('.')[0]}'.",
            )


def check_options(record: Record, mapped: FieldMap, options: Sequence[str]) -> None:
    """Refuses a row with a field that sounds like one more option."""
    if "options" in mapped.named:
        return
    columns = [column.text for column in mapped.columns]
    for key in mapped.others:
        name = snake_case(key)
        is_a_letter = bool(columns) and len(name) == 1 and "a" <= name <= "j"
        sounds_so = is_a_letter or key == mapped.untitled or _OPTION.fullmatch(name)
        if sounds_so and not is_blank(record[key]) and str(record[key]) not in options:
            listed = field_option(options=",".join(columns) or mapped.by_role.get("options", ""))
            add = field_option(options=",".join([*columns, key])) if columns else "it to the others"
            raise AmbiguousFile(
                f"The field {key!r} may be one more option.", f"if it is, add {add}; if not, add {listed}"
            )


def unread_answer(record: Record, mapped: FieldMap) -> str | None:
    """For a row with no answer field: the warning for a short value in a field that sounds like one."""
    for key in mapped.others:
        is_short = type(value := record[key]) is int or (type(value) is str and 0 < len(value.strip()) <= 3)
        if is_short and not is_metadata(key) and _ANSWER.fullmatch(snake_case(key)):
            return (
                f"the rows are read without answers. If {key!r} holds them, add {field_option(answer=key)}."
            )
        if key.lower() == "winner" and len(mapped.columns) == 2:
            return (
                "'winner' is not read as an answer. For pairs of answers with a winner, use `anyorder judge`."
            )
    return None
