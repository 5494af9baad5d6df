import asyncio
import contextvars
import dataclasses
import datetime
import inspect
import itertools
import sqlite3
import threading
from contextlib import closing
from typing import NamedTuple

import anyio
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anyorder as ao
from anyorder.core import ranks
from tests.support.data import seeded


def first(items):
    return items[0]


def positions(items):
    return list(range(len(items)))


# Each is as order-dependent as can be: its output is drawn from a hash of the whole ordered input.
CHAOS = {
    ao.Invariant(): lambda draw, n: int(draw.integers(3)),
    ao.Invariant(why="a float"): lambda draw, n: draw.normal(),
    ao.Invariant(by=str.lower): lambda draw, n: str(draw.choice(list("aAbB"))),
    ao.Invariant(ordered=False): lambda draw, n: draw.integers(2, size=2).tolist(),
    ao.Equivariant(): lambda draw, n: draw.normal(size=n).astype(np.float32),
    ao.Equivariant(why="labels"): lambda draw, n: draw.choice(list("xy"), n).tolist(),
    ao.Equivariant((0, 1)): lambda draw, n: draw.normal(size=(n, n)),
    ao.Indices(): lambda draw, n: int(draw.integers(n)),
    ao.Indices(0): lambda draw, n: draw.integers(-1, n, size=n),
    ao.Partition(): lambda draw, n: draw.integers(2, size=n),
    ao.Ranking(): lambda draw, n: draw.permutation(n)[: draw.integers(1, n + 1)].tolist(),
}
SCALARS = st.none() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=2)
ELEMENTS = SCALARS | st.tuples(SCALARS, SCALARS) | st.dictionaries(st.sampled_from("ab"), SCALARS, max_size=1)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(ELEMENTS, min_size=2, max_size=6, unique_by=repr),
    st.lists(st.sampled_from(list(CHAOS)), min_size=1, max_size=3),
    st.sampled_from([1, 2, 3, 4, 8]),
)
def test_any_deterministic_function_is_exact_once_wrapped(elements, roles, orders):
    def function(items):
        draw = seeded(items)
        return tuple(CHAOS[role](draw, len(items)) for role in roles)

    steady = ao.order_proof(function, outputs=roles, orders=orders)
    report = ao.audit(steady, elements, outputs=roles, trials=5)
    assert {finding.verdict for finding in report.outputs.values()} == {"exact"}


@pytest.mark.parametrize("role", CHAOS, ids=repr)
def test_those_functions_fail_unwrapped(role):
    report = ao.audit(lambda items: CHAOS[role](seeded(items), 4), list("abcd"), outputs=role)
    assert report.outputs["output"].verdict == "dependent"


def test_one_order_is_one_call_mapped_back():
    seen = []

    @ao.order_proof(inputs=["names", "prices"], outputs={"cheapest": ao.Indices(), "each": ao.Equivariant()})
    def shop(currency, names, prices, *, note="!"):
        """Its docstring."""
        seen.append((names, prices))
        return {"cheapest": prices.index(min(prices)), "each": [f"{currency}{p}{note}" for p in prices]}

    assert shop("$", ["a", "b", "c"], prices=(3, 1, 2)) == {"cheapest": 1, "each": ["$3!", "$1!", "$2!"]}
    [(names, prices)] = seen
    assert (names, prices) == (["c", "a", "b"], (2, 3, 1))
    assert (shop.__doc__, str(inspect.signature(shop))) == (
        "Its docstring.",
        "(currency, names, prices, *, note='!')",
    )


@dataclasses.dataclass
class Passage:
    text: str
    tags: frozenset


class Document(pydantic.BaseModel):
    text: str


TABLE = {"name": ["b", "a", "c", "a"], "price": [2.0, 7.0, None, 1.0]}


