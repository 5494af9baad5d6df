"""`evaluate` tells noise from order, and never takes a failure for an answer."""

import itertools
import json
import random

import pytest

import anyorder as ao
from anyorder.choices.evaluation.gate import gate_failures
from benchmarks.evaluate import alarms, make_rows, noisy_voter
from tests.support import vendors
from tests.support.data import Planted, rows


def test_noise_alone_is_not_blamed_on_order():
    report = ao.evaluate(make_rows(60), noisy_voter(0, noise=0.2), ["raw", "cyclic", "fast"])
    raw, *others = report.to_dict()["methods"].values()
    assert raw["order_effect"] == pytest.approx(raw["flip_rate"] - raw["noise_floor"])
    assert min(raw["flip_rate"], raw["noise_floor"]) > 0.15
    for each in (raw, *others):
        low, high = each["intervals"]["order_effect"]
        assert (low <= 0 < high, each["verdict"] == "dependent") == (True, False)
    assert report.verdict.startswith("No order effect found")
    assert "the same chances in every order, not the same answer every time" in report.verdict


def test_a_bias_is_measured_under_the_noise():
    report = ao.evaluate(make_rows(120), noisy_voter(0, noise=0.1, biased_rows=0.5), ["raw"])
    raw = report.to_dict()["methods"]["raw"]
    low, high = raw["intervals"]["order_effect"]
    assert low < 0.5 * 18 / 23 * 0.9**2 < high  # 18 of the 23 other orders have another option first
    assert f"changes {raw['order_effect']:.0%} of the `raw` answers beyond noise" in report.verdict


def test_rotations_that_share_their_reads_do_not_make_the_effect_negative():
    cyclic = ao.evaluate(rows(60, 3), Planted(noise=3), ["cyclic"]).to_dict()["methods"]["cyclic"]
    low, high = cyclic["intervals"]["order_effect"]
    assert cyclic["flip_rate"] - cyclic["noise_floor"] < low < 0 < high


@pytest.mark.slow
def test_alarms_over_seeds():
    assert max(alarms(12, 50, noise=0.15)) <= 1
    assert alarms(3, 200, noise=0.15, biased_rows=0.15) == (3, 3)


def test_a_deterministic_reader_is_repeated_once_and_without_fresh_never():
    for fresh, calls in ((1, 2), (0, 1)):
        reader, batch = Planted(slope=1), rows(20, labelled=False)
        raw = ao.evaluate(batch, reader, ["raw"], fresh=fresh).to_dict()["methods"]["raw"]
        assert min(reader.seen.count(each) for each in batch) == calls
        assert raw["order_effect"] == (raw["flip_rate"] if fresh else None)


def test_repeats_are_real_calls_that_are_cached_and_counted(empty_cache):
    generator, calls = random.Random(0), itertools.count()

    def guess(messages):
        next(calls)
        return f"My pick is in the next line.\nChoice={generator.choice('ABCD')}"

    def run():
        model = ao.chat_model(guess, name="guesser", concurrency=1)
        with pytest.warns(ao.AnyOrderWarning, match="read by the answers that it writes"):
            return ao.evaluate(rows(20), model, ["raw"], fresh=1, answer_pattern=r"Choice=(\w)").to_dict()

    first, second = run(), run()
    assert first["methods"]["raw"]["noise_floor"] == second["methods"]["raw"]["noise_floor"] > 0.5
    assert (first["usage"]["calls"] + 2, second["usage"]["calls"]) == (next(calls), 2)
    assert second["usage"]["cached"] == first["usage"]["calls"] - 2


def declining(fails):
    planted = Planted(skill=9)
    return lambda listings: [None if fails(each) else int(planted.one(each).argmax()) for each in listings]


def test_a_row_with_no_answer_is_named_or_with_skip_bad_counted(tmp_path):
    reader = declining(lambda listing: listing.id == "r3")
    for methods in (["raw", "fast"], ["pride"]):
        with pytest.raises(ao.ModelError, match=r"(?s)Row 'r3'.* got no answer.*skip_bad=True"):
            ao.evaluate(rows(20), reader, methods)
    with pytest.warns(ao.AnyOrderWarning) as caught:
        report = ao.evaluate(rows(20), reader, ["raw", "fast"], skip_bad=True)
    assert "Row 'r3'" in str(caught[-1].message)
    for each in report.to_dict()["methods"].values():
        assert (each["failed"], each["flip_rate"], each["flip_rate_at_most"]) == (1, 0, 0.05)
        assert (each["accuracy"], each["accuracy_when_answered"]) == (0.95, 1)
    report.save(tmp_path)
    line = json.loads((tmp_path / "rows.jsonl").read_text().splitlines()[3])["methods"]["raw"]
    assert (line["choice"], line["error"], line["right"]) == (None, "the reader returned None.", False)


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_a_failed_shuffle_is_no_flip_and_stops_nothing():
    reader = declining(lambda listing: listing.criterion.options[0].id == "o1")
    raw = ao.evaluate(rows(20), reader, ["raw"]).to_dict()["methods"]["raw"]
    assert (raw["flip_rate"], raw["accuracy"], raw["failed"], raw["verdict"]) == (0, 1, 20, "undecided")


