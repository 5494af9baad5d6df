"""Which requests and pairs are resampled together."""

import pytest

import anyorder as ao
from anyorder.requests.loading import load_cases

TOOLS = [{"name": "search"}, {"name": "refund"}]


def request(*texts, **more):
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    return {"messages": turns, "tools": TOOLS, **more}


def groups(records, **fields):
    return [case.group for case in load_cases(records, fields=fields)[0]]


def test_requests_that_continue_one_opening_are_one_group():
    first, later, other = groups([request("Refund?"), request("Refund?", "Which?", "No. 7"), request("Hi")])
    assert first == later != other
    timed = [request("Hi", system=f"It is {hour}.", session_id="N/A") for hour in (9, 10)]
    assert groups(timed) == [other, other]


def test_a_named_field_outranks_group_id_which_outranks_the_conversation():
    records = [
        request("a", customer="Ann", group_id="g", session_id="s"),
        request("b", group_id=0, session_id="s"),
        {"body": request("c", metadata={"threadId": "t"})},
        {"query": "d", "tools": TOOLS},
    ]
    assert groups(records) == ["g", "0", "t", None]
    assert groups(records, group="customer")[0] == "Ann"
    with pytest.raises(ao.DataError, match="no field 'costumer' for the group"):
        groups(records, group="costumer")


def pair_groups(rows, **fields):
    report = ao.judge(rows, lambda messages: "[[C]]", fields=fields)
    return [group for _, group in sorted({(row["case"], row["group"]) for row in report.observations})]


def test_a_pair_has_its_group_id_or_the_named_field():
    rows = [{"question": "Why?", "answer_a": "So", "answer_b": "No", "topic": "sky"} for _ in range(2)]
    rows[0]["group_id"] = 7
    assert pair_groups(rows) == ["7", None]
    assert pair_groups(rows, group="topic") == ["sky", "sky"]
    assert pair_groups(rows, group="question") == ["Why?", "Why?"]
    with pytest.raises(ao.DataError, match="no field 'topik' for the group"):
        pair_groups(rows, group="topik")


def test_systems_answers_keep_their_group():
    answers = {name: [{"question": "Why?", "answer": name, "group_id": "g"}] for name in ("old", "new")}
    assert pair_groups(answers) == ["g"]
