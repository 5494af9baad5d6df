"""Every route gives the answers that `evaluate` measured, in any order of the options."""

import json
from pathlib import Path

import openai
import pytest

import anyorder as ao
from anyorder.models.model import Model
from anyorder.models.protocol import Capabilities
from anyorder.models.reply import Reply
from tests.support import jsonl
from tests.support.backends import StubBackend
from tests.support.policies import MENU, QUESTION, WRITER, ask_served, write_tickets

pytestmark = [
    pytest.mark.usefixtures("blank_charts", "empty_cache"),
    pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning"),
]
POLICY = "out/policy.json"
LARGE = {f"c{k}": f"class {k * 7 % 27}" for k in range(27)}


def system_one(client, state, question, options):
    """The choice and the probabilities. With no `options`, the menu goes by its names alone."""
    asked = {"type": "choice", "instructions": question, "criteria": options}
    reply = client.post("/v1/systemone", json={"model": "any", "state": state, "questions": {"q": asked}})
    answer = reply.json()["answers"]["q"]
    assert answer.get("abstained", False) == (answer["choice"] == "")
    return answer["choice"] or None, answer["probabilities"]


def decisions(client, state, question, options):
    choices = [{"value": name, **({"description": said} if said else {})} for name, said in options.items()]
    if not isinstance(state, str):
        state = [{"role": "user", "content": [{"type": "input_json", "data": state}]}]
    sdk = openai.OpenAI(base_url=str(client.base_url.join("v1")), api_key="any", http_client=client)
    asked = {"type": "choice", "instructions": question, "choices": choices}
    [answer] = sdk.decisions.create(model="any", input=state, questions=[asked]).to_dict()["answers"]
    assert answer.get("abstained", False) == (answer["type"] == "refusal")
    return answer.get("choice"), {each["value"]: each["probability"] for each in answer["probabilities"]}


WIRE = [system_one, decisions]


def picks(lines):
    return [(line["choice"], line["probabilities"]) for line in lines]


def evaluated(cli, file, model, flags):
    done = cli("evaluate", file, *model, "--shuffles", 1, "--fresh", 0, "--out", "out", *flags)
    assert done.code == 0, done.err
    return picks(row["policy"] for row in jsonl.read("out/rows.jsonl"))


def decided(cli, *flags):
    done = cli("decide", *flags)
    assert done.code == 0, done.err
    return picks(map(json.loads, done.out.splitlines()))


def shifted(options, by):
    """Another order for each row."""
    items = list(options.items())
    items = items[by % len(items) :] + items[: by % len(items)]
    return dict(items[::-1] if by % 2 else items)


def scoring(stand_in):
    return ["--model", "openai:m", "--base-url", stand_in.url], ao.load_model(
        "openai:m", base_url=stand_in.url
    )


def writing(_):
    Path("writer.py").write_text(WRITER)
    return ["--model", "writer.py:model"], "writer.py:model"


def system_one_server(stand_in):
    flags = ["--model", "systemone:m", "--base-url", stand_in.url]
    return flags, ao.load_model("systemone:m", base_url=stand_in.url)


@pytest.mark.parametrize(
    ("make", "flags", "menu"),
    [
        (scoring, "--methods raw,sorted", MENU),  # too few rows for advice: one read, with the menu pinned
        (scoring, "--methods fast --layout menu_first --prior batch --abstain-below 0.33", MENU),
        (scoring, "--methods ijev --rounds 2 --average arithmetic --no-detect --prompt prompt.txt", MENU),
        (scoring, "--methods fast --tolerance 0.4", MENU),  # on enough rows for a temperature too
        (scoring, "--methods fast --layout menu_first --examples solved.jsonl", MENU),
        (scoring, "--methods pride", MENU),
        (writing, "--methods fast", MENU),
        (writing, "--methods fast", LARGE),
        (writing, "--methods fast --examples solved.jsonl", LARGE),
        (system_one_server, "--methods fast", MENU),
    ],
)
def test_every_route_gives_the_measured_answers(cli, monkeypatch, stand_in, make, flags, menu):
    texts, (named, model) = write_tickets(20 if "--tolerance" in flags else 10, menu), make(stand_in)
    Path("prompt.txt").write_text("[system]\nRoute it.\n[user]\n{question} {{x}}\n{options}\n> {state}")
    if menu is LARGE:
        Path("writer.py").write_text(WRITER.replace('"ABC"', '"123"'))
    jsonl.write("solved.jsonl", [{"text": f"solved {name}", "label": name} for name in list(menu)[:3]])
    sheet = ["--labels", "menu.json", "--question", QUESTION]
    measured = evaluated(cli, "tickets.jsonl", named, [*sheet, *flags.split()])
    assert len({choice for choice, _ in measured}) > 1
    assert any(choice is None for choice, _ in measured) == ("--abstain-below" in flags)
    fitted = {"stop_at", "temperature"} <= json.loads(Path(POLICY).read_text())["rules"].keys()
    assert fitted == ("--tolerance" in flags)
    Path("prompt.txt").unlink()
    Path("solved.jsonl").unlink()
    rows = ao.load_decisions("tickets.jsonl", labels=menu, question=QUESTION)

    router = ao.Decider.load(POLICY, model)
    assert picks(router.choose(state=row.state).to_dict() for row in rows) == measured
    given = [router.choose(QUESTION, shifted(menu, k), state=row.state) for k, row in enumerate(rows)]
    assert picks(each.to_dict() for each in given) == measured

    flags = ["--policy", POLICY, *named]
    assert decided(cli, "tickets.jsonl", *flags) == measured
    Path("menu.json").write_text(json.dumps(shifted(menu, 1)))
    assert decided(cli, "tickets.jsonl", *sheet, *flags) == measured
    assert decided(cli, "--state", texts[0], *flags) == measured[:1]

    def ask(client):
        return [
            [route(client, text, QUESTION, shifted(options, k)) for k, text in enumerate(texts)]
            for route in WIRE
            for options in (menu, dict.fromkeys(menu))
        ]

    assert ask_served(cli, monkeypatch, flags, ask) == [measured] * 2 * len(WIRE)