@pytest.mark.parametrize(
    ("reader", "method", "limit", "cause"),
    [
        (declining(lambda listing: listing.id < "r2"), "raw", 0.3, "failures are the cause: 12 rows"),
        (noisy_voter(0, noise=0.4), "raw", 0.05, "noise is the cause"),
        (noisy_voter(0, noise=0.4), "sorted", 0.05, "noise is the cause"),
    ],
)
def test_the_gate_fails_and_names_the_cause(cli, plant, questions, reader, method, limit, cause):
    plant(reader)
    done = cli(
        "evaluate", questions, "--model", "m", "--methods", method, "--fail-above", limit, "--skip-bad"
    )
    assert (done.code, cause in done.err) == (1, True)


@pytest.mark.parametrize("flags", [[], ["--skip-bad"], ["--skip-bad", "--limit", 2]])
def test_a_model_that_only_thinks_ends_with_an_error_and_passes_no_gate(cli, start, questions, flags):
    server = start(vendors.Anthropic(lambda messages, tools: "<think>Let me see"))
    done = cli("evaluate", questions, *server.flags, "--methods", "raw", "--fail-above", 0.5, *flags)
    assert (done.code, done.out, "\nFix: " in done.err) == (2, "", True)


def test_a_writing_model_needs_no_flags_and_stays_within_its_dry_run(cli, start, questions):
    server = start(vendors.Anthropic(lambda messages, tools: "A) is wrong, I think.\nANSWER: B"))
    line = [
        "evaluate",
        questions,
        *server.flags,
        "--limit",
        6,
        "--methods",
        "raw,fast",
        "--fresh",
        1,
        "--json",
    ]
    bounds = json.loads(cli(*line, "--dry-run", "--max-tokens", 500).out)
    assert (server.requests, bounds["reply_tokens"]) == ([], 500 * (bounds["requests"][1] - 7) + 7 * 16)
    result = json.loads(cli(*line, "--no-cache").out)
    assert result["methods"]["raw"]["by_place"][0]["picks"] == [0, 1, 0, 0]
    assert bounds["requests"][0] <= result["usage"]["calls"] <= bounds["requests"][1]
    assert result["usage"]["calls"] == len(server.requests)


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_a_model_that_always_writes_a_is_all_ties():
    report = ao.evaluate(rows(8, 2), ao.chat_model(lambda messages: "A"), ["raw", "fast"], fresh=1)
    assert [each["tied"] for each in report.to_dict()["methods"].values()] == [0, 8]
    assert "8 by `fast`" in str(report)


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_repeats_that_fail_do_not_show_a_model_to_be_deterministic():
    generator, seen = random.Random(0), set()

    def noisy_and_answers_once(listing):
        key = (listing.id, listing.criterion.option_ids)
        probabilities = None if key in seen else [generator.random() for _ in listing.criterion.options]
        seen.add(key)
        return probabilities

    report = ao.evaluate(rows(10), lambda listings: list(map(noisy_and_answers_once, listings)), ["raw"])
    raw = report.to_dict()["methods"]["raw"]
    assert (raw["flip_rate"] > 0.5, raw["order_effect"], raw["verdict"]) == (True, None, "undecided")


@pytest.mark.parametrize("effect", [0.55, None])
def test_the_gate_does_not_blame_a_little_noise_for_many_flips(effect):
    flips = dict.fromkeys(("flip_rate", "fresh_flip_rate", "flip_rate_at_most"), 0.6)
    raw = flips | {"noise_floor": 0.05, "order_effect": effect, "verdict": "undecided"}
    assert gate_failures({"methods": {"raw": raw}}, 0.1) == ["raw 0.6"]


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
@pytest.mark.parametrize(("cap", "fix"), [(2, "run it again to go on"), (12, "lower `fresh`")])
def test_a_cap_promises_to_resume_only_where_it_can(cap, fix):
    model = ao.chat_model(lambda messages: "ANSWER: A", name=f"capped {cap}", max_calls=cap)
    with pytest.raises(ao.ModelError) as caught:
        ao.evaluate(rows(5), model, ["sorted"])
    assert fix in caught.value.fix
