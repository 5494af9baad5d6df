"""Methods on readers that pick a position, or fail."""

import asyncio
import itertools
import pickle
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anyorder as ao
from anyorder.models.protocol import too_long
from tests.support.data import Planted, row, rows, texts
from tests.support.goldens import METHODS
from tests.support.recorded import replay
from tests.support.stand_in import StandIn


def voting(reader):
    return lambda listings: [int(np.argmax(line)) for line in reader(listings)]


def picks(text):
    return lambda listings: [texts(listing).index(text) for listing in listings]


def picks_first(listings):
    return [0] * len(listings)


@pytest.mark.filterwarnings("ignore:Only probabilities can be divided")
@pytest.mark.parametrize("method", METHODS)
def test_every_method_counts_the_votes_that_the_reader_cast(method):
    planted, decision = Planted(slope=0.8, tangle=1), rows(1)[0]
    [answer] = ao.Decider(voting(planted), method).decide([decision])
    cast = Counter(each.criterion.option_ids[np.argmax(planted.one(each))] for each in planted.seen)
    assert Counter(answer.votes) == cast
    assert answer.reads == cast.total()
    assert answer.probabilities == pytest.approx(
        {name: (cast[name] + 1 / 4) / (cast.total() + 1) for name in decision.criterion.option_ids}
    )
    assert cast[answer.choice] == max(cast.values())
    assert answer.agreement == cast[answer.choice] / cast.total()


def test_two_votes_of_four_are_no_certainty():
    def reader(listings):
        return [0 if "a" in texts(each)[2:] else texts(each).index("a") for each in listings]

    answer = ao.Decider(reader, "cyclic").choose("Which?", list("abcd"))
    assert answer.votes == {"a": 2, "b": 1, "c": 1, "d": 0}
    assert answer.confidence == pytest.approx(0.45)
    assert answer.to_dict()["votes"] == answer.votes


def test_probabilities_have_no_votes():
    answer = ao.Decider(Planted(), "fast").choose("Which?", list("abc"))
    assert (answer.votes, answer.tied, answer.error) == (None, (), None)


@pytest.mark.parametrize("reader", [picks_first, lambda listings: [[0.9, 0.1]] * len(listings)])
def test_a_tie_is_named_and_goes_by_neither_order_nor_alphabet(reader):
    decider, winners = ao.Decider(reader, "fast"), Counter()
    for number in range(200):
        answer = decider.choose(f"Question {number}?", ["apple", "pear"])
        assert answer == decider.choose(f"Question {number}?", ["pear", "apple"])
        assert answer.tied == ("apple", "pear")
        assert next(iter(answer.probabilities)) == answer.choice
        winners[answer.choice] += 1
    assert 75 < winners["apple"] < 125


def test_options_with_one_text_are_no_tie_and_pool_their_votes():
    answer = ao.Decider(picks("same"), "fast").choose("Which?", ["same", "other", "same"])
    assert (answer.choice, answer.tied, answer.agreement) == ("same", (), 1)


@pytest.mark.parametrize("method", ["sorted", "fast", "ijev", "permutations"])
def test_votes_and_failures_do_not_depend_on_the_order_given(method):
    def reader(listings):
        lines = Planted(slope=1, tangle=1)(listings)
        return [None if line[1] > 0.4 else int(np.argmax(line)) for line in lines]

    decider = ao.Decider(reader, method, skip_bad=True)
    with warnings.catch_warnings(action="ignore"):
        for decision in rows(4):
            answers = [decider.decide([decision.reordered(p)])[0] for p in itertools.permutations(range(4))]
            assert all(answer == answers[0] for answer in answers)


def test_fast_stops_at_a_lead_of_two():
    assert ao.Decider(picks("c"), "fast").choose("Which?", list("abcd")).reads == 2
    level = ao.Decider(picks_first, "fast").choose("Which?", list("abcd"))
    assert (level.reads, level.tied) == (8, tuple("abcd"))


@pytest.mark.slow
def test_fast_on_recorded_votes_from_every_start(shared):
    """A start is a canonical order, so each gets its own by a prefix on the texts."""
    decisions, reader = replay(shared / "recorded" / "arc_challenge_smollm2_1.7b.jsonl")
    right, calls = [], []
    for start in itertools.permutations("abcd"):
        renamed = [
            row(list(start), int(each.answer_id), name=each.id, question=each.id, ids=list("0123"))
            for each in decisions
        ]
        answers = ao.Decider(voting(reader), "fast").decide(renamed)
        right += [answer.choice == each.answer_id for answer, each in zip(answers, renamed, strict=True)]
        calls += [answer.reads for answer in answers]
    assert np.mean(right) >= 0.62
    assert np.mean(calls) <= 4.2


def test_a_failed_read_casts_no_vote_and_is_counted():
    def reader(listings):
        return [None if texts(each)[0] == "a" else texts(each).index("b") for each in listings]

    with pytest.warns(ao.AnyOrderWarning, match=r"1 of 3 reads failed.*1 empty"):
        answer = ao.Decider(reader, "cyclic").choose("Which?", list("abc"))
    assert (answer.votes, answer.agreement, answer.reads) == ({"b": 2, "a": 0, "c": 0}, 1, 3)


