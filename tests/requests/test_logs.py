"""Every logger's record of one request gives that request back, once, or says why it cannot."""

import csv
import json
import math
import pickle
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.requests.loading import Logs
from tests.support import jsonl, logs
from tests.support.logs import FUNCTIONS, REPLY, SCHEMA, SECRET, SETTINGS, TOOLS, span

GENAI, RUN = logs.genai(), logs.langsmith()
REPLY_ID = "chatcmpl-" + "x" * 29
SILENT = {key: value for key, value in GENAI.items() if "messages" not in key}
POST = {key: value for key, value in RUN.items() if key != "outputs"}
PATCH = {"id": RUN["id"], "trace_id": "t", "outputs": RUN["outputs"]}
RESULT = {"custom_id": "a", "response": {"status_code": 200, "body": logs.COMPLETION}, "error": None}
EVENTS = [
    *((f"gen_ai.{m['role']}.message", m | {"id": m.get("tool_call_id")}) for m in logs.messages()),
    ("gen_ai.choice", {"index": 0, "message": REPLY}),
]
VERCEL = [
    *logs.messages()[:2],
    {
        "role": "assistant",
        "content": [{"type": "tool-call", "toolCallId": "c1", "toolName": "bus", "input": logs.ARGUMENTS}],
    },
    {
        "role": "tool",
        "content": [{"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "9:00"}}],
    },
]
STRUCTURED = GENAI | {"gen_ai.input.messages": logs.parted()}
FORMS = {
    "a request with its reply": [{"request": logs.request(), "response": logs.COMPLETION, "thread": "Main"}],
    "a batch, results first": [RESULT, logs.batch(logs.request())],
    "spans of an SDK": [span(GENAI), span({"gen_ai.operation.name": "execute_tool"}, 1), span({}, 2)],
    "OTLP": [logs.otlp(logs.otlp_span(GENAI))],
    "OTLP with structured values": [logs.otlp(logs.otlp_span(STRUCTURED))],
    "OTLP, exported twice": [logs.otlp(logs.otlp_span(GENAI))] * 2,
    "Tempo": [{"trace": {"batches": [{"instrumentationLibrarySpans": [{"spans": [span(GENAI)]}]}]}}],
    "Jaeger": [
        {"data": [{"spans": [{"spanID": "1", "tags": [{"key": k, "value": v} for k, v in GENAI.items()]}]}]}
    ],
    "an operation of another name": [
        span(GENAI | {"gen_ai.operation.name": "responses"}),
        span(logs.genai(1) | {"gen_ai.operation.name": "invoke_agent"}, 1),
    ],
    "OpenLLMetry": [span(logs.openllmetry())],
    "events in a span": [span(SILENT, events=[{"name": name, "attributes": body} for name, body in EVENTS])],
    "events in log records": [*(span({}, event_name=name, body=body) for name, body in EVENTS), span(SILENT)],
    "a log record of the whole call": [span(SILENT), span(STRUCTURED, body=None)],
    "OpenInference": [span(logs.openinference())],
    "Phoenix's data frame": [logs.phoenix_frame()],
    "a client inside a framework": [span(SILENT), span(logs.openllmetry(), 1, parent=0)],
    "a framework that logs more": [span(SILENT, 2, parent=1), span(SILENT, 1, parent=0), span(GENAI)],
    "three loggers of one reply": [
        span(SILENT | {"gen_ai.response.id": REPLY_ID}),
        logs.litellm(id=REPLY_ID),
        span(logs.openinference() | {"output.value": json.dumps({"id": REPLY_ID})}, 1),
    ],
    "a row that names its span": [
        {"span_id": "1", "kind": "llm", "request": logs.request(), "output": REPLY}
    ],
    "a row like a run": [{"id": "1", "trace_id": "t", "inputs": logs.request(), "outputs": REPLY}],
    "Langfuse's wrapper": [logs.langfuse()],
    "Langfuse's trace": [
        {"trace": {"observations": [logs.langfuse(input=None)]}, "observations": [logs.langfuse()]}
    ],
    "Langfuse's API": [{"id": "t", "input": "When?", "observations": [{"type": "SPAN"}, logs.langfuse()]}],
    "Langfuse's storage": [
        {"id": "t", "project_id": "p", "timestamp": "2026", "bookmarked": False, "input": "When?"},
        logs.langfuse(modelParameters=None, model_parameters='{"temperature": "0.3", "max_tokens": "500"}'),
    ],
    "Langfuse from LangChain": [
        logs.langfuse(input=[*logs.messages(), *({"role": "tool", "content": tool} for tool in TOOLS)])
    ],
    "Langfuse from a span": [
        logs.langfuse(input="Messages(...)", metadata={"attributes": logs.openinference()})
    ],
    "Langfuse from Vercel's SDK": [
        logs.langfuse(input=VERCEL, metadata={"tools": list(map(json.dumps, FUNCTIONS))})
    ],
    "LangSmith": [RUN],
    "a list that the reply was added to": [logs.litellm(messages=[*logs.messages(), REPLY])],
    "LangSmith's halves": [{"patch": [PATCH]}, {"post": [POST]}],
    "LangSmith's tree": [{"id": "c", "run_type": "chain", "inputs": {"input": "When?"}, "child_runs": [RUN]}],
    "LangSmith's wrapper": [RUN | {"inputs": logs.request(), "outputs": logs.COMPLETION, "extra": {}}],
    "LiteLLM": [logs.litellm(), logs.litellm(), logs.litellm(1, call_type="aembedding")],
    "Helicone": [logs.helicone(), logs.helicone(1, request_path="/v1/embeddings")],
}


def assert_is_the_request(calls):
    [call] = calls
    request = call.replay()
    assert (request.messages, request.tools, request.settings.values) == (logs.messages(), TOOLS, SETTINGS)
    assert call.reply == REPLY
    assert SECRET.encode() not in pickle.dumps(call)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_request_once(form):
    assert_is_the_request(Logs(FORMS[form]))


@pytest.mark.parametrize("record", [logs.langfuse(), RUN, logs.helicone(), logs.phoenix_frame(), span(GENAI)])
def test_a_table_of_records(tmp_path, record):
    cells = [json.dumps(value) if isinstance(value, dict | list) else value for value in record.values()]
    with (tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([record, cells])
    assert_is_the_request(Logs(tmp_path / "log.csv"))


def without(attributes, start):
    return span({key: value for key, value in attributes.items() if not key.startswith(start)})


def with_messages(messages):
    return span(GENAI | {"gen_ai.input.messages": json.dumps(messages)})


def asking(content):
    return logs.request() | {"messages": [{"role": "user", "content": content}]}


@pytest.mark.parametrize(
    ("reason", "record"),
    [
        ("provider runs", logs.request() | {"tools": [*TOOLS, {"type": "web_search_20250305", "name": "s"}]}),
        ("provider runs", logs.batch(logs.request() | {"web_search_options": {}})),
        ("provider runs", logs.batch(logs.request() | {"mcp_servers": [{"authorization_token": SECRET}]})),
        (
            "provider runs",
            {"contents": "Hi", "tools": [{"functionDeclarations": FUNCTIONS, "googleSearch": {}}]},
        ),
        ("provider runs", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
        ("provider runs", logs.litellm(model_parameters={"extra_body": {"plugins": [{"id": "web"}]}})),
        ("provider runs", span(GENAI | {"model_request_parameters": '{"builtin_tools": [{"kind": "mcp"}]}'})),
        ("stored", {"model": "m", "input": "And?", "previous_response_id": "resp_1"}),
        ("stored", logs.batch({"model": "m", "input": "And?", "conversation": {"id": "conv_1"}})),
        ("stored", logs.batch({"model": "m", "prompt": {"id": "pmpt_1"}})),
        (
            "stored",
            {"model": "m", "input": [{"type": "item_reference", "id": "msg_1"}, *logs.messages()[:2]]},
        ),
        ("stored", asking([{"type": "file", "file": {"file_id": "file_1"}}])),
        ("redacted", logs.litellm(messages=[{"role": "user", "content": "redacted-by-litellm"}])),
        (
            "redacted",
            asking([{"type": "image_url", "image_url": {"url": "data:;[base64_data truncated: 1MB]"}}]),
        ),
        ("redacted", span(logs.openinference() | {"llm.input_messages.1.message.content": "__REDACTED__"})),
        ("redacted", logs.langfuse(input="<fully masked due to failed mask function>")),
        ("cut short", span(GENAI | {"gen_ai.input.messages": GENAI["gen_ai.input.messages"][:99]})),
        ("cut short", span(logs.openinference(), droppedAttributesCount=3)),
        ("without messages", span(SILENT)),
        ("without messages", with_messages([{"role": "user", "parts": []}])),
        ("without messages", logs.helicone(request_body=None)),
        ("without messages", logs.langfuse(input=None)),
        ("without the tools", without(GENAI, "gen_ai.tool")),
        ("without the response schema", span(GENAI | {"gen_ai.output.type": "json"})),
        ("without the response schema", logs.langfuse(metadata={"response_format": "<class 'Trip'>"})),
        ("name alone", span(GENAI | {"gen_ai.tool.definitions": '[{"type": "function", "name": "bus"}]'})),
        ("gap", without(logs.openinference(), "llm.input_messages.2")),
        ("gap", without(logs.openinference(), "llm.input_messages.0")),
        ("gap", with_messages(logs.parted()[3:])),
        ("gap", with_messages(logs.parted()[:3])),
        ("kind of message", asking([{"type": "hologram"}])),
        (
            "kind of message",
            {"input": [{"type": "additional_tools", "role": "developer", "tools": [{"name": "bus"}]}]},
        ),
        ("not known", with_messages([{"role": "robot", "content": "Beep."}])),
        ("takes no messages", logs.batch({"model": "m", "prompt": "Once"}, url="/v1/completions")),
    ],
)
def test_what_cannot_be_replayed_is_counted_with_its_reason(reason, record):
    [call] = Logs([record])
    assert reason in call.unsent
    assert SECRET.encode() not in pickle.dumps(call)
    with pytest.raises(ValueError, match="must not be sent"):
        call.replay()


def test_an_embedding_in_helicone_s_export_is_no_call():
    embedding = logs.helicone(1, request_path=None, request_body={"model": "text-embedding-3", "input": "Hi"})
    assert [call.id for call in Logs([logs.helicone(), embedding])] == ["h0"]


def test_a_prompt_that_only_speaks_of_redaction_is_sent():
    assert [call.unsent for call in Logs([asking("My card is [REDACTED]. Is it valid?")])] == [None]


def test_messages_are_sorted_by_number_and_not_as_text():
    turns = {
        f"llm.input_messages.{k}.message.{key}": v
        for k in range(12)
        for key, v in [("role", "user"), ("content", str(k))]
    }
    [call] = Logs([span(dict(sorted(turns.items())) | {"openinference.span.kind": "LLM"})])
    assert [message["content"] for message in call.messages] == list(map(str, range(12)))


def test_a_call_takes_the_id_of_its_result():
    [call] = Logs([with_messages(json.loads(json.dumps(logs.parted()).replace('"c1"', '"fc_1"', 1)))])
    assert call.replay().messages == logs.messages()


@pytest.mark.parametrize(
    "records",
    [
        [
            span(SILENT),
            span(logs.genai(1), 1, parent=0),
            span(logs.genai(2), 2, parent=0),
        ],  # one step, two calls
        [span(logs.genai(k) | {"gen_ai.response.id": REPLY_ID}, k) for k in (1, 2)],
        [logs.batch(logs.request(k)) for k in (1, 2)],  # of two batches
        [logs.litellm(k, id="same") for k in (1, 2)],
    ],
)
def test_calls_that_only_share_an_id_stay_apart(records):
    assert [call.messages for call in Logs(records)] == [logs.messages(1), logs.messages(2)]


def test_the_group_and_the_right_answer():
    wanted = {"type": "json_schema", "json_schema": {"name": "trip", "schema": SCHEMA}}
    record = logs.langfuse(sessionId="s1", metadata={"response_format": wanted})
    [call] = Logs([record | {"right": '{"port": "Ystad"}'}], fields={"expected": "right"})
    assert (call.group, call.answer) == ("s1", {"port": "Ystad"})
    assert call.replay().response_format == wanted


def test_the_schema_of_a_class_is_the_response_schema():
    [call] = Logs([logs.langfuse(metadata={"response_format": SCHEMA})])
    assert call.replay().response_format["json_schema"]["schema"] == SCHEMA


def test_a_batchs_line_is_a_row_of_the_users_own():
    line = logs.batch(logs.request() | {"metadata": {"thread_id": "t1"}})
    [call] = Logs([line | {"expected": "bus"}])
    assert (call.group, call.expected[0].name) == ("t1", "bus")
    with pytest.raises(ao.DataError, match="Did you mean 'bus'"):
        list(Logs([line | {"expected": "buss"}]))


@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_document_is_read_in_pieces(tmp_path, monkeypatch, indent):
    monkeypatch.setattr("anyorder.files.text._PIECE", 257)
    monkeypatch.setattr("anyorder.files.large_json._LARGE", 257)
    monkeypatch.setattr("anyorder.files.text.MAX_LINE", 1000)
    spans = [logs.otlp_span(logs.genai(k), k) for k in range(20)]
    text = json.dumps([logs.otlp(*spans[:9]) | {"count": 123456}, logs.otlp(*spans[9:])], indent=indent)
    (path := tmp_path / "log.json").write_text(text)
    assert [call.messages for call in Logs(path)] == list(map(logs.messages, range(20)))
    path.write_text(text[:-500])
    with pytest.raises(ao.DataError, match=r"line \d+: not valid JSON"):
        list(Logs(path))


@pytest.mark.parametrize("shape", ["[%s]", '{"rows": [%s]}', '{"data": [%s], "count": NaN}'])
@pytest.mark.parametrize("piece", range(60, 66))
def test_a_piece_may_end_anywhere(tmp_path, monkeypatch, shape, piece):
    monkeypatch.setattr("anyorder.files.text._PIECE", piece)
    monkeypatch.setattr("anyorder.files.large_json._LARGE", piece)
    queries = [f'{"天气" * k} is "NaN", \\ or Infinity, {k}' for k in range(1, 30)]
    rows = (json.dumps({"query": query, "cost": math.nan}, ensure_ascii=False) for query in queries)
    (path := tmp_path / "log.json").write_text(shape % ", ".join(rows), "gb18030")
    assert [call.messages[0]["content"] for call in Logs(path, encoding="gb18030")] == queries
    with pytest.warns(ao.AnyOrderWarning, match="is read as gb18030"):
        assert [call.messages[0]["content"] for call in Logs(path)] == queries


def test_a_bad_record_in_a_large_document_spoils_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr("anyorder.files.large_json._LARGE", 100)
    rows = [json.dumps({"query": f"{k} " * 20}) for k in range(5)] + ['{"query": "a", "query": "b"}']
    (path := tmp_path / "log.json").write_text('{"data": [\n' + ",\n".join(rows) + "]}")
    with pytest.warns(ao.AnyOrderWarning, match=r"line 7 \(record 6\): duplicate key 'query'"):
        assert len(list(Logs(path, skip_bad=True))) == 5


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([RESULT], "give the batch's input file"),
        ([span({})], "no call to a model"),
        ([span([{"key": "a", "value": {"intValue": "x"}}])], "line 1"),
    ],
)
def test_a_log_with_no_requests(cli, records, message):
    jsonl.write("log.jsonl", records)
    done = cli("tools", "log.jsonl", "--model", "openai:m", "--dry-run")
    assert (done.code, message in done.err.lower()) == (2, True)


@pytest.mark.parametrize(
    ("names", "calls", "with_a_choice"),
    [
        ("openai_batch_*", 3, 0),
        ("anthropic_batch_*", 3, 0),
        ("otel_genai_spans.json", 8, 8),
        ("openinference_spans.json", 5, 5),
        ("openinference_otlp.json", 1, 0),
        ("openllmetry_tempo.json", 2, 2),
        ("langfuse_langgraph.json", 2, 0),
        ("langfuse_pydantic_ai.json", 4, 3),
        ("langsmith_langchain.jsonl", 4, 4),
        ("langsmith_wrap_openai.json", 1, 0),
        ("litellm_payloads.jsonl", 3, 2),
    ],
)
def test_public_logs(shared, names, calls, with_a_choice):
    paths = list(Path(shared, "logs").glob(names))
    assert ao.scan(paths).to_dict()["cases"] == calls
    found = list(Logs(paths))
    assert (len(found), sum(len(call.tools.names) > 1 for call in found)) == (calls, with_a_choice)
    assert all(call.reply for call in found)
    assert sum(bool(call.unsent) for call in found) == names.startswith("litellm")
