"""Every route shows the model the same prompt by default, and a saved prior holds to its model and prompt."""

import json
import random
import shutil
from pathlib import Path

import httpx
import pytest

import anyorder as ao
from tests.support import lettered
from tests.support.data import rows, seeded
from tests.support.serving import served

TEAMS = ["billing", "delivery", "none of these"]


@pytest.fixture
def model(cli, stand_in):
    """The flags of a model, beside a file of tickets."""
    Path("tickets.csv").write_text("text,label\n" + "".join(f"ticket {k},{TEAMS[k % 3]}\n" for k in range(9)))
    Path("teams.txt").write_text("\n".join(TEAMS))
    return ["--model", "openai:m", "--base-url", stand_in.url, "--no-cache"]


def prompts(stand_in):
    sent = {body["messages"][-1]["content"] for body in stand_in.bodies("completions")}
    stand_in.requests.clear()
    return {text for text in sent if "ticket 0" in text}


def test_a_shared_menu_is_asked_alike_by_every_route(cli, stand_in, model):
    loaded, question = ao.load_model("openai:m", base_url=stand_in.url, cache=False), "Which team?"
    ao.Decider(loaded, "fast").choose(question, TEAMS, state="ticket 0")
    in_python = prompts(stand_in)
    assert all(text.startswith("ticket 0") and text.endswith("none of these") for text in in_python)
    flags = [*model, "--question", question]
    for source in (["tickets.csv", "--limit", 1], ["--state", "ticket 0", "--labels", "teams.txt"]):
        cli("decide", *source, "--method", "fast", *flags)
        assert prompts(stand_in) == in_python
    cli("evaluate", "tickets.csv", "--limit", 1, "--methods", "fast", "--fresh", 0, *flags)
    assert prompts(stand_in) == in_python
    with served(loaded) as url:
        asked = {"type": "choice", "instructions": question, "criteria": dict.fromkeys(reversed(TEAMS))}
        body = {"model": "m", "state": "ticket 0", "questions": {"q": asked}}
        httpx.post(f"{url}/v1/systemone", json=body, trust_env=False).raise_for_status()
    assert prompts(stand_in) == in_python


@pytest.mark.parametrize(("methods", "layout"), [("raw,sorted", "text_first"), ("raw,fast", "menu_first")])
def test_the_layout_that_is_reported_is_one_that_was_used(cli, stand_in, model, methods, layout):
    flags = ["--methods", methods, "--layout", "menu_first", "--fresh", 0, "--limit", 2, "--json"]
    assert json.loads(cli("evaluate", "tickets.csv", *model, *flags).out)["layout"] == layout
    assert any(text.startswith("Question") for text in prompts(stand_in)) == (layout == "menu_first")


def test_a_prior_of_another_model_is_refused_by_every_command_before_a_row_is_read(cli, stand_in, model):
    assert cli("decide", "tickets.csv", *model, "--prior", "batch", "--save-prior", "p.json").code == 0
    assert cli("decide", "tickets.csv", *model, "--prior", "p.json", "--limit", 1).code == 0
    prompts(stand_in)
    for other, snapshot in (("openai:other", "m-1"), ("openai:m", "m-2")):
        stand_in.revision = snapshot
        for command in (["decide", "tickets.csv"], ["evaluate", "tickets.csv"], ["serve", "--port", 0]):
            done = cli(*command, "--model", other, *model[2:], "--prior", "p.json")
            assert (done.code, "another model" in done.err, prompts(stand_in)) == (2, True, set())


def test_a_prior_is_refused_once_its_server_has_other_weights_under_the_same_name(cli, stand_in, model):
    def other_weights(body, reply):
        for entry in reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]:
            entry["logprob"] *= 2
        return reply

    cli("decide", "tickets.csv", *model, "--prior", "batch", "--save-prior", "p.json")
    stand_in.edit = other_weights
    done = cli("decide", "tickets.csv", *model, "--prior", "p.json")
    assert (done.code, "also served as openai:m" in done.err) == (2, True)


def save_prior(model, path):
    decider = ao.Decider(model, "cyclic", prior="batch")
    decider.decide(rows(8, menu=["x", "y"]))
    decider.save_prior(path)


