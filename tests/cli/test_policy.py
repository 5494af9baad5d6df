"""A policy is data: what it holds, what it never holds, and what it does with another model or an edit."""

import json
import pickle
import re
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.models.model import Model
from anyorder.models.protocol import Capabilities
from anyorder.models.reply import Reply
from tests.support import jsonl
from tests.support.backends import StubBackend
from tests.support.data import Planted, rows
from tests.support.policies import MENU, QUESTION, WRITER, ask_served, write_tickets

pytestmark = pytest.mark.usefixtures("blank_charts", "empty_cache")
POLICY = Path("out/policy.json")
STORED = Path(__file__).parents[1] / "stored" / "policy" / "policy.json"
KEY = "sk-" + "Zq7" * 8


@pytest.fixture
def measure(cli):
    def run(*flags):
        write_tickets(3)
        sheet = ["tickets.jsonl", "--labels", "menu.json", "--question", QUESTION]
        return cli("evaluate", *sheet, "--shuffles", 1, "--fresh", 0, "--out", "out", *flags)

    return run


@pytest.fixture
def served(measure, stand_in):
    """Measures the stand-in, and returns the flags that reach it."""

    def run(*flags):
        done = measure("--model", "openai:m", "--base-url", stand_in.url, "--methods", "sorted", *flags)
        assert done.code == 0, done.err
        return ["--policy", POLICY, "--base-url", stand_in.url]

    return run


def saved():
    return json.loads(POLICY.read_text())


def edit(change):
    policy = saved()
    change(policy)
    POLICY.write_text(json.dumps(policy))


def save_planted(methods, count=30, reader=None, **options):
    reader = reader or Planted(slope=1, skill=3)
    ao.evaluate(rows(count), reader, methods, shuffles=1, fresh=0, **options).save("out")
    return saved()


@pytest.mark.parametrize(
    ("methods", "count", "held", "advised", "measured"),
    [
        (["raw", "fast"], 40, "fast", True, True),
        (["ijev"], 5, "ijev", False, True),
        (["raw", "fast"], 5, "raw", False, True),
        (["sorted", "fast"], 5, "raw", False, False),
    ],
)
def test_it_holds_the_advised_method_or_the_one_named_or_a_plain_read(
    cli, methods, count, held, advised, measured
):
    policy = save_planted(methods, count)
    assert (policy["kind"], policy["task"], policy["rules"]["method"]) == ("policy", "evaluate", held)
    evidence = policy["evidence"]
    assert (evidence["advised"], evidence["measured"], evidence["questions"]) == (advised, measured, count)


def test_a_policy_of_pride_corrects_one_read_by_the_measured_prior(cli):
    reader, batch = Planted(slope=1.5), rows(60)
    ao.evaluate(batch, reader, ["pride"], shuffles=1, fresh=0).save("out")
    router = ao.Decider.load(POLICY, reader)
    alone = [router.decide([row])[0] for row in batch]
    unbiased = ao.Decider(Planted(), "raw").decide(batch)
    assert [(each.choice, each.reads) for each in alone] == [(each.choice, 1) for each in unbiased]
    assert [each.confidence for each in alone] == pytest.approx(
        [line["policy"]["confidence"] for line in jsonl.read("out/rows.jsonl")]
    )
    with pytest.warns(ao.AnyOrderWarning, match="measured none like them"):
        router.decide(rows(1, n=3))


def test_the_last_line_is_a_command_that_works(cli, measure):
    Path("my model.py").write_text(WRITER)
    last = measure("--model", "my model.py:model", "--methods", "fast").out.splitlines()[-1]
    assert last.endswith("`anyorder decide FILE --policy out/policy.json --model 'my model.py:model'`")
    assert cli("decide", "tickets.jsonl", "--policy", POLICY, "--model", "my model.py:model").code == 0
    assert "--policy policy.json" in Path("out/report.html").read_text()
    done = measure("--model", "my model.py:model", "--methods", "fast", "--json")
    assert (json.loads(done.out)["kind"], last in done.err) == ("evaluation", True)


