"""The model is sent what the agent was, however the log spells it."""

import json
from pathlib import Path

import pytest

from tests.support import jsonl

MODEL = """
import json

def chat(messages, tools):
    with open("sent.jsonl", "a") as file:
        print(json.dumps({"messages": messages, "tools": [tool["function"] for tool in tools]}), file=file)
    return {"tool_calls": [{"function": {"name": "ferry", "arguments": '{"port": "Malm\\\\u00f6"}'}}]}
"""
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
TOOLS = [{"name": name, "description": f"By {name}.", "parameters": SCHEMA} for name in ("bus", "ferry")]
ASKED = [{"role": "user", "content": "When does it sail?"}]
REQUEST = {"model": "m", "messages": ASKED, "tools": TOOLS}
QUERY = {"query": "When does it sail?", "tools": TOOLS}


@pytest.fixture
def run(cli):
    def call(row, *flags):
        Path("agent.py").write_text(MODEL)
        jsonl.write("log.jsonl", [row])
        options = ("--model", "agent.py:chat", "--no-cache", "--concurrency", 1, "--json")
        done = cli("tools", "log.jsonl", *options, *flags)
        done.sent = jsonl.read("sent.jsonl") if Path("sent.jsonl").exists() else []
        return done

    return call


@pytest.mark.parametrize("shared_tools", [False, True])
@pytest.mark.parametrize(
    "row",
    [
        {"input": json.dumps(REQUEST)},
        {"input": REQUEST},
        {"Prompt": json.dumps(REQUEST, indent=2)},
        {"input": repr(REQUEST)},
        {"input": json.dumps(json.dumps(REQUEST))},
        {"input": json.dumps({"kwargs": REQUEST})},
        {"text": "a line of the log", "request": REQUEST},
        {"input": json.dumps({"model": "m", "input": ASKED[0]["content"]}), "tools": TOOLS},
        {"input": repr(ASKED), "tools": repr(TOOLS)},
        {"input": json.dumps(ASKED[0]), "tools": TOOLS},
    ],
)
def test_a_request_inside_a_field_is_not_taken_for_the_users_words(run, row, shared_tools):
    Path("tools.json").write_text(json.dumps(TOOLS))
    done = run(row, *["--tools", "tools.json"] * shared_tools)
    assert done.sent[0] == {"messages": ASKED, "tools": TOOLS}


@pytest.mark.parametrize("words", ['{"order": 7}', '{"query": "x"}', "[urgent] {help}", '{"role": "admin"}?'])
def test_other_json_is_what_the_user_said(run, words):
    row = QUERY | {"query": words, "params": {"text": "hi"}, "body": "[1] a note"}
    assert run(row).sent[0]["messages"] == [{"role": "user", "content": words}]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"instruction": "Book this.", "input": "Malmö, 9:00"}, ["Book this.\nMalmö, 9:00"]),
        ({"instruction": "Is line 10 late, or", "input": "1"}, ["Is line 10 late, or\n1"]),
        ({"query": "When?", "context": "I am in Ystad."}, ["I am in Ystad.\nWhen?"]),
        ({"query": "When?", "passages": ["It is May.", "It is wet."]}, ["It is May.\nIt is wet.\nWhen?"]),
        ({"query": "When?", "system_prompt": "Be brief.", "context": {"trace": "1"}}, ["Be brief.", "When?"]),
        ({"query": "And back?", "chat_history": ASKED}, ["When does it sail?", "And back?"]),
        (
            {"query": "And back?", "messages": [*ASKED, {"role": "assistant", "content": "At 9."}]},
            ["When does it sail?", "At 9.", "And back?"],
        ),
    ],
)
def test_every_part_of_a_query_is_sent(run, fields, said):
    assert [each["content"] for each in run(fields | {"tools": TOOLS}).sent[0]["messages"]] == said


@pytest.mark.parametrize(
    "spelled",
    [
        {"parameters_json_schema": SCHEMA},
        {"args_schema": SCHEMA, "output_schema": {"type": "object", "properties": {"x": {}}}},
        {"signature": SCHEMA},
        {"schema": json.dumps(SCHEMA)},
        {"inputSchema": {"json": SCHEMA}},
        {"parameter_definitions": {"port": {"type": "str", "required": True}}},
        {"parameters": {}, "Params": SCHEMA},
    ],
)
def test_a_schema_is_sent_under_whichever_key_it_stands(run, spelled):
    tools = [{"name": tool["name"], "desc": tool["description"], **spelled} for tool in TOOLS]
    assert run(QUERY | {"tools": tools}).sent[0]["tools"] == TOOLS


@pytest.mark.parametrize(("port", "right"), [("Ystad", 0), ("Malmo\u0308", 1)])
@pytest.mark.parametrize(
    "spelled",
    [
        lambda arguments: {"expected": [{"name": "ferry", "args": arguments}]},
        lambda arguments: {"expected": {"name": "ferry", "toolInput": json.dumps(arguments)}},
        lambda arguments: {"expected": {"function": {"name": "ferry"}, "parameters": arguments}},
        lambda arguments: {"expected_tools": [{"name": "ferry", "input_parameters": arguments}]},
        lambda arguments: {"expected_tool": "ferry", "Expected args": json.dumps(arguments)},
        lambda arguments: {"tool": "ferry", "arguments": arguments},
        lambda arguments: {"expected": "ferry", "expected_args": arguments, "tool": "bus", "args": {}},
    ],
)
def test_the_right_arguments_are_scored_under_whichever_key_they_stand(run, spelled, port, right):
    quality = json.loads(run(QUERY | spelled({"port": port})).out)["quality"]
    assert (quality["given"], quality["with_arguments"]["given"]) == (1, right)


@pytest.mark.parametrize("placeholder", ["N/A", "NULL", "-"])
def test_a_placeholder_is_no_right_call(run, placeholder):
    assert json.loads(run(QUERY | {"expected": placeholder}).out)["quality"] is None


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"query": json.dumps(REQUEST)[:60]}, "cut short"),
        ({"expected": {"name": "ferry", "port": "Ystad"}}, "'port'"),
        ({"expected": {"name": "ferry", "args": {"a": 1}, "kwargs": {"b": 2}}}, "'kwargs'"),
        (
            {"tools": [{"name": name, "required_parameters": [{"name": "port"}]} for name in "ab"]},
            "required_",
        ),
    ],
)
def test_what_is_in_doubt_is_named_before_any_call(run, fields, named):
    done = run(QUERY | fields)
    assert (done.code, named in done.err, done.sent) == (2, True, [])


def test_a_list_of_tools_must_have_all_its_pages(run):
    pages = [{"result": {"tools": TOOLS[:1], "nextCursor": "2"}}, {"result": {"tools": TOOLS[1:]}}]
    jsonl.write("tools.json", [{"tools": TOOLS, "nextCursor": "2"}])
    assert "nextCursor" in (done := run(QUERY, "--tools", "tools.json")).err
    assert done.code == 2
    jsonl.write("tools.json", pages)
    assert (done := run(QUERY, "--tools", "tools.json")).sent[0]["tools"] == TOOLS
    assert "nextCursor" not in done.err