def test_a_failed_read_is_left_out_of_an_average_of_probabilities():
    def reader(listings):
        weights = {"a": 0.7, "b": 0.2, "c": 0.1}
        return [None if texts(each)[0] == "a" else [weights[t] for t in texts(each)] for each in listings]

    for method in ("cyclic", "fast", "ijev", "permutations"):
        with pytest.warns(ao.AnyOrderWarning, match="reads failed"):
            answer = ao.Decider(reader, method).choose("Which?", list("abc"))
        assert answer.probabilities == pytest.approx({"a": 0.7, "b": 0.2, "c": 0.1})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("settings", [{}, {"prior": "batch", "start": "pointwise"}])
def test_a_row_with_no_answer_is_named_or_marked(method, settings):
    def reader(listings):
        return [None if each.id == "r3" else Planted(slope=1).one(each) for each in listings]

    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(ao.ModelError, match=r"(?s)'r3'.*got no answer.*skip_bad=True"):
            ao.Decider(reader, method, **settings).decide(rows(10))
        answers = ao.Decider(reader, method, skip_bad=True, **settings).decide(rows(10))
    failed = answers.pop(3)
    assert (failed.choice, failed.probabilities, failed.confidence, failed.agreement) == (None, {}, 0, 0)
    assert failed.to_dict()["error"] == "the reader returned None."
    assert all(answer.choice and not answer.error for answer in answers)


def test_a_heat_that_nobody_read_fails_its_row():
    def reader(listings):
        return [None if "option 7" in texts(each) else 0 for each in listings]

    with pytest.raises(ao.ModelError, match="got no answer"):
        ao.Decider(reader, "fast").choose("Which?", [f"option {k}" for k in range(30)])


@pytest.mark.parametrize("bad", [3, -1, True, 1.0, "A"])
def test_what_is_no_position_is_refused(bad):
    with pytest.raises(ao.ModelError, match="the reader returned"):
        ao.Decider(lambda listings: [bad] * len(listings)).choose("Which?", list("abc"))


def test_a_prior_is_said_not_to_apply_to_votes():
    for method, settings in (("pride", {}), ("cyclic", {"prior": "batch"})):
        with pytest.warns(ao.AnyOrderWarning, match="left the votes as they were"):
            ao.Decider(voting(Planted()), method, **settings).decide(rows(10))


def test_a_decider_can_be_pickled_and_shared_by_threads():
    decider, batch = ao.Decider(Planted(slope=1), "fast"), rows(40)
    expected = decider.decide(batch)
    assert pickle.loads(pickle.dumps(decider)).decide(batch) == expected
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda each: decider.decide([each])[0], batch)) == expected


def test_achoose_leaves_the_event_loop_free():
    released = threading.Event()

    def reader(listings):
        assert released.wait(30), "the loop never got to release the reader"
        return picks("b")(listings)

    async def main():
        asyncio.get_running_loop().call_later(0.05, released.set)
        return await ao.Decider(reader, "fast").achoose("Which?", list("abc"))

    assert asyncio.run(main()).choice == "b"


def test_an_async_reader_runs_on_the_callers_loop():
    loops = set()

    async def reader(listings):
        loops.add(asyncio.get_running_loop())
        return picks("b")(listings)

    async def main():
        [answer] = await ao.Decider(reader).adecide([row(list("abc"), ids=list("abc"))])
        assert loops == {asyncio.get_running_loop()}
        return answer

    assert asyncio.run(main()).choice == ao.Decider(reader).choose("Which?", list("abc")).choice == "b"


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_an_async_reader_may_block_on_a_hosted_model():
    with StandIn() as server, ThreadPoolExecutor(1) as pool:
        inner = ao.Decider(ao.load_model("openai:m", base_url=server.url), "raw")

        async def reader(listings):
            answers = pool.submit(inner.decide, listings).result(timeout=20)
            return [
                each.criterion.option_ids.index(a.choice) for each, a in zip(listings, answers, strict=True)
            ]

        assert (
            ao.Decider(reader, "raw").choose("Which?", list("abc")).choice
            == inner.choose("Which?", list("abc")).choice
        )


@pytest.mark.filterwarnings("ignore:.*is read by the answers that it writes")
def test_cancelling_adecide_stops_the_requests():
    started = []

    async def model(messages):
        started.append(messages)
        await asyncio.sleep(0.05)
        return "A"

    async def main():
        task = asyncio.create_task(ao.Decider(ao.chat_model(model, concurrency=2), "fast").adecide(rows(50)))
        while len(started) < 4:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        at_cancel = len(started)
        await asyncio.sleep(0.3)
        return at_cancel

    at_cancel = asyncio.run(main())
    time.sleep(0.1)
    assert len(started) <= at_cancel + 2 < 50


def too_long_for(states):
    """As a local model, which checks every prompt's length before it reads any."""

    def reader(listings):
        for index, listing in enumerate(listings):
            if listing.state in states:
                raise too_long("the model", 9000, 8192).at(index)
        return [0] * len(listings)

    return reader


def test_many_rows_that_are_too_long_stop_a_run_only_if_no_other_row_is_answered():
    batch = rows(30)
    states = [each.state for each in batch]
    with pytest.warns(ao.AnyOrderWarning, match="10 too long"):
        answers = ao.Decider(too_long_for(states[::3]), "raw", skip_bad=True).decide(batch)
    assert [answer.choice for answer in answers] == [None, "o0", "o0"] * 10
    with pytest.raises(ao.ModelError, match=r"run was stopped.*9,000 tokens"):
        ao.Decider(too_long_for(states), "raw", skip_bad=True).decide(batch)
