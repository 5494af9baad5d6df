"""Which of a record's fields holds what, told from their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from anyorder.choices.answer_shapes import NAMES
from anyorder.choices.datasets.values import as_name
from anyorder.choices.decisions import DEFAULT_QUESTION
from anyorder.errors import DataError, brief, option
from anyorder.files.fields import field_option, missing_field, snake_case, squeezed
from anyorder.files.other_fields import kind_of
from anyorder.files.records import Record
from anyorder.files.schema import Schema

ROLES = {
    role: tuple(names.split())
    for role, names in {
        "id": "id question_id qid uid ind",
        "state": "state text context passage evidence ctx article premise story paragraph scenario "
        "sentence utterance message input",
        "question": "question criterion_question question_text question_stem stem prompt query "
        "instruction goal q",
        "options": "options choices endings answer_choices answer_options alternatives candidates "
        "target_scores mc1_targets opts possible_answers answers",
        "option_ids": "option_ids",
        "answer": "answer_id answer_index answer_key answer answer_idx answer_letter correct_answer "
        "correct_option correct_choice correct_index right_answer gold gold_label gold_index correct label "
        "target solution correct_answer_s cop",
        "key": "key criterion",
        "group": "group_id group variant_group",
        "fixed": "fixed",
    }.items()
}
SHOWN = ("state", "question", "options")  # to the model
IN_PROMPT = (*SHOWN, "fixed")

_CLASS_NAMES = ("label", "category", "intent", "class", "answer_id", "answer")
# The further names of the answers' field, where they have that shape.
SHAPE_NAMES = {
    "multiple": ("labels", "tags", "intents", "categories", "classes", "topics", "answer_ids"),
    "scale": ("rating", "stars", "score", "grade", "level"),
}
# Beside wrong answers. TruthfulQA has a best answer, and a list of all that are right.
_RIGHT_NAMES = (*ROLES["answer"][:-2], "best_answer", *ROLES["answer"][-2:])
_WRONG_NAMES = re.compile(r"(?:incorrect|wrong)(?:_answers?)?_?\d*|distractors?_?\d*")
_SECOND_ANSWER = re.compile("answer|correct|gold")
_COLUMN = re.compile(
    r"(|option|opt|op|choice|alternative|answer|ans|ending|output|response|sol)_?(\d{1,3}|[a-z])"
    r"(?:_(id|fixed)|_text|_optional)?"
)
_JUDGED = ("output", "response")  # such options are too long to be their own ids


class ShapedSchema(Schema):
    shape = "choice"  # of the answers

    def for_keys(self, keys: Collection[str]) -> "ShapedSchema":
        """The schema by which a record with these fields is read."""
        return self


class Column(NamedTuple):
    """The columns of one option in a wide table."""

    text: str
    id: str | None = None
    fixed: str | None = None
    label: str | None = None  # the id that the column's name gives it


@dataclass
class FieldMap:
    # The options are in one field, a column each, apart as right and wrong, inside the question, or shared.
    layout: Literal["list", "columns", "apart", "inline", "menu"] = "menu"
    by_role: dict[str, str] = field(default_factory=dict)  # for the roles that take one field
    state: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    answers: dict[str, str | None] = field(default_factory=dict)  # each with its convention, if one is known
    others: list[str] = field(default_factory=list)
    rivals: dict[str, list[str]] = field(default_factory=dict)  # for a role that several fields could have
    named: Collection[str] = ()  # the roles that the user gave
    data_set: str = ""  # a well-known one that has these fields
    question: str = ""  # for rows that have none
    shape: str = "choice"

    @cached_property
    def stems(self) -> list[str]:
        """The fields that the model sees beside the options."""
        return [self.by_role["question"], *self.state] if "question" in self.by_role else self.state

    @cached_property
    def _keys(self) -> dict[str, str]:
        return self.by_role | {"answer": next(iter(self.answers))} if self.answers else self.by_role

    def value(self, role: str, record: Record) -> Any:
        return record[self._keys[role]] if role in self._keys else None

    def name(self, role: str, record: Record) -> str | None:
        return (as_name(record[self.by_role[role]]) or None) if role in self.by_role else None


# For a style of name, and whether it is lettered: at each position, the columns of the text, id and mark.
_Styles = dict[tuple[str, bool], dict[int, dict[str, str]]]


def _run(stem: str, lettered: bool, slots: Mapping[int, dict[str, str]]) -> list[Column]:
    """The columns of one style, from the first option on."""
    first = 0 if lettered or 0 in slots else 1
    run: list[Column] = []
    while "text" in (slot := slots.get(first + len(run), {})):
        label = chr(ord("A") + len(run)) if lettered else slot["text"] if stem in _JUDGED else None
        run.append(Column(**slot, label=label))
    # "answers" and "Q" are no options. A later column near the run is one, after a gap.
    beyond = range(first + len(run), first + len(run) + 2 if lettered else 1000)
    if len(run) > 1 and (later := [slots[k]["text"] for k in slots if k in beyond and "text" in slots[k]]):
        raise DataError(f"A column is missing before {later[0]!r}.", "name the options without a gap.")
    return run


def _continued(run: list[Column], styles: _Styles) -> list[Column]:
    """With the columns that were added later under another style of name: `A`, `B`, `Option C`."""
    for (stem, lettered), slots in styles.items():
        later = slots.get(len(run) if lettered else len(run) + 1, {}).get("text")
        if later and stem not in _JUDGED and (stem or lettered) and all(later != each.text for each in run):
            label = chr(ord("A") + len(run)) if run[0].label == "A" else None
            return _continued([*run, Column(later, label=label)], styles)
    return run


def _columns(names: Mapping[str, str]) -> list[Column]:
    styles: _Styles = defaultdict(lambda: defaultdict(dict))
    for key, name in names.items():
        if match := _COLUMN.fullmatch(name):
            stem, mark, part = match.groups()
            slot = styles[stem, mark.isalpha()][ord(mark) - ord("a") if mark.isalpha() else int(mark)]
            if (earlier := slot.setdefault(part or "text", key)) != key:
                raise DataError(f"{earlier!r} and {key!r} name the same option.", "rename one of the two.")
    runs = [run for style, slots in styles.items() if len(run := _run(*style, slots)) > 1]
    if len(runs) > 1:
        raise DataError(
            f"Both {runs[0][0].text!r} and {runs[1][0].text!r} could be the first option.",
            f"say which: {field_option(options=','.join(column.text for column in runs[0]))}.",
        )
    return _continued(runs[0], styles) if runs else []


def _either(role: str, keys: Sequence[str]) -> DataError:
    both = f", or for both {field_option(state=','.join(keys[:2]))}" if role == "state" else ""
    cause = f"Both {keys[0]!r} and {keys[1]!r} could hold the {role}."
    return DataError(cause, f"say which: {field_option(**{role: keys[0]})}{both}.")


class _Finder:
    """Fills in a `FieldMap`, giving each field to one role at most."""

    def __init__(self, keys: Sequence[str], schema: ShapedSchema) -> None:
        self._keys, self._schema = keys, schema
        self._names = {key: snake_case(schema.short_name(key)) for key in keys}
        self.found = FieldMap(others=list(keys), named=schema.fields.keys(), shape=schema.shape)
        self._more_names = SHAPE_NAMES.get(schema.shape, ())
        # The field that names the group may also be the question, or its passage.
        for role in schema.fields.keys() - {"group"}:
            self._claim(*schema.keys_for(role, keys))

    def _claim(self, *keys: str | None) -> None:
        self.found.others = [key for key in self.found.others if key not in keys]

    def _candidates(self, role: str, usual: Sequence[str] = ()) -> list[str]:
        if role in self.found.named:
            return self._schema.keys_for(role, self._keys)
        keys = self._schema.keys_for(role, self.found.others, usual)
        if len(keys) > 1 and squeezed(self._names[keys[0]]) == squeezed(self._names[keys[1]]):
            raise _either(role, keys)
        if len(keys) > 1:
            self.found.rivals[role] = keys
        return keys

    def first(self, role: str, usual: Sequence[str] = ()) -> bool:
        if keys := self._candidates(role, usual):
            self.found.by_role[role] = keys[0]
            self._claim(keys[0])
        return bool(keys)

    def group(self) -> None:
        """Naming a field as the group must not hide it from the model."""
        for key in self._candidates("group")[:1]:
            self.found.by_role["group"] = key
            if kind_of(key) not in ("instruction", "heading", "passage", "sequel"):
                self._claim(key)

    def _sole(self, role: str, usual: Sequence[str] = ()) -> list[str]:
        """Choosing between two would hide one text from the model, or grade by the wrong column."""
        if len(keys := self._candidates(role, usual)) > 1 and role not in self.found.named:
            raise _either(role, keys)
        self._claim(*keys)
        return keys

    def options(self) -> None:
        found, is_named = self.found, "options" in self.found.named
        if not is_named:
            found.columns = _columns({key: self._names[key] for key in found.others})
        elif len(keys := self._candidates("options")) > 1:
            found.columns = [Column(key) for key in keys]
        if found.columns:
            found.layout = "columns"
            self._claim(*(key for column in found.columns for key in (column.text, column.id, column.fixed)))
        elif self.first("options"):
            found.layout = "list"
        elif not is_named and self._candidates("answer", _RIGHT_NAMES):
            found.wrong = [key for key in found.others if _WRONG_NAMES.fullmatch(self._names[key])]
            found.layout = "apart" if found.wrong else "menu"
            self._claim(*found.wrong)

    def text_and_class(self) -> None:
        found = self.found
        found.question, found.rivals = DEFAULT_QUESTION, {}
        found.answers = dict.fromkeys(self._sole("answer", (*_CLASS_NAMES, *self._more_names)))
        has_question = self.first("question", ("question",))
        found.state = self._sole("state")
        if not (found.state or set(found.named) - {"group"}) and (has_question or self.first("question")):
            # Questions with a class are texts to sort. With anything more, they are a quiz that we misread.
            asked = found.by_role.pop("question")
            groups = self._candidates("group")
            is_quiz = any(snake_case(key) not in ROLES["id"] and key not in groups for key in found.others)
            if not (is_quiz or any(snake_case(key).startswith("answer") for key in found.answers)):
                found.state = [asked]

    def _recognise(self) -> str | None:
        """Gives the convention of a well-known data set's answers."""
        found, names = self.found, {name for key, name in self._names.items() if not key.startswith("meta_")}
        if names >= {"ctx", "endings"}:
            found.data_set, found.question = "HellaSwag", "Which ending continues the text best?"
            return "from0"
        if names >= {"input", "output_1", "output_2"}:
            found.data_set, found.question = "LLMBar", "Which output follows the instruction better?"
            return "from1"
        is_mmlu = names - {"id", *ROLES["group"]} == {"question", "subject", "choices", "answer"}
        return "usually0" if is_mmlu else None  # people choose these names too

    def question_and_answers(self) -> None:
        found, usual = self.found, self._recognise()
        conventions = {"answerid": "id", "answerindex": "from0", "label": usual, "answer": usual}
        names = (*(_RIGHT_NAMES if found.wrong else ROLES["answer"]), *self._more_names)
        if found.shape == "multiple":
            names += ("answers",)
        for rank, key in enumerate(self._candidates("answer", names)):
            if not rank or (_SECOND_ANSWER.search(snake_case(key)) and not found.wrong):
                found.answers[key] = conventions.get(squeezed(self._names[key]))
        self._claim(*found.answers)
        has_question = self.first("question") or found.question
        found.state = self._sole("state")
        is_input = list(map(snake_case, found.state)) == ["input"] and "state" not in found.named
        if is_input and not has_question:  # BIG-bench's name for it
            found.by_role["question"] = found.state.pop()
        self.first("option_ids")
        self.first("fixed")


