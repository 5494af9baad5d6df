"""The openai client, through the proxy, to a real llama-server with SmolLM2-135M-Instruct."""

import itertools
import json
from pathlib import Path

import pytest

from tests.support import gguf_file
from tests.support.provider import proxy_for
from tests.support.serving import free_port, program, serving

pytestmark = pytest.mark.slow
openai = pytest.importorskip("openai")

TEMPLATE = Path(__file__).with_name("tools_template.jinja")
NAMES = ("weather", "forecast", "climate")
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Rome"]}}, "required": ["city"]}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    command, model = program("llama-server"), tmp_path_factory.mktemp("gguf") / "smol.gguf"
    gguf_file.write(model)
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = f"--host 127.0.0.1 --port {port} -np 1 -t 1 -c 1024 --jinja --chat-template-file".split()
    with serving([command, "-m", model, *flags, TEMPLATE], f"{url}/health", model.with_suffix(".log")):
        yield url
    model.unlink()


def call_for(url, names, *, stream=False):
    request = {
        "model": "smol",
        "messages": [{"role": "user", "content": "Is it raining in Oslo?"}],
        "tools": [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in names],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "temperature": 0,
        "max_tokens": 60,
    }
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client:
        if not stream:
            [call] = client.chat.completions.create(**request).choices[0].message.tool_calls
            return call.function.name, json.loads(call.function.arguments)["city"]
        chunks = client.chat.completions.create(**request, stream=True)
        deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    pieces = [call.function for delta in deltas for call in delta.tool_calls or ()]
    return pieces[0].name, json.loads("".join(piece.arguments or "" for piece in pieces))["city"]


def test_every_order_gets_the_same_call(llama):
    in_sorted_order = call_for(llama, sorted(NAMES))
    assert call_for(llama, NAMES) != in_sorted_order
    with proxy_for(f"{llama}/v1") as url:
        listings = enumerate(itertools.permutations(NAMES))
        assert {call_for(url, names, stream=k % 2) for k, names in listings} == {in_sorted_order}
    with proxy_for(f"{llama}/v1", orders=2) as url:  # two orders can only agree or tie
        voted = call_for(url, NAMES, stream=True)
        assert voted == call_for(url, NAMES[::-1])
    assert voted in (in_sorted_order, call_for(llama, sorted(NAMES)[::-1]))


def test_anyorder_tools_sees_the_same_dependence(llama, cli):
    tools = [{"name": name, "parameters": SCHEMA} for name in NAMES]
    request = {"query": "Is it raining in Oslo?", "tools": tools, "tool_choice": "required"}
    Path("log.jsonl").write_text(json.dumps(request))
    model = "--model", "llamacpp:smol", "--base-url", llama, "--max-tokens", 60, "--no-cache"
    few_calls = "--orders", 2, "--repeats", 1, "--max-calls", 8  # which cuts the follow-ups short
    result = json.loads(cli("tools", "log.jsonl", *model, *few_calls, "--json").out)
    assert (result["failed"], result["no_call"]) == (0, 0)
    assert result["outputs"]["tool"]["order_effect"] > 0.5
