"""Which field of a record holds what."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

from anyorder.errors import DataError, brief
from anyorder.files.fields import Fields, field_option, missing_field, squeezed
from anyorder.files.other_fields import PASSAGE_WORDS
from anyorder.files.records import Header
from anyorder.files.schema import Schema

Keys = tuple[str, ...]  # a record's

_MARKS = ("abc", "012", "123")  # of the two sides, and of a third, which is one too many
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
_WINNER_FLAGS = ("winnermodela", "winnermodelb", "winnertie")


@dataclass(frozen=True)
class PairLayout:
    """A record holds a pair if `sides` is set; else one system's `answer`; else just a question."""

    id: str | None
    question: tuple[str, ...]
    sides: tuple[str, str] | None = None
    systems: tuple[str | None, str | None] = (None, None)
    winner: tuple[str, ...] = ()  # one field, or a flag each for a, b and a tie
    ranked: bool = False  # side a is the better one
    system_prompt: str | None = None
    turn: str | None = None  # how many of a conversation's turns are judged
    answer: str | None = None
    model: str | None = None
    context: tuple[str, ...] = ()  # passages, which are shown before the question
    reference: str | None = None  # the right answer, which only the judge sees
    group: str | None = None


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
    }
    joined = ("question", "context")

    def __init__(self, fields: Fields | None = None) -> None:
        super().__init__(fields)
        self.layout = cache(self._layout)

    def short_name(self, key: str) -> str:
        """Beside a named `run.question`, `run.answer` is no reference to show to the judge."""
        return key

    def header(self, names: list[str], below: Iterable[list[str]]) -> Header | None:
        keys = tuple(name.strip() for name in names if name.strip())
        try:
            layout = self._layout(keys)
        except DataError:  # if this is the header, its first record will raise the same error
            known = {*_QUESTION_PARTS, *map(squeezed, self.fields.values())}
            is_header = len(keys) > 1 and any(squeezed(key) in known for key in keys)
        else:
            is_header = bool(layout.sides) or sum(map(bool, (layout.id, layout.question, layout.answer))) > 1
        return Header(tuple(names)) if is_header else None

    def unknown(self, names: list[str]) -> DataError:
        return DataError(
            f"The fields {brief(names, 1000)} hold no pair of answers.",
            f"name them with {field_option(question='NAME', answer_a='NAME', answer_b='NAME')}; "
            "or give a file of answers for each of two or more systems.",
        )

    def _key_for(self, role: str, keys: Keys, usual: Sequence[str] = ()) -> str | None:
        return next(iter(self.keys_for(role, keys, usual)), None)

    def _sides(self, keys: Keys) -> tuple[str, str] | None:
        if self.fields.keys() & {"answer_a", "answer_b"}:
            a, b = self._key_for("answer_a", keys), self._key_for("answer_b", keys)
            if not a or not b or a == b:
                both = field_option(answer_a="NAME", answer_b="OTHER")
                raise DataError("only one answer's field is named.", f"name both: {both}.")
            return a, b
        if "answer" in self.fields:
            return None
        marked = ([word + mark for mark in marks] for word in _ANSWER_WORDS for marks in _MARKS)
        for usual in (*marked, *_RANKED):
            if len(found := self.keys_for("", keys, usual)) > 2:
                both = field_option(answer_a=found[0], answer_b=found[1])
                raise DataError(f"there are more than two answers: {found}.", f"name two: {both}.")
            if list(map(squeezed, found)) == list(usual[:2]):
                return found[0], found[1]
        return None

    def _system_of(self, role: str, keys: Keys, side: str) -> str | None:
        """The field that names a side's system is named after that side: model_a, or chosen_model."""
        side = squeezed(side)
        mark = next((mark for mark in ("chosen", "rejected") if mark in side), "")
        if not mark and side[:-1] in _ANSWER_WORDS:
            mark = side[-1]
        usual = [name for word in _SYSTEM_WORDS for name in (word + mark, mark + word) if mark]
        return self._key_for(role, keys, usual)

    def _layout(self, keys: Keys) -> PairLayout:
        for role, name in self.missing(keys):
            if role not in ("winner", "context", "reference", "group"):  # some rows may lack these
                raise missing_field(role, name, keys)
        sides = self._sides(keys)
        answer = None if sides else self._key_for("answer", keys)
        parts = [word for word in _QUESTION_PARTS if word != "context" or "context" not in self.fields]
        question = self.keys_for("question", keys, parts) or self.keys_for("question", keys, ["messages"])
        passages = self.keys_for("context", keys, [*_like(_PASSAGE, keys), *self.roles["context"]])
        usual = ["reference", *_like(_REFERENCE, keys), *self.roles["reference"]]
        references = (key for key in self.keys_for("reference", keys, usual) if key != answer)
        shared = PairLayout(
            self._key_for("id", keys, () if sides else ("questionid", "uid", "id")),
            tuple(key for key in question if key != answer),
            context=tuple(key for key in dict.fromkeys(passages) if key not in (*question, answer)),
            reference=next(references, None),
            system_prompt=self._key_for("", keys, (*_SYSTEM_PROMPTS, "system") if sides else _SYSTEM_PROMPTS),
            group=self._key_for("group", keys),
        )
        if not sides:
            return replace(shared, answer=answer, model=self._key_for("model", keys))
        ranked = (squeezed(sides[0]), squeezed(sides[1])) in _RANKED and "winner" not in self.fields
        if len(winner := self.keys_for("winner", keys, _WINNER_FLAGS)) != len(_WINNER_FLAGS):
            winner = [] if ranked else self.keys_for("winner", keys)[:1]
        return replace(
            shared,
            sides=sides,
            systems=(self._system_of("model_a", keys, sides[0]), self._system_of("model_b", keys, sides[1])),
            winner=tuple(winner),
            ranked=ranked,
            turn=self._key_for("", keys, ["turn"]),
        )


def _like(pattern: re.Pattern[str], keys: Keys) -> list[str]:
    """Sorted, so that the order of a file's columns does not count."""
    return sorted(filter(pattern.fullmatch, map(squeezed, keys)))
