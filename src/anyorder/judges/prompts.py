"""The judge's prompt: ours, or the user's template."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from anyorder.errors import DataError
from anyorder.files.inputs import PathLike
from anyorder.judges.pairs import Pair
from anyorder.models.templates import fields_in, fill, read_template, sections, undoubled

_OF_ONE_SIDE = re.compile(r".*_[ab](_\d+)?", re.IGNORECASE)
_REFERENCE = "<reference_answer>\n{reference}\n</reference_answer>\n\n"
_OWN_FIELDS = ("question", "answer_a", "answer_b")
# As published prompts name them: {QUESTION} and {ANSWER_A}, {answer_1}, {output_1}, {response_a}.
_SYNONYMS = {"question": "question", "question_1": "question"} | {
    f"{word}_{mark}": f"answer_{side}"
    for word in ("answer", "output", "response")
    for mark, side in (("a", "a"), ("1", "a"), ("b", "b"), ("2", "b"))
}


def _field_name(name: str) -> str:
    return _SYNONYMS.get(name.lower(), name)


@dataclass(frozen=True)
class JudgePrompt:
    user: str
    system: str = ""

    @property
    def text(self) -> str:
        return f"{self.system}\n{self.user}"

    @cached_property
    def fields(self) -> set[str]:
        return set(map(_field_name, fields_in(self.text)))

    @property
    def extra_fields(self) -> list[str]:
        """Those that are filled from the row's other fields, such as a reference answer."""
        return sorted(self.fields - set(_OWN_FIELDS))

    @property
    def is_ours(self) -> bool:
        return self in (WITH_REASONS, VERDICT_ONLY)

    def for_pairs(self, pairs: Iterable[Pair]) -> "JudgePrompt":
        """Ours has a place for a reference answer only where there is one."""
        if self.is_ours and any(pair.extras for pair in pairs):
            return replace(self, user=self.user.replace("<answer_A>", f"{_REFERENCE}<answer_A>"))
        return self

    def render(self, pair: Pair, *, a_first: bool) -> tuple[str, str]:
        """The system text and the user's."""
        answers = (pair.answer_a, pair.answer_b) if a_first else (pair.answer_b, pair.answer_a)
        values = {**pair.extras, **dict(zip(_OWN_FIELDS, (pair.question, *answers), strict=True))}

        def value_of(name: str) -> str:
            return values.get(_field_name(name), f"{{{name}}}")

        return fill(self.system, value_of), fill(self.for_pairs([pair]).user, value_of)


_TASK = (
    "You compare two answers to the same question. The better answer is the one that is correct and does "
    "what was asked. Length and position are no reason to prefer an answer."
)
_MARKERS = "[[A]] if answer A is better, [[B]] if answer B is better, or [[C]] if neither is better"
_PAIR = (
    "<question>\n{question}\n</question>\n\n"
    "<answer_A>\n{answer_a}\n</answer_A>\n\n"
    "<answer_B>\n{answer_b}\n</answer_B>\n\n"
    "Which answer is better?"
)
WITH_REASONS = JudgePrompt(_PAIR, f"{_TASK} Give your reasons briefly. Then end your reply with {_MARKERS}.")
VERDICT_ONLY = JudgePrompt(_PAIR, f"{_TASK} Reply with {_MARKERS}.")


def load_prompt(template: PathLike) -> JudgePrompt:
    """From its own text, or from the path of a file that holds it."""
    text, name = read_template(template)
    text = undoubled(text)
    match sections(text, ("system", "user")):
        case [("system", system), ("user", user)]:
            prompt = JudgePrompt(user, system)
        case _:  # published prompts often have a heading such as [System], and are still one message
            prompt = JudgePrompt(text.strip("\n"))
    for field in ("answer_a", "answer_b"):
        if field not in prompt.fields:
            raise DataError(
                f"{name} has no {{{field}}}.",
                "put {question}, {answer_a} and {answer_b} where the question and the two answers go.",
            )
    for field in prompt.extra_fields:
        if _OF_ONE_SIDE.fullmatch(field):
            raise DataError(
                f"{name} has the field {{{field}}}, which would not move when the answers are exchanged.",
                "show each side through {answer_a} and {answer_b} alone.",
            )
    return prompt
