"""The canonical order favours no element, leaks nothing, and never changes."""

import dataclasses
import datetime
import functools
import os
import random
import subprocess
import sys
import uuid
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import polars as pl
import pydantic
import pytest

import anyorder as ao

OPENINGS = ["Certainly", "Here is", "Sure", "Well"]


def order_of(elements):
    steady = ao.order_proof(lambda items: list(range(len(items))), outputs=ao.Ranking())
    return "".join(f"{position:x}" for position in steady(elements))


PICKERS = {
    "the first": (lambda items: items[0], None),
    "the last position": (lambda items: 3, ao.Indices()),
    "a ranking": (lambda items: [0, 1, 2, 3], ao.Ranking()),
}


@pytest.mark.parametrize(
    ("picker", "orders"),
    [("the first", 1), ("the first", 2), ("the first", 8), ("the last position", 2), ("a ranking", 2)],
)
def test_no_element_is_favoured(picker, orders):
    function, role = PICKERS[picker]
    steady, dice, wins = ao.order_proof(function, outputs=role, orders=orders), random.Random(0), Counter()
    for _ in range(240):
        answers = [f"{opening}, {dice.random()}" for opening in OPENINGS]
        won = steady(answers)
        wins[answers.index(won) if role is None else np.ravel(won)[0]] += 1
    assert all(38 <= wins[position] <= 82 for position in range(4)), wins  # 60, within 3.3 deviations


@pytest.mark.parametrize(
    "others", [lambda dice: [f"{dice.random()}" for _ in range(3)], lambda dice: [f"{dice.random()}"] * 3]
)
def test_an_element_that_recurs_or_stands_among_copies_is_not_favoured(others):
    steady, dice = ao.order_proof(lambda items: items[0]), random.Random(0)
    assert 38 <= sum(steady(["None of these", *others(dice)]) == "None of these" for _ in range(240)) <= 82


def test_a_tie_between_whole_numbers_that_are_elements_does_not_go_to_the_lower():
    steady = ao.order_proof(lambda ids: ids[0], orders=2)
    assert 70 <= sum(steady([low, low + 1]) == low for low in range(100, 300)) <= 130


class Document(pydantic.BaseModel):
    id: str
    metadata: dict
    page_content: str


# Each makes five passages from their texts, so that a sort would bring the first one to the front.
LABELLED = {
    "dicts": lambda texts: [{"bad": k > 0, "text": text} for k, text in enumerate(texts)],
    "documents": lambda texts: [
        Document(id=str(k), metadata={"score": k}, page_content=text) for k, text in enumerate(texts)
    ],
    "a table": lambda texts: pd.DataFrame({"rank": range(5), "text": texts}),
    "ranks by text": lambda texts: {text: k for k, text in enumerate(texts)},
    "labels by text": lambda texts: pd.Series([0, 1, 1, 1, 1], index=texts),
}


@pytest.mark.parametrize("kind", LABELLED)
def test_a_label_does_not_leak_into_the_order(kind):
    cases = [{"passages": LABELLED[kind]([f"{k}.{j}" for j in range(5)])} for k in range(60)]
    report = ao.sensitivity(
        lambda passages: 0,
        cases,
        outputs=ao.Indices(),
        score=lambda position, case: position == 0,
        orders=2,
        concurrency=1,
    )
    assert report.quality["given"] == 1
    assert report.quality["sorted"] == pytest.approx(0.2, abs=0.16)
    assert report.advice.startswith("Keep the given order")


@dataclasses.dataclass
class Passage:
    text: str
    tags: frozenset = frozenset("xyz")


class Plain:
    def __init__(self, text):
        self.text = text

    @functools.cached_property
    def words(self):
        return self.text.split()


WORDS = ["oak", "tin", "wool", "salt", "łódź", "clay"]
ROWS = [{"name": word, "price": k / 4, "stock": k} for k, word in enumerate(WORDS)]
DAYS = [datetime.datetime(2024, 1, day) for day in range(1, 7)]
# Users rely on these orders. None may ever change.
PINNED = {
    "texts": (WORDS, "450123"),
    "whole numbers": ([3, 1, 4, -1, 2**40, 9], "034152"),
    "floats": ([0.5, -0.0, 0.0, float("nan"), 1e300, 2.0], "031254"),
    "copies": (list("aabbbc"), "234015"),
    "dicts": (ROWS, "532410"),
    "a dict": (dict(zip(WORDS, [1, 0, 0, 0, 2, 2], strict=True)), "032154"),
    "a matrix": (np.arange(12.0).reshape(6, 2), "013425"),
    "dataclasses": (list(map(Passage, WORDS)), "130425"),
    "models": ([Document(id=word, metadata={}, page_content=word) for word in WORDS], "543102"),
    "objects": (list(map(Plain, WORDS)), "310542"),
    "times": (pd.Series(DAYS), "203415"),
    "a mix": (
        [None, True, b"x", (1, "a"), {"p", "q"}, DAYS[0], uuid.UUID(int=1), PurePosixPath("a/b"), len],
        "538072641",
    ),
}


@pytest.mark.parametrize("kind", PINNED)
def test_the_order_is_the_same_in_every_release(kind):
    elements, order = PINNED[kind]
    assert order_of(elements) == order


def test_the_order_is_the_same_in_every_process():
    code = (
        "import anyorder as ao\n"
        "class Thing:\n"
        "    def __init__(self, tags): self.tags = tags\n"
        "items = [Thing({a, b}) for a in 'pq' for b in 'xyz'] + [{'a', 'z'}, {'m'}, 'x']\n"
        "print(ao.order_proof(lambda items: list(range(9)), outputs=ao.Ranking())(items))"
    )
    for seed in "12":
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        assert printed.decode().strip() == "[7, 5, 1, 4, 8, 0, 6, 3, 2]"


@pytest.mark.parametrize(
    "alike",
    [
        [WORDS, tuple(WORDS), np.array(WORDS), pd.Series(WORDS), pl.Series(WORDS)],
        [ROWS, pd.DataFrame(ROWS), pd.DataFrame(ROWS).iloc[:, ::-1], pl.DataFrame(ROWS)],
        [list(range(9)), np.arange(9, dtype=np.uint8), pd.Series(range(9), index=range(20, 2, -2))],
        [pd.Series(DAYS, dtype=f"datetime64[{unit}]") for unit in ("s", "us", "ns")],
    ],
)
def test_the_order_does_not_depend_on_the_container(alike):
    assert len(set(map(order_of, alike))) == 1


def test_an_empty_field_or_a_cached_property_does_not_change_the_order():
    things = list(map(Plain, WORDS))
    before = order_of(things)
    for thing in things:
        thing.added_in_the_next_version = None
        assert thing.words
    assert order_of(things) == before


def test_a_sort_key_brings_back_a_sort_by_text():
    assert ao.order_proof(list, sort_key=lambda element: element)(WORDS) == sorted(WORDS)
