import itertools
import json
import random
from statistics import fmean

import pytest
from starlette.responses import JSONResponse, Response

from tests.support import jsonl
from tests.support.provider import CHAT, MESSAGES, RESPONSES, ROUTES, Say, request_for

NAMES = ("maps", "atlas", "weather", "clock")
each_form = pytest.mark.parametrize(("route", "stream"), list(itertools.product(ROUTES, [False, True])))


def notes(reply):
    ours = (item for item in reply.headers.items() if item[0].startswith("x-anyorder-"))
    return {name.removeprefix("x-anyorder-"): value for name, value in ours}


def in_turn(*answers):
    rest = iter(answers)
    return lambda seen: next(rest)


def right_unless_last(seen):
    """Wrong in the canonical order, where `weather` stands last."""
    return Say(seen.names[:1] if seen.names[-1] == "weather" else ["weather"])


@each_form
def test_the_vote_overrules_the_canonical_order_with_one_whole_reply(proxy, provider, route, stream):
    provider.answer = right_unless_last
    asked = set()
    for names in (NAMES, NAMES[::-1], NAMES[1:] + NAMES[:1]):
        provider.seen.clear()
        reply = proxy(orders=8).post(route, json=request_for(route, names, stream=stream))
        assert reply.content in provider.sent
        assert b'"weather"' in reply.content
        assert notes(reply) == {
            "order": "voted",
            "calls": "4",
            "agreement": "0.75",
            "failed": "0",
            "tied": "false",
        }
        assert reply.headers["content-type"].startswith("text/event-stream" if stream else "application/json")
        assert provider.seen[0].names == sorted(NAMES)
        asked.add(frozenset(seen.raw for seen in provider.seen))
    assert [len(bodies) for bodies in asked] == [4]


@each_form
@pytest.mark.parametrize(
    "say", [Say(["maps"]), Say(), Say(["maps", "clock"])], ids=["call", "words", "calls"]
)
def test_two_that_agree_end_it_with_the_canonical_reply(proxy, provider, route, stream, say):
    provider.answer = in_turn(say, Say(say.calls[::-1], text="Other words."))
    reply = proxy(orders=8).post(route, json=request_for(route, NAMES, stream=stream))
    assert (reply.content, len(provider.seen), notes(reply)["agreement"]) == (provider.sent[0], 2, "1.00")


def test_a_tie_is_said_and_the_cap_holds(proxy, provider):
    reply = proxy(orders=4).post(CHAT, json=request_for(CHAT, NAMES))
    assert sorted(seen.names[0] for seen in provider.seen) == sorted(NAMES)
    assert notes(reply) == {
        "order": "voted",
        "calls": "4",
        "agreement": "0.25",
        "failed": "0",
        "tied": "true",
    }


def test_a_study_replays_just_what_the_proxy_does(proxy, provider, cli):
    def answer(seen):
        if "tools" not in seen.body:  # a probe
            return Say()
        refused = JSONResponse({"error": {"message": "No."}}, 400)
        says = [refused, Say(text=""), Say(), Say(["maps"]), Say(["maps"]), Say(["atlas"])]
        return random.Random(f"{seen.body['messages']} {seen.names}").choice(says)

    provider.answer, rows, calls = answer, [], []
    for number in range(20):
        body = request_for(CHAT, NAMES, messages=[{"role": "user", "content": f"query {number}"}])
        reply = proxy(orders=6).post(CHAT, json=body)
        rows.append(body | {"expected": [name for name in NAMES if name in reply.text]})
        calls.append(int(notes(reply)["calls"]))
    jsonl.write("log.jsonl", rows)
    model = ("--model", "openai:m", "--base-url", f"{provider.url}/v1", "--no-cache")
    quality = json.loads(cli("tools", "log.jsonl", *model, "--orders", 6, "--repeats", 1, "--json").out)[
        "quality"
    ]
    assert set(calls) == {1, 2, 4, 6}
    assert quality["consensus_calls"] == pytest.approx(fmean(calls))
    assert quality["consensus"] == pytest.approx(1 - calls.count(1) / 20)  # an error is never right