@pytest.mark.parametrize(
    "data",
    [
        np.array([[0.0, 1], [-0.0, 1], [np.nan, 2], [np.nan, 0]]),
        [Passage(text, frozenset(tags)) for text in "ba" for tags in ("xy", "z")],
        [Document(text=text) for text in "badc"],
        pd.DataFrame(TABLE),
        pd.Series([1, 1, 0, 1], index=list("dcba")),
        pl.DataFrame(TABLE),
        pa.table(TABLE),
    ],
    ids=lambda data: type(data).__module__,
)
@pytest.mark.parametrize("orders", [1, 3])
def test_kinds_of_input(data, orders):
    options = {"outputs": ao.Equivariant()}
    steady = ao.order_proof(lambda rows: np.arange(len(rows)) ** 2.0, orders=orders, **options)
    assert ao.audit(steady, data, trials=8, **options).outputs["output"].verdict == "exact"


@pytest.mark.parametrize("orders", [1, 2])
@pytest.mark.parametrize("index", [[0, 1, 2], [7, 5, 6], list("zxy")])
def test_each_row_of_a_table_gets_its_own_result(index, orders):
    table = pd.DataFrame({"x": [3.0, 1.0, 2.0]}, index=index)
    by_label = (lambda rows: (rows * 2).sort_index(), lambda rows: rows.groupby(level=0).sum() * 2)
    for function in (lambda rows: rows * 2, *by_label):
        steady = ao.order_proof(function, outputs=ao.Equivariant(), orders=orders)
        pd.testing.assert_frame_equal(steady(table).loc[index], table * 2)
    for function in (lambda rows: rows.reset_index(drop=True) * 2, lambda rows: pl.from_pandas(rows) * 2):
        steady = ao.order_proof(function, outputs=ao.Equivariant(), orders=orders)
        assert list(steady(table)["x"]) == [6, 2, 4]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("resets", [False, True])
def test_rows_that_were_sorted_back_by_their_own_index_or_by_a_fresh_one(is_async, is_named, resets):
    def doubled(rows):
        result = (rows.reset_index(drop=True) if resets else rows).sort_values("x").sort_index() * 2
        return {"doubled": result, "count": len(rows)} if is_named else result

    async def awaited(rows):
        return doubled(rows)

    table = pd.DataFrame({"x": [3.0, 1.0, 2.0, 7.0, 5.0, 4.0]})
    outputs = {"doubled": ao.Equivariant(), "count": ao.Invariant()} if is_named else ao.Equivariant()
    result = ao.order_proof(awaited if is_async else doubled, outputs=outputs)(table)
    result = asyncio.run(result) if is_async else result
    assert (result["doubled"] if is_named else result)["x"].to_dict() == (table["x"] * 2).to_dict()


@pytest.mark.parametrize("max_calls", [None, 31])
def test_a_study_tells_a_fresh_index_too_and_counts_the_calls_that_it_takes(max_calls):
    calls = []

    def doubled(rows):
        calls.append(1)
        return rows.reset_index(drop=True).sort_values("x").sort_index() * 2

    cases = [{"rows": pd.DataFrame({"x": [3.0, 1.0, 2.0, 7.0, 5.0 + k]})} for k in range(4)]
    report = ao.sensitivity(doubled, cases, outputs=ao.Equivariant(), max_calls=max_calls, concurrency=1)
    assert report.outputs["output"].flip_rate == 0 and report.calls == len(calls) <= (max_calls or 64)


def test_dicts_keep_their_keys():
    steady = ao.order_proof(lambda d: {key: -value for key, value in d.items()}, outputs=ao.Equivariant())
    assert list(steady({"x": 3, "y": 1, "z": 2}).items()) == [("x", -3), ("y", -1), ("z", -2)]
    by_position = ao.order_proof(lambda items: dict(enumerate(items)), outputs=ao.Equivariant())
    assert by_position(["c", "a", "b"]) == {0: "c", 1: "a", 2: "b"}


def test_sort_key_leads_and_the_hash_breaks_its_ties():
    by_length = ao.order_proof(tuple, sort_key=len)
    assert set(map(by_length, itertools.permutations(["ccc", "b", "a", "dd"]))) == {("b", "a", "dd", "ccc")}
    days = [datetime.date(2021, 1, 1), datetime.date(1999, 12, 31), datetime.date(2020, 2, 2)]
    assert ao.order_proof(list, sort_key=lambda day: day)(days) == sorted(days)
    table = pl.DataFrame({"name": ["a", "b"], "score": [1, 2]})
    assert ao.order_proof(lambda rows: rows["name"][0], sort_key=lambda row: -row["score"])(table) == "b"


