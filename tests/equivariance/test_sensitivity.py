import asyncio
import itertools
import json
import math
import pickle
import random
import re
import shutil
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.browser import MARKUP
from tests.support.data import seeded


def cases(count, n=5):
    return [{"query": f"q{k}", "items": [f"item {k}.{j}" for j in range(n)]} for k in range(count)]


def merit(item):
    return seeded(item).normal()


def picker(slope=0.0, noise=0.0, seed=0):
    """Picks by merit, less `slope` for each position, plus noise."""
    generator, merits = random.Random(seed), {}

    def pick(query, items):
        for item in items:
            if item not in merits:
                merits[item] = merit(item)
        return max(
            items, key=lambda item: merits[item] - slope * items.index(item) + generator.gauss(0, noise)
        )

    return pick


def first(query, items):
    return items[0]


def smallest(query, items):
    return min(items)


def measure(function, data, **options):
    return ao.sensitivity(function, data, **{"inputs": "items", "concurrency": 1} | options)


def test_a_biased_noisy_picker_is_told_from_an_unbiased_one():
    biased, fair = (measure(picker(slope, 0.5), cases(60)).outputs["output"] for slope in (1.0, 0.0))
    assert (biased.verdict, fair.verdict != "dependent") == ("dependent", True)
    assert biased.order_effect == pytest.approx(biased.flip_rate - biased.noise_floor)
    assert biased.intervals["order_effect"][0] > 0.2 < fair.noise_floor
    assert fair.intervals["order_effect"][0] < 0 < fair.intervals["order_effect"][1]
    assert biased.picks[0]["share"] > 2 * biased.picks[0]["expected"]


def test_the_rates_are_those_of_a_plain_count_over_the_saved_calls(tmp_path):
    report = measure(picker(0.5, 0.5), cases(20))
    report.save(tmp_path)
    calls = jsonl.read(tmp_path / "calls.jsonl")
    by_sameness = {True: [], False: []}
    for a, b in itertools.combinations(calls, 2):
        if a["case"] == b["case"]:
            by_sameness[a["orders"] == b["orders"]].append(a["outputs"] != b["outputs"])
    saved = json.loads((tmp_path / "sensitivity.json").read_text())
    assert (saved["cases"], saved["calls"], saved["failed"], len(calls)) == (20, 160, 0, 160)
    assert saved["outputs"]["output"]["flip_rate"] == pytest.approx(np.mean(by_sameness[False]))
    assert saved["outputs"]["output"]["noise_floor"] == pytest.approx(np.mean(by_sameness[True]))


def test_stable_takes_enough_cases_and_says_how_many():
    few = measure(smallest, cases(5))
    output = few.outputs["output"]
    assert (output.verdict, few.passed) == ("undecided", False)
    with pytest.raises(AssertionError, match=f"About {output.cases_needed} cases would decide it"):
        few.assert_passed()
    measure(smallest, cases(output.cases_needed)).assert_passed()
    assert not measure(smallest, cases(output.cases_needed - 1)).passed


