"""The commands on hosted models, with no special flags."""

import json
import random
import re
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl, vendors
from tests.support.data import row, rows
from tests.support.vendors import VENDORS, Filtered, Refusal, last_in_the_alphabet

EVALUATE = ["evaluate", "known.jsonl", "--json"]
DECIDE = ["decide", "known.jsonl", "--method", "fast"]


@pytest.fixture(autouse=True)
def _known_answers(cli, empty_cache):
    """Each right answer is the option that sorts last, which is what the stand-ins pick."""
    write_rows(6)


def write_rows(count):
    menus = [random.Random(k).sample([f"text {k} {word}" for word in "xyz"], 3) for k in range(count)]
    known = [
        row(menu, menu.index(max(menu)), name=f"r{k}", state=f"state {k}.") for k, menu in enumerate(menus)
    ]
    ao.write_decisions(known, "known.jsonl")


def answers(done):
    return jsonl.loads(done.out)


def unless_row(number, instead):
    def answer(messages, tools):
        return (
            instead
            if f"state {number}." in messages[-1]["content"]
            else last_in_the_alphabet(messages, tools)
        )

    return answer


@pytest.mark.slow
@pytest.mark.parametrize("kind", VENDORS, ids=lambda kind: kind.__name__)
def test_evaluate_reads_the_final_answer_and_reports_what_was_spent(cli, start, kind):
    write_rows(3)
    vendor = start(kind())
    done = cli(*EVALUATE, *vendor.flags)
    result = json.loads(done.out)
    assert {(each["accuracy"], each["flip_rate"], each["failed"]) for each in result["methods"].values()} == {
        (1, 0, 0)
    }
    assert (done.code, done.err.count("share of the votes")) == (0, 1)
    spent = (
        f"{len(vendor.requests):,} calls, {vendor.tokens[0]:,} input and {vendor.tokens[1]:,} output tokens"
    )
    assert spent in done.err.splitlines()[-1]
    assert result["usage"]["calls"] == len(vendor.requests)


def test_a_perfect_model_that_lists_one_token_scores_full_marks(cli, stand_in):
    def certain(body, reply):
        label = last_in_the_alphabet(body["messages"], None)[-1]
        reply["choices"][0]["logprobs"] = {"content": [{"top_logprobs": [{"token": label, "logprob": 0.0}]}]}
        return reply

    stand_in.edit = certain
    result = json.loads(
        cli(*EVALUATE, "--methods", "raw", "--model", "openai:m", "--base-url", stand_in.url).out
    )
    assert (result["methods"]["raw"]["accuracy"], result["methods"]["raw"]["nll"] < 0.01) == (1, True)


def test_generated_labels_reads_the_final_answer_of_a_model_that_has_probabilities(cli, stand_in):
    def reasoned(body, reply):
        reply["choices"][0]["message"]["content"] = "A) is about delivery, so it is wrong. ANSWER: B"
        return reply

    stand_in.edit = reasoned
    flags = ["--method", "raw", "--generated-labels", "--model", "openai:m", "--base-url", stand_in.url]
    assert {answer["choice"] for answer in answers(cli(*DECIDE[:2], *flags))} == {"o1"}


@pytest.mark.parametrize("kind", [vendors.OpenAI, vendors.Anthropic])
def test_thinking_that_uses_up_every_cap_cannot_pass_a_gate(cli, start, kind):
    write_rows(60)
    vendor = start(kind(thinking=10**6))
    done = cli(*EVALUATE, "--methods", "raw", "--fail-above", 0.05, *vendor.flags)
    assert (done.code, done.out, "Fix: raise --max-tokens" in done.err) == (2, "", True)
    assert len(vendor.requests) < 30


@pytest.mark.parametrize(
    ("kind", "instead", "cause"),
    [
        (vendors.Anthropic, Refusal(), "refused"),
        (vendors.Azure, Filtered(), "content filter"),
        (vendors.OpenRouter, Filtered(), "content filter"),
    ],
)
def test_one_declined_row_is_named_and_skip_bad_goes_on(cli, start, kind, instead, cause):
    vendor = start(kind(unless_row(3, instead)))
    done = cli(*DECIDE, *vendor.flags)
    assert (done.code, bool(re.search(f"'r3'.*{cause}", done.err)), "--base-url" in done.err) == (
        2,
        True,
        False,
    )
    done = cli(*DECIDE, *vendor.flags, "--skip-bad")
    failed = [(each["id"], cause in each["error"]) for each in answers(done) if each["choice"] is None]
    assert (done.code, failed, len(answers(done))) == (0, [("r3", True)], 6)


def test_one_reply_with_no_choices_changes_no_answer(cli, start):
    vendor = start(vendors.OpenRouter())
    expected = answers(cli(*DECIDE, *vendor.flags, "--no-cache"))
    cost = len(vendor.requests)
    vendor.script = [None] * 8 + [(200, {"choices": []}, {})]
    assert answers(cli(*DECIDE, *vendor.flags, "--no-cache")) == expected
    assert len(vendor.requests) == 2 * cost + 1


def test_a_model_that_always_picks_the_first_ties(cli, start):
    ao.write_decisions(rows(40, 2), "known.jsonl")
    decided = answers(cli(*DECIDE, *start(vendors.Gemini(lambda messages, tools: "A")).flags))
    first_by_text = [min(each.criterion.options, key=lambda o: o.description).id for each in rows(40, 2)]
    assert {tuple(sorted(each["tied"])) for each in decided} == {("o0", "o1")}
    assert 10 < sum(each["choice"] == id for each, id in zip(decided, first_by_text, strict=True)) < 30


@pytest.mark.slow
def test_noise_is_not_blamed_on_order(cli, start):
    write_rows(40)
    chance = random.Random(0)

    def noisy(messages, tools):
        return chance.choice("ABC") if chance.random() < 0.3 else last_in_the_alphabet(messages, tools)

    flags = [*start(vendors.Anthropic(noisy)).flags, "--concurrency", 1, "--methods", "raw"]
    assert re.match("`raw` is (stable|undecided)", cli(*EVALUATE[:2], *flags).out)


def test_max_calls_stops_a_command_and_running_it_again_resumes(cli, start):
    vendor = start(vendors.Anthropic())
    whole, cost = cli(*DECIDE, *vendor.flags, "--no-cache"), len(vendor.requests)
    vendor.requests.clear()
    stopped = cli(*DECIDE, *vendor.flags, "--max-calls", 9)
    assert (stopped.code, len(vendor.requests), "Spent on anthropic:m: 9 calls" in stopped.err) == (
        2,
        9,
        True,
    )
    resumed = cli(*DECIDE, *vendor.flags, "--max-calls", 9)
    assert (resumed.code, answers(resumed), len(vendor.requests)) == (0, answers(whole), cost + 2)


def test_a_function_in_a_file(cli):
    Path("mine.py").write_text(
        "from tests.support.vendors import last_in_the_alphabet\n\n"
        "async def ask(messages):\n    return last_in_the_alphabet(messages, None)\n"
    )
    done = cli(*EVALUATE, "--model", "mine.py:ask")
    assert {each["accuracy"] for each in json.loads(done.out)["methods"].values()} == {1}