def test_it_holds_no_key_no_address_and_no_row(cli, served, stand_in, monkeypatch):
    monkeypatch.setenv("MY_VARIABLE", KEY)
    body = {"top_p": 0.5, "tenant": "plain words", "api_base": "elsewhere", "stop": [KEY]}
    flags = served("--api-key-env", "MY_VARIABLE", "--extra-body", json.dumps(body), "--max-tokens", 99)
    for private in (KEY, "MY_VARIABLE", "127.0.0.1", "plain words", "elsewhere", "Ticket"):
        assert private not in POLICY.read_text()
    assert saved()["model"]["settings"] == {"max_tokens": 99, "extra_body": {"top_p": 0.5}}

    del body["top_p"]
    stand_in.requests.clear()
    refused = cli("decide", "--state", "Hi", *flags)
    assert (refused.code, "'tenant'" in refused.err, stand_in.requests) == (2, True, [])
    assert cli("decide", "--state", "Hi", *flags, "--extra-body", json.dumps(body)).code == 0
    assert {(sent["top_p"], headers["Authorization"]) for _, sent, headers in stand_in.requests if sent} == {
        (0.5, None)
    }


def test_a_prompt_with_a_key_gives_no_policy(measure):
    Path("writer.py").write_text(WRITER)
    Path("prompt.txt").write_text(f"Use {KEY}\n{{question}} {{state}}\n{{options}}")
    done = measure("--model", "writer.py:model", "--methods", "raw", "--prompt", "prompt.txt")
    assert (done.code, POLICY.exists(), "There is no policy" in done.out) == (0, False, True)


def test_an_address_must_come_from_the_user(cli, served, stand_in, monkeypatch):
    served()
    monkeypatch.setattr("anyorder.models.loading.load", lambda spec: pytest.fail("it was loaded"))
    for named in ([], ["--model", "openai:m"]):
        done = cli("decide", "--state", "Hi", "--policy", POLICY, *named)
        assert (done.code, "measured with --base-url" in done.err) == (2, True)


def test_the_policy_chooses_its_model_where_the_user_has_given_the_address(served, stand_in, monkeypatch):
    served()
    monkeypatch.setenv("OPENAI_BASE_URL", stand_in.url)
    assert ao.Decider.load(POLICY).choose(state="Hi").choice in MENU


@pytest.mark.filterwarnings("ignore:.*was edited")
@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"name": "marks.py:model"}, "may not run code"),
        ({"name": "some/folder", "needs": ["trust_remote_code"]}, "trust_remote_code"),
        ({"name": "some/folder", "settings": {"trust_remote_code": True}}, "unknown field"),
        ({"name": "openai:m", "settings": {"base_url": "elsewhere"}}, "unknown field"),
        ({"name": "openai:m", "settings": {"extra_body": {"api_base": "elsewhere"}}}, "which no policy may"),
    ],
)
def test_loading_runs_no_code_and_takes_no_address(cli, monkeypatch, model, message):
    save_planted(["raw"], 3)
    Path("marks.py").write_text("open('ran', 'w').close()\nmodel = str")
    edit(lambda policy: policy.update(model=model))
    monkeypatch.setattr("anyorder.models.loading.load", lambda spec: pytest.fail("it was loaded"))
    with pytest.raises(ao.DataError, match=message):
        ao.Decider.load(POLICY)
    assert not Path("ran").exists()


def test_a_mailed_policy_does_not_choose_where_a_named_key_goes(cli, served, monkeypatch):
    served()
    edit(lambda policy: policy.update(model={"name": "systemone:m"}))
    monkeypatch.setenv("MY_VARIABLE", KEY)
    monkeypatch.setattr("anyorder.models.loading.load", lambda *_, **__: pytest.fail("it was loaded"))
    done = cli("decide", "--state", "Hi", "--policy", POLICY, "--api-key-env", "MY_VARIABLE")
    assert (done.code, "name the model yourself" in done.err) == (2, True)


