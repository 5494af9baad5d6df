"""One conversation in each vendor's form, and files that are wrong."""

import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from anyorder.core.canonical import sample_by_content
from anyorder.errors import AnyOrderWarning, DataError
from anyorder.requests.expected import Call, parse_expected, right_calls
from anyorder.requests.loading import load_cases, load_tools
from anyorder.requests.schemas import parse_tools
from tests.support import jsonl

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTIONS = [
    {"name": name, "description": f"Café {name}.", "parameters": SCHEMA} for name in ("maps", "atlas")
]
TOOLS = [{"type": "function", "function": each} for each in FUNCTIONS]
MCP = [{"name": f["name"], "description": f["description"], "inputSchema": SCHEMA} for f in FUNCTIONS]
ARGUMENTS = '{"city": "Oslo"}'
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Where is Oslo?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "maps", "arguments": ARGUMENTS}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "Norway"},
]
CHAT = {"model": "m", "messages": MESSAGES, "tools": TOOLS}
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"role": "user", "content": [{"type": "input_text", "text": "Where is Oslo?"}]},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "call_id": "c1", "name": "maps", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c1", "output": "Norway"},
    ],
    "tools": [{"type": "function", **each} for each in FUNCTIONS] + [{"type": "web_search"}],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
    "messages": [
        {"role": "user", "content": "Where is Oslo?"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                {"type": "tool_use", "id": "c1", "name": "maps", "input": {"city": "Oslo"}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Norway"}]},
    ],
    "tools": [
        {"name": f["name"], "description": f["description"], "input_schema": SCHEMA} for f in FUNCTIONS
    ],
    "tool_choice": {"type": "auto"},
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, content):
    text = content if isinstance(content, str) else jsonl.dumps(content)
    Path(name).write_text(text, encoding="utf-8")
    return name


def load(*rows, **options):
    return load_cases(written("log.jsonl", rows), **options)


@pytest.mark.parametrize(
    ("row", "fields"),
    [
        (CHAT, {}),
        (RESPONSES, {}),
        (ANTHROPIC, {}),
        ({"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": CHAT}, {}),
        ({"custom_id": "1", "params": ANTHROPIC}, {}),
        ({"request": json.dumps(CHAT), "response": {}}, {}),
        ({"messages": json.dumps(MESSAGES), "tools": json.dumps(TOOLS)}, {}),
        ({"input": json.dumps(MESSAGES), "functions": FUNCTIONS}, {}),
        (CHAT | {"messages": [*MESSAGES, {"role": "assistant", "content": "In Norway."}]}, {}),
        ({"text": "a log line", "span": {"sent": CHAT}}, {"request": "span.sent"}),
        ({"span": {"turns": MESSAGES, "offered": MCP}}, {"messages": "span.turns", "tools": "span.offered"}),
    ],
)
def test_every_form_gives_the_same_request(row, fields):
    [case], _ = load(row, fields=fields)
    assert (case.id, case.messages, case.tools.tools, case.tool_choice) == ("1", MESSAGES, TOOLS, None)


@pytest.mark.parametrize("ids", [{"id": "mine", "_id": "stored"}, {"_id": "stored", "id": "mine"}])
def test_a_databases_id_does_not_replace_the_rows_own(ids):
    [case], _ = load(CHAT | ids)
    assert case.id == "mine"


def test_a_row_of_bfcl_gets_valid_names_and_types(run_tools):
    properties = {"type": {"type": "float"}, "at": {"type": "tuple"}}
    functions = [
        {"name": name, "parameters": {"type": "dict", "properties": properties}}
        for name in ("geo.area", "geo_area", "x" * 70)
    ]
    row = {"id": "m_0", "question": [[MESSAGES[1]]], "function": functions}
    row["ground_truth"] = [{"geo.area": {"type": [2.0], "at": [""]}}]
    done = run_tools(lambda query, names: ("geo_area_2", {"type": 2}), [row])
    sent = [tool["function"] for tool in run_tools.seen[0][1]]
    assert {each["name"] for each in sent} == {"geo_area_2", "geo_area", "x" * 64}
    valid = {"type": {"type": "number"}, "at": {"type": "array", "items": {}}}
    assert sent[0]["parameters"] == {"type": "object", "properties": valid}
    assert done.result["quality"]["with_arguments"]["given"] == 1


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": MCP}}, indent=2),
        json.dumps({"tools": MCP}),
        json.dumps(TOOLS),
        MCP,
    ],
)
def test_a_file_of_tools(content):
    assert load_tools(written("tools.json", content)).tools == TOOLS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("maps\natlas\n", "not JSON"),
        (MCP[:1], "lists 1 function"),
        ([MCP[0], MCP[0]], "2 tools are named 'maps'"),
        ([{"jsonrpc": "2.0", "error": {"code": -32601}}], "has no name"),
    ],
)
def test_a_bad_file_of_tools(content, message):
    with pytest.raises(DataError, match=message):
        load_tools(written("tools.json", content))


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("q.txt", "Oslo, Norway?\r\n\r\nRome\n", {}),
        ("q.txt", "query\nOslo, Norway?\nRome\n", {}),
        ("q.txt", 'query,owner\n"Oslo, Norway?",Al\nRome,Bo\n', {}),
        ("q.csv", 'Queries for June\n\nQuery;Owner\n"Oslo, Norway?";Al\nRome;Bo\n', {}),
        ("q.csv", 'text,asked\nx,"Oslo, Norway?"\ny,Rome\n', {"query": "asked"}),
        ("q.jsonl", [{"prompt": "Oslo, Norway?"}, {"prompt": "Rome"}], {}),
    ],
)
def test_queries_for_one_list_of_tools(name, content, fields):
    cases, _ = load_cases(written(name, content), tools=MCP, fields=fields)
    assert [case.messages for case in cases] == [
        [{"role": "user", "content": text}] for text in ("Oslo, Norway?", "Rome")
    ]


