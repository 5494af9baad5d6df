"""Scoring as a task. A case's lists are its rubric's criteria and levels, and a call grades each scale."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from anyorder import orders
from anyorder.choices.readers.replies import ReplyParser
from anyorder.core import scales
from anyorder.core.cases import Case, Failure, Observation, Trial
from anyorder.core.outputs import Choice, Output, Pick
from anyorder.core.scales import Grade, Scale
from anyorder.core.task import Obstacle, Score
from anyorder.files.fields import squeezed
from anyorder.judges.asking import AT_ONCE, JudgingTask, in_both_ways
from anyorder.judges.items import Item
from anyorder.judges.json_replies import last_object, value_in
from anyorder.judges.rubrics import Levels, Rubric
from anyorder.models.request import Request
from anyorder.models.settings import object_of, one_of
from anyorder.orders import Order
from anyorder.stats import Floats

SCORE, LEVEL, GRADES = "score", "level", "grades"
_KEYS = ("score", "level", "rating", "grade", "verdict", "result", "label")
_STATED = re.compile(
    r"\b(?:score|rating|grade|level)(?=[*\"]{0,2}(?: ?[:=]| is\b))|\[RESULT\]:?", re.IGNORECASE
)
# A judge also speaks of the answer to the question, which may be a number or a letter too.
_SOLUTION = re.compile(r"(?i:\b(?:the|correct|right) answer)(?=\W{0,3}(?:is\b|[:=])\W{0,9}(?:\d|[A-Z]\b))")


@dataclass(frozen=True)
class Scored:
    """One answer, as a judge scores it.

    - `score`: the expected level, from 0. Levels count as given, or from the lowest if they have numbers.
    - `probabilities`: of each level, in that order. For a judge that writes, they are shares of its votes.
    - `criteria`: each one's score, where they have levels of their own. The two above are then means.
    - `calls`: how many it took, with those from the cache.
    """

    score: float
    probabilities: tuple[float, ...]
    criteria: Mapping[str, float]
    calls: int


def _overall(grades: Sequence[Grade]) -> Grade:
    size = max(map(len, grades))
    return scales.mean_grade([grade + (0.0,) * (size - len(grade)) for grade in grades])


def _position(reply: str, levels: Levels, order: Order) -> int | None:
    """Of the level that a reply concludes with. "4/5" is 4 only where 5 is the top."""
    if levels.numbers:
        reply = re.sub(rf"(?<=\d) ?(?:/|out of) ?{re.escape(levels.numbers[-1])}\b(?!\.\d)", "", reply)
        reply = re.sub(r"(?<=\d)\.0\b", "", reply)
    reply = _SOLUTION.sub("it", reply)
    if "[[" in reply or _STATED.search(reply):
        reply = re.sub(r"\\boxed\{([^{}]*)\}", r"\1", reply)
    reply = _STATED.sub(lambda form: "answer:" if "[" in form[0] else "my answer", reply)
    labels = levels.labels(order)
    texts = [text or label for text, label in zip(orders.apply(order, levels.texts), labels, strict=True)]
    return _LevelParser(labels, texts).by_rule(reply)


class _LevelParser(ReplyParser):
    def opening(self, value: str) -> tuple[int, str] | None:
        """A number is read whole, with its sign and its decimals."""
        number = re.match(r"[^\w-]*(-?\d+(?:\.\d+)?)", value)
        if not number or self.labels[0].isalpha():
            return super().opening(value)
        rest = value[number.end() :]
        is_a_level = number[1] in self.labels and not re.match(r"\s*(?:[-/,\u2013]|or|to|out of)\s*\d", rest)
        return (self.labels.index(number[1]), rest) if is_a_level else None


def _scores(result: Scored) -> list[float]:
    """On each scale."""
    return list(result.criteria.values()) or [result.score]


def points(result: Scored, rubric: Rubric) -> float:
    """The score in the rubric's own numbers, where it has any."""
    given = zip(_scores(result), rubric.scales, strict=True)
    return fmean(np.interp(score, range(len(scale.texts)), scale.values) for score, scale in given)


def _closeness(case: Case[Item], result: Scored | None) -> float | None:
    """1 for the labelled level, and 0 for a whole scale away."""
    item = case.input
    if not (item.label and result):
        return 0.0 if item.label else None
    given = zip(_scores(result), item.label, item.rubric.scales, strict=True)
    return 1 - fmean(abs(score - label) / (len(scale.texts) - 1) for score, label, scale in given)


def _agreement(case: Case[Item], result: Scored | None) -> float | None:
    """Whether the score is nearest to the labelled level. Halfway between two, it gets a half."""
    item = case.input
    if not (item.label and result):
        return 0.0 if item.label else None
    given = zip(_scores(result), item.label, strict=True)
    return fmean((1 + np.sign(round(0.5 - abs(score - label), 9))) / 2 for score, label in given)


def _chance(case: Case[Item]) -> float:
    return fmean(1 / len(scale.texts) for scale in case.input.rubric.scales)


def _varying(rubric: Rubric, answers: Sequence[Observation], *, criteria: bool) -> list[Observation]:
    """The calls that differ only in the order of the criteria, or only in that of the levels."""
    start = rubric.parts(rubric.schedule[0])
    return [each for each in answers if rubric.parts(each.order)[criteria] == start[criteria]]


