"""Which requests and pairs are resampled together."""

import json
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl

TOOLS = [{"name": "search"}, {"name": "refund"}]


def request(*texts, **more):
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    return {"messages": turns, "tools": TOOLS, **more}


@pytest.fixture
def tools(cli):
    Path("agent.py").write_text("def chat(messages, tools):\n    return {'content': 'Words.'}")

    def run(records, *flags):
        jsonl.write("requests.jsonl", records)
        return cli("tools", "requests.jsonl", "--model", "agent.py:chat", "--no-cache", "--json", *flags)

    return run


def groups(done):
    return json.loads(done.out)["outputs"]["tool"]["groups"]


@pytest.mark.parametrize(
    ("records", "count"),
    [
        ([request("Refund?"), request("Refund?", "Which?", "No. 7")], 1),
        ([request("Refund?"), request("Hi")], 2),
        ([request("Hi"), *(request("Hi", system=f"It is {hour}.", session_id="N/A") for hour in (9, 10))], 1),
        ([request("a", session_id="t"), {"body": request("b", metadata={"threadId": "t"})}], 1),
        ([request("a", group_id="g", session_id="s"), request("b", group_id=0, session_id="s")], 2),
        ([request("a", group_id=0), request("b", group_id="0")], 1),
        ([{"query": "a", "tools": TOOLS, "system": text} for text in "xy"], 2),
    ],
)
def test_requests_go_by_their_group_id_or_their_conversation_or_their_opening(tools, records, count):
    assert groups(tools(records)) == count


def test_a_named_field_outranks_group_id(tools):
    records = [request("a", customer="Ann", group_id="g"), request("b", customer="Ann", group_id="h")]
    assert groups(tools(records, "--field", "group=customer")) == 1
    assert "no field 'costumer' for the group" in tools(records, "--field", "group=costumer").err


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
