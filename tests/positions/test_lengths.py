"""Verdicts on noise, effective lengths, and the tasks with several pieces."""

import csv
import re
from xml.etree import ElementTree

import pytest

import anyorder as ao
from tests.support.writers import CLUES, SHAPES, planted, replies_of, solve, tasks_of


@pytest.mark.slow
def test_a_model_with_no_bias_is_given_a_bound_and_no_shape():
    for seed in range(3):
        model = planted(lambda depth: 0.8, seed=seed)
        report = ao.measure_positions(model, "kv_retrieval", num_examples=60, lengths=60, seed=seed)
        task = tasks_of(report)["kv_retrieval"]
        points = int(
            re.fullmatch(r"no position bias found; any gap is under (\d+) points", task["verdict"])[1]
        )
        assert max(task["accuracies"]) - min(task["accuracies"]) < task["bias_at_most"] < points / 100 < 0.45
        assert task["classification"] in SHAPES
        assert task["classification"] not in str(report)


def test_a_bias_that_few_examples_cannot_prove_is_hinted_at():
    report = ao.measure_positions(fading(0), "kv_retrieval", num_examples=4, positions=3, lengths=100)
    assert re.search(r"no position bias found; .* \(p = 0.0\d+ hints at one", str(report))


def fading(limit, name="fading", after=0.0):
    """Beyond `limit` words, it finds a piece in the middle with the chance `after`."""
    perfect, faded = planted(lambda depth: 1), planted(lambda depth: after if 0.3 < depth < 0.7 else 1)

    def model(prompts):
        return [(perfect if len(prompt.split()) <= limit else faded)([prompt])[0] for prompt in prompts]

    model.__name__ = name
    return model


def sweep(models, examples=30, lengths=(100, 200, "0.4k")):
    return ao.measure_positions(models, "kv_retrieval", num_examples=examples, positions=3, lengths=lengths)


@pytest.mark.parametrize(
    ("limit", "length", "interval", "said"),
    [
        (50, None, [0, 0], "under 100 (with 95% confidence)"),
        (250, 200, [200, 200], "200 (with 95% confidence)"),
        (999, 400, [400, 400], "400 or more (with 95% confidence)"),
    ],
)
@pytest.mark.slow
def test_a_planted_effective_length(limit, length, interval, said):
    report = sweep(fading(limit))
    task = tasks_of(report)["kv_retrieval"]
    assert (task["effective_length"], task["intervals"]["effective_length"]) == (length, interval)
    assert f"effective length {said}" in str(report)


def test_few_examples_leave_the_effective_length_open():
    task = tasks_of(sweep(fading(250), examples=4))["kv_retrieval"]
    assert (task["effective_length"], task["intervals"]["effective_length"]) == (200, [0, 400])


@pytest.mark.slow
def test_a_length_counts_only_if_every_shorter_one_does():
    def model(prompts):
        return ["?" if 150 < len(prompt.split()) < 250 else solve(prompt)[0] or "?" for prompt in prompts]

    assert tasks_of(sweep(model, examples=4))["kv_retrieval"]["effective_length"] == 100
    assert (
        tasks_of(sweep(lambda prompts: ["?"] * len(prompts), 4))["kv_retrieval"]["effective_length"] is None
    )


@pytest.mark.slow
def test_models_are_compared_at_every_length_and_the_curves_are_saved(tmp_path):
    report = sweep([fading(150, "a"), fading(250, "b")], examples=10)
    worst = {
        each["length"]: [m["worst"] for m in each["models"].values()]
        for each in report.to_dict()["by_length"]
    }
    assert worst == {100: [1, 1], 200: [0, 1], 400: [0, 0]}
    report.save(tmp_path)
    rows = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    assert len(rows) == 2 * 3 * 3
    assert [(r["model"], r["length"], r["position"]) for r in rows if float(r["accuracy"]) == 0] == [
        ("a", "200", "0.5"),
        ("a", "400", "0.5"),
        ("b", "400", "0.5"),
    ]
    drawn = {
        path.name: "".join(ElementTree.parse(path).getroot().itertext()) for path in tmp_path.glob("*.svg")
    }
    assert set(drawn) == {"lengths_kv_retrieval.svg", *(f"curves_kv_retrieval_{n}.svg" for n in worst)}
    assert "length of the prompt" in drawn["lengths_kv_retrieval.svg"]
    assert re.search(r"</h1>(\s*<div [^>]*>)+\s*<figure", report.to_html())


