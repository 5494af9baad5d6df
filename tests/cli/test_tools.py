import json
from pathlib import Path

import pytest

AGENT = """
def chat(messages, tools):
    name, text = tools[0]["function"]["name"], messages[-1]["content"]
    return {"tool_calls": [{"function": {"name": name, "arguments": text}}]}
"""


@pytest.fixture
def tools(cli):
    """Its model calls the first tool, with the query as its arguments."""
    Path("agent.py").write_text(AGENT)
    Path("tools.json").write_text(json.dumps({"tools": [{"name": "maps"}, {"name": "atlas"}]}))
    Path("queries.jsonl").write_text("".join(json.dumps({"query": f'{{"k": {k}}}'}) + "\n" for k in range(6)))
    return lambda *flags: cli(
        "tools", "queries.jsonl", "--tools", "tools.json", "--model", "agent.py:chat", *flags
    )


@pytest.mark.parametrize(("flags", "cases"), [((), 6), (("--limit", 2), 2), (("--sample", 3), 3)])
def test_queries_with_one_file_of_tools(tools, flags, cases):
    result = json.loads(tools("--json", "--no-cache", *flags).out)
    assert (result["kind"], result["cases"]) == ("tools", cases)
    assert result["outputs"]["tool"]["order_effect"] == 1


@pytest.mark.parametrize("arguments", ['{"a": "\\ud83d"}', '{"a": NaN}', '{"a": 1e999}', '{"a": '])
def test_arguments_that_are_not_valid_json_are_failures(tools, arguments):
    with Path("queries.jsonl").open("a") as queries:
        queries.write(json.dumps({"query": arguments}))
    assert json.loads(tools("--out", "out", "--json", "--no-cache").out)["failed"] == 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--orders 1", "--orders is 1"),
        ("--repeats 0", "--repeats is 0"),
        ("--limit 1 --sample 1", "keep one"),
        ("--out .", "tools.json"),
        ("--fail-below 0.5", "`expected`"),
    ],
)
def test_refused(tools, flags, message):
    done = tools("--no-cache", *flags.split())
    assert (done.code, done.out, message in done.err) == (2, "", True)


def test_a_cap_on_calls_leaves_a_result_for_whole_requests(tools):
    done = tools("--no-cache", "--json", "--max-calls", 9)
    result = json.loads(done.out)
    assert (done.code, result["complete"], result["cases"], result["calls"]) == (2, False, 2, 8)
    assert "--max-calls 9" in done.err
