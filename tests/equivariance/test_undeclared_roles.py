"""A role that cannot be known is refused with a line that works, and what is ordinary is not."""

import asyncio
import collections
import dataclasses
import itertools
import json
import re
import statistics
import types

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.tree import DecisionTreeClassifier

import anyorder as ao
from tests.support.data import seeded

WORDS = ["oak", "tin", "mahogany", "wool", "flint"]


def advised(function, *arguments, **options):
    """The options that the refusal of this call offers, best first."""
    with pytest.raises(ao.DataError) as refusal:
        ao.order_proof(function, **options)(*arguments)
    return [eval(f"dict({line})") for line in re.findall("`(.*?)`", refusal.value.fix)]


def cases(count=20):
    return [{"items": [f"{word}{k}" for word in WORDS]} for k in range(count)]


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, iter])
def test_a_second_list_of_the_same_length_is_not_left_behind(kind):
    calls = []

    def paired(x, y):
        calls.append(1)
        return dict(zip(x, y, strict=True))

    together, apart = advised(paired, WORDS, kind("vwxyz" if kind is iter else list("vwxyz")))
    assert (calls, apart) == ([], {"inputs": "x"})
    assert ao.order_proof(paired, **together)(WORDS, kind(list("vwxyz"))) == paired(WORDS, "vwxyz")
    with pytest.raises(ao.DataError, match=r"inputs=\['x', 'y'\]"):
        ao.sensitivity(paired, [{"x": WORDS, "y": kind(list("vwxyz"))}])


def test_lists_that_are_passed_as_star_arguments():
    def paired(*lists):
        return dict(zip(*lists, strict=True))

    together, _ = advised(paired, WORDS, list("vwxyz"))
    assert ao.order_proof(paired, **together)(WORDS, list("vwxyz")) == paired(WORDS, "vwxyz")


@pytest.mark.parametrize("other", ["vwxyz", 5, ["a", "b"], dict.fromkeys(WORDS, 1), set(WORDS), None])
def test_other_arguments_are_ordinary(other):
    assert ao.order_proof(lambda items, other: min(items))(WORDS, other) == "flint"


class Chain:
    def invoke(self, input, config=None):
        return f"{input.get('question')} {input['context'][0]}"


@pytest.mark.parametrize("rest", [{"question": "Which?"}, {"frage": "Was?", "k": 3}, {"history": ["hi"]}, {}])
def test_a_dict_of_arguments_is_not_taken_for_the_set(rest):
    entry, _ = advised(Chain().invoke, {"context": WORDS, **rest})
    steady = ao.order_proof(Chain().invoke, **entry)
    assert len({steady({"context": list(each), **rest}) for each in itertools.permutations(WORDS[:3])}) == 1
    data = [{"input": {"context": case["items"], **rest}} for case in cases()]
    assert ao.sensitivity(Chain().invoke, data, **entry).outputs["output"].verdict == "dependent"
    with pytest.raises(ao.DataError, match="inputs='context'"):
        ao.audit(Chain().invoke, {"context": WORDS, **rest}, outputs=ao.Invariant())


@pytest.mark.parametrize("elements", [{"d1": "oak", "d2": "tin"}, {"u": np.ones(3), "v": np.zeros(3)}])
def test_a_dict_of_elements_is_ordinary(elements):
    assert ao.order_proof(min)(elements) == min(elements)


@dataclasses.dataclass
class Pick:
    best: int
    why: str


def longest(items):
    return items.index(max(items, key=len))


@pytest.mark.parametrize(
    "function",
    [
        longest,
        lambda items: np.argmax([len(item) for item in items]),
        lambda items: [len(item) / 2 for item in items],
        lambda items: np.array([len(item) for item in items]),
        lambda items: tuple(item.upper() for item in items),
        lambda items: {k: item.upper() for k, item in enumerate(items)},
        lambda items: sorted(range(5), key=items.__getitem__),
        lambda items: sorted(range(5), key=items.__getitem__)[:2],
        lambda items: {k for k, item in enumerate(items) if "o" in item},
        lambda items: {"best": longest(items), "why": "It is long."},
        lambda items: {"scores": [len(item) / 2 for item in items], "model": "m"},
        lambda items: ("It is long.", longest(items)),
        lambda items: Pick(longest(items), "It is long."),
    ],
)
def test_a_result_that_goes_by_position_is_not_returned_in_our_order(function):
    by_position, *_, whole = advised(function, WORDS)
    np.testing.assert_equal(ao.order_proof(function, **by_position)(WORDS), function(WORDS))
    assert ao.order_proof(function, **whole).explain(WORDS).failed == 0


