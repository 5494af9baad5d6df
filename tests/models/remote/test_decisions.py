"""OpenAI's Decisions route as a model, against a stand-in that is built from the SDK's types."""

import json
import pickle

import httpx
import pytest

import anyorder as ao
from anyorder.models.remote import endpoints
from anyorder.models.request import Question, Request
from anyorder.models.spec import ModelSpec
from tests.support import vendors
from tests.support.data import row, rows
from tests.support.serving import served

TEAMS = ["billing", "delivery", "repairs"]


@pytest.fixture
def server(start, empty_cache):
    return start(vendors.Decisions())


def asked(server):
    """The questions of each request but the probe."""
    return [body["questions"] for _, body, _ in server.requests if "river" not in body["input"]]


def choice(names, state="Late", **more):
    return Request((), question=Question(state, {"type": "choice", "criteria": dict.fromkeys(names), **more}))


def test_probabilities_are_matched_by_value_whatever_their_order(server):
    answer = ao.Decider(server.load(), "raw").choose("Which team?", TEAMS[::-1], state="Late")
    assert list(answer.probabilities.values()) == pytest.approx(server.probabilities("Late", TEAMS[::-1]))
    [[question]] = asked(server)
    assert (question["instructions"], question["choices"][0]) == ("Which team?", {"value": "repairs"})


def test_a_rounds_orders_share_one_request_and_the_answer_is_order_proof(server):
    question = row(["late", "lost", "late", "true"], state="Parcel", ids=["A", "B", "C", "D"])
    first, *others = ao.Decider(server.load(), "cyclic").decide(ao.all_rotations(question))
    [questions] = asked(server)
    assert [sorted(each["value"].strip() for each in q["choices"]) for q in questions] == [
        ["late", "late", "lost", "true"]
    ] * 4
    assert all(other.probabilities == pytest.approx(first.probabilities) for other in others)


def test_evaluate_finds_the_planted_bias_and_removes_it(cli, server, questions):
    done = cli("evaluate", questions, *server.flags, "--methods", "raw,fast", "--fresh", 0, "--json")
    found = json.loads(done.out)
    assert (found["methods"]["raw"]["flip_rate"] > 0.3, found["methods"]["fast"]["flip_rate"]) == (True, 0)
    assert found["usage"]["input_tokens"] == server.tokens[0]


def test_a_refusal_fails_its_own_question_and_is_not_cached(server):
    def run():
        replies = server.load(cache=True).send([choice(TEAMS, instructions="declined"), choice(TEAMS)])
        return [reply.failure for reply in replies]

    assert (run(), run()) == (["refused", None], ["refused", None])
    assert [len(questions) for questions in asked(server)] == [2, 1]


def listing(*pairs):
    return {"probabilities": [{"value": value, "probability": p} for value, p in pairs]}


@pytest.mark.parametrize(
    "planted",
    [
        listing((True, 0.9), ("no", 0.1)),
        listing(("true", 0.5), (True, 0.4), ("no", 0.1)),
        listing(("true", 0.9), ("true", 0.1)),
        listing(("true", 2), ("no", -1)),
        listing(("true", 0.9), ("no", 0.9)),
        listing(("true", float("nan")), ("no", 0.1)),
        listing(("true", True), ("no", False)),
        listing(("true", 1)),
        {"choice": "never offered"},
        {"choice": True},
        {"type": "ranking"},
        {"type": "predicate", "probability": 0.9, "probabilities": None},
    ],
    ids=str,
)
def test_an_answer_that_cannot_be_right_is_a_failure_and_spares_the_others(server, planted):
    model = server.load()
    server.edit = lambda body, reply: (
        reply | {"answers": [reply["answers"][0] | planted, reply["answers"][1]]}
    )
    bad, good = model.send([choice(["true", "no"]), choice(["no", "true"])])
    assert (bad.failure, bad.probabilities, good.failure) == ("error", (), None)
    assert "for the options ['true', 'no']" in bad.detail


@pytest.mark.parametrize("spoil", [lambda answers: answers[1:], lambda answers: answers[::-1]])
def test_answers_that_do_not_line_up_with_the_questions_are_not_read(server, spoil):
    model = server.load()
    server.edit = lambda body, reply: reply | {"answers": spoil(reply["answers"])}
    assert [reply.failure for reply in model.send([choice(TEAMS), choice(TEAMS[::-1])])] == ["error"] * 2


