"""On planted agents, the advice does no harm, and no tool is favoured."""

import json
import random
import re
from pathlib import Path

import pytest

from tests.support import jsonl

# A query reads "<number> <the tool that it needs>". Each agent gives its chance of calling that tool.
AGENTS = """
import random

def agent(chance):
    def chat(messages, tools):
        query, names = messages[-1]["content"], [tool["function"]["name"] for tool in tools]
        needed = query.split()[1]
        is_right = random.Random(f"{query} {names}").random() < chance(names.index(needed), len(names))
        name = needed if is_right else min(set(names) - {needed})
        return {"tool_calls": [{"function": {"name": name, "arguments": "{}"}}]}
    return chat

likes_the_top = agent(lambda place, count: 0.9 if place < 2 else 0.2)
misses_the_end = agent(lambda place, count: 0.1 if place == count - 1 else 1)
misses_the_middle = agent(lambda place, count: place in (0, 9, 10, 19))

def thinks_and_misses_the_end(messages, tools):
    return misses_the_end(messages, tools) | {"content": "<think>Hm.</think>"}

def takes_the_first(messages, tools):
    return {"tool_calls": [{"function": {"name": tools[0]["function"]["name"], "arguments": "{}"}}]}

def misspells_when_sorted(messages, tools):
    arguments = '{"to": "Ystad"}' if tools[0]["function"]["name"] != "bus" else '{"to": "Istad"}'
    return {"tool_calls": [{"function": {"name": "tram", "arguments": arguments}}]}
"""
NAMES = ["bus", "ferry", "taxi", "tram"]


def request(number, needed, names, **fields):
    return {"query": f"{number} {needed}", "tools": [{"name": name} for name in names], **fields}


def requests(count, generator, places):
    """The needed tool is listed at one of `places`."""
    rows = []
    for _ in range(count):
        names = generator.sample(NAMES, len(NAMES))
        needed = names[generator.choice(places)]
        rows.append(request(generator.random(), needed, names, expected=needed))
    return rows


@pytest.fixture
def study(cli):
    Path("agents.py").write_text(AGENTS)

    def call(agent, rows, *flags):
        jsonl.write("log.jsonl", rows)
        options = ("--no-cache", "--repeats", 1, "--json", *flags)
        return json.loads(cli("tools", "log.jsonl", "--model", f"agents.py:{agent}", *options).out)

    return call


def advised(result):
    command = re.search(r"`anyorder proxy( --orders)?", result["advice"])
    return "given" if not command else "consensus" if command[1] else "sorted"


@pytest.mark.parametrize(
    ("agent", "places", "is_cured"),
    [("likes_the_top", [0, 1], False), ("likes_the_top", [2, 3], True), ("misses_the_end", [0, 1, 2], True)],
)
def test_the_advised_remedy_is_no_worse_on_fresh_requests(study, agent, places, is_cured):
    generator = random.Random(0)
    fresh = study(agent, requests(100, generator, places))["quality"]
    ways = set()
    for labelled in (0, 1, 3, 40):
        rows = requests(40, generator, places)
        ways.add(
            advised(study(agent, rows[:labelled] + [row | {"expected": None} for row in rows[labelled:]]))
        )
    assert all(fresh[way] >= fresh["given"] - 0.05 for way in ways)
    assert (ways != {"given"}) == is_cured


def test_without_right_calls_no_remedy_is_advised(study):
    result = study("takes_the_first", [request(k, "tram", NAMES[::-1]) for k in range(20)])
    assert (result["outputs"]["tool"]["verdict"], advised(result)) == ("dependent", "given")
    assert "`expected`" in result["advice"]


def test_the_right_tool_is_no_evidence_about_arguments_that_move(study):
    rows = [request(k, "tram", NAMES[::-1], expected="tram") for k in range(40)]
    result = study("misspells_when_sorted", rows)
    assert (result["outputs"]["arguments"]["verdict"], advised(result)) == ("dependent", "given")


def test_no_vote_is_advised_for_requests_that_the_proxy_sends_once(study):
    rows = [request(k, "tram", NAMES[::-1], expected="tram") for k in range(40)]
    logged = [row | {"input": row["query"], "reasoning": {"effort": "low"}} for row in rows]
    result = study("misses_the_end", logged)
    assert (advised(result), result["quality"]["consensus"]) == ("given", result["quality"]["sorted"])


def test_no_vote_is_advised_where_a_reply_that_thinks_could_end_it(study):
    result = study(
        "thinks_and_misses_the_end", [request(k, "tram", NAMES[::-1], expected="tram") for k in range(40)]
    )
    assert (result["quality"]["consensus"], advised(result)) == (1, "given")


def test_a_tied_vote_favours_no_name(study):
    rows = [request(k, "bus", NAMES, expected="bus") for k in range(200)]
    assert study("takes_the_first", rows)["quality"]["consensus"] == pytest.approx(0.25, abs=0.09)


def test_a_study_visits_the_places_that_the_votes_orders_leave_out(study):
    names = [f"line_{k:02}" for k in range(20)]
    result = study("misses_the_middle", [request(k, "line_00", names) for k in range(40)])
    assert result["outputs"]["tool"]["verdict"] == "dependent"


def test_a_gain_that_is_zero_by_construction_is_shown_as_that(cli, study):
    study("takes_the_first", [request(k, "bus", NAMES, expected="bus") for k in range(2)])
    shown = cli("tools", "log.jsonl", "--model", "agents.py:takes_the_first", "--no-cache").out
    assert re.search(r"canonical order +100% +0 by construction", shown)
