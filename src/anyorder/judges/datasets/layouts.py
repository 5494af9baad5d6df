"""Which field of a record holds what."""

import itertools
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import ClassVar

from anyorder.errors import DataError, brief, option
from anyorder.files.fields import Fields, field_option, missing_field, squeezed
from anyorder.files.other_fields import PASSAGE_WORDS
from anyorder.files.records import Header, Located, Part
from anyorder.files.schema import Schema

Keys = tuple[str, ...]  # a record's

_MARKS = (tuple(string.ascii_lowercase), *(tuple(map(str, range(start, start + 26))) for start in (0, 1)))
_ANSWER_WORDS = ("conversation", "answer", "response", "output", "completion", "generation", "summary")
_RANKED = (  # the better one first
    ("chosen", "rejected"),
    ("chosenresponse", "rejectedresponse"),
    ("responsechosen", "responserejected"),
    ("preferredoutput", "nonpreferredoutput"),
)
_SYSTEM_WORDS = ("model", "system", "generator")
# All that are present are shown, in this order.
_QUESTION_PARTS = ("context", "conversations", "instruction", "question", "prompt", "query", "input", "turns")
_SYSTEM_PROMPTS = ("systemprompt", "systemmessage", "systeminstruction")
_PASSAGE = re.compile(
    rf"(?:retrieved|retrieval|reference|source|supporting|relevant|input)?(?:{PASSAGE_WORDS})s?(?:text)?"
    "|sourcetext|inputtext"
)
_REFERENCE = re.compile(
    "(?:reference|ref|gold|golden|groundtruth|correct|expected|ideal|true|target)"
    "(?:answer|output|response|summary|solution|translation|text)s?|references?|groundtruths?"
)
_BEST = ("best", "bestanswer", "bestresponse", "bestindex", "winner", "label", "preferred", "chosen")
_LEVEL = re.compile(r"score\d+description")
_WINNER_FLAGS = ("winnermodela", "winnermodelb", "winnertie")


class PairSchema(Schema):
    roles: ClassVar = {
        "id": ("id", "pairid", "uid", "questionid"),
        "question": _QUESTION_PARTS,
        "answer_a": [f"{word}a" for word in _ANSWER_WORDS],
        "answer_b": [f"{word}b" for word in _ANSWER_WORDS],
        "model_a": ("modela",),
        "model_b": ("modelb",),
        "answer": (
            "response",
            "output",
            "completion",
            "generation",
            "prediction",
            "messages",
            "choices",
            "answer",
        ),
        "model": ("model", "modelid", "modelname", "generator", "system"),
        "winner": ("winner", "label", "preference", "preferred", "humanpreference", "betterresponseid"),
        "context": ("instruction", "input"),  # beside a question that the user named
        "reference": ("answer", "gold", "ideal", "expected", "solution", "target"),
        "group": ("groupid",),
        "answers": ("responses", "completions", "candidates", "outputs", "generations", "answers"),
        "rubric": ("rubric", "scorerubric", "scoringrubric", "gradingrubric", "levels"),
        "criteria": ("criteria", "criterion"),
        "score": ("humanscore", "humanrating", "goldscore", "score", "rating", "grade", "label", "scores"),
    }
    joined = ("question", "context", "answers")

    def __init__(self, fields: Fields | None = None) -> None:
        super().__init__(fields)
        self.layout = cache(partial(PairLayout, self))

    def short_name(self, key: str) -> str:
        """Beside a named `run.question`, `run.answer` is no reference to show to the judge."""
        return key

    def header(self, names: list[str], below: Iterable[list[str]]) -> Header | None:
        keys = tuple(name.strip() for name in names if name.strip())
        try:
            layout = self.layout(keys)
        except DataError:  # if this is the header, its first record will raise the same error
            known = {*_QUESTION_PARTS, *map(squeezed, self.fields.values())}
            is_header = len(keys) > 1 and any(squeezed(key) in known for key in keys)
        else:
            roles = sum(map(bool, (layout.id, layout.question, layout.answer)))
            is_header = bool(layout.sides or layout.several) or roles > 1
        return Header(tuple(names)) if is_header else None

    def unknown(self, names: list[str]) -> DataError:
        return DataError(
            f"The fields {brief(names, 1000)} hold no pair of answers.",
            f"name them with {field_option(question='NAME', answer_a='NAME', answer_b='NAME')}; "
            "or give a file of answers for each of two or more systems. To rank lists, name them with "
            f"{field_option(answers='NAME')}. To score single answers, add {option('rubric')}.",
        )

    def regrouped(self, part: Part) -> Part:
        """One object may hold the rows under their ids, as BiGGen Bench's files do."""

        def is_row(value: object) -> bool:
            return isinstance(value, dict) and all(self.keys_for(r, value) for r in ("question", "rubric"))

        def records() -> Iterator[Located]:
            for where, record in part.records():
                if isinstance(record, dict) and record and all(map(is_row, record.values())):
                    yield from ((f"{where}, {brief(key)}", {"id": key} | row) for key, row in record.items())
                else:
                    yield where, record

        return part if part.form.tabular else replace(part, records=records)