def test_rows_with_their_own_options_are_answered_as_measured(cli, monkeypatch, stand_in):
    lists = [["red", "green", "Both A and B", f"blue {k}"] for k in range(3)] + [["x", "y", "None of these"]]
    jsonl.write("quiz.jsonl", [{"question": f"Q{k}?", "choices": each} for k, each in enumerate(lists)])
    named, model = scoring(stand_in)
    measured = evaluated(cli, "quiz.jsonl", named, ["--methods", "fast"])
    rows = ao.load_decisions("quiz.jsonl")
    assert "Q0" not in Path(POLICY).read_text()
    assert "green" not in Path(POLICY).read_text()
    moved = ao.randomise_option_order(rows, seed=1)
    assert picks(each.to_dict() for each in ao.Decider.load(POLICY, model).decide(moved)) == measured
    assert decided(cli, "quiz.jsonl", "--policy", POLICY, *named) == measured

    def ask(client):
        menus = [{each.id: each.description for each in row.criterion.options} for row in moved]
        asked = list(zip(moved, menus, strict=True))
        return [[route(client, "", row.criterion.question, menu) for row, menu in asked] for route in WIRE]

    assert ask_served(cli, monkeypatch, ["--policy", POLICY, *named], ask) == [measured] * len(WIRE)


@pytest.mark.parametrize(
    ("name", "field", "header"),
    [
        ("t.csv", "body", "text,body,label"),  # `text` has the usual name
        ("t.csv", "Words", "Number,Words,label"),  # no column has one
        ("t.csv", "text", "subject,text,label"),  # unless the state is named, the subject is shown too
        ("t.jsonl", "mail.body", ""),
    ],
)
def test_a_file_is_read_by_the_fields_that_were_measured(cli, stand_in, name, field, header):
    Path("t.csv").write_text(header + "".join(f"\nRe {k},Words {k},{'xy'[k % 2]}s" for k in range(4)))
    mails = [{"text": "Re", "mail": {"body": f"Words {k}"}, "label": "xy"[k % 2] + "s"} for k in range(4)]
    jsonl.write("t.jsonl", mails)
    named = scoring(stand_in)[0]
    measured = evaluated(cli, name, named, ["--field", f"state={field}", "--methods", "fast"])
    flags = ["--policy", POLICY, *named]
    assert decided(cli, name, *flags) == measured
    jsonl.write("other.jsonl", [{"utterance": "Words 0"}])
    assert decided(cli, "other.jsonl", *flags) == measured[:1]
    jsonl.write("other.jsonl", [{field: "Not this", "mine": "Words 1"}])
    assert decided(cli, "other.jsonl", "--field", "state=mine", *flags) == measured[1:2]


@pytest.mark.parametrize(
    ("make", "menu"),
    [
        (scoring, MENU),
        (system_one_server, MENU),
        (scoring, {"A": "tin", "B": "oak", "C": "Both A and B", "D": "glass"}),
    ],
)
def test_without_a_policy_the_defaults_are_the_same_everywhere(cli, monkeypatch, stand_in, make, menu):
    texts, (named, model) = write_tickets(4, menu), make(stand_in)
    sheet = ["--labels", "menu.json"]
    measured = evaluated(cli, "tickets.jsonl", named, [*sheet, "--methods", "fast"])
    chosen = [ao.Decider(model).choose(options=shifted(menu, 1), state=text) for text in texts[:-1]]
    assert picks(each.to_dict() for each in chosen) == measured[:-1]  # the last is an object
    assert decided(cli, "tickets.jsonl", *sheet, *named) == measured
    assert decided(cli, "--labels", "menu.json", "--state", texts[0], *named) == measured[:1]

    def ask(client):
        question = "Which label fits the text best?"
        return [
            [system_one(client, text, None, menu) for text in texts],
            *([route(client, text, question, shifted(menu, 1)) for text in texts] for route in WIRE),
        ]

    assert ask_served(cli, monkeypatch, named, ask) == [measured] * (1 + len(WIRE))