def by_length(items):
    return sorted(range(len(items)), key=lambda k: (-len(items[k]), items[k]))


def letter(items):
    return "ABCDE"[longest(items)]


@pytest.mark.parametrize("orders", [1, 4])
@pytest.mark.parametrize(
    ("function", "start"),
    [
        (letter, "A"),
        (lambda items: f"Answer: {letter(items)}", "A"),
        (lambda items: f"[[{letter(items)}]]", "A"),
        (lambda items: f"It is long.\nWinner: {letter(items)}", "A"),
        (lambda items: {"Sieger": letter(items), "why": "It is long."}, "A"),
        (lambda items: json.dumps({"verdict": letter(items)}), "A"),
        (lambda items: longest(items) + 1, "1"),
        (lambda items: [k + 1 for k in by_length(items)], "1"),
        (lambda items: str([k + 1 for k in by_length(items)]), "1"),
        (lambda items: " > ".join(str(k + 1) for k in by_length(items)), "1"),
        (lambda items: json.dumps({"best": longest(items) + 1, "score": 2}), "1"),
        (lambda items: f"```json\n{json.dumps({'ranking': by_length(items)})}\n```", "0"),
        (lambda items: np.array(by_length(items)) + 1, "1"),
        (lambda items: {"answer": "Wood.", "citations": [longest(items) + 1]}, "1"),
        (lambda items: [{"index": k, "score": len(items[k]) / 9} for k in by_length(items)[:2]], "0"),
        (lambda items: [(k, 0.5) for k in by_length(items)[:2]], "0"),
    ],
)
def test_positions_in_other_forms_come_back_as_the_callers_own(function, start, orders):
    [options] = [each for each in advised(function, WORDS) if f"citations='from {start}'" in repr(each)]
    for items in (WORDS, WORDS[::-1], WORDS[1:] + WORDS[:1]):
        np.testing.assert_equal(ao.order_proof(function, orders=orders, **options)(items), function(items))


def test_no_line_is_offered_that_would_not_work():
    assert advised(lambda items: str(longest(items)), WORDS) == [{"outputs": ao.Invariant()}]


def pick_one(items):
    return 0


@pytest.mark.parametrize("function", [lambda items: "A", lambda items: list(range(5)), pick_one])
def test_a_pick_of_the_first_place_in_every_order_is_refused(function):
    assert len(advised(function, WORDS)) > 1


def test_a_position_is_refused_whatever_the_callers_order():
    for items in itertools.permutations([2, 0, 3, 1]):
        assert advised(np.argmax, list(items))[0] == {"outputs": ao.Indices()}
        assert advised(np.argsort, list(items))[0] == {"outputs": ao.Ranking()}
        assert ao.order_proof(sorted)(items) == [0, 1, 2, 3]


def test_only_the_fields_that_cite_are_renumbered():
    passages = [{"text": word, "source": k + 1} for k, word in enumerate(WORDS)]

    def answer(passages):
        best = longest([each["text"] for each in passages])
        return {"answer": "2", "num_sources": 1, "citations": [best + 1], "context": passages[best]}

    steady = ao.order_proof(answer, outputs=ao.Invariant(citations="from 1"))
    assert [steady(passages), steady(passages[::-1])] == [answer(passages), answer(passages[::-1])]


def test_a_study_of_undeclared_positions_stops_early():
    calls = []
    with pytest.raises(ao.DataError, match=r"outputs=ao.Indices\(\)"):
        ao.sensitivity(lambda items: calls.append(1) or longest(items), cases(40))
    assert len(calls) == 64
    assert ao.sensitivity(lambda items: int(items[0] < "p"), cases()).outputs["output"].verdict == "dependent"


def count_long(items):
    return sum(len(item) > 3 for item in items)


@pytest.mark.parametrize(
    "function",
    [
        sorted,
        count_long,
        lambda items: 1999,
        lambda items: 0.5,
        lambda items: True,
        lambda items: sorted(items)[:2],
        lambda items: {item: len(item) / 2 for item in items},
        lambda items: sorted((item, len(item) / 2) for item in items),
        lambda items: {"reasoning": "Fine.", "score": 3},
    ],
)
def test_results_of_the_whole_set_are_ordinary(function):
    assert ao.order_proof(function)(WORDS) == function(WORDS)