@dataclass(frozen=True)
class _Scores(Scale):
    """The mean distance over a rubric's scales, so that opposite moves do not cancel."""

    across_criteria: bool

    def distances(self, case: Case[Item], values: Sequence[Any]) -> Floats:
        of_a_scale = super().distances
        by_scale = [of_a_scale(case, grades) for grades in zip(*values, strict=False)]
        return np.asarray(np.mean(by_scale, axis=0))

    def comparable(self, case: Case[Item], answers: Sequence[Observation]) -> Sequence[Observation]:
        return _varying(case.input.rubric, answers, criteria=self.across_criteria)


class _Level(Choice):
    def comparable(self, case: Case[Item], answers: Sequence[Observation]) -> Sequence[Observation]:
        return _varying(case.input.rubric, answers, criteria=False)

    def pick(self, case: Case[Item], answer: Observation) -> Pick | None:
        return super().pick(case, replace(answer, order=case.input.rubric.parts(answer.order)[1][0]))


class ScoreTask(JudgingTask[Item]):
    unit, first = "answer", AT_ONCE
    example = "a level's number, such as [[3]], or if the rubric has no numbers its letter, such as [[B]]"
    scores = (Score("Agreement with labels", _agreement, _chance), Score("Closeness", _closeness))

    def schedule(self, case: Case[Item]) -> Sequence[Order]:
        return case.input.rubric.schedule

    def orders(self, case: Case[Item]) -> Sequence[Order]:
        return [case.input.rubric.given, *self.schedule(case)]

    def request(self, case: Case[Item], order: Order, repeat: int) -> Request | Failure:
        item, rubric = case.input, case.input.rubric
        criteria, levels = rubric.parts(order)
        labels = [scale.labels(own) for scale, own in zip(rubric.scales, levels, strict=True)]
        if rubric.is_overall:
            markers = ", ".join(f"[[{each}]]" for each in labels[0])
            form = f"the label of the level that fits: one of {markers}"
            conclusion = {"level": one_of(labels[0])}
        else:
            blank = json.dumps({"scores": {rubric.names[k]: "..." for k in criteria}}, ensure_ascii=False)
            form = f"this JSON, with the label of the level that fits each criterion: {blank}"
            conclusion = {"scores": object_of({rubric.names[k]: one_of(labels[k]) for k in criteria})}
        own = {
            "question": item.question,
            "answer": item.answers[0],
            "rubric": rubric.shown(order),
            "labels": form,
        }
        return self.call({**item.extras, **own}, item.answers, labels[0], conclusion, repeat)

    def parse(self, case: Case[Item], order: Order, text: str) -> Mapping[str, Any] | None:
        rubric = case.input.rubric
        if rubric.is_overall:
            stated = [self.stated(text, _KEYS)]
        else:
            found = last_object(text)[0]
            stated = [f"[[{_score_of(name, found)}]]" for name in rubric.names]
        positions = list(map(_position, stated, rubric.scales, rubric.parts(order)[1]))
        votes = [
            [float(k == at) for k in range(len(s.texts))]
            for at, s in zip(positions, rubric.scales, strict=True)
        ]
        return None if None in positions else _outputs(rubric, order, votes)

    def weigh(self, case: Case[Item], order: Order, logprobs: Sequence[float]) -> Mapping[str, Any]:
        return _outputs(case.input.rubric, order, [[math.exp(each) for each in logprobs]])

    def outputs(self, trials: Sequence[Trial[Item]]) -> Mapping[str, Output]:
        rubrics = [trial.case.input.rubric for trial in trials]
        found: dict[str, Output] = {SCORE: _Scores(GRADES, "The score", across_criteria=False)}
        if any(rubric.is_overall for rubric in rubrics):
            found[LEVEL] = _Level(LEVEL, "The likeliest level")
        if any(rubric.criteria[1:] for rubric in rubrics):
            found["criteria"] = _Scores(GRADES, "With the criteria moved, the score", across_criteria=True)
        return found

    def obstacle(self, name: str, trials: Sequence[Trial[Item]]) -> Obstacle | None:
        constant = super().obstacle(SCORE, trials)
        return constant and replace(constant, reason="every answer got the same score")

    def is_enough(self, case: Case[Item], calls: Sequence[Observation]) -> bool:
        return False

    def combine(self, case: Case[Item], calls: Sequence[Observation]) -> Scored | None:
        if not (read := [each.outputs[GRADES] for each in in_both_ways(calls)]):
            return None
        grades, rubric = [scales.mean_grade(own) for own in zip(*read, strict=True)], case.input.rubric
        named = () if rubric.is_overall else zip(rubric.names, grades, strict=True)
        own = {name: scales.expected_level(grade) for name, grade in named}
        return Scored(scales.expected_level(overall := _overall(grades)), overall, own, len(calls))


def _score_of(name: str, found: Mapping[str, Any]) -> Any:
    """Under a criterion's name: at the top or in an object there, alone or beside its reasons."""
    holders = [each for each in (found.get("scores"), found, *found.values()) if isinstance(each, dict)]
    named = (value for each in holders for key, value in each.items() if squeezed(key) == squeezed(name))
    value = next(named, "")
    return value_in(value, _KEYS) if isinstance(value, dict) else str(value).strip("[]")


def _outputs(rubric: Rubric, order: Order, weights: Sequence[Sequence[float]]) -> dict[str, Any]:
    grades = tuple(map(scales.grade_of, rubric.parts(order)[1], weights))
    likeliest = [level for level, chance in enumerate(grades[0]) if chance == max(grades[0])]
    return {GRADES: grades} | ({LEVEL: "tie" if likeliest[1:] else likeliest[0]} if rubric.is_overall else {})
