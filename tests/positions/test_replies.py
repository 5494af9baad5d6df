"""Models that think, sample, fail and cost money."""

import asyncio
import json
import random
import re
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import tiny, vendors
from tests.support.writers import local_model, planted, replies_of, solve, tasks_of

pytestmark = pytest.mark.usefixtures("blank_charts")
SMALL = {"num_examples": 4, "positions": 3, "lengths": 150}
FLAGS = ["--tasks", "needle", "--num-examples", "4", "--positions", "3", "--lengths", "300", "--json"]


def answer(messages, tools=None):
    prompt = messages[-1]["content"]
    return (solve(prompt)[0] if prompt.count("\n\n") == 2 else None) or "Unknown"


def run(cli, vendor, *more):
    done = cli("positions", *vendor.flags, *FLAGS, *more)
    return done, done.code or next(iter(json.loads(done.out)["models"].values()))


@pytest.mark.parametrize("form", ["<think>{}</think>{}", "{}</think>\n\n{}", "[THINK]{}[/THINK]{}"])
@pytest.mark.slow
def test_only_the_answer_is_graded(form):
    def model(says):
        def reply(prompt):
            top, right = re.search(r'": "(\w+)"', prompt)[1], solve(prompt)[0] or "Unknown"
            return form.format(*says(top, right))

        return lambda prompts: map(reply, prompts)

    report = ao.measure_positions(model(lambda top, right: (f"Top: {top}.", right)), "kv_retrieval")
    task = tasks_of(report)["kv_retrieval"]
    assert (task["accuracies"], task["biased"]) == ([1] * 9, False)
    assert replies_of(report)[0]["thinking"].startswith("Top: ")
    report = ao.measure_positions(model(lambda top, right: (right, "No idea.")), "kv_retrieval")
    assert tasks_of(report)["kv_retrieval"]["verdict"] == "cannot do this task"


@pytest.mark.parametrize("opening", [["<think>"], []], ids=["tagged", "opened by the template"])
def test_a_local_model_that_thinks_gets_room_within_its_window(opening):
    model = local_model(lambda right: [*opening, *["hmm"] * 300, "</think>", right])
    task = tasks_of(ao.measure_positions(model, "needle", **SMALL))["needle"]
    assert (task["accuracies"], task["controls"]["piece_alone"], task["failed"]) == ([1, 1, 1], 1, 0)
    assert len(model.backend.caps) == 4 + 4 * 5  # only the short prompts are asked twice


def test_a_local_model_that_rambles_is_graded_on_the_start_of_its_reply():
    model = local_model(lambda right: [right, *["and"] * 300])
    task = tasks_of(ao.measure_positions(model, "needle", **SMALL))["needle"]
    assert (task["accuracies"], task["cut"], sum(cap > 24 for cap in model.backend.caps)) == (
        [1, 1, 1],
        [4, 4, 4],
        1,
    )


def test_a_thought_that_never_ends_is_no_answer():
    with pytest.raises(ao.ModelError, match=r"4 of 4 replies failed.* cut off"):
        ao.measure_positions(local_model(lambda right: ["<think>", *[right] * 2000]), "needle", **SMALL)


@pytest.mark.parametrize("kind", ["OpenAI", "ResponsesOnly", "Anthropic", "Gemini", "OpenRouter"])
@pytest.mark.slow
def test_a_hosted_model_that_reasons_needs_no_flag(cli, start, kind):
    vendor = start(getattr(vendors, kind)(answer, thinking=500))
    done, taxonomy = run(cli, vendor, "--no-cache")
    assert done.code == 0, done.err
    assert (taxonomy["tasks"]["needle"]["accuracies"], taxonomy["failed"]) == ([1, 1, 1], 0)
    assert [taxonomy["usage"][key] for key in ("input_tokens", "output_tokens")] == vendor.tokens


def test_a_cap_that_thinking_uses_up_stops_the_run_before_the_long_prompts(cli, start):
    vendor = start(vendors.Anthropic(answer, thinking=500))
    done, _ = run(cli, vendor, "--no-cache", "--max-tokens", "50")
    assert (done.code, "raise --max-tokens" in done.err, Path("results/positions.json").exists()) == (
        2,
        True,
        False,
    )


@pytest.mark.slow
def test_max_calls_stops_the_run_and_the_next_one_goes_on(cli, start):
    vendor = start(vendors.Anthropic(answer, thinking=0))
    whole = run(cli, vendor, "--no-cache")[1]
    limit = whole["usage"]["calls"] * 2 // 3
    vendor.requests.clear()
    stopped, _ = run(cli, vendor, "--max-calls", limit)
    assert (stopped.code, "--max-calls" in stopped.err) == (2, True)
    assert len(vendor.bodies("/v1/messages")) == limit
    assert run(cli, vendor, "--max-calls", limit)[1]["tasks"] == whole["tasks"]