def test_the_nulls_that_parquet_adds_are_not_sent():
    other = {"name": "clock", "parameters": {"type": "object", "properties": {"zone": {"type": "string"}}}}
    pq.write_table(pa.Table.from_pylist([{"query": "x", "tools": [*FUNCTIONS, other]}]), "q.parquet")
    [case], _ = load_cases("q.parquet")
    assert [tool["function"] for tool in case.tools.tools] == [*FUNCTIONS, other]


def test_a_table_gives_the_right_tool():
    table = written("q.csv", "query,Expected tool\na,Maps.\nb,No call\nc,\n")
    cases, _ = load_cases(table, tools=MCP)
    assert [case.expected and case.expected[0].name for case in cases] == ["maps", (), None]


def test_what_is_left_out_or_changed_is_said(run_tools):
    forced = CHAT | {"tool_choice": {"type": "function", "function": {"name": "maps"}}}
    finished = {"messages": [MESSAGES[1], {"role": "assistant", "content": "Here."}], "tools": TOOLS}
    rows = [RESPONSES, CHAT | {"tools": TOOLS[::-1]}, forced, {"messages": MESSAGES}, finished]
    done = run_tools(lambda query, names: "maps", rows)
    assert done.result["cases"] == 2
    assert done.result["notes"] == [
        "Left out 1 request equal to an earlier one.",
        "Left out 2 requests with no choice between two function tools.",
        "Not sent, since they are not functions and might be run: web_search.",
        "1 request ended with the assistant's reply, which was not sent.",
    ]
    assert all(len(tools) == 2 for _, tools in run_tools.seen)