def facts_of(prompt):
    """The matches that the question needs, and the reply that they give."""
    _, context, question = prompt.split("\n\n")
    if gates := re.search(r"codes for the (\w+), (\w+) and (\w+) gates", question):
        codes = [re.search(rf"the {gate} gate is (\d+)", context) for gate in gates.groups()]
        return codes, all(codes) and ", ".join(code[1] for code in codes)
    guard = re.search(
        r"(\w+ \w+) guards the {} gate".format(re.search(r"the (\w+) gate", question)[1]), context
    )
    badge = guard and re.search(rf"{guard[1]} wears badge (\d+)", context)
    return [guard, badge], badge and badge[1]


def reader(reach):
    """Cannot use two facts that are over `reach` characters apart."""

    def reply(prompt):
        facts, text = facts_of(prompt)
        starts = [fact.start() for fact in facts] if text else []
        return text if text and max(starts) - min(starts) <= reach else "I do not know."

    return lambda prompts: map(reply, prompts)


@pytest.mark.parametrize("name", ["multi_needle", "multi_hop"])
@pytest.mark.slow
def test_a_planted_blind_spot_for_pieces_far_apart(name):
    def measured(reach):
        return tasks_of(ao.measure_positions(reader(reach), name, num_examples=14, positions=3, lengths=300))[
            name
        ]

    blind, seeing = measured(1100), measured(10**6)
    assert blind["controls"] == {"piece_alone": 1, "without_piece": 0, "without_one_piece": 0}
    assert blind["accuracies"] == [1, 1, 1]
    assert blind["pieces_apart"]["accuracies"] == [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    spots = {(spot["first"], spot["last"]) for spot in blind["pieces_apart"]["blind_spots"]}
    assert (spots, "blind spot" in blind["verdict"]) == ({("start", "end"), ("end", "start")}, True)
    assert (seeing["pieces_apart"]["blind_spots"], seeing["verdict"][:22]) == ([], "no position bias found")


def test_a_bias_against_one_position_is_no_blind_spot():
    def reply(prompt):
        facts, text = facts_of(prompt)
        hidden = text and len(prompt) > 500 and any(0.3 < fact.start() / len(prompt) < 0.6 for fact in facts)
        return text if text and not hidden else "?"

    task = tasks_of(
        ao.measure_positions(lambda ps: map(reply, ps), "multi_hop", num_examples=14, positions=3)
    )["multi_hop"]
    assert (task["accuracies"], task["pieces_apart"]["blind_spots"]) == ([1, 0, 1], [])


def test_a_piece_that_is_not_needed_is_found_out():
    def task(rng):
        code = str(rng.randrange(1000, 9999))
        return ao.Example(
            ["It rained.", f"The code is {code}."], (f"Line {k}." for k in range(999)), "Code?", code
        )

    report = ao.measure_positions(
        lambda ps: ["".join(re.findall(r"is (\d+)", p)) for p in ps], task, positions=3
    )
    assert tasks_of(report)["task"]["verdict"] == "does as well without one of the pieces"


def test_listing_every_code_scores_nothing():
    def model(prompts):
        return [", ".join(re.findall(r"\d{4}", prompt)) for prompt in prompts]

    report = ao.measure_positions(model, "multi_needle,multi_hop", num_examples=4, positions=3)
    assert {reply["score"] for reply in replies_of(report)} == {0}


def test_the_badge_next_to_the_gate_does_not_solve_multi_hop():
    def nearest_badge(prompt):
        gate = re.search(r"guard of the (\w+) gate", prompt)[1]
        return "".join(re.findall(rf"guards the {gate} gate\D*(\d+)", prompt))

    report = ao.measure_positions(
        lambda ps: map(nearest_badge, ps), "multi_hop", num_examples=30, positions=3
    )
    assert 0.15 < max(tasks_of(report)["multi_hop"]["accuracies"]) < 0.55


def test_a_latent_needle_shares_no_word_with_its_question():
    def model(prompts):
        for prompt in prompts:
            clues = CLUES[re.search(r"Who .*?\?", prompt)[0]]
            yield " and ".join(re.findall(rf"(\w+) (?:{'|'.join(clues)})", prompt))

    report = ao.measure_positions(model, "latent_needle", num_examples=200, positions=3, lengths=80)
    for each in replies_of(report, "piece_alone"):
        piece, question = (set(re.findall(r"\w+", each[key].lower())) for key in ("piece", "question"))
        assert not piece & question
    task = tasks_of(report)["latent_needle"]
    assert (task["accuracies"], task["controls"]) == ([1, 1, 1], {"piece_alone": 1, "without_piece": 0})