@pytest.mark.parametrize("orders", [1, 4])
@pytest.mark.parametrize(
    "function",
    [
        set,
        statistics.median,
        collections.Counter,
        lambda numbers: max(numbers),
        lambda numbers: sum(each > 2 for each in numbers),
        lambda numbers: sum(each > 9 for each in numbers),
        lambda numbers: "ABC"[min(numbers)],
        lambda numbers: {"n": len(numbers), "top": max(numbers)},
    ],
)
def test_a_small_number_that_no_order_changes_is_ordinary(function, orders):
    assert ao.order_proof(function, orders=orders)([3, 1, 4, 1, 2]) == function([3, 1, 4, 1, 2])


def test_the_calls_that_check_a_small_number_are_counted_and_a_role_saves_them():
    async def nouns(items):
        calls.append(1)
        return 2

    for outputs, count in ((None, 3), (ao.Invariant(), 1)):
        calls = []
        explained = asyncio.run(ao.order_proof(nouns, outputs=outputs).explain(WORDS))
        assert (explained.value, explained.calls, len(calls)) == (2, count, count)


@pytest.mark.parametrize("function", [lambda numbers: numbers[0], lambda numbers: numbers[:2]])
def test_a_pick_among_small_numbers_is_ordinary(function):
    steady, numbers = ao.order_proof(function), list(range(10))
    assert steady(numbers) == steady(numbers[::-1]) == function(ao.order_proof(list)(numbers))
    assert not ao.sensitivity(function, [{"numbers": numbers}] * 20, concurrency=1).passed


def test_a_grade_that_some_order_puts_past_the_last_position_is_ordinary():
    grades = iter([9, 2, 3, 5])
    assert ao.order_proof(lambda items: next(grades), orders=4)(WORDS) == 3


def test_a_letter_of_the_questions_own_options_is_ordinary():
    def answer(passages, question):
        return "ABC"[len(passages[0]) % 3]

    explained = ao.order_proof(answer).explain(WORDS, "Which is a tree?\nA. tin\nB. oak\nC. wool")
    assert (explained.value, explained.calls) == (answer(ao.order_proof(list)(WORDS), ""), 1)


def test_a_study_of_grades_that_order_moves_now_and_then_is_not_refused():
    def assess(items):
        return 1 + int(items[0][-1]) % 4 + items[0].startswith("tin")

    assert ao.sensitivity(assess, cases(40), concurrency=1).outputs["output"].verdict == "dependent"


def test_fitted_models_and_their_predictions():
    x = seeded("fitted").normal(size=(30, 2))
    y = (x[:, 0] > 0).astype(int)
    assert ao.order_proof(LogisticRegression().fit, inputs=["X", "y"])(x, y).score(x, y) > 0.9

    def classes(x, y, new):
        return SGDClassifier(random_state=0).fit(x, y).predict(new)

    assert ao.order_proof(classes, inputs=["x", "y"]).explain(x, y, x[:9]).calls == 1

    def own_classes(x, y):
        return DecisionTreeClassifier().fit(x, y).predict(x)

    for_each, _ = advised(own_classes, x, y, inputs=["x", "y"])
    assert list(ao.order_proof(own_classes, inputs=["x", "y"], **for_each)(x, y)) == list(y)
    assert advised(lambda x: KMeans(2, n_init=1, random_state=0).fit(x), x) == [{"outputs": ao.Invariant()}]


@pytest.mark.parametrize("orders", [1, 4])
@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows.sort_values("day").sales.cumsum().sort_index(),
        lambda rows: rows.reset_index(drop=True).sort_values("day").sales.cumsum().sort_index(),
        lambda rows: rows.reset_index(drop=True).sort_values("day").cumsum().sort_index(),
    ],
)
def test_rows_that_are_sorted_back_by_their_index_get_their_own_results(function, orders):
    table = pd.DataFrame({"day": [3, 1, 5, 2, 6, 4], "sales": [1.0, 2, 4, 8, 16, 32]})
    assert ao.order_proof(function, outputs=ao.Equivariant(), orders=orders)(table).equals(function(table))


def test_the_fix_for_a_query_in_first_place_names_the_list():
    with pytest.raises(ao.DataError, match='inputs="chunks"'):
        ao.order_proof(lambda query, chunks: chunks[0])("Why?", WORDS)