def test_two_tools_have_only_two_orders(proxy, provider):
    proxy(orders=8).post(CHAT, json=request_for(CHAT, "ab"))
    assert [seen.names for seen in provider.seen] == [["a", "b"], ["b", "a"]]


@each_form
@pytest.mark.parametrize(
    "failure",
    [Say(["atlas"], truncated=True), Say(text=""), Say(text=" \n"), Say(text="<think>Hm.</think>")],
    ids=["truncated", "empty", "blank", "only thinking"],
)
def test_a_failure_casts_no_vote(proxy, provider, route, stream, failure):
    provider.answer = in_turn(failure, failure, failure, Say(["maps"]))
    reply = proxy(orders=4).post(route, json=request_for(route, NAMES, stream=stream))
    assert b'"maps"' in reply.content
    assert (notes(reply)["failed"], notes(reply)["calls"]) == ("3", "4")


@pytest.mark.parametrize(
    "failure",
    [
        JSONResponse({"error": {"message": "busy"}}, 500),
        JSONResponse({"error": {"message": "in a 200"}}),
        JSONResponse({"choices": []}),
        JSONResponse(
            {"choices": [{"message": {"content": "No.", "refusal": "No."}, "finish_reason": "stop"}]}
        ),
        *(
            JSONResponse({"choices": [{"message": {"content": "I will"}, "finish_reason": reason}]})
            for reason in ("abort", "model_length", "MALFORMED_FUNCTION_CALL")
        ),
        Response(b'data: {"choices": [{"delta": {"content": "never finished"}}]}\n\n'),
        Response(b"<html>"),
    ],
)
def test_a_later_order_that_fails_does_not_fail_the_request(proxy, provider, failure):
    provider.answer = in_turn(Say(["maps"]), failure, Say(["maps"]), Say(["maps"]))
    reply = proxy(orders=8).post(CHAT, json=request_for(CHAT, NAMES))
    assert (reply.content, notes(reply)["failed"], notes(reply)["calls"]) == (provider.sent[0], "1", "4")


def test_with_no_vote_the_canonical_reply_comes_back_and_claims_no_agreement(proxy, provider):
    provider.answer = lambda seen: Say(truncated=True)
    reply = proxy(orders=4).post(CHAT, json=request_for(CHAT, NAMES))
    assert reply.content == provider.sent[0]
    assert notes(reply) == {"order": "canonical", "calls": "4", "failed": "4", "reason": "no-answer"}


THOUGHT = {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "s"}]}
SEARCH = {"type": "web_search"}


@pytest.mark.parametrize(
    ("route", "tool", "fields", "reason"),
    [
        (RESPONSES, SEARCH, {}, "provider-tools"),
        (RESPONSES, {"type": "mcp", "server_label": "s"}, {}, "provider-tools"),
        (RESPONSES, {"type": "shell", "environment": {"type": "container_auto"}}, {}, "provider-tools"),
        (RESPONSES, {"type": "not_invented_yet"}, {}, "provider-tools"),
        (RESPONSES, None, {"prompt": {"id": "p"}}, "provider-tools"),
        (RESPONSES, None, {"input": [{"type": "additional_tools", "tools": [SEARCH]}]}, "provider-tools"),
        (MESSAGES, {"type": "code_execution_20260521", "name": "code_execution"}, {}, "provider-tools"),
        (MESSAGES, None, {"mcp_servers": [{"name": "s"}]}, "provider-tools"),
        (RESPONSES, None, {"input": [{"type": "mcp_approval_response"}]}, "provider-tools"),
        (RESPONSES, None, {"multi_agent": {"enabled": True}}, "provider-tools"),
        (CHAT, None, {"web_search_options": {}}, "provider-tools"),
        (RESPONSES, None, {"conversation": "conv_1"}, "stored-conversation"),
        (RESPONSES, None, {"previous_response_id": "resp_1"}, "stored-conversation"),
        (RESPONSES, None, {"background": True}, "stored-conversation"),
        (MESSAGES, None, {"thread": {"type": "create"}}, "stored-conversation"),
        (MESSAGES, None, {"thinking": {"type": "adaptive"}}, "bound-thinking"),
        (MESSAGES, None, {"messages": [THOUGHT]}, "bound-thinking"),
        (RESPONSES, None, {"reasoning": {"effort": "low"}}, "bound-thinking"),
        (RESPONSES, None, {"input": [{"type": "reasoning", "id": "rs_1"}]}, "bound-thinking"),
        (CHAT, None, {"n": 2}, "several-choices"),
        (
            CHAT,
            None,
            {"tool_choice": {"type": "function", "function": {"name": "maps"}}},
            "nothing-to-vote-on",
        ),
        (MESSAGES, None, {"tool_choice": {"type": "none"}}, "nothing-to-vote-on"),
    ],
)
def test_what_could_act_or_break_is_sent_once(proxy, provider, route, tool, fields, reason):
    body = request_for(route, NAMES, **fields)
    body["tools"] += [tool] if tool else []
    reply = proxy(orders=4).post(route, json=body)
    [seen] = provider.seen
    assert seen.names == sorted(seen.names)
    assert notes(reply) == {"order": "canonical", "calls": "1", "reason": reason}


