"""How `order_proof` combines grades, objects and rankings of which only the top counts."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pydantic
import pytest

import anyorder as ao

MERIT = {"oak": 6, "tin": 4, "wool": 3, "salt": 1}


def scripted(results):
    remaining = iter(results)
    return lambda items: next(remaining)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
@pytest.mark.parametrize("orders", [4, 8])
def test_the_best_element_gets_the_best_whole_grade(kind, orders):
    def grade(items):
        return kind([MERIT[item[:-1]] + 6 - 2 * position for position, item in enumerate(items)])

    steady = ao.order_proof(grade, outputs=ao.Equivariant(), orders=orders)
    for k in range(5):
        assert list(steady([f"{item}{k}" for item in MERIT])) == [8, 6, 5, 3]


@pytest.mark.parametrize(("grades", "median", "tied"), [([9, 2, 7, 5], 5, (5, 7)), ([9, 5, 2, 5], 5, ())])
def test_a_whole_number_is_the_lower_median(grades, median, tied):
    explained = ao.order_proof(scripted(grades), outputs=ao.Invariant(), orders=4).explain(list(MERIT))
    assert (explained.value, explained.tied) == (median, tied)


def test_whole_numbers_that_are_labels_are_voted_on_with_by():
    steady = ao.order_proof(scripted([0, 9, 1, 9, 2]), outputs=ao.Invariant(by=str), orders=5)
    assert steady(list(MERIT)) == 9


@pytest.mark.parametrize("shape", [int, lambda place: {"best": place}, lambda place: [(place, 0.5)]])
def test_cited_positions_are_voted_on_and_have_no_median(shape):
    picks = iter(["oak", "tin", "wool", "salt", "oak"])
    role = ao.Invariant(citations="from 1")
    steady = ao.order_proof(lambda items: shape(items.index(next(picks)) + 1), outputs=role, orders=5)
    assert steady(list(MERIT)) == shape(1)


@dataclasses.dataclass(frozen=True)
class Grade:
    reasoning: str
    score: int


class Verdict(pydantic.BaseModel):
    reasoning: str
    score: int


SHAPES = {
    "a dict": lambda text, score: {"reasoning": text, "score": score},
    "other names": lambda text, score: {"Begründung": text, "Urteil": str(score * 10)},
    "nested": lambda text, score: {"usage": {"ms": len(text) * 7.5}, "grade": {"why": text, "score": score}},
    "with a client": lambda text, score: {"client": object(), "score": score},
    "a tuple": lambda text, score: (text, score * 10),
    "JSON": lambda text, score: json.dumps({"reasoning": text, "score": score}),
    "fenced JSON": lambda text, score: f"```json\n{json.dumps({'why': text, 'score': score})}\n```",
    "a dataclass": Grade,
    "a model": lambda text, score: Verdict(reasoning=text, score=score),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_objects_are_voted_on_by_the_fields_that_can_be_compared(shape):
    results = [SHAPES[shape]("Hm" + "m" * k, score) for k, score in enumerate([1, 4, 4, 4, 4, 4])]
    explained = ao.order_proof(scripted(results), orders=6).explain(list(MERIT))
    assert explained.value is results[1]
    assert (explained.agreement, explained.tied, explained.calls) == (0.75, (), 4)


@pytest.mark.parametrize("shape", ["a dict", "JSON", "a model"])
@pytest.mark.parametrize(("pick", "verdict"), [(min, "stable"), (lambda items: items[0], "dependent")])
def test_a_study_of_objects_leaves_their_reasoning_out(shape, pick, verdict):
    cases = [{"items": [f"{item} {'x' * k}" for item in MERIT]} for k in range(5, 45)]
    report = ao.sensitivity(lambda items: SHAPES[shape](items[0], len(pick(items))), cases, concurrency=1)
    assert report.outputs["output"].verdict == verdict


def test_reasoning_does_not_keep_two_equal_grades_from_agreeing():
    explained = ao.order_proof(scripted([Grade("Good.", 4), Grade("Fine.", 4)]), orders=8).explain(
        list(MERIT)
    )
    assert (explained.value, explained.agreement, explained.calls) == (Grade("Good.", 4), 1, 2)


@pytest.mark.parametrize(
    ("answers", "tied"), [(("Oslo", "Lima", "Pune", "Bern"), 4), ((0.5, 2.5, 1.5, 9.5), 2)]
)
def test_a_field_that_never_changes_makes_no_agreement(answers, tied):
    results = [{"answer": answer, "model": "m"} for answer in answers]
    explained = ao.order_proof(scripted(results), orders=4).explain(list(MERIT))
    assert (explained.agreement, len(explained.tied)) == (0.25, tied)


@pytest.mark.parametrize("shape", ["a dict", "a dataclass"])
def test_each_element_gets_one_real_object(shape):
    def grade(items):
        return [SHAPES[shape](f"At place {place}.", MERIT[item] - place) for place, item in enumerate(items)]

    graded = ao.order_proof(grade, outputs=ao.Equivariant(), orders=4)(list(MERIT))
    assert graded == [SHAPES[shape]("At place 2.", merit - 2) for merit in MERIT.values()]


def top_only(top):
    def rank(items):
        best = sorted(range(len(items)), key=items.__getitem__)[:top]
        return [*best, *(position for position in range(len(items)) if position not in best)]

    return rank


@pytest.mark.parametrize("top", [1, 3, 10])
def test_what_lies_past_a_given_top_does_not_count(top):
    cases = [{"items": [f"{k}.{j:02}" for j in range(14)]} for k in range(40)]
    items, role = cases[0]["items"], ao.Ranking(top=top)
    assert ao.sensitivity(top_only(top), cases, outputs=role, concurrency=1).passed
    assert ao.audit(top_only(top), items, outputs=role, trials=10).passed
    assert not ao.audit(top_only(top), items, outputs=ao.Ranking(top=top + 1), trials=10).passed
    explained = ao.order_proof(top_only(top), outputs=role, orders=4).explain(items)
    assert (explained.value[:top], explained.agreement) == (list(range(top)), 1)
    assert sorted(explained.value) == list(range(14))


def test_without_a_given_top_the_whole_ranking_counts():
    assert not ao.audit(top_only(3), list("abcde"), outputs=ao.Ranking()).passed
    assert [repr(ao.Ranking()), repr(ao.Ranking(top=3))] == ["Ranking()", "Ranking(top=3)"]