@pytest.mark.parametrize("orders", [1, 4])
@pytest.mark.parametrize("kind", [list, np.array])
def test_a_negative_position_is_dropped_from_a_ranking(kind, orders):
    steady = ao.order_proof(lambda items: kind([-1, longest(items)]), outputs=ao.Ranking(), orders=orders)
    assert list(steady(WORDS)) == [2]


PASSAGES = ["Tea grows on hills.", "Rome is in Italy.", "Paris is in France.", "France has a capital."]


def citing(template, start=1):
    def answer(passages):
        one, two = sorted(k + start for k, text in enumerate(passages) if "France" in text)
        paris = passages.index("Paris is in France.")
        ordinal = ["first", "second", "third", "fourth"][paris]
        return template.format(one=one, two=two, paris=paris + start, letter="ABCD"[paris], ordinal=ordinal)

    return answer


@pytest.mark.parametrize(
    "template",
    [
        "Paris [{paris}]",
        "Paris[{paris}], since [1999] and `x[1]`.",
        "Paris [{one}, {two}].",
        "Paris [^{paris}]",
        "Paris [{paris}, 9]",
        "Paris ({paris}).",
        "Paris [{paris}, p. 1]",
        "Paris. Sources: {one}, {two}",
        "Paris [Source {paris}]",
        "Paris (passage {paris})",
        "Documents {one} and {two} say Paris.",
        "Laut Quelle {paris} ist es Paris.",
        "巴黎【{paris}】",
        "Response {letter} is right.",
        "The {ordinal} passage says Paris.",
    ],
)
def test_citations_are_the_callers_own_or_refused(template):
    answer = citing(template)
    [options] = advised(answer, PASSAGES)
    for orders, passages in itertools.product([1, 4], [PASSAGES, PASSAGES[::-1]]):
        explained = ao.order_proof(answer, orders=orders, **options).explain(passages)
        assert (explained.value, explained.agreement) == (answer(passages), 1)
    assert ao.audit(answer, PASSAGES, **options).passed
    assert not ao.audit(answer, PASSAGES, outputs=ao.Invariant(citations="none")).passed


@pytest.mark.parametrize("kind", [dict, Pick, types.SimpleNamespace])
def test_citations_from_zero_in_ranges_and_in_objects(kind):
    def answer(passages):
        return kind(best=99, why=citing("Paris [{paris}], [0-3]", start=0)(passages))

    steady = ao.order_proof(answer, outputs=ao.Invariant(citations="from 0"))
    assert steady(PASSAGES) == kind(best=99, why="Paris [2], [0, 1, 2, 3]")


def test_an_output_that_is_skipped_cites_no_wrong_passage_either():
    def answer(passages):
        return Pick(99, citing("Paris [{paris}]")(passages))

    with pytest.raises(ao.DataError, match=r"`'why': ao.Invariant\(citations='from 1'\)` in outputs"):
        ao.order_proof(answer, outputs={"best": ao.Invariant(), "why": ao.Skip("free text")})(PASSAGES)


def test_a_study_is_refused_only_where_citations_would_count():
    data = [{"passages": [*PASSAGES[1:], f"Filler {k}"]} for k in range(4)]
    without = ao.Invariant(by=lambda text: text.partition(" [")[0])
    assert ao.sensitivity(citing("Paris [{paris}]"), data, outputs=without).outputs["output"].flip_rate == 0
    for options in ({}, {"outputs": without, "score": lambda text, case: "[2]" in text}):
        with pytest.raises(ao.DataError, match=r"citations='from 1'") as refusal:
            ao.sensitivity(citing("Paris [{paris}]"), data, **options)
        assert "..." not in refusal.value.fix


@pytest.mark.parametrize(
    ("passages", "answer"),
    [
        (["[1] Rome is old.", "[2] Paris is large."], "Paris [2]"),
        (["Rome is old.", "Paris is the capital.[2] It is large."], "It says: Paris is the capital.[2]"),
        ({"doc1": "Rome is old.", "doc2": "Paris is large."}, "Paris [doc2]"),
        (["passage 1", "passage 2"], "passage 2"),
        (PASSAGES, "In 1889 [1889], it had 2 towers."),
    ],
)
def test_numbers_that_are_no_positions_are_ordinary(passages, answer):
    assert ao.order_proof(lambda passages: answer)(passages) == answer
