"""Models with planted faults, through the command."""

import itertools
import json
import random
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import jsonl
from tests.support.browser import MARKUP

NAMES = ("maps", "atlas", "weather", "clock")


def requests(count, names=NAMES, **fields):
    tools = [{"name": name, "description": f"About {name}."} for name in names]
    return [{"query": f"query {k}", "tools": tools, **fields} for k in range(count)]


def first_listed(*candidates):
    return lambda query, names: next(name for name in names if name in candidates)


def verdicts(done):
    return [done.result["outputs"][name]["verdict"] for name in ("tool", "arguments")]


def test_two_tools_that_trade_places_are_named(run_tools):
    done = run_tools(first_listed("maps", "atlas"), requests(20))
    tool = done.result["outputs"]["tool"]
    # Of the five orders, three list `maps` before `atlas`: 3 x 2 of the 10 pairs differ.
    assert (tool["flip_rate"], tool["noise_floor"], tool["order_effect"]) == pytest.approx((0.6, 0, 0.6))
    assert (done.result["cases"], done.result["calls"], len(run_tools.seen)) == (20, 200, 200)
    assert verdicts(done)[0] == "dependent"
    [trade] = done.result["trades"]
    assert (trade["tools"], trade["cases_traded"]) == (["atlas", "maps"], 20)
    assert trade["order_effect"] == pytest.approx(0.6)
    assert done.out.splitlines()[-1] == (
        "Hold the tools in the given order (to learn what another would cost, add the right calls under "
        "`expected`), and rewrite the descriptions of `atlas` and `maps` so that only one fits a request."
    )


def test_another_tool_is_not_counted_as_other_arguments(run_tools):
    def answer(query, names):
        name = first_listed("maps", "atlas")(query, names)
        return name, {name: 1}

    done = run_tools(answer, requests(40))
    assert verdicts(done) == ["dependent", "stable"]
    assert done.result["outputs"]["arguments"]["flip_rate"] == 0


def test_arguments_can_depend_on_order_while_the_tool_does_not(run_tools):
    done = run_tools(lambda query, names: ("maps", {"like": names[0]}), requests(40))
    assert (verdicts(done), done.result["trades"], done.result["passed"]) == (
        ["stable", "dependent"],
        [],
        False,
    )
    assert "rewrite" not in done.result["advice"]


def test_the_spelling_and_order_of_equal_calls_do_not_count(run_tools):
    def answer(query, names):
        if names.index("maps") < 2:
            return [("maps", {"a": 3, "b": [1]}), "clock"]
        return ["clock", ("maps", {"b": [1.0], "a": 3.0})]

    done = run_tools(answer, requests(40))
    assert (verdicts(done), done.result["passed"]) == (["stable", "stable"], True)
    assert done.result["advice"].startswith("Leave the order as it is")


def test_noise_is_not_blamed_on_order(run_tools):
    generator = random.Random(0)
    done = run_tools(lambda query, names: generator.choice(["maps", "atlas"]), requests(60))
    tool = done.result["outputs"]["tool"]
    assert (tool["flip_rate"], tool["noise_floor"]) == pytest.approx((0.5, 0.5), abs=0.07)
    assert tool["verdict"] != "dependent"
    assert "rewrite" not in done.result["advice"]


def test_no_call_is_an_outcome(run_tools):
    done = run_tools(lambda query, names: None if names[-1] == "clock" else "clock", requests(20))
    assert (verdicts(done)[0], done.result["failed"], done.result["no_call"]) == ("dependent", 0, 80)
    assert done.result["trades"][0]["tools"] == ["clock", None]
    assert "clock / no call" in done.out


def test_a_failure_is_no_outcome_and_cannot_pass(run_tools):
    done = run_tools(lambda query, names: "" if names[-1] == "clock" else "clock", requests(40))
    assert (done.result["outputs"]["tool"]["flip_rate"], done.result["failed"]) == (0, 160)
    assert (verdicts(done)[0], done.result["passed"], done.result["no_call"]) == ("undecided", False, 0)
    assert "the reply was empty" in done.out
    assert done.result["advice"].startswith("Fix the cause")


def test_a_model_that_only_fails_is_an_error(run_tools):
    done = run_tools(lambda query, names: "", requests(2))
    assert (done.code, done.out, "empty" in done.err) == (2, "", True)


@pytest.mark.parametrize(("expected", "passed"), [(None, False), ("none", True)])
def test_a_model_that_never_calls_passes_only_if_that_is_right(run_tools, expected, passed):
    done = run_tools(lambda query, names: None, requests(40, expected=expected))
    assert (done.result["passed"], "can call tools" in done.result["advice"]) == (passed, not passed)
    assert done.result["outputs"]["tool"]["verdict"] == ("stable" if passed else "undecided")