def test_another_revision_is_refused_unless_the_user_names_the_model(cli, served, stand_in):
    decide = ["decide", "--state", "Hi", *served()]
    assert cli(*decide).code == 0
    stand_in.revision = "m-2"
    refused, named = cli(*decide), cli(*decide, "--model", "openai:m")
    assert (refused.code, "revision m-2" in refused.err, refused.out) == (2, True, "")
    assert (named.code, "evidence does not hold" in named.err) == (0, True)


@pytest.mark.parametrize("other", ["openai:n", "openai:m --temperature 1", "openai:m --generated-labels"])
def test_a_threshold_never_passes_to_another_model(cli, served, other):
    done = cli("decide", "--state", "Hi", *served("--abstain-below", 0.3), "--model", *other.split())
    assert (done.code, "threshold cannot pass" in done.err) == (2, True)


@pytest.mark.filterwarnings("ignore:.*was edited")
@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ({"prior": {"menus": [], "places": [[0.25] * 4]}, "average": "arithmetic"}, "prior"),
        ({"pride_prior": [{"fixed": [], "prior": [0.25] * 4}]}, "prior"),
        ({"temperature": 2}, "calibration"),
        ({"stop_at": 0}, "certificate"),
    ],
)
def test_nothing_that_was_fitted_passes_to_another_function(cli, rule, name):
    save_planted(["fast"], 3, Planted(slope=1))
    edit(lambda policy: policy["rules"].update(rule))
    assert ao.Decider.load(POLICY, Planted(slope=1)).decide(rows(1))[0].choice
    with pytest.raises(ao.ModelError, match=f"differs in slope.*{name}.* cannot pass"):
        ao.Decider.load(POLICY, Planted(slope=2))


def test_a_function_stays_the_same_when_it_counts_its_calls_or_moves(cli, measure):
    source = WRITER.replace("    return", "    calls.append(1)\n    return") + "calls = []\n"
    Path("writer.py").write_text(source)
    measure("--model", "writer.py:model", "--methods", "fast", "--abstain-below", 0.3)
    decide = ["decide", "--state", "Hi", "--policy", POLICY, "--model", "moved.py:model"]
    Path("moved.py").write_text("# Deployed.\n" + source)
    assert cli(*decide).code == 0
    Path("moved.py").write_text(source.replace('"ABC"', '"CBA"'))
    assert "differs in its code" in cli(*decide).err


def test_a_threshold_does_not_pass_to_a_model_that_changes_while_in_use(served, stand_in):
    served("--abstain-below", 0.3)
    router = ao.Decider.load(POLICY, ao.load_model("openai:m", base_url=stand_in.url))
    pickled = pickle.dumps(router)
    assert pickle.loads(pickled).choose(state="Hi") == router.choose(state="Hi")
    stand_in.revision = "m-2"
    with pytest.raises(ao.ModelError, match="changed while it was in use"):
        router.choose(state="Hello")
    for use in (lambda: router.choose(state="Hello"), lambda: pickle.loads(pickled)):
        with pytest.raises(ao.ModelError, match="threshold cannot pass"):
            use()


def without_logprobs(body, reply):
    return reply | {"choices": [each | {"logprobs": None} for each in reply["choices"]]}


def test_a_threshold_on_probabilities_does_not_pass_to_votes(cli, served, stand_in):
    flags = served("--abstain-below", 0.3)
    stand_in.edit = without_logprobs
    done = cli("decide", "--state", "Hi", *flags, "--no-cache")
    assert (done.code, "no probabilities. The policy's threshold cannot pass" in done.err) == (2, True)


def test_a_model_that_was_measured_by_votes_still_votes_once_it_gives_probabilities(cli, served, stand_in):
    whole, stand_in.edit = stand_in.edit, without_logprobs
    flags = served("--abstain-below", 0.3)
    stand_in.edit = whole
    assert json.loads(cli("decide", "--state", "Hi", *flags, "--no-cache").out)["votes"]