def test_a_failure_is_neither_right_nor_wrong():
    def sometimes_silent(messages):
        return "" if random.Random(messages[0]["content"]).random() < 0.2 else answer(messages)

    report = ao.measure_positions(ao.chat_model(sometimes_silent), "needle", num_examples=20, lengths=150)
    task, failed = tasks_of(report)["needle"], [r for r in report.replies["sometimes_silent"] if r["failure"]]
    assert (task["accuracies"], task["biased"], task["failed"]) == ([1] * 9, False, len(failed))
    assert (len(failed) > 20, {reply["score"] for reply in failed}) == (True, {None})
    assert f"{len(failed)} of 220 replies failed (empty {len(failed)})" in str(report)
    json.dumps(report.to_dict(), allow_nan=False)


def test_failures_at_one_depth_do_not_pass_for_no_bias():
    def silent_in_the_middle(messages):
        depth = solve(messages[0]["content"])[1] or 0
        return "" if 0.3 < depth < 0.7 and random.Random(str(messages)).random() < 0.7 else answer(messages)

    model = ao.chat_model(silent_in_the_middle)
    verdict = tasks_of(ao.measure_positions(model, "needle", **SMALL | {"num_examples": 30}))["needle"][
        "verdict"
    ]
    assert verdict.startswith("replies fail more often at some depths, most at 50%")


def test_a_length_at_which_every_reply_fails_has_no_curve_and_ends_the_effective_length():
    model = ao.chat_model(
        lambda messages: answer(messages) if len(messages[0]["content"].split()) < 200 else ""
    )
    report = ao.measure_positions(model, "needle", **SMALL | {"lengths": [150, 300]})
    assert (tasks_of(report)["needle"]["effective_length"], tasks_of(report)["needle"]["length"]) == (
        150,
        150,
    )
    assert "needle at 300 tokens has no curve" in str(report)


@pytest.mark.slow
def test_a_function_can_be_async_and_cached():
    calls = []

    async def reply(messages):
        calls.append(messages)
        await asyncio.sleep(0)
        return answer(messages)

    first, second = (ao.measure_positions(ao.chat_model(reply, "mine"), "needle", **SMALL) for _ in range(2))
    assert (len(calls), tasks_of(first)) == (20, tasks_of(second))
    assert [report.to_dict()["models"]["mine"]["usage"]["calls"] for report in (first, second)] == [20, 0]
    with pytest.raises(ao.ModelError, match="chat_model"):
        ao.measure_positions(reply, "needle")


def test_a_function_in_a_file_on_the_command_line(cli):
    Path("mine.py").write_text("def reply(messages):\n    return 'Unknown'\n")
    done = cli("positions", "--models", "mine.py:reply", *FLAGS)
    assert (
        json.loads(done.out)["models"]["mine.py:reply"]["tasks"]["needle"]["verdict"] == "cannot do this task"
    )


@pytest.fixture
def words(tmp_path):
    """A tokenizer that counts as the stand-ins do."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.slow
def test_the_dry_run_is_within_a_factor_of_two_and_a_tokenizer_saves_the_counting(cli, start, words, named):
    vendor = start(vendors.Anthropic(answer, thinking=0))
    more = ["--lengths", "2k", "--no-cache", *(["--tokenizer", words] if named else [])]
    estimate = json.loads(cli("positions", *vendor.flags, *FLAGS, *more, "--dry-run").out)
    assert vendor.requests == []
    done, taxonomy = run(cli, vendor, *more)
    least, most = estimate["prompt_tokens"]
    assert least <= vendor.tokens[0] <= most <= 2 * least
    announced = int(re.search(r"about ([\d,]+) tokens", done.err)[1].replace(",", ""))
    assert (vendor.tokens[0] < 1.05 * announced, "--tokenizer" not in done.err) == (named, named)
    assert 1900 < taxonomy["tasks"]["needle"]["tokens"] <= 2000


@pytest.mark.slow
def test_a_function_is_measured_in_a_named_tokenizers_tokens(tmp_path):
    tiny.tokenizer().save_pretrained(tmp_path)
    report = ao.measure_positions(planted(bool), "needle", tokenizer=tmp_path, **SMALL | {"lengths": 900})
    for reply in replies_of(report):
        assert (
            820
            < reply["tokens"]
            == len(tiny.tokenizer().encode(reply["prompt"], add_special_tokens=False))
            <= 902
        )
    with pytest.raises(ao.DataError, match="Cannot load the tokenizer"):
        ao.measure_positions(planted(bool), "needle", tokenizer=Path(__file__).parent)