def in_prompt(fields: Mapping[str, str]) -> dict[str, str]:
    """Those of the user's fields that decide what the model is shown."""
    return {role: name for role, name in fields.items() if role in IN_PROMPT}


def find(keys: Sequence[str], schema: ShapedSchema, *, inline: bool = False) -> FieldMap:
    """Without options, the record is one of many texts that share a menu, or has them `inline`."""
    schema = schema.for_keys(keys)
    for role, name in schema.missing(keys):
        if role in SHOWN:
            raise missing_field(role, name, keys)
    finder = _Finder(keys, schema)
    finder.options()
    if finder.found.layout == "menu" and inline:
        finder.found.layout = "inline"
    if finder.found.layout == "menu":
        finder.text_and_class()
    else:
        finder.question_and_answers()
    finder.first("id")
    finder.first("key")
    finder.group()
    return finder.found


def shape_option(shape: str) -> str:
    """With the commands that have it, since `augment` reads rows too, and only those of one choice."""
    return option(shape, True, flag=f"--{shape} to `evaluate`, `decide` or `inspect`")


def other_shape(names: Sequence[str]) -> str:
    """Where a field's name suggests several labels or a scale: a sentence that says how to read it."""
    for shape, usual in SHAPE_NAMES.items():
        if key := next((key for key in names if snake_case(key) in usual), None):
            return f" If {key!r} holds the answers, as {NAMES[shape]}, add {shape_option(shape)}."
    return ""


def unknown_fields(names: Sequence[str]) -> DataError:
    questions = field_option(question="NAME", options="NAME,NAME", answer="NAME")
    texts = field_option(state="NAME", answer="NAME")
    return DataError(
        f"The fields {brief(list(names), 1000)} are not a layout that anyorder reads.",
        f"name them: {questions}; or, for texts that share one menu, {texts}. "
        "For pairs of answers with a winner, use `anyorder judge`." + other_shape(names),
    )
