"""Which of a record's fields holds what, told from their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from anyorder.choices.decisions import DEFAULT_QUESTION
from anyorder.errors import DataError, brief
from anyorder.files.fields import Fields, field_option, missing_field, snake_case, squeezed

# Where a record has several names for one role, the first here wins; but see `_Finder.sole`.
NAMES = {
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
        "group": "group_id group",
        "fixed": "fixed",
    }.items()
}
_CLASS_NAMES = ("label", "category", "intent", "class", "answer_id", "answer")
# Beside wrong answers. TruthfulQA has a best answer, and a list of all that are right.
_RIGHT_NAMES = (*NAMES["answer"][:-2], "best_answer", *NAMES["answer"][-2:])
_WRONG_NAMES = re.compile(r"(?:incorrect|wrong)(?:_answers?)?_?\d*|distractors?_?\d*")
_COLUMN = re.compile(
    r"(|option|opt|op|choice|alternative|answer|ans|ending|output|response|sol)_?(\d{1,3}|[a-z])"
    r"(?:_(id|fixed)|_text|_optional)?"
)
_SECOND_ANSWER = re.compile("answer|correct|gold")

_HELLASWAG, _LLMBAR = {"ctx", "endings"}, {"input", "output_1", "output_2"}
_MMLU = {"question", "subject", "choices", "answer"}

SHOWN = ("state", "question", "options")  # what the model sees


@dataclass(frozen=True)
class Column:
    """One option of a wide table."""

    text: str
    label: str | None = None  # the id that the column's name gives it
    id: str | None = None
    fixed: str | None = None


@dataclass
class FieldMap:
    """`answers` are the fields that may name the right option, each with the convention known for it."""

    by_role: dict[str, str] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # the state, which may be joined from several
    wrong: list[str] = field(default_factory=list)  # where the right option has a field of its own
    answers: list[tuple[str, str | None]] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    next_column: str | None = None  # after the last option's, if it has no name or the next one's mark
    named: Collection[str] = ()  # the roles that the user gave
    question: str = ""  # for rows that have none
    name: str = ""
    rivals: dict[str, list[str]] = field(default_factory=dict)  # for a role that several fields could have
    is_inline: bool = False  # the options are written inside the question

    @property
    def is_menu(self) -> bool:
        return not ("options" in self.by_role or self.columns or self.wrong or self.is_inline)

    @cached_property
    def stems(self) -> list[str]:
        """The fields that the model sees beside the options."""
        return [*filter(None, [self.by_role.get("question")]), *self.texts]


# For a stem, lettered or numbered: at each position, the columns of its text (under None), id and mark.
_Groups = dict[tuple[str, bool], dict[int, dict[str | None, str]]]


def _columns(names: Mapping[str, str]) -> list[Column]:
    groups: _Groups = defaultdict(lambda: defaultdict(dict))
    for key, name in names.items():
        if match := _COLUMN.fullmatch(snake_case(name)):
            stem, mark, part = match.groups()
            slot = groups[stem, mark.isalpha()][ord(mark) - ord("a") if mark.isalpha() else int(mark)]
            if slot.setdefault(part, key) != key:
                raise DataError(f"{slot[part]!r} and {key!r} name the same option.", "rename one of the two.")
    runs = []
    for (stem, lettered), slots in groups.items():
        first = 0 if lettered or 0 in slots else 1
        count = next(k for k in range(len(slots) + 1) if None not in slots.get(first + k, {}))
        # "answers" and "Q" are no options. A later column near the run is one, after a gap.
        reach = first + count + 2 if lettered else 1000
        if count > 1 and (
            beyond := [s[None] for k, s in slots.items() if None in s and first + count < k < reach]
        ):
            raise DataError(f"A column is missing before {beyond[0]!r}.", "name the options without a gap.")
        run = [slots[first + k] for k in range(count)]
        labels = [
            chr(ord("A") + k) if lettered else s[None] if stem in _JUDGED else None for k, s in enumerate(run)
        ]
        if count > 1:
            runs.append(
                [Column(s[None], b, s.get("id"), s.get("fixed")) for s, b in zip(run, labels, strict=True)]
            )
    if len(runs) > 1:
        raise DataError(
            f"Both {runs[0][0].text!r} and {runs[1][0].text!r} could be the first option.",
            f"say which: {field_option(options=','.join(column.text for column in runs[0]))}.",
        )
    return _continued(runs[0], groups) if runs else []


def _continued(run: list[Column], groups: _Groups) -> list[Column]:
    """With the columns that were added later under another style of name: `A`, `B`, `Option C`."""
    for (stem, lettered), slots in groups.items():
        later = slots.get(len(run) if lettered else len(run) + 1, {}).get(None)
        if later and stem not in _JUDGED and (stem or lettered) and all(later != each.text for each in run):
            label = chr(ord("A") + len(run)) if run[0].label == "A" else None
            return _continued([*run, Column(later, label)], groups)
    return run


_JUDGED = ("output", "response")  # too long to be their own ids


def names_in(role: str, name: str, keys: Sequence[str]) -> list[str]:
    """The options and the state may take several fields, joined by commas."""
    several = role in ("options", "state") and name not in keys
    return list(filter(None, name.split(",") if several else [name]))


def dotted_paths(fields: Fields) -> list[str]:
    return [path for role, name in fields.items() for path in names_in(role, name, ()) if "." in path]


class _Finder:
    def __init__(self, keys: Sequence[str], fields: Fields, entered: Collection[str]) -> None:
        self.free, self._keys = list(keys), keys
        # Once the user has named `doc.question`, its neighbour `doc.choices` is known as `choices` is.
        self.names = {key: key.rpartition(".")[2] if key in entered else key for key in keys}
        self.rivals: dict[str, list[str]] = {}
        self.given = {role: self._named(role, name) for role, name in fields.items()}
        self.claim(*(key for keys in self.given.values() for key in keys))

    def _named(self, role: str, name: str) -> list[str]:
        """An empty name leaves the role unused."""
        keys = []
        for each in names_in(role, name, self._keys):
            alike = (
                [each] if each in self._keys else [k for k in self._keys if snake_case(k) == snake_case(each)]
            )
            if len(alike) == 1:
                keys += alike
            elif role in SHOWN:
                raise missing_field(role, each, self._keys)
        return keys

    def claim(self, *keys: str | None) -> None:
        self.free = [key for key in self.free if key not in keys]

    def candidates(self, role: str, names: Sequence[str] = ()) -> list[str]:
        if role in self.given:
            return self.given[role]
        short = {key: squeezed(self.names[key]) for key in self.free if not key.startswith("meta_")}
        ranked = [key for name in names or NAMES[role] for key in short if short[key] == squeezed(name)]
        if len(ranked) > 1 and short[ranked[0]] == short[ranked[1]]:
            raise _either(role, ranked)
        if len(ranked) > 1 and role in ("question", "options", "answer"):
            self.rivals[role] = ranked
        return ranked

    def first(self, role: str) -> str | None:
        self.claim(key := next(iter(self.candidates(role)), None))
        return key

    def sole(self, role: str, names: Sequence[str] = ()) -> str | None:
        """Choosing between two would hide one text from the model, or grade by the wrong column."""
        if len(keys := self.candidates(role, names)) > 1 and role not in self.given:
            raise _either(role, keys)
        self.claim(*keys)
        return keys[0] if keys else None


def _either(role: str, keys: Sequence[str]) -> DataError:
    ways = [field_option(**{role: keys[0]})]
    if role == "state":
        ways.append(f"for both {field_option(state=','.join(keys[:2]))}")
    cause = f"Both {keys[0]!r} and {keys[1]!r} could hold the {role}."
    return DataError(cause, f"say which: {', or '.join(ways)}.")


def unknown_fields(names: Sequence[str]) -> DataError:
    questions = field_option(question="NAME", options="NAME,NAME", answer="NAME")
    texts = field_option(state="NAME", answer="NAME")
    return DataError(
        f"The fields {brief(list(names), 1000)} are not a layout that anyorder reads.",
        f"name them: {questions}; or, for texts that share one menu, {texts}. "
        "For pairs of answers with a winner, use `anyorder judge`.",
    )


def _find_options(finder: _Finder, mapped: FieldMap) -> None:
    given = finder.given.get("options")
    if given is None:
        mapped.columns = _columns({key: finder.names[key] for key in finder.free})
    elif len(given) > 1:
        mapped.columns = [Column(key) for key in given]
    finder.claim(*(key for column in mapped.columns for key in (column.text, column.id, column.fixed)))
    if mapped.columns:
        mapped.name = "a column for each option"
    elif listed := finder.first("options"):
        mapped.by_role["options"], mapped.name = listed, "a list of options"
    elif given is None and finder.candidates("answer", _RIGHT_NAMES):
        mapped.wrong = [key for key in finder.free if _WRONG_NAMES.fullmatch(snake_case(finder.names[key]))]
        mapped.name = "a right answer and wrong ones"
        finder.claim(*mapped.wrong)


def _find_answers(finder: _Finder, mapped: FieldMap, names: set[str]) -> None:
    usual = None
    if names >= _HELLASWAG:
        mapped.name, mapped.question, usual = "HellaSwag", "Which ending continues the text best?", "from0"
    elif names >= _LLMBAR:
        mapped.name, usual = "LLMBar", "from1"
        mapped.question = "Which output follows the instruction better?"
    elif names - {"id", "group_id"} == _MMLU:  # but people choose these names too
        usual = "usually0"
    for rank, key in enumerate(finder.candidates("answer", _RIGHT_NAMES if mapped.wrong else ())):
        name = finder.names[key]
        if not rank or (_SECOND_ANSWER.search(snake_case(key)) and not mapped.wrong):
            known = {"answerid": "id", "answerindex": "from0"}.get(squeezed(name))
            mapped.answers.append(
                (key, known or (usual if snake_case(name) in ("label", "answer") else None))
            )
            finder.claim(key)


def find(
    keys: Sequence[str], fields: Fields, *, entered: Collection[str] = (), inline: bool = False
) -> FieldMap:
    """Without options, the record is one of many texts that share a menu, or has them `inline`.

    `entered` are the keys that are paths into the record.
    """
    finder, mapped = _Finder(keys, fields, entered), FieldMap(named=fields.keys())
    _find_options(finder, mapped)
    if mapped.is_menu and inline:
        mapped.name, mapped.is_inline = "options inside the question", True
    if mapped.is_menu:
        mapped.name, mapped.question = "texts that share one menu", DEFAULT_QUESTION
        mapped.answers = [(key, "id") for key in filter(None, [finder.sole("answer", _CLASS_NAMES)])]
        keys_by_role = {"question": finder.sole("question", ("question",)), "state": finder.sole("state")}
        if not keys_by_role["state"] and not finder.given:
            # Questions with a class are texts to sort. With anything more, they are a quiz that we misread.
            asked = keys_by_role["question"] or finder.first("question")
            quiz = any(snake_case(key) not in NAMES["id"] for key in finder.free)
            quiz |= any(snake_case(key).startswith("answer") for key, _ in mapped.answers)
            keys_by_role = {} if quiz else {"state": asked}
    else:
        _find_answers(
            finder, mapped, {snake_case(finder.names[key]) for key in keys if not key.startswith("meta_")}
        )
        keys_by_role = {"question": finder.first("question"), "state": finder.sole("state")}
        keys_by_role |= {role: finder.first(role) for role in ("option_ids", "fixed")}
        # BIG-bench calls its question "input".
        has_question = keys_by_role["question"] or mapped.question
        if not has_question and "state" not in fields and snake_case(keys_by_role["state"] or "") == "input":
            keys_by_role["question"], keys_by_role["state"] = keys_by_role["state"], None
    keys_by_role |= {role: finder.first(role) for role in ("id", "key", "group")}
    mapped.by_role |= {role: key for role, key in keys_by_role.items() if key is not None}
    mapped.texts = finder.given.get("state") or list(filter(None, [keys_by_role.get("state")]))
    mapped.others = finder.free
    if not mapped.is_menu:
        mapped.rivals = finder.rivals
        after = keys[list(keys).index(mapped.columns[-1].text) + 1 :][:1] if mapped.columns else ()
        count = len(mapped.columns)
        goes_on = rf"column_\d+|.*_(?:{count + 1}|{chr(ord('a') + count)})"
        mapped.next_column = next((key for key in after if re.fullmatch(goes_on, snake_case(key))), None)
    return mapped
