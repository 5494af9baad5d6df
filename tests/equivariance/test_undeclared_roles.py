"""A role that cannot be known is refused with a line that works, and what is ordinary is not."""

import dataclasses
import itertools
import re
import types

import numpy as np
import pandas as pd
import pytest

import anyorder as ao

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
    by_position, whole = advised(function, WORDS)
    np.testing.assert_equal(ao.order_proof(function, **by_position)(WORDS), function(WORDS))
    assert ao.order_proof(function, **whole).explain(WORDS).failed == 0


@pytest.mark.parametrize(
    "result", ["B", "[[A]]", "2", 5, [(1, 0.9), (0, 0.2)], [{"index": 1, "score": 0.9}]], ids=str
)
def test_positions_in_other_forms_are_refused_too(result):
    assert advised(lambda items: result, WORDS)


def test_a_study_of_undeclared_positions_stops_early():
    calls = []
    with pytest.raises(ao.DataError, match=r"outputs=ao.Indices\(\)"):
        ao.sensitivity(lambda items: calls.append(1) or longest(items), cases(40))
    assert len(calls) == 32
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
        with pytest.raises(ao.DataError, match="citations='from 1'"):
            ao.sensitivity(citing("Paris [{paris}]"), data, **options)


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
