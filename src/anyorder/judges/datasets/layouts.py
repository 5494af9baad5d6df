"""Which field of a record holds what."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from anyorder.errors import DataError
from anyorder.files.fields import field_option, missing_field, squeezed
from anyorder.files.other_fields import PASSAGE_WORDS

OPTIONAL_ROLES = ("winner", "context", "reference", "group")  # some rows may lack these
ROLES = ("id", "question", "answer_a", "answer_b", "model_a", "model_b", "answer", "model", *OPTIONAL_ROLES)

_SIDES = (("a", "b"), ("0", "1"), ("1", "2"))
_THIRD_SIDE = {"b": "c", "1": "2", "2": "3"}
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
_BESIDE_A_NAMED_QUESTION = ("instruction", "input")
_PASSAGE = re.compile(
    rf"(?:retrieved|retrieval|reference|source|supporting|relevant|input)?(?:{PASSAGE_WORDS})s?(?:text)?"
    "|sourcetext|inputtext"
)
_REFERENCE = re.compile(
    "(?:reference|ref|gold|golden|groundtruth|correct|expected|ideal|true|target)"
    "(?:answer|output|response|summary|solution|translation|text)s?|references?|groundtruths?"
)
_VAGUER_REFERENCES = ("answer", "gold", "ideal", "expected", "solution", "target")
_USUAL_NAMES = {
    "id": ("id", "pairid", "uid", "questionid"),
    "group": ("groupid",),
    "winner": ("winner", "label", "preference", "preferred", "humanpreference", "betterresponseid"),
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
}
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


class _Names:
    """A record's names, and those that the user has given a role."""

    def __init__(self, names: Sequence[str], fields: Mapping[str, str]) -> None:
        self._names = names
        self._all = {squeezed(name): name for name in reversed(names)}
        self.given = {role: self._resolve(role, text) for role, text in fields.items()}
        # A field keeps its own role when it also names the group.
        taken = {name for role, held in self.given.items() if role != "group" for name in held}
        self._free = {key: name for key, name in self._all.items() if name not in taken}

    def _resolve(self, role: str, text: str) -> tuple[str, ...]:
        wanted = text.split(",") if role in ("question", "context") and text not in self._names else [text]
        resolved = []
        for name in filter(None, wanted):
            if name in self._names:
                resolved.append(name)
            elif squeezed(name) in self._all:
                resolved.append(self._all[squeezed(name)])
            elif role not in OPTIONAL_ROLES:
                raise missing_field(role, name, self._names)
        return tuple(resolved)

    def all_of(self, role: str, usual: Sequence[str]) -> tuple[str, ...]:
        return self.given.get(role, tuple(self._free[key] for key in usual if key in self._free))

    def like(self, pattern: re.Pattern[str]) -> list[str]:
        """For `all_of`. Sorted, so that the order of a file's columns does not count."""
        return sorted(filter(pattern.fullmatch, self._free))

    def one_of(self, role: str, usual: Sequence[str] = ()) -> str | None:
        return next(iter(self.all_of(role, usual or _USUAL_NAMES.get(role, ()))), None)


def _sides(names: _Names) -> tuple[str, str] | None:
    if names.given.keys() & {"answer_a", "answer_b"}:
        a = names.one_of("answer_a", [f"{word}a" for word in _ANSWER_WORDS])
        b = names.one_of("answer_b", [f"{word}b" for word in _ANSWER_WORDS])
        if not a or not b or a == b:
            both = field_option(answer_a="NAME", answer_b="OTHER")
            raise DataError("only one answer's field is named.", f"name both: {both}.")
        return a, b
    if "answer" in names.given:
        return None
    for word in _ANSWER_WORDS:
        for one, other in _SIDES:
            present = names.all_of("", [word + one, word + other, word + _THIRD_SIDE[other]])
            if len(present) == 3:
                both = field_option(answer_a=present[0], answer_b=present[1])
                raise DataError(f"there are more than two answers: {list(present)}.", f"name two: {both}.")
            if len(two := names.all_of("", [word + one, word + other])) == 2:
                return two[0], two[1]
    return next(((two[0], two[1]) for usual in _RANKED if len(two := names.all_of("", usual)) == 2), None)


def _system_of(names: _Names, role: str, side: str) -> str | None:
    """The field that names a side's system is named after that side: model_a, or chosen_model."""
    key = squeezed(side)
    mark = next((mark for mark in ("chosen", "rejected") if mark in key), "")
    if not mark and key[:-1] in _ANSWER_WORDS:
        mark = key[-1]
    usual = (
        [name for word in _SYSTEM_WORDS for name in (word + mark, mark + word)] if mark else [squeezed(role)]
    )
    return names.one_of(role, usual)


def find_layout(field_names: Sequence[str], fields: Mapping[str, str]) -> PairLayout:
    names = _Names(field_names, fields)
    sides = _sides(names)
    answer = None if sides else names.one_of("answer")
    usual = [word for word in _QUESTION_PARTS if word != "context" or "context" not in fields]
    question = names.all_of("question", usual) or names.all_of("question", ["messages"])
    question = tuple(name for name in question if name != answer)
    passages = names.all_of("context", names.like(_PASSAGE) + list(_BESIDE_A_NAMED_QUESTION))
    references = names.all_of("reference", ["reference", *names.like(_REFERENCE), *_VAGUER_REFERENCES])
    shared = PairLayout(
        names.one_of("id", () if sides else ("questionid", "uid", "id")),
        question,
        context=tuple(name for name in dict.fromkeys(passages) if name not in (*question, answer)),
        reference=next((name for name in references if name != answer), None),
        system_prompt=names.one_of("", (*_SYSTEM_PROMPTS, "system") if sides else _SYSTEM_PROMPTS),
        group=names.one_of("group"),
    )
    if not sides:
        return replace(shared, answer=answer, model=names.one_of("model"))
    ranked = (squeezed(sides[0]), squeezed(sides[1])) in _RANKED
    winner = names.all_of("winner", _WINNER_FLAGS)
    if len(winner) != len(_WINNER_FLAGS):
        winner = names.all_of("winner", () if ranked else _USUAL_NAMES["winner"])[:1]
    return replace(
        shared,
        sides=sides,
        systems=(_system_of(names, "model_a", sides[0]), _system_of(names, "model_b", sides[1])),
        winner=winner,
        ranked=ranked and "winner" not in fields,
        turn=names.one_of("", ("turn",)),
    )


def is_header(cells: Sequence[str], fields: Mapping[str, str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    try:
        layout = find_layout(names, fields)
    except DataError:  # if this is the header, its first record will raise the same error
        known = {*_QUESTION_PARTS, *map(squeezed, fields.values())}
        return len(names) > 1 and any(squeezed(name) in known for name in names)
    return bool(layout.sides) or sum(map(bool, (layout.id, layout.question, layout.answer))) > 1