def test_elements_with_no_readable_content_need_a_sort_key():
    tools = [{"name": name, "client": threading.Lock()} for name in "ba"]
    with pytest.raises(ao.DataError, match="give sort_key="):
        ao.order_proof(first)(tools)
    assert ao.order_proof(first, sort_key=lambda tool: tool["name"])(tools) is tools[1]


def test_identical_elements_keep_their_order_among_themselves():
    places = ao.order_proof(positions, outputs=ao.Equivariant())(list("ba" * 10))
    assert places[::2] == sorted(places[::2]) and places[1::2] == sorted(places[1::2])


@pytest.mark.parametrize("orders", [1, 4])
def test_within_and_fixed_hold(orders):
    seen, items = [], ["top", "b", "Z", "a", "Y", "c"]
    options = {"within": lambda items: [each.isupper() for each in items], "fixed": [0]}
    options["outputs"] = ao.Equivariant()
    steady = ao.order_proof(lambda items: seen.append(items) or np.arange(6.0), orders=orders, **options)
    assert ao.audit(steady, items, **options).outputs["output"].verdict == "exact"
    assert len(set(map(tuple, seen))) == orders
    assert all(each[0] == "top" and {each[2], each[4]} == {"Y", "Z"} for each in seen)


def test_a_graph_is_refused_without_a_key_that_tells_its_nodes_apart():
    graph, edges = nx.path_graph(3), {"x": ao.Equivariant(), "edges": ao.Indices()}
    with pytest.raises(ao.DataError, match=r"(?s)form a graph.*sort_key="):
        ao.order_proof(len)(graph)
    with pytest.raises(ao.DataError, match=r"(?s)form a graph.*CanonicalRankAtoms"):
        ao.order_proof(lambda x, edges: 0, inputs=edges)([1, 2, 3], [(0, 1)])
    with pytest.raises(ao.DataError, match="the same key"):
        ao.order_proof(len, sort_key=graph.degree)(graph)


def test_the_order_in_which_edges_were_added_does_not_show():
    steady = ao.order_proof(lambda graph: list(graph.edges), sort_key=lambda node: node)
    assert steady(nx.Graph(["ca", "ab"])) == steady(nx.Graph(["ba", "ac"])) == [("a", "b"), ("a", "c")]


def scripted(*results):
    remaining = iter(results)

    def function(items):
        if isinstance(result := next(remaining), Exception):
            raise result
        return result

    return function


@pytest.mark.parametrize(
    ("results", "value", "agreement", "tied", "calls", "failed"),
    [
        (["Yes", "yes"], "Yes", 1, (), 2, 0),
        (["no", "YES", "yes", "Yes"], "YES", 0.75, (), 4, 0),
        (["a", "b", "B", "A", "c", "d"], "a", 1 / 3, ("a", "b"), 6, 0),
        ([OSError(), "", None, "a", "A", OSError()], "a", 1, (), 6, 4),
        (["", OSError(), None, "", "", ""], "", 0, (), 6, 6),
    ],
)
def test_a_vote_stops_early_and_returns_a_real_result(results, value, agreement, tied, calls, failed):
    steady = ao.order_proof(scripted(*results), outputs=ao.Invariant(by=str.lower), orders=6)
    assert dataclasses.astuple(steady.explain(list("abcd"))) == (value, agreement, tied, calls, failed)


@pytest.mark.parametrize("orders", [1, 2])
def test_the_functions_own_exception_is_raised_if_every_call_fails(orders):
    with pytest.raises(KeyError, match="one"):
        ao.order_proof(scripted(KeyError("one"), OSError()), orders=orders)([1, 2])


class Reply(NamedTuple):
    label: str
    why: str
    scores: list


