"""The proxy with a scan's policy."""

import itertools
import json
import random
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import httpx
import pytest
from starlette.responses import Response

import anyorder as ao
from anyorder.core.policy import Policy
from anyorder.core.policy_model import MeasuredModel
from tests.requests.test_scan import missing
from tests.server.proxy.test_voting import each_form, notes
from tests.support import application, jsonl
from tests.support.application import TEAMS, TOOLS, right
from tests.support.provider import CHAT, MESSAGES, RESPONSES, ROUTES, Say, proxy_for, request_for

pytestmark = pytest.mark.usefixtures("blank_charts")
STORED = Path(__file__).parents[2] / "stored" / "scan-policy.json"
MARKER = {"type": "ephemeral"}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cure(where, order, how="pin", **more):
    own = {"id": where, "where": where, "opening": "*", "cure": how, "order": list(order), "scale": False}
    return own | {"orders": 4 if how == "vote" else 1} | more


def saved(*cures, model="openai:m"):
    Path("policy.json").write_text(Policy("scan", MeasuredModel(model), {"lists": cures}, {}).text())
    return "policy.json"


@contextmanager
def client_of(provider, policy, **settings):
    proxy = proxy_for(f"{provider.url}/v1", policy=policy, **settings)
    with proxy as url, httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
        yield client


def form(teams):
    """Its `properties` are in no sorted order."""
    return {
        "type": "object",
        "properties": {"why": {"type": "string"}, "team": {"enum": list(teams)}, "b": {}},
    }


def body_for(route, names=TOOLS, of_tool=TEAMS, of_reply=TEAMS, **fields):
    """`open_ticket` and the reply each have an enum."""
    body = request_for(route, names, **fields)
    for tool in (each.get("function", each) for each in body["tools"]):
        if tool["name"] == "open_ticket":
            tool["input_schema" if route == MESSAGES else "parameters"] = form(of_tool)
    wanted = {"type": "json_schema", "name": "triage", "schema": form(of_reply)}
    return (
        body
        | {
            CHAT: {
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "t", "schema": form(of_reply)},
                }
            },
            RESPONSES: {"text": {"format": wanted}},
            MESSAGES: {"output_config": {"format": {"type": "json_schema", "schema": form(of_reply)}}},
        }[route]
    )


def enums(seen):
    """The tool's, and then the reply's."""
    body = seen.body
    text = json.dumps([body.pop("tools", None), body])
    return [json.loads(each) for each in re.findall(r'"enum": (\[.*?\])', text)]


ALL = [cure("tools", TOOLS), cure("open_ticket.team", TEAMS[::-1]), cure("reply.team", TEAMS)]


def test_a_scan_through_the_proxy_finds_the_effect_gone(provider, cli):
    planted = application.model("tools", "enum")

    def answer(seen):
        body = seen.body
        if "Message" not in str(body["messages"]):  # a probe
            return Say()
        said = planted(body["messages"], body.get("tools"), body.get("response_format"))
        return Say(text=said) if isinstance(said, str) else Say([said["tool_calls"][0]["function"]["name"]])

    def scan(url, *flags):
        more = ("--orders", 2, "--repeats", 1, "--json", *flags)
        done = cli("scan", "log.jsonl", "--model", "openai:m", "--base-url", url, *more)
        return {
            each["kind"]: (each.get("verdict"), each.get("flip_rate"))
            for each in json.loads(done.out)["lists"]
        }

    provider.answer = answer
    jsonl.write("log.jsonl", application.log(36, ["tools", "enum"]))
    assert "Nothing was called" in cli("scan", "log.jsonl").out and not provider.seen
    before = scan(f"{provider.url}/v1", "--out", "results")
    assert before["tools"][0] == before["enum"][0] == "dependent"

    flags = f"proxy --base-url {provider.url}/v1 --policy results/policy.json --port 0".split()
    with subprocess.Popen(
        [sys.executable, "-m", "anyorder", *flags], stderr=subprocess.PIPE, text=True
    ) as proxy:
        try:
            started = proxy.stderr.readline()
            assert "2 pinned, 0 voted on, 0 left alone" in started
            after = scan(f"{started.split()[-1]}/v1")
            proxy.send_signal(signal.SIGTERM)
            assert proxy.wait(60) == 0
        finally:
            proxy.kill()
    assert after["tools"] == after["enum"] == ("stable", 0)