class PairLayout:
    """A record holds two `sides`, `several` answers, one `answer`, or else just a question.

    `several` is one field with a list, or a field for each answer.
    """

    def __init__(self, schema: PairSchema, keys: Keys) -> None:
        self._schema, self._keys = schema, keys
        for role, name in schema.missing(keys):
            if role not in ("winner", "context", "reference", "group", "score"):  # some rows may lack these
                raise missing_field(role, name, keys)
        marked = self._marked()
        self.sides = sides = (marked[0], marked[1]) if len(marked) == 2 else None
        self.several = [] if sides else marked or self._listed()
        self.answer = None if sides or self.several else self._first("answer")
        self.model = None if sides else self._first("model")
        self.id = self._first("id", () if sides else ("questionid", "uid", "id"))
        self.group = self._first("group")

        parts = [word for word in _QUESTION_PARTS if word != "context" or "context" not in schema.fields]
        question = self._all("question", parts) or self._all("question", ["messages"])
        passages = self._all("context", [*_like(_PASSAGE, keys), *schema.roles["context"]])
        references = self._all(
            "reference", ["reference", *_like(_REFERENCE, keys), *schema.roles["reference"]]
        )
        self.question = [key for key in question if key != self.answer]
        self.context = [key for key in dict.fromkeys(passages) if key not in (*question, self.answer)]
        self.reference = next((key for key in references if key != self.answer), None)
        self.system_prompt = self._first("", (*_SYSTEM_PROMPTS, "system") if sides else _SYSTEM_PROMPTS)

        self.turn = self._first("", ["turn"]) if sides else None  # how many turns are judged
        self.systems = list(map(self._system_of, ("model_a", "model_b"), sides or ()))
        self.is_preference = tuple(map(squeezed, sides or ())) in _RANKED
        self.ranked = self.is_preference and "winner" not in schema.fields
        self.winner = self._winner() if sides else self._all("winner", _BEST)[:1] if self.several else []
        self.rubric = self._all("rubric")[:1] or [key for key in keys if _LEVEL.fullmatch(squeezed(key))]
        self.criteria, self.score = self._first("criteria"), self._first("score")

    def _all(self, role: str, usual: Sequence[str] = ()) -> list[str]:
        return self._schema.keys_for(role, self._keys, usual)

    def _first(self, role: str, usual: Sequence[str] = ()) -> str | None:
        return next(iter(self._all(role, usual)), None)

    def _listed(self) -> list[str]:
        """Beside a system's own `response`, a list holds references. Beside a list, an `answer` is one."""
        if "answers" in self._schema.fields:
            return self._all("answers")
        found, own = self._all("answers")[:1], squeezed(self._first("answer") or "")
        is_reference = own == "answer" and "answer" not in self._schema.fields
        return found if not own or (is_reference and list(map(squeezed, found)) != ["answers"]) else []

    def _marked(self) -> list[str]:
        """The fields that each hold one of the answers, such as `response_a` and `response_b`."""
        if self._schema.fields.keys() & {"answer_a", "answer_b"}:
            a, b = self._first("answer_a"), self._first("answer_b")
            if not a or not b or a == b:
                both = field_option(answer_a="NAME", answer_b="OTHER")
                raise DataError("only one answer's field is named.", f"name both: {both}.")
            return [a, b]
        marked = ([word + mark for mark in marks] for word in _ANSWER_WORDS for marks in _MARKS)
        for usual in () if self._schema.fields.keys() & {"answer", "answers"} else (*marked, *_RANKED):
            found = list(itertools.takewhile(bool, (self._first("", [name]) or "" for name in usual)))
            if found[1:]:
                return found
        return []

    def _system_of(self, role: str, side: str) -> str | None:
        """The field that names a side's system is named after that side: model_a, or chosen_model."""
        side = squeezed(side)
        mark = next((mark for mark in ("chosen", "rejected") if mark in side), "")
        if not mark and side[:-1] in _ANSWER_WORDS:
            mark = side[-1]
        return self._first(
            role, [name for word in _SYSTEM_WORDS for name in (word + mark, mark + word) if mark]
        )

    def _winner(self) -> list[str]:
        """One field, or a flag each for a, b and a tie. Ranked sides need neither: a is the better one."""
        if len(flags := self._all("winner", _WINNER_FLAGS)) == len(_WINNER_FLAGS):
            return flags
        return [] if self.ranked else self._all("winner")[:1]


def _like(pattern: re.Pattern[str], keys: Keys) -> list[str]:
    """Sorted, so that the order of a file's columns does not count."""
    return sorted(filter(pattern.fullmatch, map(squeezed, keys)))