@pytest.mark.parametrize("make", [scoring, system_one_server])
def test_without_a_policy_a_question_with_no_state_keeps_its_own_list(cli, monkeypatch, stand_in, make):
    options = {"A": "tin", "B": "oak", "C": "None of the above", "D": "glass", "E": "clay"}
    jsonl.write("quiz.jsonl", [{"question": f"Q{k}?", "choices": options} for k in range(2)])
    named, model = make(stand_in)
    measured = evaluated(cli, "quiz.jsonl", named, ["--methods", "fast"])
    assert picks([ao.Decider(model).choose("Q0?", options).to_dict()]) == measured[:1]

    def ask(client):
        return [route(client, "", f"Q{k}?", options) for route in WIRE for k in range(2)]

    assert ask_served(cli, monkeypatch, named, ask) == measured * len(WIRE)


def test_without_a_policy_a_decision_model_gets_a_scale_as_from_a_decider(cli, monkeypatch, stand_in):
    levels, (named, model) = ["calm", "cross", "furious"], system_one_server(stand_in)
    questions = {"q": {"type": "score", "instructions": "How upset?", "criteria": levels}}

    def ask(client):
        reply = client.post("/v1/systemone", json={"model": "m", "state": "Late", "questions": questions})
        return reply.json()["answers"]["q"]["score"]

    expected = ao.Decider(model).choose("How upset?", levels, state="Late", scale=True).score
    assert ask_served(cli, monkeypatch, named, ask) == expected


@pytest.mark.parametrize("make", [scoring, system_one_server])
@pytest.mark.parametrize("policy", [[], ["--policy", POLICY]])
def test_the_order_of_an_objects_keys_counts_by_no_route(cli, monkeypatch, stand_in, policy, make):
    state, named = write_tickets(3)[-1], make(stand_in)[0]
    measured = evaluated(cli, "tickets.jsonl", named, ["--labels", "menu.json", "--methods", "fast"])

    def ask(client):
        return [
            route(client, each, "", MENU) for route in WIRE for each in (state, dict(sorted(state.items())))
        ]

    assert ask_served(cli, monkeypatch, [*named, *policy], ask) == [measured[-1]] * 4


@pytest.mark.parametrize(
    ("flags", "menu", "reply"),
    [
        ("--methods raw --layout menu_first", MENU, "A"),  # one read has the text first, whatever the layout
        ("--methods cyclic --layout menu_first", MENU, "A"),
        ("--methods raw --generated-labels", MENU, "ANSWER: A"),
        ("--methods raw --answer-pattern (B)", MENU, "ANSWER: A"),
    ],
)
def test_chats_for_training_are_the_measured_prompts(cli, stand_in, flags, menu, reply):
    write_tickets(3, menu)
    sheet = ["--labels", "menu.json", "--question", QUESTION]
    evaluated(cli, "tickets.jsonl", scoring(stand_in)[0], [*sheet, *flags.split()])
    sent = [body["messages"] for body in stand_in.bodies("completions")]
    rows = ao.load_decisions("tickets.jsonl", labels=shifted(menu, 1), question=QUESTION)
    chats = [ao.to_messages(row, policy=POLICY) for row in rows]
    assert [chat[:-1] in sent for chat in chats] == [True] * 3
    assert chats[0][-1] == {"role": "assistant", "content": reply}
    done = cli("augment", "tickets.jsonl", "--orders", "given", "--format", "messages", "--policy", POLICY)
    assert [json.loads(line)["messages"] for line in done.out.splitlines()] == chats


@pytest.mark.parametrize("method", ["raw", "fast"])
def test_a_chat_of_a_large_menu_is_the_read_that_shows_it_whole(cli, method):
    prompts = []

    class Scorer(StubBackend):
        capabilities = Capabilities(logprobs=True, scores_text=True)

        def reply(self, request):
            prompts.append([request.system, request.user])
            return Reply(logprobs=(-4.0,) * len(request.labels or request.continuations))

    rows = ao.load_decisions([{"text": "Hi", "label": "class 3"}], labels=sorted(LARGE.values()))
    ao.evaluate(rows, Model(Scorer("scorer")), [method], shuffles=1, fresh=0).save("out")
    *asked, reply = (message["content"] for message in ao.to_messages(rows[0], policy=POLICY))
    assert (asked in prompts, reply.endswith('"class 3"')) == (True, True)


def test_a_threshold_leaves_scores_and_yes_or_no_alone(cli, monkeypatch, stand_in):
    write_tickets(3)
    named = scoring(stand_in)[0]
    evaluated(
        cli, "tickets.jsonl", named, ["--labels", "menu.json", "--methods", "fast", "--abstain-below", 1]
    )
    questions = {"s": {"type": "score", "criteria": ["low", "high"]}, "n": {"type": "noul"}}

    def ask(client):
        return client.post("/v1/systemone", json={"model": "m", "state": "s", "questions": questions}).json()

    answers = [
        ask_served(cli, monkeypatch, [*named, *more], ask)["answers"] for more in ([], ["--policy", POLICY])
    ]
    assert answers[0] == answers[1]