def test_only_the_allowed_tools_are_offered():
    tools = [*TOOLS, {"type": "function", "function": {"name": "clock"}}]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS}}
    [case], _ = load(CHAT | {"tools": tools, "tool_choice": choice})
    assert (case.tools.tools, case.tool_choice) == (TOOLS, "required")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"messages": []}, "no request in the fields"),
        ({"messages": [{"role": "robot", "content": "x"}]}, "the role 'robot'"),
        ({"messages": [{"role": "user"}]}, "lacks its 'content'"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "'input_audio'"),
        ({"messages": MESSAGES[:1]}, "no turn of the user's"),
        ({"messages": [MESSAGES[1:2], MESSAGES[1:2]]}, "several turns"),
        ({"previous_response_id": "resp_1"}, "stored at the provider"),
        ({"prompt": {"id": "pmpt_1"}}, "stored at the provider"),
        ({"tools": ["maps", "atlas"]}, "tool 1 is 'maps'"),
        ({"tool_choice": "sometimes"}, "`tool_choice` is 'sometimes'"),
        ({"expected": "map"}, "Did you mean 'maps'?"),
        ({"expected": 3}, "the right call is 3"),
    ],
)
def test_a_bad_row_is_named_or_skipped(change, message):
    with pytest.raises(DataError, match=f"(?s)log.jsonl, line 2: .*{re.escape(message)}"):
        load(CHAT, CHAT | change)
    with pytest.warns(AnyOrderWarning, match="Skipped log.jsonl, line 2"):
        assert len(load(CHAT, CHAT | change, skip_bad=True)[0]) == 1


@pytest.mark.parametrize(
    ("row", "fields", "message"),
    [
        ({"query": "x"}, {}, "list the tools for all of them with `tools`"),
        (CHAT, {"query": "mesages"}, "Did you mean 'messages'"),
        (CHAT, {"expected": "answer"}, "no field 'answer' for the expected"),
        (CHAT, {"label": "x"}, "Unknown role of a field 'label'"),
    ],
)
def test_a_file_that_cannot_be_used(row, fields, message):
    with pytest.raises(DataError, match=message):
        load(row, fields=fields)


def test_a_larger_sample_holds_a_smaller_one():
    cases, _ = load(*({"query": str(k), "tools": MCP} for k in range(30)))
    small, large, other = (
        {case.id for case in sample_by_content(cases, size, lambda case: case.digest, seed)}
        for size, seed in [(5, "0"), (9, "0"), (5, "1")]
    )
    assert (len(small), small < large, small != other) == (5, True, True)


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        ({"city": "new-york"}, True),
        ({"city": "NYC", "days": 1.0}, True),
        ({"city": "NYC", "days": True}, False),
        ({"city": "NYC", "unit": "C"}, False),
        ({"days": 1}, False),
    ],
)
def test_arguments_are_checked_against_their_allowed_values(arguments, right):
    expected = parse_expected([{"maps": {"city": ["New York", "NYC"], "days": [1, ""]}}], parse_tools(MCP))
    assert right_calls([Call("maps", arguments)], expected) is right


def test_several_calls_are_paired_in_any_order():
    expected = parse_expected([{"maps": {"k": [1, 2]}}, {"maps": {"k": [1]}}], parse_tools(MCP))
    listings = [(1, 2), (2, 1), (2, 2), (1,)]
    rights = [right_calls([Call("maps", {"k": k}) for k in values], expected) for values in listings]
    assert rights == [True, True, False, False]


def test_all_of_bfcls_multiple_is_read(shared):
    cases, notes = load_cases(shared / "replays/tools/bfcl_multiple.jsonl")
    assert (len(cases), notes) == (200, [])
    assert sum(case.expected[0].name == case.tools.names[0] for case in cases) == 73
    sent = json.dumps([case.tools.tools for case in cases])
    assert set(re.findall(r'"type": "(\w+)"', sent)) <= {
        *("function", "object", "array", "string", "number", "integer", "boolean")
    }
    assert all(
        re.fullmatch(r"[\w-]{1,64}", t["function"]["name"]) for case in cases for t in case.tools.tools
    )