class Chatty(StubBackend):
    """It begins with a label only where the text is curt."""

    capabilities = Capabilities(logprobs=True)

    def reply(self, request):
        if not request.labels:
            return Reply(text="ANSWER: B")
        return Reply(logprobs=(-1.0 if "curt" in request.user else -30.0,) * len(request.labels))


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
@pytest.mark.parametrize(("measured", "asked"), [("curt", "long"), ("long", "curt")])
def test_a_model_is_read_as_it_was_measured_whichever_row_comes_first(cli, measured, asked):
    model, texts = Model(Chatty("chatty")), [{"text": f"{measured} {k}"} for k in range(3)]
    ao.evaluate(texts, model, ["sorted"], labels=["x", "y"], shuffles=1, fresh=0).save("out")
    router = ao.Decider.load(POLICY, model, skip_bad=True)
    router.choose(state=asked)
    assert bool(router.choose(state=measured).votes) == (measured == "long")


def test_another_question_is_warned_of_and_with_a_threshold_refused(cli, served, stand_in, monkeypatch):
    served()
    model = ao.load_model("openai:m", base_url=stand_in.url)
    with pytest.warns(ao.AnyOrderWarning, match="another menu"):
        assert ao.Decider.load(POLICY, model).choose(options=["x", "y"], state="Hi").choice
    flags = served("--abstain-below", 0.3)
    with pytest.raises(ao.DataError, match=r"another question.*threshold does not hold"):
        ao.Decider.load(POLICY, model).choose("Is it urgent?", state="Hi")
    body = {
        "model": "m",
        "state": "Hi",
        "questions": {"q": {"type": "choice", "criteria": {"x": None, "y": None}}},
    }
    reply = ask_served(cli, monkeypatch, flags, lambda client: client.post("/v1/systemone", json=body))
    assert (reply.status_code, "another menu" in reply.text) == (400, True)


