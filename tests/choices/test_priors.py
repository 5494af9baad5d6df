import json

import numpy as np
import pytest

import anyorder as ao
from tests.support import reference
from tests.support.data import Planted, belief, rows, softmax, texts

MENU = ["billing", "delivery", "access"]


def fond_of_billing(listings):
    return [softmax(belief(x) + 3 * (np.array(texts(x)) == "billing")) for x in listings]


def accuracy(batch, answers):
    return np.mean([answer.choice == row.answer_id for row, answer in zip(batch, answers, strict=True)])


def test_a_shared_menu_is_corrected_per_option():
    batch = rows(200, menu=MENU)
    answers = ao.Decider(fond_of_billing, "cyclic", prior="batch").decide(batch)
    plain = [reference.read(fond_of_billing, row, row.criterion.options) for row in batch]
    prior = reference.average(plain, "arithmetic")
    for read, answer in zip(plain, answers, strict=True):
        assert answer.probabilities == pytest.approx(
            reference.normalised({k: p / prior[k] ** 0.75 for k, p in read.items()})
        )
    assert (
        accuracy(batch, answers) > accuracy(batch, ao.Decider(fond_of_billing, "cyclic").decide(batch)) + 0.15
    )


def test_other_rows_are_corrected_per_place_which_matters_only_to_the_arithmetic_mean():
    batch, reader = rows(20), Planted(slope=1.5)
    turns = [[row.reordered(turn) for turn in reference.turns(range(4))] for row in batch]
    reads = np.array([reader(listings) for listings in turns])
    corrected = reads / reads.mean(axis=(0, 1)) ** 0.75
    corrected /= corrected.sum(axis=2, keepdims=True)
    answers = ao.Decider(reader, "cyclic", prior="batch", average="arithmetic").decide(batch)
    for lines, answer in zip(corrected, answers, strict=True):
        expected = np.mean([np.roll(line, shift) for shift, line in enumerate(lines)], axis=0)
        assert [answer.probabilities[f"o{k}"] for k in range(4)] == pytest.approx(expected)
    with pytest.warns(ao.AnyOrderWarning, match="by position only"):
        with_prior, without = (
            ao.Decider(reader, "cyclic", prior=p).decide(batch)[0] for p in ("batch", "none")
        )
    assert with_prior.probabilities == pytest.approx(without.probabilities)


@pytest.mark.parametrize("method", ["cyclic", "ijev", "fast"])
def test_a_saved_prior_reloads_frozen(tmp_path, method):
    batch, path = rows(30, menu=MENU), tmp_path / "prior.json"
    decider = ao.Decider(fond_of_billing, method, prior="batch")
    together = decider.decide(batch)
    decider.save_prior(path)
    frozen = ao.Decider(fond_of_billing, method, prior=path)
    assert [frozen.decide([row])[0] for row in batch] == together
    assert decider.decide(batch[:10]) != together[:10]  # unfrozen, it couples rows
    alone = frozen.choose("Which?", MENU).probabilities
    assert (
        alone["billing"]
        < ao.Decider(fond_of_billing, method).choose("Which?", MENU).probabilities["billing"] - 0.01
    )
    assert json.loads(path.read_text())["format"] == 1
    with pytest.raises(ao.DataError, match="another model: fond_of_billing, and not Planted"):
        ao.Decider(Planted(), prior=path)


def test_too_few_rows_are_left_uncorrected_with_a_warning():
    batch = rows(7, menu=MENU)
    decider = ao.Decider(fond_of_billing, prior="batch")
    with pytest.warns(ao.AnyOrderWarning, match="at least 8 rows"):
        [answer, *_] = decider.decide(batch)
    assert answer.probabilities == pytest.approx(ao.Decider(fond_of_billing).decide(batch)[0].probabilities)
    with pytest.raises(ao.DataError, match="no prior to save"):
        decider.save_prior("unused.json")


def test_a_prior_that_has_no_effect_says_so():
    with pytest.warns(ao.AnyOrderWarning, match="no effect on raw"):
        ao.Decider(Planted(), "raw", prior="batch")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"kind": "evaluation", "format": 1}, "not a saved prior"),
        ({"kind": "prior", "format": 2}, "format 2"),
        ({"kind": "prior", "format": 1, "menus": [], "places": [[0.9, 0.9]]}, "corrupt"),
        ({"kind": "prior", "format": 1}, "corrupt"),
    ],
)
def test_bad_prior_files(tmp_path, saved, message):
    (tmp_path / "prior.json").write_text(json.dumps(saved))
    with pytest.raises(ao.DataError, match=message):
        ao.Decider(Planted(), prior=tmp_path / "prior.json")