@each_form
def test_every_order_goes_on_as_the_pinned_request_byte_for_byte(provider, route, stream):
    def written(*lists):
        return json.dumps(
            body_for(route, *lists, stream=stream, user="é😀"), indent=1, ensure_ascii=False
        ).encode()

    draw, pinned = random.Random(0), written(TOOLS, TEAMS[::-1], TEAMS)
    shuffled = [written(*(draw.sample(each, 4) for each in (TOOLS, TEAMS, TEAMS))) for _ in range(5)]
    with client_of(provider, saved(*ALL)) as client:
        replies = [client.post(route, content=body) for body in (pinned, *shuffled)]
    assert {seen.raw for seen in provider.seen} == {pinned}
    assert [reply.content for reply in replies] == provider.sent
    assert notes(replies[1]) == {
        "order": "pinned",
        "calls": "1",
        "lists": "tools, open_ticket.team, reply.team",
    }


def test_what_the_policy_leaves_alone_or_does_not_know_goes_on_as_it_came(provider):
    bodies = [json.dumps(body_for(CHAT, names)).encode() for names in (TOOLS[::-1], "zyx")]
    with client_of(provider, saved(cure("tools", TOOLS, "none"), cure("reply.team", "cba"))) as client:
        replies = [client.post(CHAT, content=body) for body in bodies]
    assert [seen.raw for seen in provider.seen] == bodies
    assert [notes(reply) for reply in replies] == [{"order": "untouched", "calls": "1"}] * 2


def test_unseen_items_follow_the_known_ones_by_name_and_a_scale_only_turns(provider):
    draw, levels = random.Random(0), ["low", "medium", "high"]
    with client_of(provider, saved(*ALL[:2], cure("reply.team", levels, scale=True))) as client:
        for turn in (1, -1, 1, -1):
            names, teams = draw.sample([*TOOLS[1:], "z", "a"], 5), draw.sample([*TEAMS, 7, "an"], 6)
            client.post(CHAT, json=body_for(CHAT, names, teams, ["none", *levels][::turn]))
    [seen] = {seen.raw: seen for seen in provider.seen}.values()
    assert (seen.names, enums(seen)) == ([*TOOLS[1:], "a", "z"], [[*TEAMS[::-1], 7, "an"], ["none", *levels]])


def test_an_enum_is_found_however_it_is_written(provider):
    def written(teams):
        choice = {"anyOf": [{"const": team, "title": team.upper()} for team in teams]}
        schema = {"$defs": {"Équipe": choice}, "properties": {"z": {"items": {"enum": teams}}, "enum": {}}}
        tools = [
            {
                "type": "namespace",
                "name": "desk",
                "tools": [{"type": "function", "name": "f", "parameters": schema}],
            }
        ]
        return json.dumps({"tools": tools}, ensure_ascii=False).encode()

    provider.answer, teams = lambda seen: Response(status_code=204), ["zèle", "à", "m"]
    with client_of(provider, saved(cure("desk_f.Équipe", teams, id="e"), cure("desk_f.z", teams))) as client:
        for route in (RESPONSES, f"{RESPONSES}/input_tokens"):
            client.post(route, content=written(teams[::-1]))
    assert [seen.raw for seen in provider.seen] == [written(teams)] * 2


@pytest.mark.parametrize("how", ["pin", "vote"])
def test_a_cache_breakpoint_ends_the_same_prefix(provider, how):
    def written(names):
        body = request_for(MESSAGES, [*names, "later", "today"])
        body["tools"][3]["defer_loading"] = True
        body["tools"][2]["cache_control"], body["tools"][4]["cache_control"] = MARKER | {"ttl": "1h"}, MARKER
        return json.dumps(body).encode()

    with client_of(provider, saved(cure("tools", "cab", how))) as client:
        for names in itertools.permutations("cab"):
            provider.seen.clear()
            client.post(MESSAGES, content=written(names))
            assert (provider.seen[0].raw, len(provider.seen)) == (written("cab"), 1 if how == "pin" else 4)
            for seen in provider.seen:
                loaded = [each.get("cache_control") for each in seen.body["tools"] if each["name"] != "later"]
                assert loaded == [None, None, MARKER | {"ttl": "1h"}, MARKER]


@each_form
@pytest.mark.parametrize("where", ["open_ticket.team", "reply.team"])
def test_a_vote_on_an_enum_overrules_the_pinned_order(provider, route, stream, where):
    def answer(seen):
        teams = enums(seen)[where == "reply.team"]
        said = json.dumps({"why": str(teams), "team": teams[0] if teams[-1] == "returns" else "returns"})
        return Say(text=said) if where == "reply.team" else Say(["open_ticket"], arguments=said)

    provider.answer = answer
    with client_of(provider, saved(cure(where, TEAMS, "vote"), cure("tools", TOOLS, "vote"))) as client:
        reply = client.post(route, json=body_for(route, TOOLS[::-1], TEAMS[::-1], TEAMS[::-1], stream=stream))
    assert reply.content == provider.sent[1]
    assert [seen.names for seen in provider.seen] == [TOOLS] * 4
    assert notes(reply) == {
        "order": "voted",
        "voted": where,
        "lists": f"{where}, tools",
        "calls": "4",
        "agreement": "0.75",
        "failed": "0",
        "tied": "false",
    }