def test_a_patterns_flags_are_kept(cli):
    model = ao.chat_model(lambda messages: "PICK: B")
    with pytest.warns(ao.AnyOrderWarning, match="Each is a vote"):
        save_planted(["raw"], 3, model, answer_pattern=re.compile("pick: (.)", re.IGNORECASE))
    with pytest.warns(ao.AnyOrderWarning, match="Each is a vote"):
        assert ao.Decider.load(POLICY, model).choose("Which?", ["x", "y"]).choice == "y"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p["rules"].update(multiple_of=2), "unknown field 'rules.multiple_of'.*\nFix: upgrade"),
        (lambda p: p["rules"]["menu"]["options"][1].update(weight=2), r"options\[1\].weight"),
        (lambda p: p.update(format=2), "upgrade"),
        (lambda p: p.update(task="judge"), "a policy of 'judge'"),
        (lambda p: p.update(kind="evaluation"), "not a saved policy"),
        (lambda p: p["rules"].pop("method"), "'rules.method' is missing"),
        (lambda p: p["rules"].update(method="fats"), "Did you mean 'fast'"),
        (lambda p: p["rules"].update(abstain_below="0.5"), "should be a number"),
        (lambda p: p["rules"].update(abstain_below=float("nan")), "should be a number"),
        (lambda p: p["rules"].update(abstain_below=50), "from 0 to 1"),
        (lambda p: p["rules"].update(detect=0), "true or false"),
        (lambda p: p["rules"].update(prior="prior.json"), "should be an object"),
        (lambda p: p["rules"].update(prior={"menus": [], "places": [[2, 3]]}), "prior is corrupt"),
        (lambda p: p["rules"].update(pride_prior=[{"fixed": [], "prior": [1, 0]}]), "prior is corrupt"),
        (lambda p: p["rules"]["prompt"].update(user="Mine: {options}"), "not that of the layout"),
        (lambda p: p["rules"].update(layout="custom", prompt=None), "Unknown layout"),
        (lambda p: p["rules"].update(answer_pattern="("), "not a regular expression"),
        (lambda p: p["rules"]["menu"]["options"][0].update(id="pay"), "Two options have the id"),
        (lambda p: p["model"].update(name=" "), "blank name"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*was edited")
def test_a_damaged_or_later_policy_gets_one_error_that_names_it(tmp_path, change, message):
    policy = json.loads(STORED.read_text("utf-8"))
    change(policy)
    (tmp_path / "mailed.json").write_text(json.dumps(policy))
    with pytest.raises(ao.DataError, match=message) as error:
        ao.Decider.load(tmp_path / "mailed.json", Planted())
    assert "mailed.json" in error.value.cause


def test_an_edit_is_warned_of_and_another_layout_of_the_file_is_not(cli):
    policy, reader = save_planted(["fast"], 3, Planted(), abstain_below=1.0), Planted()
    text = json.dumps(policy, indent=4, sort_keys=True).replace('"abstain_below": 1.0', '"abstain_below": 1')
    POLICY.write_text(text.replace("\n", "\r\n"), "utf-16")
    assert ao.Decider.load(POLICY, reader).decide(rows(1))[0].choice is None
    POLICY.write_text(text.replace('"abstain_below": 1', '"abstain_below": 0'))
    with pytest.warns(ao.AnyOrderWarning, match="was edited after it was measured"):
        assert ao.Decider.load(POLICY, reader).decide(rows(1))[0].choice


def test_no_stale_policy_stays_and_none_is_lost(measure):
    Path("writer.py").write_text(WRITER)
    flags = ["--model", "writer.py:model", "--methods", "fast"]
    measure(*flags)
    measure(*flags)
    assert not Path("out/earlier").exists()
    edit(lambda policy: policy["rules"].update(abstain_below=0.9))
    edited = POLICY.read_text()
    measure(*flags)
    assert (Path("out/earlier/1/policy.json").read_text(), "abstain_below" in saved()["rules"]) == (
        edited,
        False,
    )
    stopped = measure(*flags, "--no-cache", "--max-calls", 20)
    assert (stopped.code, json.loads(Path("out/evaluation.json").read_text())["complete"]) == (2, False)
    assert (POLICY.exists(), "--policy" in stopped.out, Path("out/earlier/2/policy.json").exists()) == (
        False,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method fast", "sets what --method would"),
        ("--abstain-below 0.5", "sets what --abstain-below would"),
        ("--rounds 20", "sets what --rounds would"),
        ("--seed=0", "sets what --seed would"),
        ("--prior none", "sets what --prior would"),
        ("-o out/policy.json", "out/policy.json"),
    ],
)
def test_flags_that_would_undo_a_policy_are_refused(cli, flags, message):
    save_planted(["raw"], 3)
    jsonl.write("new.jsonl", [{"question": "Which?", "choices": ["x", "y"]}])
    done = cli("decide", "new.jsonl", "--policy", POLICY, "--model", "no.py:model", *flags.split())
    assert (done.code, message in done.err) == (2, True)


def test_augment_refuses_the_default_layout_beside_a_policy(cli, questions):
    done = cli("augment", questions, "--format", "messages", "--policy", STORED, "--layout", "text_first")
    assert (done.code, "drop --layout" in done.err) == (2, True)


def test_the_default_dtype_replaces_the_policys_where_it_is_typed(cli, measure):
    from tests.support import lettered  # which imports torch

    lettered.save("model")
    assert (
        measure("--model", "model", "--methods", "sorted", "--dtype", "float16", "--device", "cpu").code == 0
    )
    decide = ["decide", "tickets.jsonl", "--policy", POLICY, "--model", "model", "--device", "cpu"]
    assert "its --dtype is" not in cli(*decide).err
    assert "its --dtype is 'auto', and not 'float16'" in cli(*decide, "--dtype", "auto").err


def test_a_dry_run_counts_the_menu_that_the_policy_shows(cli, served):
    flags = [*served(), "--dry-run", "--state", "Where is it?"]
    by_policy, by_names = (cli("decide", *flags, *more).out for more in ([], ["--options", *MENU]))
    assert "Prompt tokens" in by_policy
    assert by_names == by_policy