def test_a_made_up_tool_is_noted_and_is_not_one_to_rewrite(run_tools):
    done = run_tools(lambda query, names: "invented" if names[0] == "maps" else "maps", requests(20))
    assert (verdicts(done)[0], done.result["trades"]) == ("dependent", [])
    assert "most often invented" in done.out


@pytest.mark.parametrize(
    ("answer", "shares"), [(lambda q, names: names[0], [1, 0, 0, 0]), (lambda q, names: "maps", [0.25] * 4)]
)
def test_picks_by_position(run_tools, answer, shares):
    picks = run_tools(answer, requests(3, sorted(NAMES))).result["outputs"]["tool"]["picks"]
    assert [each["share"] for each in picks] == shares
    assert [each["expected"] for each in picks] == pytest.approx([0.25] * 4)


def test_few_requests_decide_nothing(run_tools):
    done = run_tools(lambda query, names: "maps", requests(5))
    assert verdicts(done) == ["undecided", "undecided"]
    assert done.result["advice"].startswith("Run this on about 36 requests")


def accuracies(quality):
    return [quality[way] for way in ("given", "sorted", "consensus")]


def test_the_vote_is_advised_where_it_beats_the_sorted_order(run_tools):
    """Wrong only in the sorted order, where `weather` stands last."""
    rows = requests(20, ("atlas", "clock", "maps", "weather"), expected="weather")
    done = run_tools(lambda query, names: names[0] if names[-1] == "weather" else "weather", rows)
    quality = done.result["quality"]
    assert accuracies(quality) == [0, 0, 1]
    assert (quality["sorted_calls"], quality["consensus_calls"], quality["with_arguments"]) == (1, 4, None)
    assert done.result["advice"].startswith("Use `anyorder proxy --orders 4` (right tool: 100%, against 0%")


def test_a_given_order_that_is_better_is_kept_and_its_leak_is_noted(run_tools):
    done = run_tools(lambda query, names: names[0], requests(20, expected="maps"))
    assert accuracies(done.result["quality"])[:2] == [1, 0]
    assert done.result["advice"].startswith("Hold the tools in the given order")
    assert "listed first in 100% of the requests, against 25% by chance" in done.out


def test_a_remedy_that_scores_a_little_worse_is_not_advised(run_tools):
    rows = requests(19, expected="clock") + requests(20, expected="maps")[-1:]
    done = run_tools(first_listed("maps", "atlas"), rows)
    assert done.result["advice"].startswith(
        "Hold the tools in the given order (right tool: 5%, against 0% sorted and 0% by a vote)"
    )


def test_a_remedy_that_spoils_the_known_arguments_is_not_advised(run_tools):
    rows = requests(10, expected="maps")
    rows += requests(20, expected={"name": "maps", "arguments": {"like": "maps"}})[10:]
    done = run_tools(lambda query, names: ("maps", {"like": names[0]}), rows)
    assert accuracies(done.result["quality"]) == [1, 1, 1]
    assert done.result["advice"].startswith("Hold the tools in the given order (right call: 100%, against 0%")


def test_the_whole_call_is_scored_apart_from_the_tool(run_tools):
    rows = requests(20, expected={"name": "maps", "arguments": {"city": "Oslo"}})
    done = run_tools(lambda query, names: ("maps", {"city": "oslo" if names[0] == "atlas" else "Rome"}), rows)
    quality = done.result["quality"]
    assert (accuracies(quality), accuracies(quality["with_arguments"])) == ([1, 1, 1], [0, 1, 1])
    assert done.result["advice"].startswith("Use `anyorder proxy` (right call: 100%, against 0%")


def test_a_failure_is_not_a_right_refusal_to_call(run_tools):
    done = run_tools(lambda query, names: "" if names[0] == "atlas" else None, requests(4, expected=[]))
    assert accuracies(done.result["quality"]) == [1, 0, 1]
    assert done.result["quality"]["unanswered"]["sorted"] == 1


def test_one_repeat_still_measures_noise_and_a_dry_run_counts_it(run_tools, cli):
    done = run_tools(first_listed("maps", "atlas"), requests(20, expected="maps"), "--repeats", 1)
    assert (done.result["calls"], done.result["outputs"]["tool"]["noise_floor"]) == (120, 0)
    assert done.result["quality"]["given"] == 1
    dry = cli("tools", "requests.jsonl", "--model", "openai:m", "--repeats", 1, "--dry-run", "--json")
    # At most 56 more for the fair baseline, 24 to check flips, and 32 probes.
    assert json.loads(dry.out)["requests"] == [120, 232]


def test_one_repeat_asks_what_the_second_release_cached(run_tools):
    run_tools(lambda query, names: "a", requests(6, "edcba"), "--repeats", 1)
    repeated = {
        call["case"]: "".join(call["tools"]) for call in jsonl.read("out/calls.jsonl") if call["repeat"]
    }
    assert list(repeated.values()) == ["edcba", "abcde", "cdeab", "baedc", "edcba", "abcde"]