def test_words_in_place_of_a_schemas_json_cast_no_vote(provider):
    provider.answer = lambda seen: Say(text="Hm." if len(provider.seen) < 3 else '{"team": "account"}')
    with client_of(provider, saved(cure("reply.team", TEAMS, "vote"))) as client:
        reply = client.post(CHAT, json=body_for(CHAT))
    assert ("account" in reply.text, notes(reply)["failed"]) == (True, "2")


@pytest.mark.parametrize("where", ["tools", "open_ticket.team", "reply.team"])
def test_no_vote_where_a_call_could_act_twice(provider, where):
    search = {"tools": [{"type": "web_search"}, *body_for(RESPONSES)["tools"]]}
    with client_of(provider, saved(cure(where, TOOLS if where == "tools" else TEAMS, "vote"))) as client:

        def ask(fields, **headers):
            provider.seen.clear()
            told = notes(client.post(RESPONSES, json=body_for(RESPONSES) | fields, headers=headers))
            assert told["calls"] == str(len(provider.seen))
            return told["reason"] if (told["order"], told["calls"]) == ("pinned", "1") else told["order"]

        assert ask(search) == ask({"prompt": {"id": "p"}}) == "provider-tools"
        assert ask({"previous_response_id": "r"}) == "stored-conversation"
        assert ask({"reasoning": {"effort": "low"}}) == "bound-thinking"
        assert ask({}, **{"idempotency-key": "k"}) == "idempotency-key"
        forced = [ask({"tool_choice": {"type": "function", "name": name}}) for name in TOOLS[:2]]
    assert [each == "voted" for each in forced] == [where == "reply.team", where != "tools"]


@pytest.mark.parametrize(("route", "kind"), [*((route, "tools") for route in ROUTES), (MESSAGES, "enum")])
def test_what_was_measured_is_what_ships(provider, cli, route, kind):
    """The model misses what stands last, so the scan advises a vote. It also tosses a seeded coin."""
    items = TOOLS if kind == "tools" else TEAMS

    def shown(seen):
        tools = (each for tool in seen.body.get("tools", ()) for each in tool.get("tools", [tool]))
        names = [each.get("function", each).get("name") for each in tools]
        return [name for name in names if name in TOOLS] if kind == "tools" else enums(seen)[0]

    def answer(seen):
        if not (asked := re.search(r"Ticket (\d+)", seen.raw.decode())):  # a probe
            return Say()
        wanted, draw = right(items, int(asked[1])), random.Random(f"{asked[0]} {shown(seen)}")
        is_wrong = shown(seen)[-1] == wanted or draw.random() < 0.1
        picked = draw.choice(sorted(set(items) - {wanted})) if is_wrong else wanted
        return Say([picked]) if kind == "tools" else Say(text=json.dumps({"team": picked}))

    def logged(number):
        turns = {
            "input" if route == RESPONSES else "messages": [{"role": "user", "content": f"Ticket {number}"}]
        }
        if kind == "enum":
            return {key: each for key, each in body_for(route, **turns).items() if key != "tools"}
        body = request_for(route, TOOLS, **turns)
        if route == MESSAGES:
            body["tools"].insert(1, {"type": "bash_20250124", "name": "bash"})
            body["tools"][2]["cache_control"] = MARKER
        if route == RESPONSES:
            inner = [{"type": "function", "name": name, "parameters": {"type": "object"}} for name in "yx"]
            body["tools"].insert(0, {"type": "namespace", "name": "n", "description": "", "tools": inner})
        return body

    def prompt(seen):
        return json.dumps(
            [seen.body.get(key) for key in ("messages", "input", "tools", "output_config")], sort_keys=True
        )

    provider.answer, count = answer, 44
    labels = [right(items, k) if kind == "tools" else {"team": right(items, k)} for k in range(count)]
    jsonl.write("log.jsonl", [logged(k) | {"expected": label} for k, label in enumerate(labels)])
    name = "anthropic:m" if route == MESSAGES else "openai:m"
    url = provider.url + "/v1" * (route != MESSAGES)
    done = cli(
        "scan", "log.jsonl", "--model", name, "--base-url", url, *["--repeats", "1", "--out", "out", "--json"]
    )
    [found], measured = json.loads(done.out)["lists"], set(map(prompt, provider.seen))
    assert found["cure"] == "vote"

    provider.seen.clear()
    with client_of(provider, "out/policy.json") as client:
        replies = [client.post(route, json=logged(k)) for k in range(count)]
    assert provider.seen[0].body == logged(0)
    assert set(map(prompt, provider.seen)) <= measured
    assert any(notes(reply)["tied"] == "true" for reply in replies)
    assert found["quality"]["consensus_calls"] == pytest.approx(len(provider.seen) / count)
    are_right = [right(items, k) in reply.text for k, reply in enumerate(replies)]
    assert found["quality"]["consensus"] == pytest.approx(fmean(are_right))