def test_outputs_are_combined_by_role_into_the_same_kind_of_result():
    replies = [Reply("x", "1st", [0.0, 1.0, 2.0]), Reply("y", "2nd", [0.0, 0.0, 6.0])]
    replies += [Reply("y", "3rd", [3.0, 3.0, 3.0])]
    roles = {"label": ao.Invariant(), "why": ao.Skip("free text"), "scores": ao.Equivariant()}
    steady = ao.order_proof(scripted(*replies), outputs=roles, orders=3, sort_key=str)
    # The second order is the reverse of a, b, c.
    assert steady(list("cab")) == Reply("y", "2nd", [5 / 3, 3.0, 4 / 3])
    with pytest.raises(ao.DataError, match="'scores' has no role"):
        ao.order_proof(scripted(*replies), outputs={"label": ao.Invariant()})([1, 2])


def test_a_ranker_that_only_echoes_its_input_is_reported_as_a_tie():
    steady = ao.order_proof(positions, outputs=ao.Ranking(), orders=4)
    for items in itertools.permutations("abcd"):
        explained = steady.explain(items)
        assert [items[k] for k in explained.value] == ao.order_proof(list)(list("abcd"))
        assert (sorted(explained.tied), explained.agreement) == ([0, 1, 2, 3], 0.5)


def test_an_omitted_item_loses_to_those_listed_and_a_top_k_stays_one():
    assert ranks.kemeny([[3], [0, 1], [0, 1]], range(5)) == (0, 1, 3)
    steady = ao.order_proof(lambda items: np.argsort(items)[:2], outputs=ao.Ranking(), orders=4)
    assert steady([5, 9, 1, 7]).tolist() == [2, 0]


def test_kemeny_improves_on_borda_and_is_mostly_the_true_optimum():
    def cost(ranking, votes):
        return sum(
            vote.index(a) > vote.index(b) for vote in votes for a, b in itertools.combinations(ranking, 2)
        )

    generator, optimal = np.random.default_rng(0), {ranks.borda: 0, ranks.kemeny: 0}
    for _ in range(40):
        votes = [generator.permutation(5).tolist() for _ in range(5)]
        best = min(cost(each, votes) for each in itertools.permutations(range(5)))
        assert cost(ranks.kemeny(votes, range(5)), votes) <= cost(ranks.borda(votes, range(5)), votes)
        for method in optimal:
            optimal[method] += cost(method(votes, range(5)), votes) == best
    assert optimal[ranks.borda] < 36 <= optimal[ranks.kemeny]


def test_an_async_function_stays_async_and_its_orders_run_together():
    async def main():
        everyone = asyncio.Barrier(4)

        async def rank(query, passages):
            await everyone.wait()
            return np.argsort(passages).tolist()

        steady = ao.order_proof(rank, inputs="passages", outputs=ao.Ranking(), orders=4)
        assert inspect.iscoroutinefunction(steady)
        with anyio.fail_after(30):
            return await steady("q", list("cadb")), (await steady.explain("q", passages=list("cadb"))).calls

    assert asyncio.run(main()) == ([1, 3, 0, 2], 4)
    with pytest.raises(ao.DataError, match="not declared async"):
        ao.order_proof(lambda items: asyncio.sleep(0))([1, 2])


def test_a_plain_functions_orders_run_side_by_side_when_asked():
    everyone, user = threading.Barrier(4, timeout=30), contextvars.ContextVar("user")

    def tag(items):
        everyone.wait()
        return [f"{user.get()}: {item}" for item in items]

    user.set("ann")
    explained = ao.order_proof(tag, outputs=ao.Equivariant(), orders=4, concurrency=4).explain(list("xyz"))
    assert (explained.value, explained.calls, explained.failed) == (["ann: x", "ann: y", "ann: z"], 4, 0)


@pytest.mark.parametrize("options", [{"orders": 4}, {"orders": 4, "concurrency": 1}, {"concurrency": 4}])
def test_a_function_that_is_bound_to_its_thread_stays_in_it(options):
    with closing(sqlite3.connect(":memory:")) as database:
        steady = ao.order_proof(
            lambda items: database.execute("SELECT ?", [min(items)]).fetchone()[0], **options
        )
        explained = steady.explain(["oak", "elm", "ash"])
    assert (explained.value, explained.failed) == ("ash", 0)