def test_each_element_visits_each_half_and_each_pair_meets_both_ways():
    seen = []
    measure(lambda query, items: seen.append(items) or 1, cases(1, n=8))
    orders = {tuple(order) for order in seen}
    assert Counter(map(tuple, seen)) == dict.fromkeys(orders, 2)
    for a, b in itertools.permutations(seen[0], 2):
        assert sum(order.index(a) < order.index(b) for order in orders) == 2
    assert all(sorted(order.index(item) // 4 for order in orders) == [0, 0, 1, 1] for item in seen[0])


@pytest.mark.parametrize("cap", [3, 4, 7, 49, 50, 63, 80, 500])
@pytest.mark.parametrize("score", [None, lambda output, case: 1])
def test_max_calls_is_a_hard_cap(cap, score):
    made = []
    report = measure(lambda query, items: made.append(1) or items[0], cases(10), max_calls=cap, score=score)
    assert len(made) == report.calls <= cap
    assert report.outputs["output"].noise_floor == 0
    assert ("drawn at random" in repr(report)) == (report.cases < 10)
    assert report.cases == 10 or cap < 60


def test_repeats_are_cut_before_cases_are():
    report = measure(first, cases(20), max_calls=110)
    assert (report.cases, report.calls, report.to_dict()["complete"]) == (20, 100, True)
    repeated = [call for call in report.observations if call["repeat"]]
    assert len({call["case"] for call in repeated}) == len(repeated) == 20


def test_a_second_run_under_the_cap_goes_on():
    runs = [measure(first, cases(20), max_calls=50, name="capped") for _ in range(2)]
    assert [(run.cases, run.cached, run.to_dict()["complete"]) for run in runs] == [
        (10, 0, False),
        (20, 50, True),
    ]


def dropping(every):
    """Loses its connection in one call of `every`."""
    made = []

    def pick(query, items):
        made.append(query)
        if len(made) % every == 0:
            raise ConnectionError("reset")
        return min(items)

    return pick, made


@pytest.mark.usefixtures("start")
def test_a_passing_fault_is_tried_again():
    pick, made = dropping(10)
    report = measure(pick, cases(10))
    assert (report.failed, len(report.observations), report.calls, len(made)) == (0, 80, 88, 88)


@pytest.mark.usefixtures("start")
@pytest.mark.parametrize("every", [2, 20])
def test_retries_count_against_the_cap_and_lose_no_answer(every):
    pick, made = dropping(every)
    report = measure(pick, cases(10), max_calls=50)
    assert 45 < report.calls == len(made) <= 50
    assert (report.failed, report.to_dict()["complete"]) == (0, False)
    assert len(report.observations) > len(made) * (1 - 1 / every) - 4


def test_reordered_copies_count_once():
    dice = random.Random(0)
    data = [case | {"items": dice.sample(case["items"], 5), "id": k} for k in range(8) for case in cases(5)]
    report = measure(smallest, data)
    output = report.outputs["output"]
    assert (output.cases, output.groups, output.verdict, report.calls) == (40, 5, "undecided", 320)


def test_a_case_that_cannot_be_hashed_is_its_own():
    data = [{"query": threading.Lock(), "items": ["a", "b"]} for _ in range(3)]
    assert measure(smallest, data).outputs["output"].groups == 3


def test_copies_are_found_in_tables_dicts_and_entries():
    def groups(function, values, **options):
        data = [{"items": value} for value in values]
        return ao.sensitivity(function, data, **{"inputs": "items"} | options).outputs["output"].groups

    tables = [pd.DataFrame({"x": column}) for column in ([1.5, 2.5], [2.5, 1.5], [1.5, 3.5])]
    assert groups(lambda items: items.x.max(), tables) == 2
    assert groups(lambda items: min(items), [{"x": 1, "y": 2}, {"y": 2, "x": 1}, {"x": 2, "y": 1}]) == 2
    entries = [{"q": q, "context": list(letters)} for q, letters in (("1", "xy"), ("1", "yx"), ("2", "xy"))]
    assert groups(lambda items: min(items["context"]), entries, inputs="items.context") == 2


@pytest.mark.parametrize(("key", "fields"), [("group_id", None), ("customer", {"group": "customer"})])
def test_related_cases_are_one_piece_of_evidence(key, fields):
    report = measure(smallest, [case | {key: k % 4} for k, case in enumerate(cases(40))], fields=fields)
    assert (report.outputs["output"].groups, report.passed, "Not passed" in repr(report)) == (4, False, False)


def test_a_tables_rows_with_no_group_are_unrelated():
    table = pd.DataFrame(cases(5)).assign(group_id=[1, 1, None, None, None])
    table[0] = "a column with no name"
    assert measure(smallest, table).outputs["output"].groups == 4


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.csv", "cases.parquet"])
def test_a_file_gives_what_its_records_give(tmp_path, name):
    table, path = pd.DataFrame(cases(4)), tmp_path / name
    {
        ".jsonl": lambda: table.to_json(path, orient="records", lines=True),
        ".csv": lambda: table.to_csv(path, index=False),
        ".parquet": lambda: table.to_parquet(path),
    }[path.suffix]()
    assert measure(first, path).to_dict() == measure(first, cases(4)).to_dict()


def test_a_cells_json_keeps_its_numbers(tmp_path):
    (tmp_path / "cases.csv").write_text('query,items\nq,"[10, 9.5]"\n')
    assert measure(smallest, tmp_path / "cases.csv").observations[0]["outputs"] == {"output": 9.5}


def test_limit_sample_and_skip_bad():
    def asked(data, **options):
        return {call["case"] for call in measure(first, data, **options).observations}

    assert asked(cases(9), limit=2) == {"0", "1"}
    assert asked(cases(9), sample=2) < asked(cases(9), sample=4) != asked(cases(9), limit=4)
    with pytest.warns(ao.AnyOrderWarning, match="Skipped Row 1"):
        assert asked([*cases(1), {"items": ["a", "b"]}], skip_bad=True) == {"0"}


def test_several_sets_move_at_once():
    def pair(people, jobs):
        return people.index(min(people)), 0

    data = [
        {"people": [f"p{k}{j}" for j in range(3)], "jobs": [f"j{k}{j}" for j in range(4)]} for k in range(9)
    ]
    outputs = ao.sensitivity(
        pair,
        data,
        inputs={name: ao.Equivariant(over=name) for name in data[0]},
        outputs={"person": ao.Indices(over="people"), "job": ao.Indices(over="jobs")},
    ).outputs
    assert (outputs["person"].flip_rate, outputs["job"].verdict) == (0, "dependent")
    assert [each["share"] for each in outputs["job"].picks] == [1, 0, 0, 0]


@pytest.mark.parametrize("role", [ao.Invariant(), ao.Equivariant()])
def test_a_coin_among_few_labels_is_not_stable(role):
    dice = random.Random(0)

    def coin(query, items):
        labels = dice.choices(["yes", "no"], k=len(items))
        return labels if role == ao.Equivariant() else labels[0]

    report = measure(coin, cases(40), outputs=role, margin=0.3)
    assert (report.passed, report.outputs["output"].obstacle) == (False, "noise")


def test_a_report_passes_between_processes():
    report = measure(lambda query, items: items[0], cases(3), score=lambda output, case: 1)
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def fails(query, items):
    raise KeyError("choices")


@pytest.mark.parametrize(
    ("function", "outputs"),
    [
        (fails, None),
        (lambda query, items: None, None),
        (lambda query, items: " \n", None),
        (lambda query, items: math.nan, None),
        (lambda query, items: {"answer": None, "why": ""}, None),
        (lambda query, items: [None] * 5, ao.Equivariant()),
        (lambda query, items: np.full(5, np.nan), ao.Equivariant()),
        (lambda query, items: "I cannot say.", ao.Invariant(by=lambda text: re.search(r"\d", text))),
        (lambda query, items: "I cannot say.", ao.Invariant(by=int)),
        (lambda query, items: [], ao.Ranking()),
        (lambda query, items: [1, 2, 5], ao.Ranking()),
        (lambda query, items: items, ao.Ranking()),
        (lambda query, items: 9, ao.Indices()),
        (lambda query, items: [0.5], ao.Equivariant()),
        (lambda query, items: {"b": 1}, {"a": ao.Invariant()}),
    ],
)
def test_failures_are_counted_and_never_pass(function, outputs):
    report = measure(function, cases(40), outputs=outputs, score=lambda output, case: 1)
    [output] = report.outputs.values()
    assert (report.failed, report.passed, output.flip_rate) == (report.calls, False, None)
    assert "of the calls failed, and cast no vote" in repr(report)


@pytest.mark.parametrize(
    ("answer", "role", "share"),
    [
        (lambda query, items: "", ao.Invariant(), "100.0%"),
        (lambda query, items: "yes" if query < "q2" else None, ao.Invariant(), "70.0%"),
        (
            lambda query, items: [1.0 if x == min(items) else math.nan for x in items],
            ao.Equivariant(),
            "80.0%",
        ),
    ],
)
def test_an_output_that_is_partly_blank_cannot_pass(answer, role, share):
    outputs = {"answer": role, "query": ao.Invariant()}
    report = measure(lambda query, items: (answer(query, items), query), cases(40), outputs=outputs)
    assert [each.verdict for each in report.outputs.values()] == ["undecided", "stable"]
    assert f"{share} of answer was None, NaN or blank" in repr(report)


def test_a_study_in_which_everything_fails_stops_early():
    made = []
    report = measure(lambda query, items: made.append(query), cases(40))
    assert (report.cases, report.calls, report.failed, len(made)) == (8, 64, 64, 64)
    assert "Every call failed on 8 of the 40 cases" in repr(report)


def test_bad_cases_at_the_start_do_not_stop_a_study():
    report = measure(lambda query, items: min(items) if int(query[1:]) >= 20 else None, cases(40))
    assert (report.cases, report.calls, report.failed) == (40, 320, 160)


def test_an_empty_list_is_an_answer():
    assert measure(lambda query, items: [query] * (query < "q2"), cases(40)).passed


def test_failures_at_even_steps_do_not_stop_a_study():
    data = [case | {"query": k % 10} for k, case in enumerate(cases(80))]
    report = measure(lambda query, items: min(items) if query else 1 / 0, data)
    assert (report.cases, "not tried" in repr(report)) == (80, False)


def test_failing_in_one_order_only_is_not_stable():
    report = measure(lambda query, items: min(items) if items != sorted(items) else 1 / 0, cases(60))
    assert (report.failed, report.outputs["output"].flip_rate, report.passed) == (120, 0, False)


def test_free_text_is_pointed_to_by():
    counter = itertools.count()

    def answer(query, items):
        return f"In reply number {next(counter)}, the answer is: {min(items)}"

    assert "is free text" in repr(measure(answer, cases(40)))
    report = measure(answer, cases(40), outputs=ao.Invariant(by=lambda text: text.split(": ")[1]))
    assert (report.passed, "is free text" in repr(report)) == (True, False)


def test_numbers_are_compared_by_distance():
    generator = random.Random(0)

    def rate(query, items):
        drift = generator.gauss(0, 0.01)
        by_position = [merit(item) - k + drift for k, item in enumerate(items)]
        return {"first": merit(items[0]) + drift, "sum": sum(map(merit, items)), "each": by_position}

    roles = {"first": ao.Invariant(), "sum": ao.Invariant(), "each": ao.Equivariant()}
    outputs = measure(rate, cases(40, n=3), outputs=roles).outputs
    assert [each.verdict for each in outputs.values()] == ["dependent", "stable", "dependent"]
    assert outputs["first"].mean_gap["repeats"] == pytest.approx(0.02 / math.sqrt(math.pi), rel=0.2)
    assert outputs["first"].mean_gap["orders"] > 0.5


def test_a_ranking_whose_winner_holds_still_shows_in_its_tail():
    def rank(query, items):
        best = items.index(min(items))
        return [best, *(k for k in range(len(items)) if k != best)]

    output = measure(rank, cases(40), outputs=ao.Ranking()).outputs["output"]
    verdicts = {name: each.verdict for name, each in output.measures.items()}
    assert verdicts == {"winner": "stable", "top_k": "dependent", "kendall": "dependent"}
    assert (output.verdict, output.flip_rate) == ("dependent", 0)
    assert measure(lambda query, items: np.argsort(items)[:2], cases(40), outputs=ao.Ranking()).passed


def test_kendalls_tau_is_scipys():
    from scipy.stats import kendalltau

    report = measure(lambda query, items: list(range(6)), cases(1, n=6), outputs=ao.Ranking())
    rankings = {tuple(call["outputs"]["output"]) for call in report.observations}
    taus = [kendalltau(np.argsort(a), np.argsort(b))[0] for a, b in itertools.combinations(rankings, 2)]
    assert 1 - 2 * report.outputs["output"].measures["kendall"].flip_rate == pytest.approx(np.mean(taus))


def labelled(count, *, best_first):
    data = cases(count)
    for case in data:
        case["best"] = max(case["items"], key=merit)
        seeded(case["query"]).shuffle(case["items"])
        if best_first:
            case["items"].sort(key=merit, reverse=True)
    return data


def is_best(output, case):
    return output == case["best"]


def test_an_order_that_is_evidence_is_kept():
    report = measure(picker(0.7), labelled(40, best_first=True), score=is_best)
    assert report.quality["given"] == report.quality["best"] == 1 > report.quality["consensus"]
    assert report.advice.startswith("Keep the given order") and "order_proof" not in repr(report)


def test_the_advised_line_scores_what_the_report_says():
    data, pick = labelled(50, best_first=False), picker(0.7)
    report = measure(pick, data, score=is_best)
    quality = report.quality
    assert quality["worst"] < quality["given"] < quality["consensus"] <= quality["best"]
    advised = eval(report.advice.split("`")[1], {"ao": ao, "pick": pick})
    ways = {"given": pick, "sorted": ao.order_proof(pick, inputs="items"), "consensus": advised}
    for way, function in ways.items():
        right = [is_best(function(case["query"], case["items"]), case) for case in data]
        assert quality[way] == pytest.approx(np.mean(right))


def test_voting_in_one_order_is_the_baseline_and_each_result_is_scored_once():
    scored = []
    report = measure(
        picker(0.7, 0.5),
        labelled(50, best_first=False),
        score=lambda *both: scored.append(1) or is_best(*both),
    )
    quality = report.quality
    assert quality["repeated_calls"] >= quality["consensus_calls"] > 2
    assert quality["consensus_over_repeated"] == pytest.approx(quality["consensus"] - quality["repeated"])
    assert report.to_dict()["complete"] and len(scored) <= report.calls


def test_the_advised_line_uses_threads_only_where_the_study_did():
    data = labelled(50, best_first=False)
    lines = [measure(picker(0.7), data, score=is_best, concurrency=each).advice for each in (1, 8)]
    assert ("orders=4)" in lines[0], "orders=4, concurrency=4)" in lines[1]) == (True, True)


def test_fail_below_goes_by_the_given_orders_score():
    def gated(function, count):
        return measure(function, labelled(count, best_first=True), score=is_best)

    gated(first, 20).assert_passed(fail_below=0.8)
    with pytest.raises(AssertionError, match="5 scored cases cannot rule out"):
        gated(first, 5).assert_passed(fail_below=0.8)
    with pytest.raises(AssertionError, match=r"Score: 0\.5 is not above"):
        gated(lambda query, items: items[0] if int(query[1:]) % 2 else None, 40).assert_passed(fail_below=0.8)


def test_a_score_may_have_any_scale():
    quality = measure(first, cases(10), score=lambda output, case: 5 + int(output[-1])).quality
    assert quality["given"] == 5 < quality["intervals"]["best"][0]


def test_a_remedy_that_leaves_cases_unanswered_is_not_advised():
    def fragile(query, items):
        return None if items == sorted(items) and query < "q3" else items[0]

    data = [case | {"items": case["items"][::-1]} for case in cases(40)]
    report = measure(fragile, data, sort_key=str, score=lambda output, case: output == min(case["items"]))
    assert report.quality["sorted"] == 1 > report.quality["given"]
    assert report.quality["unanswered"]["sorted"] == 23 / 40
    assert "orders=4" in report.advice


def test_a_remedy_that_fails_every_other_time_is_not_advised():
    seen = Counter()

    def flaky(query, items):
        seen[tuple(items)] += 1
        return None if items == sorted(items) and seen[tuple(items)] == 2 else items[0]

    data = [case | {"items": case["items"][::-1]} for case in cases(20)]
    report = measure(flaky, data, sort_key=str, score=lambda output, case: output == min(case["items"]))
    assert report.quality["unanswered"] == {"given": 0, "sorted": 0.5, "consensus": 0, "repeated": 0}
    assert "orders=4" in report.advice


def test_without_a_score_no_remedy_is_advised_and_a_bad_score_loses_nothing():
    assert "pass score=" in measure(first, cases(10)).advice
    report = measure(first, cases(10), score=lambda output, case: case["gold"])
    assert (report.quality, report.outputs["output"].verdict) == (None, "dependent")
    assert "KeyError: 'gold'" in repr(report) and report.advice.startswith("No case could be scored")
    with pytest.raises(ao.DataError, match=r"cannot be called as score\(output, case\)"):
        measure(first, cases(10), score=lambda output: 1)


def test_calls_run_side_by_side_up_to_the_limit():
    together = threading.Barrier(4, timeout=30)
    assert measure(lambda query, items: together.wait() >= 0, cases(1), concurrency=4).failed == 0
    running, counts = [], []

    async def slow(query, items):
        running.append(1)
        counts.append(len(running))
        await asyncio.sleep(0.005)
        running.pop()
        return items[0]

    async def in_a_notebook():
        return measure(slow, cases(6), concurrency=3)

    assert asyncio.run(in_a_notebook()).outputs["output"].verdict == "dependent"
    assert 1 < max(counts) <= 3


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_killed_run_resumes_and_retries_its_failures(concurrency):
    made, name = [], f"resume {concurrency}"

    troubled = threading.Event()  # an object of the process, and so no part of the function

    def killed(query, items):
        if troubled.is_set() and query == "q7":
            raise KeyboardInterrupt
        made.append(query)
        return None if troubled.is_set() and query == "q0" else items[0]

    troubled.set()
    with pytest.raises(KeyboardInterrupt):
        measure(killed, cases(10), name=name, concurrency=concurrency)
    paid = sum(query != "q0" for query in made)
    troubled.clear()
    report = measure(killed, cases(10), name=name)
    assert (report.cached, report.failed) == (paid, 0) and paid
    assert report.outputs == measure(first, cases(10)).outputs
    assert measure(killed, cases(10), name=name).cached == 80
    assert measure(killed, cases(10), name=f"not {name}").cached == 0
    assert measure(killed, [case | {"query": "new"} for case in cases(10)], name=name).cached == 0


def test_results_that_a_release_cached_still_serve(tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "stored" / "0.2.0" / "function-calls.sqlite"
    shutil.copy(stored, tmp_path / "cache-1.sqlite")
    monkeypatch.setenv("ANYORDER_CACHE_DIR", str(tmp_path))
    report = measure(first, cases(1, n=2) * 2, name="released")
    assert (report.cached, report.outputs["output"].flip_rate) == (8, 1)


def test_a_changed_function_is_not_answered_by_the_old_one_of_its_name():
    def picking(place):
        return lambda query, items: items[place]

    assert [measure(picking(place), cases(2), name="edited").cached for place in (0, 0, 1)] == [0, 16, 0]


def test_the_cache_keeps_repeats_and_equal_cases_apart():
    counter = itertools.count()
    for _ in range(2):
        report = measure(lambda query, items: next(counter), cases(1) * 2, name="counting")
        assert sorted(call["outputs"]["output"] for call in report.observations) == list(range(16))


def test_a_function_that_changes_its_arguments_spoils_no_other_call():
    def chat(messages, items):
        messages.append(items.pop())
        return len(messages), len(items)

    data = [{"messages": ["hi"], "items": [1, 2, 3]}]
    assert measure(chat, data).outputs["output"].flip_rate == 0
    assert data == [{"messages": ["hi"], "items": [1, 2, 3]}]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (cases(2), {"inputs": "item"}, "Did you mean 'items'"),
        (cases(2)[0], {}, "list of dicts"),
        ([["a", "b"]], {}, "Row 0: .* is not a dict"),
        ([*cases(1), {"items": [1, 2]}], {}, "Row 1: it has no 'query'"),
        ([*cases(1), {"query": "q", "items": 3}], {}, "Row 1: The input 'items'"),
        (cases(2, n=1), {}, "nothing to reorder"),
        ([], {}, "holds no rows"),
        (cases(2), {"inputs": None}, "'query' is text"),
        (cases(2), {"outputs": ao.Ranking}, "with its brackets"),
        (cases(2), {"outputs": ao.Ranking(over="passages")}, "no input has"),
        (cases(2), {"max_calls": 2}, "from 3 up"),
        (cases(2), {"repeats": 1}, "from 2 up"),
        (cases(2), {"margin": 5}, "between 0 and 0.5"),
        (cases(2), {"score": 1}, "higher is better"),
        ([{"query": threading.Lock(), "items": [1, 2]}], {"name": "x"}, "functools.partial"),
    ],
)
def test_bad_input_is_refused_before_any_call(data, options, message):
    made = []
    with pytest.raises(ao.DataError, match=message):
        measure(lambda query, items: made.append(1), data, **options)
    assert not made


@pytest.mark.slow
def test_the_page_shows_the_worst_cases_as_text(tmp_path, browse):
    data = [{"query": MARKUP, "items": [f"{MARKUP}{k}", "b", "c"]} for k in range(8)]
    report = measure(first, data, score=lambda output, case: output == "b")
    report.save(tmp_path)
    assert "<script" not in report._repr_html_()
    page = browse(tmp_path / "report.html", 360)
    assert page.locator(".verdict.dependent").count() == 1
    assert page.locator("article:has(table)").count() == 5
    assert MARKUP[:60] in page.locator("article").first.text_content()
    assert page.locator("tr.picked").count() == page.locator("tr.picked:first-of-type").count() > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "flips", "noise"),
    [
        ("deepseek", 0.75, 0.15),
        ("gpt-4.1-mini", 0.70, 0.18),
        ("claude", 0.59, 0.15),
        ("qwen-235b", 0.60, 0.39),
    ],
)
def test_the_biasbusters_records(shared, model, flips, noise):
    from benchmarks.sensitivity import replayed

    output = replayed(shared / "replays" / "tools" / "biasbusters_picks.jsonl", model, step=4).outputs[
        "output"
    ]
    assert output.verdict == "dependent"
    assert (output.flip_rate, output.noise_floor) == pytest.approx((flips, noise), abs=0.06)


@pytest.mark.slow
def test_a_noisy_ranker_raises_few_false_alarms_and_its_bias_is_found():
    from benchmarks.sensitivity import verdicts

    assert verdicts("ranking", 0, 40, cases=8)["dependent"] <= 3
    assert verdicts("ranking", 1.0, 5)["dependent"] == 5


def test_an_output_that_cannot_be_compared_stops_the_run_at_once():
    made = []
    with pytest.raises(ao.DataError, match=r"(?s)cannot be compared.*by="):
        measure(lambda query, items: made.append(1) or object(), cases(10))
    assert len(made) == 2


def test_a_position_that_is_declared_invariant_gets_a_hint():
    def best(query, items):
        return items.index(min(items))

    assert "declare it Indices()" in repr(measure(best, cases(10), outputs=ao.Invariant()))
    assert "declare it Indices()" not in repr(measure(first, cases(10)))
    assert measure(best, pd.DataFrame(cases(40)), outputs=ao.Indices()).passed