def test_a_reply_needs_no_usage_confidence_or_names(server):
    def bare(body, reply):
        kept = ("type", "choice", "probabilities")
        return {
            "answers": [{name: each[name] for name in kept} | {"name": None} for each in reply["answers"]]
        }

    model, server.edit = server.load(), bare
    assert model.send([choice(TEAMS)])[0].probabilities == pytest.approx(server.probabilities("Late", TEAMS))


def test_zeros_from_two_decimals_are_bounded(server):
    server.decimals = 2
    with pytest.warns(ao.AnyOrderWarning, match="upper bound"):
        answer = ao.Decider(server.load(), "raw").choose("Which?", map(str, range(255)))
    assert min(answer.probabilities.values()) > 0


def test_a_request_holds_at_most_400_questions(server):
    replies = server.load().send([choice(["a", str(k)]) for k in range(401)])
    assert (sorted(map(len, asked(server))), {reply.failure for reply in replies}) == ([1, 400], {None})


def test_a_request_that_is_too_long_is_split(server):
    model, too_long = server.load(), vendors.openai_error("Too long.", code="context_length_exceeded")
    server.edit = lambda body, reply: too_long if len(body["questions"]) > 2 else reply
    assert {reply.failure for reply in model.send([choice(["a", str(k)]) for k in range(7)])} == {None}


def test_a_menu_outside_2_to_255_choices_is_never_sent(server):
    model = server.load()
    for count in (1, 256):
        with pytest.raises(ao.DataError):
            ao.Decider(model, "raw").choose("Which?", map(str, range(count)))
    assert asked(server) == []


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
@pytest.mark.parametrize("count", [2, 27, 53, 255])
def test_every_question_about_a_large_menu_is_within_its_caps(server, count):
    menu = [f"team {k}" for k in range(count)]
    decider = ao.Decider(server.load(), "fast")
    assert len({decider.choose("Which?", each, state="Late").choice for each in (menu, menu[::-1])}) == 1


def test_serve_puts_each_kind_of_question_to_it(server):
    questions = {
        "team": {"type": "choice", "criteria": {"post": "Delivery", "pay": None}},
        "heat": {"type": "score", "criteria": ["calm", "cross"]},
        "late": {"type": "noul", "instructions": "Is it late?"},
    }
    with served(server.load(), "fast") as address:
        body = {"model": "m", "state": {"text": "Late"}, "questions": questions}
        reply = httpx.post(f"{address}/v1/systemone", json=body, trust_env=False)
    assert (reply.status_code, list(reply.json()["answers"])) == (200, list(questions))
    assert {"value": "Delivery"} in asked(server)[0][0]["choices"]


def test_it_reads_what_our_own_server_answers_on_that_route(stand_in):
    behind = ao.load_model("openai:m", base_url=stand_in.url, cache=False)
    with served(behind, "fast") as address:
        decisions, system_one = (
            ao.Decider(ao.load_model(f"{kind}:m", base_url=address, cache=False), "raw").decide(rows(2))
            for kind in ("decisions", "systemone")
        )
    assert [each.probabilities for each in decisions] == [pytest.approx(e.probabilities) for e in system_one]


def test_nothing_is_paid_for_twice_and_a_copy_answers_alike(server):
    model = server.load(cache=True)
    first, paid = ao.Decider(model, "fast").decide(rows(3)), len(asked(server))
    assert ao.Decider(pickle.loads(pickle.dumps(model)), "fast").decide(rows(3)) == first
    assert len(asked(server)) == paid > 0


def test_it_is_refused_where_a_model_must_write(server):
    with pytest.raises(ao.ModelError, match="only picks among options"):
        ao.measure_positions(server.load())


def test_openais_key_goes_to_openai_alone(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted-secret")
    endpoint = endpoints.resolve(ModelSpec("decisions:m"))  # no request is made
    assert (endpoint.url, endpoint.key) == ("https://api.openai.com/v1", "sk-planted-secret")
    server.load(base_url=f"{server.url}/v1/decisions")
    assert server.requests[-1][2]["authorization"] is None