def test_a_dry_run_counts_the_tools_and_a_history_of_calls(cli):
    call = {"id": "1", "type": "function", "function": {"name": "maps", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Where?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Here."},
    ]
    tools = [{"name": name, "description": "word " * 500} for name in ("maps", "atlas")]
    jsonl.write("log.jsonl", [{"messages": messages, "tools": tools}])
    dry = json.loads(cli("tools", "log.jsonl", "--model", "openai:m", "--dry-run", "--json").out)
    assert dry["prompt_tokens"][0] >= 4 * 1000


def test_the_fair_baseline_shows_that_a_vote_only_removes_noise(run_tools):
    generator = random.Random(0)
    rows = requests(60, expected="maps")
    done = run_tools(
        lambda query, names: "maps" if generator.random() < 0.75 else generator.choice(NAMES), rows
    )
    quality = done.result["quality"]
    assert min(quality["consensus"], quality["repeated"]) > quality["given"] + 0.04
    low, high = quality["intervals"]["consensus_over_repeated"]
    assert low < 0 < high
    assert "vote in the given order" in done.out


@pytest.mark.parametrize(
    ("expected", "flags", "code"),
    [
        ("maps", ("--fail-above", 0.1, "--fail-below", 0.9), 0),
        ("atlas", ("--fail-below", 0.9), 1),
        ("atlas", ("--fail-above", 0.1), 1),  # stable, but no better than chance
    ],
)
def test_the_gates_go_by_the_right_tool(run_tools, expected, flags, code):
    assert run_tools(lambda query, names: "maps", requests(40, expected=expected), *flags).code == code


@pytest.mark.parametrize(("expected", "code"), [("none", 0), (None, 1)])
def test_arguments_that_were_never_given_do_not_fail_the_gate(run_tools, expected, code):
    done = run_tools(lambda query, names: None, requests(40, expected=expected), "--fail-above", 0.1)
    assert (done.code, "no reply called a tool" in done.err, "arguments" in done.err) == (code, code, False)


def test_calls_that_follow_the_list_are_no_bias(run_tools):
    done = run_tools(lambda query, names: [name for name in names if name in NAMES[:2]], requests(40))
    assert done.result["passed"]


def test_the_figures_can_be_worked_out_from_the_saved_calls(run_tools):
    generator = random.Random(1)
    done = run_tools(lambda query, names: generator.choice([*names[:2], None]), requests(12), "--repeats", 3)
    calls = jsonl.read("out/calls.jsonl")
    differ = {True: [], False: []}
    for first, second in itertools.combinations(calls, 2):
        if first["case"] == second["case"]:
            differ[first["tools"] == second["tools"]].append(first["calls"] != second["calls"])
    tool = done.result["outputs"]["tool"]
    assert tool["flip_rate"] == pytest.approx(sum(differ[False]) / len(differ[False]))
    assert tool["noise_floor"] == pytest.approx(sum(differ[True]) / len(differ[True]))


@pytest.mark.slow
def test_the_page_in_a_narrow_browser(run_tools, browse):
    rows = requests(12, [f"tool_{k}" for k in range(14)], expected="tool_0")
    for number, row in enumerate(rows):
        row |= {"id": MARKUP, "query": f"{MARKUP} {number}"}
        row["tools"] = [tool | {"description": MARKUP} for tool in row["tools"]]
    done = run_tools(lambda query, names: (names[0], {"text": MARKUP}), rows)
    assert "\x1b" not in done.out
    text = browse(Path("out/report.html").resolve(), 380).inner_text("main")
    assert "The descriptions of the tools that trade places" in text
    assert "<script>window.ran = 1</script>" in text


@pytest.mark.slow
@pytest.mark.parametrize(("model", "flips", "noise"), [("deepseek", 0.75, 0.15), ("qwen-235b", 0.60, 0.39)])
def test_recorded_picks_give_the_known_rates(run_tools, shared, model, flips, noise):
    """BiasBusters' records: five interchangeable tools in five rotations, three times. Some have no pick."""
    lines = (shared / "replays/tools/biasbusters_picks.jsonl").read_text().splitlines()
    runs, sent = [json.loads(line)["tool"][model] for line in lines], defaultdict(list)

    def answer(query, names):
        """The study's five orders stand in for the five rotations."""
        sent[query].append(names)
        repeat, rotation = sent[query].count(names) - 1, sent[query].index(names)
        return runs[int(query.split()[1])][repeat][rotation].strip("-")

    result = run_tools(answer, requests(len(runs), "12345"), "--repeats", 3).result
    tool = result["outputs"]["tool"]
    assert (tool["flip_rate"], tool["noise_floor"]) == pytest.approx((flips, noise), abs=0.015)
    assert tool["verdict"] == "dependent"
    assert sum(trade["flip_rate"] for trade in result["trades"]) == pytest.approx(flips, abs=0.015)
