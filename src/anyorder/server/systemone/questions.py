"""The protocol's questions as Decisions, and their probabilities as its answers."""

import json
from collections.abc import Sequence

import numpy as np

from anyorder.choices.answers import Answer
from anyorder.choices.constraints.catch_alls import find_catch_all
from anyorder.choices.constraints.phrases import find_mention
from anyorder.choices.decisions import Criterion, Decision, Option, SharedMenu
from anyorder.choices.methods.settings import MAX_OPTIONS
from anyorder.choices.readers.systemone import ORIGINAL, option_id
from anyorder.models.request import Question
from anyorder.server.bodies import Rejected
from anyorder.server.systemone import schema
from anyorder.server.systemone.schema import Answered, Asked, Choice, Content, Noul, Score

_USUAL = {"choice": "Which option fits best?", "score": "Which level fits best?", "noul": "Is this true?"}


def as_text(content: Content | None) -> str:
    """Keys are sorted, since their order inside a description or a state is as arbitrary as the options'."""
    if content is None or isinstance(content, str):
        return (content or "").strip()
    return json.dumps(content, ensure_ascii=False, sort_keys=True)


def _criteria(asked: Asked) -> dict[str, Content | None]:
    if isinstance(asked, Noul):
        given = asked.criteria or schema.YesAndNo()
        return {"Yes": given.true, "No": given.false}
    if isinstance(asked, Score):
        return {str(level): content for level, content in enumerate(asked.criteria)}
    return asked.criteria


def check(name: str, asked: Asked) -> None:
    count = len(_criteria(asked))
    most, what = (schema.MAX_LEVELS, "levels") if isinstance(asked, Score) else (MAX_OPTIONS, "options")
    if not 1 <= count <= most:
        raise Rejected(400, f"Question {name[:80]!r} has {count} {what}, and needs 1 to {most}.")


def _is_catch_all(text: str) -> bool:
    """It can stand last in any order of the keys. An option that names positions would let that order in."""
    mention = find_mention(text)
    return find_catch_all(text) is not None and not (mention and mention.first)


def to_decision(state: Content, state_text: str, asked: Asked) -> Decision | None:
    """None where there is one option, and so nothing to ask. The model never sees a question's id."""
    criteria = _criteria(asked)
    if len(criteria) == 1:
        return None
    is_score, options = isinstance(asked, Score), []
    for name, content in criteria.items():
        parts = [as_text(content) or name] if is_score else [name.strip(), as_text(content)]
        text = ": ".join(filter(None, parts)) or '""'
        is_catch_all = isinstance(asked, Choice) and _is_catch_all(text)
        options.append(Option(option_id(name), text, fixed=None if is_catch_all else False))
    body = {
        "type": "score" if is_score else "choice",
        **({} if asked.instructions is None else {"instructions": asked.instructions}),
        "criteria": asked.criteria if is_score else criteria,
    }
    question = Criterion(asked.type, as_text(asked.instructions) or _USUAL[asked.type], SharedMenu(options))
    return Decision("question", state_text, question, meta={ORIGINAL: Question(state, body)})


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
    by_name = {name: answer.probabilities[option_id(name)] if answer else 1.0 for name in _criteria(asked)}
    values = list(by_name.values())
    choice = next(name for name in by_name if not answer or option_id(name) == answer.choice)
    if isinstance(asked, Choice):
        return schema.ChoiceAnswer(
            choice=choice, confidence=_choice_confidence(values), probabilities=by_name
        )
    if isinstance(asked, Score):
        expected = sum(level * value for level, value in enumerate(values))
        return schema.ScoreAnswer(
            # One vote's smoothed shares would pull the level that the model named halfway to the middle.
            score=float(choice) if answer and answer.votes else expected,
            confidence=_score_confidence(values),
            probabilities=by_name,
            legend=dict(zip(by_name, asked.criteria, strict=True)),
        )
    return schema.NoulAnswer(noul=by_name["Yes"])