@pytest.mark.parametrize(("concurrency", "most"), [(None, 6), (1, 1), (3, 3)])
def test_once_floats_show_the_remaining_orders_run_together(concurrency, most):
    running, counts = [], []

    async def mean(items):
        running.append(1)
        counts.append(len(running))
        await asyncio.sleep(0.01)
        return running.pop() / 2

    asyncio.run(ao.order_proof(mean, orders=8, concurrency=concurrency)(list("abcd")))
    assert (len(counts), max(counts)) == (8, most)


def test_methods_small_inputs_iterators_and_inputs_left_out():
    class Agent:
        @ao.order_proof(inputs="tools", outputs=ao.Ranking(), orders=4)
        def rank(self, query, tools=None):
            return np.argsort(tools or []).tolist()

    agent = Agent()
    assert agent.rank("q") == agent.rank("q", None) == agent.rank("q", []) == []
    assert (agent.rank("q", ["a"]), agent.rank("q", iter("bca"))) == ([0], [2, 0, 1])
    assert Agent.rank.explain(agent, "q", ["b", "a"]).calls == 2
    with pytest.raises(ao.DataError, match="'tool' is missing"):
        ao.order_proof(lambda **options: 0, inputs="tool")(tools=[1, 2])


def test_a_question_is_never_sorted_for_want_of_inputs():
    with pytest.raises(ao.DataError, match="'query' is text"):
        ao.order_proof(lambda query, passages: query)("why?", ["a", "b"])


@pytest.mark.parametrize("text", ["One passage.\n\nAnother.", '["a","b"]'])
def test_passages_that_were_joined_are_not_sorted_letter_by_letter(text):
    steady = ao.order_proof(lambda query, passages: passages, inputs="passages")
    with pytest.raises(ao.DataError, match="'passages' is the text"):
        steady("why?", text)
    assert steady("why?", "GATC") == steady("why?", "ACGT")


def test_what_one_order_appends_does_not_reach_the_next():
    def answer(history, passages):
        history.append(passages[0])
        return len(history)

    history = ["hello"]
    explained = ao.order_proof(answer, inputs="passages", outputs=ao.Invariant(), orders=4).explain(
        history, ["a", "b", "c"]
    )
    assert (explained.value, explained.agreement, history) == (2, 1, ["hello"])


@pytest.mark.slow
@pytest.mark.parametrize("bias", ["early", "both ends"])
def test_balanced_orders_beat_as_many_random_shuffles(bias):
    from benchmarks.sensitivity import taus

    gains = taus(bias, orders=4, lists=100) @ [1, -1]
    assert gains.mean() > 2 * gains.std() / 10


def test_combining_keeps_a_tables_types_and_never_averages_unlike_dicts():
    table = pd.DataFrame({"c": pd.Categorical(["v", "u"]), "i": pd.array([1, None]), "x": [0.5, 0.1]})
    steady = ao.order_proof(lambda rows: rows, outputs=ao.Equivariant(), orders=2)
    pd.testing.assert_frame_equal(steady(table), table)
    explained = ao.order_proof(lambda items: {items[0]: 0.5}, orders=2, sort_key=str).explain(
        {"b": 0, "a": 0}.keys()
    )
    assert explained.tied == ({"a": 0.5}, {"b": 0.5})


def test_no_cure_is_offered_for_a_tie_between_identical_elements():
    def cheapest(rows):
        return min(range(len(rows)), key=lambda k: rows[k]["price"])

    rows = [{"price": 2}, {"price": 1}, {"price": 1}]
    printed = repr(ao.audit(cheapest, rows, outputs=ao.Indices()))
    assert "are identical" in printed and "order_proof" not in printed
    printed = repr(ao.audit(cheapest, [row | {"id": k} for k, row in enumerate(rows)], outputs=ao.Indices()))
    assert "are identical" not in printed and "order_proof" in printed


@pytest.mark.parametrize(
    ("kind", "blank"), [(list, None), (list, np.nan), (np.array, np.nan), (pd.Series, np.nan)]
)
def test_a_blank_entry_neither_outvotes_nor_spoils_the_other_orders(kind, blank):
    def grade_the_last(items):
        return kind([*[blank] * 3, items[-1] / 2])

    steady = ao.order_proof(grade_the_last, outputs=ao.Equivariant(), orders=4)
    assert list(steady([3, 1, 4, 2])) == [1.5, 0.5, 2.0, 1.0]
