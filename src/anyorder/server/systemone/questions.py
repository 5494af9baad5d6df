"""The protocol's questions as Decisions, and their probabilities as its answers."""

import json
from collections.abc import Sequence

import numpy as np

from anyorder.choices.answers import Answer
from anyorder.choices.decisions import (
    DEFAULT_QUESTIONS,
    Criterion,
    Decision,
    Option,
    SharedMenu,
    in_letter_order,
)
from anyorder.choices.methods.settings import MAX_OPTIONS
from anyorder.choices.policy import Rules
from anyorder.choices.readers.wording import NO_EXAMPLES
from anyorder.server.bodies import Rejected
from anyorder.server.systemone import schema
from anyorder.server.systemone.schema import Answered, Asked, Choice, Content, Noul, Score


def as_text(content: Content | None) -> str:
    """Keys are sorted, since their order inside a description or a state is as arbitrary as the options'."""
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False, sort_keys=True)


def _criteria(asked: Asked) -> dict[str, Content | None]:
    if isinstance(asked, Noul):
        given = asked.criteria or schema.YesAndNo()
        return {"Yes": given.true, "No": given.false}
    if isinstance(asked, Score):
        return {str(level): content for level, content in enumerate(asked.criteria)}
    return asked.criteria


def _option_id(name: str) -> str:
    """A name may be blank, and an id may not."""
    return f"#{name}"


def option_ids(asked: Asked) -> list[str]:
    return list(map(_option_id, _criteria(asked)))


def check(name: str, asked: Asked) -> None:
    count = len(_criteria(asked))
    most, what = (schema.MAX_LEVELS, "levels") if isinstance(asked, Score) else (MAX_OPTIONS, "options")
    if not 1 <= count <= most:
        raise Rejected(400, f"Question {name[:80]!r} has {count} {what}, and needs 1 to {most}.")


def _option(asked: Asked, name: str, content: Content | None) -> Option:
    """A choice shows its description, or else its name, as it does in `evaluate`."""
    described = as_text(content) if as_text(content).strip() else ""
    stands_alone = isinstance(asked, Score) or (isinstance(asked, Choice) and isinstance(content, str))
    parts = [described or name] if stands_alone else [name, described]
    text = ": ".join(part for part in parts if part.strip()) or '""'
    return Option(_option_id(name), text, fixed=None if isinstance(asked, Choice) else False)


def to_decision(state: str, asked: Asked, rules: Rules) -> Decision | None:
    """None where there is one option, and so nothing to ask. The model never sees a question's id.

    It is the row that a file would give: one like the policy's; or else, with a state, a file of texts
    with this menu, and with none, a file of questions that have their own options.
    """
    criteria = _criteria(asked)
    if len(criteria) == 1:
        return None
    options = in_letter_order({name: _option(asked, name, content) for name, content in criteria.items()})
    shape = "scale" if isinstance(asked, Score) else "choice"
    is_ruled = shape == rules.shape and not isinstance(asked, Noul)
    usual = "Is this true?" if isinstance(asked, Noul) else DEFAULT_QUESTIONS[shape]
    question = as_text(asked.instructions) or (
        usual if not is_ruled or rules.question is None else rules.question
    )
    is_menu = state.strip() and not (rules.is_measured and is_ruled)
    criterion = Criterion(asked.type, question, SharedMenu(options) if is_menu else options, shape=shape)
    examples = rules.wording.examples
    is_unlike_them = examples and (isinstance(asked, Noul) or shape != examples.shape)
    return Decision("question", state, criterion, meta={NO_EXAMPLES: True} if is_unlike_them else {})


def _choice_confidence(probabilities: Sequence[float]) -> float:
    chance = 1 / len(probabilities)
    return max(0.0, (max(probabilities) - chance) / (1 - chance)) if chance < 1 else 1.0


def _score_confidence(probabilities: Sequence[float]) -> float:
    levels = np.arange(len(probabilities))
    spread = np.abs(levels - np.argmax(probabilities)) @ np.array(probabilities)
    widest = np.abs(levels - levels.mean()).mean()
    return max(0.0, float(1 - spread / widest)) if widest else 1.0


def to_answer(asked: Asked, answer: Answer | None) -> Answered:
    """`answer` is None where there was one option, and so nothing was asked."""
    by_name = {name: answer.probabilities[_option_id(name)] if answer else 1.0 for name in _criteria(asked)}
    values = list(by_name.values())
    choice = next((name for name in by_name if not answer or _option_id(name) == answer.choice), None)
    if isinstance(asked, Choice):
        return schema.ChoiceAnswer(
            choice=choice or "",  # the SDK refuses null
            confidence=_choice_confidence(values),
            probabilities=by_name,
            abstained=choice is None,
        )
    if isinstance(asked, Score):
        return schema.ScoreAnswer(
            score=(answer and answer.score) or 0.0,
            confidence=_score_confidence(values),
            probabilities=by_name,
            legend=dict(zip(by_name, asked.criteria, strict=True)),
        )
    return schema.NoulAnswer(noul=by_name["Yes"])
