"""Several labels and scales, by every route."""

import json
from pathlib import Path

import openai
import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.policies import ask_served

pytestmark = [
    pytest.mark.usefixtures("blank_charts", "empty_cache"),
    pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning"),
]
POLICY = "out/policy.json"
MENU = {"1": "poor", "2": "fair", "3": "good", "4": "excellent"}
TEXTS = [f"Text {k}" for k in range(6)]
WRITER = """
import hashlib, json

def model(messages):
    draw = hashlib.sha256(json.dumps(messages).encode()).digest()
    count = 1 + ("every" in messages[0]["content"])
    return "ANSWER: " + ", ".join("ABCD"[each % 4] for each in draw[:count])
"""


def yes_or_no(body, reply):
    """The stand-in's likeliest tokens are letters."""
    if "Yes or No" not in str(body):
        return reply
    return json.loads(
        json.dumps(reply).replace('"token": "A"', '"token": "Yes"').replace('"token": "B"', '"token": "No"')
    )


def named(kind, stand_in):
    stand_in.edit = yes_or_no
    if kind == "writer":
        Path("writer.py").write_text(WRITER)
        return ["--model", "writer.py:model"], "writer.py:model"
    return ["--model", f"{kind}:m", "--base-url", stand_in.url], ao.load_model(
        f"{kind}:m", base_url=stand_in.url
    )


def evaluated(cli, shape, flags, out="out"):
    cells = [f"{1 + k % 4}|{2 + k % 3}" if shape == "multiple" else 1 + k % 4 for k in range(len(TEXTS))]
    Path("rows.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, TEXTS, cells)))
    Path("menu.json").write_text(json.dumps(MENU))
    done = cli(
        "evaluate", "rows.csv", f"--{shape}", "--labels", "menu.json", "--fresh", 0, "--out", out, *flags
    )
    assert done.code == 0, done.err
    return [row["policy"] for row in jsonl.read(f"{out}/rows.jsonl")]


def without_id(lines):
    return [{key: value for key, value in line.items() if key != "id"} for line in lines]


def scores(client, levels):
    """By both of the server's routes."""
    sdk = openai.OpenAI(base_url=str(client.base_url.join("v1")), api_key="any", http_client=client)
    asked = {
        "type": "score",
        "instructions": "Which level fits best?",
        "levels": [{"label": each} for each in levels],
    }
    found = []
    for text in TEXTS:
        body = {"model": "any", "state": text, "questions": {"q": {"type": "score", "criteria": levels}}}
        found.append(client.post("/v1/systemone", json=body).json()["answers"]["q"]["score"])
        assert sdk.decisions.create(model="any", input=text, questions=[asked]).answers[0].score == found[-1]
    return found


@pytest.mark.parametrize(
    ("shape", "kind", "method"),
    [
        ("multiple", "openai", "fast"),
        ("multiple", "writer", "fast"),
        ("multiple", "writer", "raw"),
        ("multiple", "systemone", "fast"),
        ("scale", "openai", "fast"),
        ("scale", "openai", "raw"),
        ("scale", "writer", "fast"),
        ("scale", "systemone", "fast"),
    ],
)
def test_every_route_gives_the_measured_answers(cli, monkeypatch, stand_in, shape, kind, method):
    flags, model = named(kind, stand_in)
    measured = evaluated(cli, shape, [*flags, "--methods", method])
    key = "choices" if shape == "multiple" else "score"
    assert len({str(line["probabilities"]) for line in measured}) > 1
    for how in (["--policy", POLICY], [f"--{shape}", "--labels", "menu.json", "--method", method]):
        done = cli("decide", "rows.csv", *flags, *how)
        assert without_id(map(json.loads, done.out.splitlines())) == measured, done.err
    decider = ao.Decider.load(POLICY, model)
    assert without_id(decider.choose(state=text).to_dict() for text in TEXTS) == measured
    turned = [decider.choose(options=list(MENU)[::-1], state=text).to_dict()[key] for text in TEXTS]
    if shape == "multiple":
        assert [each[::-1] for each in turned] == [line[key] for line in measured]
        assert "several labels" in cli("serve", "--port", 0, "--policy", POLICY, *flags).err
        return
    assert [3 - each for each in turned] == pytest.approx([line[key] for line in measured])
    served = ask_served(
        cli, monkeypatch, ["--policy", POLICY, *flags], lambda c: scores(c, list(MENU.values()))
    )
    assert served == [line[key] for line in measured]


@pytest.mark.parametrize("kind", ["openai", "writer", "systemone"])
def test_the_server_reads_a_score_up_and_down(cli, monkeypatch, stand_in, kind):
    (flags, model), levels = named(kind, stand_in), list(MENU.values())
    up, down = ask_served(cli, monkeypatch, flags, lambda c: (scores(c, levels), scores(c, levels[::-1])))
    assert [3 - each for each in down] == pytest.approx(up, abs=1e-12)
    assert len(set(up)) > 1
    if kind != "systemone":  # which is passed the question as it came
        assert up == [
            ao.Decider(model).choose(options=levels, state=text, scale=True).score for text in TEXTS
        ]


@pytest.mark.parametrize("shape", ["multiple", "scale"])
def test_compare_and_the_bounds_of_a_dry_run_follow(cli, stand_in, shape):
    flags, _ = named("openai", stand_in)
    evaluated(cli, shape, flags)
    calls = json.loads(Path("out/evaluation.json").read_text())["reads"]
    done = cli("evaluate", "rows.csv", f"--{shape}", "--fresh", 0, *flags, "--dry-run", "--json")
    least, most = json.loads(done.out)["requests"]
    assert least <= calls <= most
    evaluated(cli, shape, named("writer", stand_in)[0], "other")
    assert json.loads(cli("compare", "out", "other", "--json").out)["cases"] == len(TEXTS)


@pytest.mark.parametrize("lacks", ["logprobs", "Yes and No"])
def test_a_server_that_gives_no_probability_of_yes_is_shown_the_list(stand_in, lacks):
    def edit(body, reply):
        if lacks == "logprobs" and "choices" in reply:
            reply["choices"][0]["logprobs"] = None
        return reply

    stand_in.edit = edit
    answer = ao.Decider(ao.load_model("openai:m", base_url=stand_in.url)).choose(
        "Which?", MENU, multiple=True
    )
    assert answer.votes is not None
    assert "D. " in stand_in.bodies("/completions")[-1]["messages"][-1]["content"]


def test_a_policy_is_for_one_shape_and_a_file_of_sets_names_the_flag(cli, stand_in):
    flags, model = named("writer", stand_in)
    evaluated(cli, "multiple", flags)
    with pytest.raises(ao.DataError, match="a scale, where several labels"):
        ao.Decider.load(POLICY, model).choose(state="a", scale=True)
    assert "add --multiple" in cli("evaluate", "rows.csv", *flags).err
    assert "add --multiple to `evaluate`" in cli("augment", "rows.csv").err


@pytest.mark.parametrize(
    ("flag", "content", "answer"),
    [
        ("--multiple", "text,tags\na,pin|new\nb,\n", "Its answer: 'pin', 'new'"),
        ("--multiple", "text,tags\nb,\na,pin|new\n", "Its answer: no label"),
        ("--scale", "text,rating\na,2\nb,1\n", "Its answer: '2'"),
    ],
)
def test_inspect_takes_the_flag_that_it_names(cli, flag, content, answer):
    Path("rows.csv").write_text(content)
    assert flag in cli("inspect", "rows.csv").err
    done = cli("inspect", "rows.csv", flag)
    assert (done.code, answer in done.out, "2 labelled" in done.out) == (0, True, True)