def test_a_prior_holds_on_a_noisy_server(stand_in, tmp_path):
    chance = random.Random(0)

    def rounded(body, reply):
        for entry in reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]:
            entry["logprob"] = min(0, entry["logprob"] + chance.gauss(0, 0.4))
        return reply

    def load():
        return ao.load_model("openai:m", base_url=stand_in.url, cache=False)

    stand_in.edit = rounded
    save_prior(load(), tmp_path / "p.json")
    assert all(ao.Decider(load(), "cyclic", prior=tmp_path / "p.json") for _ in range(4))


def test_a_prior_is_refused_by_other_weights_behind_system_one(stand_in, tmp_path, monkeypatch):
    def load():
        return ao.load_model("systemone:m", base_url=stand_in.url, cache=False)

    save_prior(load(), tmp_path / "p.json")
    ao.Decider(load(), "cyclic", prior=tmp_path / "p.json")
    monkeypatch.setattr("tests.support.stand_in.seeded", lambda *parts: seeded("new weights", *parts))
    with pytest.raises(ao.DataError, match="also served as"):
        ao.Decider(load(), "cyclic", prior=tmp_path / "p.json")


def liking(weight, calls=0):
    def reader(listings):
        nonlocal calls
        calls += 1
        return [[weight, 1]] * len(listings)

    return reader


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        (liking(9), liking(9, calls=70), liking(0.1)),
        (
            lambda rows: [[9, 1]] * len(rows),
            lambda rows: [[9, 1]] * len(rows),
            lambda rows: [[1, 9]] * len(rows),
        ),
    ],
)
def test_a_prior_does_not_pass_between_two_readers_of_one_name(tmp_path, first, same, other):
    save_prior(first, path := tmp_path / "p.json")
    assert ao.Decider(same, "cyclic", prior=path).choose("Which?", ["x", "y"]).choice
    with pytest.raises(ao.DataError, match=r'differed in (weight|its code)(.|\n)*delete "parts"'):
        ao.Decider(other, "cyclic", prior=path)
    saved = json.loads(path.read_text())
    del saved["parts"]
    path.write_text(json.dumps(saved))
    assert ao.Decider(other, "cyclic", prior=path).choose("Which?", ["x", "y"]).choice


def test_a_prior_brings_its_layout_and_is_refused_in_another(cli, model):
    line = ["decide", "tickets.csv", *model, "--method", "fast"]
    saved = cli(*line, "--layout", "menu_first", "--prior", "batch", "--save-prior", "p.json")
    assert cli(*line, "--prior", "p.json").out == saved.out
    refused = cli(*line, "--prior", "p.json", "--layout", "text_first")
    assert (refused.code, "use --layout menu_first" in refused.err) == (2, True)
    assert cli(*line, "--prior", "p.json", "--layout", "menu_first").out == saved.out


@pytest.mark.filterwarnings("ignore:Label mass is low")
def test_a_prior_follows_a_local_models_weights_and_not_its_folder(tmp_path):
    first, copied, path = tmp_path / "first", tmp_path / "copied", tmp_path / "prior.json"
    lettered.save(first)
    save_prior(first, path)
    shutil.copytree(first, copied)
    assert ao.Decider(copied, "cyclic", prior=path).choose("Which?", ["x", "y"]).choice
    lettered.save(first, num_hidden_layers=1)
    with pytest.raises(ao.DataError, match="another model"):
        ao.Decider(first, "cyclic", prior=path)


@pytest.mark.parametrize(
    "field",
    [
        "{refrence}",
        "{{ context }}",
        "{ context }",
        "{row.context}",
        "{docs[0]}",
        "{0}",
        "{right answer}",
        "{état}",
        "{上下文}",
    ],
)
def test_a_placeholder_that_would_be_sent_as_it_is_is_refused(field):
    with pytest.raises(ao.DataError, match="unknown field") as refused:
        ao.Decider("./absent", prompt=f"{field}\n{{state}}\n{{question}}\n{{options}}")
    assert field in str(refused.value)


@pytest.mark.parametrize(
    "text", ['{"answer": "A"}', "{answer: A}", "{A, B}", "{}", "{{name}}", "<your letter>"]
)
@pytest.mark.filterwarnings("ignore:.*is read by the answers")
def test_braces_that_are_no_placeholder_are_text(text):
    decider = ao.Decider(ao.chat_model(lambda messages: "A"), "raw", prompt="{question}\n{options}\n" + text)
    assert decider.choose("Which?", ["x", "y"]).choice == "x"