def test_an_idempotency_key_is_used_once(proxy, provider):
    reply = proxy(orders=4).post(CHAT, json=request_for(CHAT, NAMES), headers={"Idempotency-Key": "k"})
    assert (len(provider.seen), notes(reply)["reason"]) == (1, "idempotency-key")


@pytest.mark.parametrize(
    ("route", "tool", "fields"),
    [
        (MESSAGES, {"type": "bash_20250124", "name": "bash"}, {"thinking": {"type": "disabled"}}),
        (MESSAGES, {"type": "custom", "name": "c"}, {"tool_choice": {"type": "any"}}),
        (RESPONSES, {"type": "apply_patch"}, {"reasoning": {"effort": "none"}, "previous_response_id": None}),
        (CHAT, {"type": "custom", "custom": {"name": "c"}}, {"n": 1, "tool_choice": "required"}),
    ],
)
def test_tools_that_the_client_runs_are_voted_on(proxy, route, tool, fields):
    body = request_for(route, NAMES, **fields)
    body["tools"].append(tool)
    assert notes(proxy(orders=4).post(route, json=body))["order"] == "voted"


@each_form
@pytest.mark.parametrize("thinks_at", [0, 1])
def test_a_model_that_thinks_unasked_gets_the_canonical_reply(proxy, provider, route, stream, thinks_at):
    provider.answer = in_turn(*[Say(["atlas"])] * thinks_at, Say(["maps"], thinking=True))
    reply = proxy(orders=8).post(route, json=request_for(route, NAMES, stream=stream))
    assert reply.content == provider.sent[0]
    assert notes(reply) == {
        "order": "canonical",
        "calls": str(thinks_at + 1),
        "failed": "0",
        "reason": "bound-thinking",
    }


@each_form
def test_thinking_ends_the_vote_though_its_call_was_cut_off(proxy, provider, route, stream):
    provider.answer = lambda seen: Say(["maps"], thinking=True, truncated=True, arguments='{"city": "Os')
    reply = proxy(orders=8).post(route, json=request_for(route, NAMES, stream=stream))
    assert notes(reply) == {"order": "canonical", "calls": "1", "failed": "1", "reason": "bound-thinking"}


@pytest.mark.parametrize(("route", "stream"), list(itertools.product([CHAT, RESPONSES], [False, True])))
@pytest.mark.parametrize("arguments", ['{"city": "Os', '["Oslo", "Norway"]'])
def test_a_call_whose_arguments_are_no_object_casts_no_vote(proxy, provider, route, stream, arguments):
    provider.answer = lambda seen: Say(seen.names[:1], arguments=arguments)
    reply = proxy(orders=2).post(route, json=request_for(route, NAMES, stream=stream))
    assert notes(reply) == {"order": "canonical", "calls": "2", "failed": "2", "reason": "no-answer"}