def test_no_vote_on_an_enum_is_advised_where_the_proxy_would_hold_none():
    def model(messages, response_format):
        teams = response_format["json_schema"]["schema"]["properties"]["team"]["enum"]
        wanted = messages[-1]["content"].split()[-1]
        return json.dumps({"team": teams[0] if teams[-1] == wanted else wanted})

    def calls(**fields):
        fields["response_format"] = application.schema(team={"enum": TEAMS})
        log = [
            application.chat("Route it.", f"{k} {team}", expected={"team": team}, **fields)
            for k, team in enumerate(TEAMS * 3)
        ]
        return ao.scan(log, model, repeats=1, concurrency=1).lists[0]["quality"]["consensus_calls"]

    assert calls() > 2 and calls(reasoning={"effort": "low"}) == 1


def test_a_better_order_is_pinned_for_the_models_that_are_named(provider):
    tools, wanted = list(map(application.tool, TOOLS)), TOOLS[2:] * 20
    log = [application.chat("Call.", f"{k} {w}", tools=tools, expected=w) for k, w in enumerate(wanted)]
    report = ao.scan(log, missing(-1), repeats=1, concurrency=1)
    report.save("out")
    for models in ([], ["m"], ["other"]):
        with client_of(provider, "out/policy.json", models=models) as client:
            client.post(CHAT, json=request_for(CHAT, sorted(TOOLS)))
    better = report.lists[0]["order"]
    assert better != TOOLS and [seen.names for seen in provider.seen] == [better, better, TOOLS]


def test_a_stored_policy_still_applies(provider):
    with client_of(provider, STORED) as client:
        client.post(CHAT, json=body_for(CHAT, TOOLS[::-1], of_reply=TEAMS[::-1]))
    assert provider.seen[0].body == body_for(CHAT)


def test_what_was_fitted_to_the_measured_model_passes_to_no_other_unless_it_is_named(provider, caplog):
    cures = [cure("tools", TOOLS[::-1], "vote", usual=TOOLS), cure("reply.team", ())]
    with client_of(provider, saved(*cures), models=["openai:named"]) as client:

        def ask(model):
            provider.seen.clear()
            told = notes(client.post(CHAT, json=body_for(CHAT, sorted(TOOLS), model=model)))
            return told["order"], told.get("model"), provider.seen[0].names, enums(provider.seen[0])[1]

        assert ask("m") == ask("named") == ("voted", None, TOOLS[::-1], sorted(TEAMS))
        assert ask("other") == ask(["m"]) == ("pinned", "unmeasured", TOOLS, TEAMS)
    assert [
        each.getMessage().count("another model") for each in caplog.records if "anyorder" in each.name
    ] == [1]


@pytest.mark.parametrize(
    "body",
    [
        {
            "tools": [
                *({"name": name} for name in TOOLS[::-1]),
                None,
                3,
                [],
                {},
                {"type": ["x"]},
                {"name": {}},
            ]
        },
        {"tools": [{"type": "namespace", "tools": each} for each in (None, [], [1, {"type": "namespace"}])]},
        {
            "tools": [{"name": "open_ticket", "input_schema": form([[1], *TEAMS, {}])}],
            "tool_choice": {"type": 1},
        },
        {
            "tools": "all",
            "functions": [{"name": name} for name in TOOLS],
            "system": [3],
            "input": 5,
            "model": {},
        },
        [1],
    ],
)
def test_a_strange_request_is_the_providers_to_refuse(provider, body):
    provider.answer = lambda seen: Response(status_code=400)
    with client_of(provider, saved(*(each | {"cure": "vote"} for each in ALL))) as client:
        assert client.post(MESSAGES, json=body).status_code == 400
    assert sorted(json.dumps(provider.seen[0].body)) == sorted(json.dumps(body))


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({}, "--policy policy.json --orders 4", "drop --orders"),
        ({}, "--policy policy.json --orders 1", "drop --orders"),
        ({}, "--model m", "add --policy"),
        ({}, "--policy missing.json", "missing.json"),
        ({"cure": "shuffle"}, "--policy policy.json", "shuffle"),
        ({"id": "a\r\nset-cookie: b"}, "--policy policy.json", "a list's id"),
        ({"base_url": "elsewhere"}, "--policy policy.json", "cannot be applied in full"),
    ],
)
def test_refused_before_it_listens(provider, cli, change, flags, message):
    saved(ALL[0] | change)
    done = cli("proxy", "--base-url", provider.url, "--port", 0, *flags.split())
    assert (done.code, message in done.err, provider.seen) == (2, True, [])
