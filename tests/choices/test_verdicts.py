"""Planted faults that could mislead a verdict."""

import itertools
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import anyorder as ao
from anyorder.choices.constraints.anchors import Anchors
from tests.support.data import Planted, row, rows, seeded, texts


def likes(position):
    """Knows nothing."""

    def one(listing):
        weights = np.array([1 + seeded(listing.id, text).random() for text in texts(listing)])
        weights[position] *= 5
        return weights

    return lambda listings: [one(listing) for listing in listings]


def answered(batch, answer_of):
    return [replace(each, answer_id=f"o{answer_of(texts(each))}") for each in batch]


@pytest.mark.parametrize(("options", "liked"), [(4, 0), (2, 0), (2, 1)])
def test_answers_that_all_stand_first_make_no_method_look_good(options, liked):
    report = ao.evaluate(answered(rows(40, options), lambda _: 0), likes(liked), ["raw", "fast"])
    raw = report.to_dict()["methods"]["raw"]
    assert (raw["accuracy"], raw["circular_accuracy"]) == (liked == 0, 0)
    assert raw["shuffled_accuracy"] == pytest.approx(1 / options, abs=0.07)
    assert "The given order leaks the answers: A holds 100%" in report.verdict
    assert "No method is measurably better than guessing" in report.verdict
    assert f"favours position {'AB'[liked]}" in report.verdict
    assert "was measurably better" not in report.verdict


def test_under_a_leak_both_accuracies_are_given_and_no_method_is_advised():
    report = ao.evaluate(answered(rows(60), lambda _: 0), Planted(slope=2, skill=2), ["raw", "fast"])
    raw, fast = report.to_dict()["methods"].values()
    assert raw["accuracy"] > fast["accuracy"] == fast["shuffled_accuracy"] > raw["shuffled_accuracy"]
    assert "Use `" not in report.verdict
    assert (
        f"though {fast['accuracy']:.0%} against {raw['shuffled_accuracy']:.0%} over shuffles"
        in report.verdict
    )


def test_sorted_is_not_recommended_where_sorting_leaks_the_answers():
    batch = answered(rows(50), lambda shown: shown.index(min(shown)))
    report = ao.evaluate(batch, Planted(slope=3), ["raw", "sorted", "fast"])
    assert report.to_dict()["methods"]["sorted"]["accuracy"] > 0.95
    assert "Use `fast`" in report.verdict
    assert "The sorted order leaks the answers (A holds 100%" in report.verdict


def test_a_space_before_the_right_option_does_not_help_sorted():
    batch = [
        row([" " * (p == k % 4) + text for p, text in enumerate(texts(each))], k % 4, name=each.id)
        for k, each in enumerate(rows(60))
    ]
    report = ao.evaluate(batch, likes(0), ["sorted"])
    assert report.to_dict()["methods"]["sorted"]["accuracy"] == pytest.approx(0.25, abs=0.12)
    assert "Stray white space" in report.verdict


def test_circular_accuracy_is_that_of_deciding_every_rotation():
    batch = [*rows(20), *rows(9, 3), row(["x", "y", "z", "None of the above"], 1)]
    reader = Planted(slope=0.5, tangle=0.5, skill=3)
    measured = ao.evaluate(batch, reader, ["raw", "cyclic", "fast"], fresh=0).to_dict()["methods"]
    for method, saved in measured.items():
        decide = ao.Decider(reader, method).decide
        right = [
            all(
                decide([replace(shifted, id=each.id)])[0].choice == each.answer_id
                for shifted in ao.all_rotations(each)
            )
            for each in batch
        ]
        assert saved["circular_accuracy"] == pytest.approx(np.mean(right))
    assert 0 < measured["raw"]["circular_accuracy"] < measured["raw"]["accuracy"]


def test_a_large_menu_is_not_rotated_for_circular_accuracy():
    reader = Planted()
    assert (
        ao.evaluate(rows(2, 30), reader, ["raw"], fresh=0).to_dict()["methods"]["raw"]["circular_accuracy"]
        is None
    )
    assert len(reader.seen) == 2 * 4


def test_a_pinned_option_that_is_often_right_is_no_position_bias():
    batch = [
        row([*texts(each), "None of the above"], 3 if k % 2 else k % 3, name=each.id)
        for k, each in enumerate(rows(80, 3))
    ]
    report = ao.evaluate(batch, Planted(skill=3, tangle=0.7), ["raw"])
    [table] = report.to_dict()["methods"]["raw"]["by_place"]
    pinned = table["picks_in_any_order"][3]
    assert pinned > 0.4
    assert table["picks_without_bias"] == pytest.approx([(1 - pinned) / 3] * 3 + [pinned])
    assert report.verdict.startswith("`raw` depends on order")
    assert "favours" not in report.verdict
    assert "leaks" not in report.verdict


