"""The command with each kind of model, and against the proxy whose vote it predicts."""

import json
import random
import shutil
from pathlib import Path

import httpx
import pytest

from tests.support import tiny, vendors
from tests.support.provider import CHAT, Provider, Say, proxy_for, request_for
from tests.support.serving import listening

NAMES = ("maps", "atlas", "weather")
TEMPLATE = Path(__file__).parents[2] / "examples" / "smollm2_tools.jinja"
CALL = {"id": "c1", "type": "function", "function": {"name": "maps", "arguments": "{}"}}
HISTORY = [
    {"role": "user", "content": "Where?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Oslo"},
]


@pytest.fixture
def measure(cli):
    """One request, in which a tool has been called already."""
    Path("log.jsonl").write_text(json.dumps(request_for(CHAT, NAMES, messages=HISTORY)))
    return lambda *flags: cli("tools", "log.jsonl", "--json", *flags)


def assert_the_first_tool_always_wins(done):
    assert done.code == 0, done.err
    result = json.loads(done.out)
    tool = result["outputs"]["tool"]
    assert (result["calls"], result["failed"], tool["noise_floor"]) == (10, 0, 0)
    assert [each["share"] for each in tool["picks"]] == [1, 0, 0]
    return result


@pytest.mark.parametrize("vendor", ["OpenAI", "ResponsesOnly", "OpenRouter", "Gemini", "Anthropic"])
def test_a_hosted_model(measure, start, vendor):
    def answer(messages, tools):
        return vendors.Call(tools[0]["function"]["name"], {"city": "Oslo"}) if tools else "A"

    server = start(getattr(vendors, vendor)(answer))
    assert assert_the_first_tool_always_wins(measure(*server.flags, "--no-cache"))["usage"]["calls"] >= 10


@pytest.mark.parametrize("kind", ["openai", "ollama", "vllm"])
def test_a_server_of_ones_own_and_a_second_run_from_the_cache(measure, stand_in, kind):
    def call_the_first(body, reply):
        if body and body.get("tools"):
            function = {"name": body["tools"][0]["function"]["name"], "arguments": {}}
            reply.get("choices", [reply])[0]["message"] = {
                "content": "",
                "tool_calls": [{"function": function}],
            }
        return reply

    stand_in.edit = call_the_first
    flags = "--model", f"{kind}:m", "--base-url", stand_in.url
    runs = [assert_the_first_tool_always_wins(measure(*flags)) for _ in range(2)]
    probes = 0 if kind == "ollama" else 1
    assert [(run["usage"]["calls"] - probes, run["usage"]["cached"]) for run in runs] == [(10, 0), (0, 10)]


def test_a_python_function(measure):
    Path("agent.py").write_text(
        "def chat(messages, tools):\n"
        "    return {'tool_calls': [{'function': {'name': tools[0]['function']['name']}}]}\n"
    )
    assert_the_first_tool_always_wins(measure("--model", "agent.py:chat"))


@pytest.mark.slow
def test_a_local_model_needs_a_template_with_tools(measure):
    tiny.save(Path("model"), "llama", max_position_embeddings=2048)
    flags = "--model", "./model", "--max-tokens", 1, "--no-cache"
    refused = measure(*flags)
    assert (refused.code, "its chat template has no place for them" in refused.err) == (2, True)
    shutil.copy(TEMPLATE, "model/chat_template.jinja")
    asked = measure(*flags)  # random weights write no call, and a failure is no answer
    assert (asked.code, asked.out) == (2, "")
    assert "All 10 calls failed. In request '1': the reply was cut off" in asked.err


def test_the_predicted_accuracy_and_cost_are_the_proxys(run_tools):
    def answer(query, names):
        return random.Random(f"{query}{names}").choice(["maps", "maps", names[0], None])

    rows = [
        request_for(CHAT, [*NAMES, "clock", "news"], messages=[{"role": "user", "content": str(k)}])
        for k in range(15)
    ]
    quality = run_tools(answer, [row | {"expected": "maps"} for row in rows], "--orders", 6).result["quality"]
    provider = Provider()
    provider.answer = lambda seen: Say(
        [*filter(None, [answer(seen.body["messages"][0]["content"], seen.names)])]
    )
    with listening(provider) as base_url, httpx.Client(trust_env=False) as client:
        for way, orders in (("sorted", 1), ("consensus", 6)):
            with proxy_for(base_url, orders=orders) as url:
                replies = [client.post(url + CHAT, json=row) for row in rows]
            calls = sum(int(reply.headers["x-anyorder-calls"]) for reply in replies)
            right = sum('"maps"' in reply.text for reply in replies)
            assert (quality[way], quality[f"{way}_calls"]) == pytest.approx((right / 15, calls / 15))
    assert quality["sorted"] != quality["consensus"]