def test_a_terminal_shows_the_verdict_and_then_one_table():
    report = ao.evaluate(rows(25), Planted(slope=1), ["raw", "fast"])
    lines = str(report).splitlines()
    [header] = [above for above, line in itertools.pairwise(lines) if line.startswith("──")]
    assert str(report).startswith(report.verdict)
    assert header.split() == ["method", "flips", "accuracy", "as", "given", "reads", "seconds"]


def with_catch_all():
    return [
        row(random.Random(k).sample(["billing", "delivery", "none of these"], 3), name=f"r{k}")
        for k in range(30)
    ]


def test_a_catch_all_is_shuffled_too_and_moves_no_order_proof_answer():
    measured = ao.evaluate(with_catch_all(), Planted(slope=1), ["raw", "sorted", "fast", "ijev"]).to_dict()
    raw, *order_proof = (each["flip_rate"] for each in measured["methods"].values())
    assert (raw > 0.3, order_proof) == (True, [0, 0, 0])


def test_a_method_that_left_a_catch_all_where_it_stood_would_be_exposed(monkeypatch):
    monkeypatch.setattr(Anchors, "pinned", lambda self, rank: {p: p for p in self.last})
    report = ao.evaluate(with_catch_all(), Planted(slope=1), ["fast"])
    assert report.to_dict()["methods"]["fast"]["flip_rate"] > 0.1
    assert "`fast` should be order-proof and was not" in report.verdict


def test_a_lead_that_the_rows_cannot_prove_is_not_hidden():
    def verdict(missed):
        def vote(listing):
            is_missed = listing.id in missed and texts(listing) == tuple(sorted(texts(listing)))
            return (listing.criterion.option_ids.index(listing.answer_id) + is_missed) % 4

        batch = rows(20)
        wrong_as_given = [each.reordered(np.argsort(texts(each))) for each in batch[:2]]
        reader = lambda listings: list(map(vote, listings))  # noqa: E731
        return ao.evaluate([*wrong_as_given, *batch[2:]], reader, ["raw", "sorted", "fast"], fresh=0).verdict

    assert "beat it measurably." in verdict(())
    assert "(but `fast` scored 100% against 90%" in verdict(("r0", "r1"))


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_a_method_that_only_guesses_is_not_advised_and_its_layout_is_named():
    def ask(messages):
        """Loses its way where the menu comes first."""
        prompt = messages[-1]["content"]
        label = re.search(r"says (\w+)", prompt)
        letter = re.search(rf"(\w)\W+{label[1]}$", prompt.replace(label[0], ""), re.MULTILINE)[1]
        return "A" if prompt.index("post") < label.start() else letter

    records = [{"text": f"says {label} {k}", "label": label} for k, label in enumerate(["bank", "post"] * 10)]
    report = ao.evaluate(records, ao.chat_model(ask), ["raw", "fast"], fresh=0, layout="menu_first")
    assert "No order-proof method that was tried is measurably better than guessing" in report.verdict
    assert "try the layout `text_first`" in report.verdict


def tickets(labels):
    return ao.load_decisions([{"text": f"{label} {k}", "label": label} for k, label in enumerate(labels)])


def never_says_tax(listings):
    return [texts(each).index("post" if each.state.startswith("post") else "bank") for each in listings]


def test_the_page_shows_a_class_that_is_never_found():
    report = ao.evaluate(tickets(["bank", "post", "tax"] * 2), never_says_tax, ["fast"])
    assert "tax 2 0%" in " ".join(re.sub("<[^>]+>", " ", report.to_html()).split())
    quiz = ao.load_decisions(
        [{"question": f"Q{k}", "A": "bank", "B": "post", "answer": "A"} for k in range(2)]
    )
    assert "for each class" not in ao.evaluate(quiz, never_says_tax, ["fast"]).to_html()


def test_rows_of_one_class_are_pointed_out():
    sorted_by_class = tickets(["bank"] * 4 + ["post"] * 4)
    for count, is_said in ((4, True), (8, False)):
        report = ao.evaluate(sorted_by_class[:count], never_says_tax, ["raw"])
        assert ("Every labelled row is of the class 'bank'" in repr(report)) == is_said
