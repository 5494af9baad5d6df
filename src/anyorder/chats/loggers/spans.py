"""Spans and log records of OpenTelemetry, from any exporter."""

import base64
import re
from contextlib import suppress
from typing import Any

from anyorder.chats import unsent
from anyorder.chats.loggers import genai, openinference
from anyorder.chats.loggers.attributes import flat, of_span, otlp_value, under
from anyorder.chats.loggers.entries import Entry, as_list, as_object, reply_id_in, text_of
from anyorder.chats.records import first_filled
from anyorder.files.records import Record

_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_TRACES = ("traceId", "trace_id", "traceID", "context.trace_id")
_PARENTS = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanID")
# An application's own log may name its span, and has one of these.
_OF_A_ROW = ("request", "request_body", "query", "input", "tools")
_OF_A_SPAN = {"attributes", "tags", "kind", "span_kind", "event_name", "eventName", "startTimeUnixNano"}
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count", "dropped_attributes")
_CHATS = ("chat", "generate_content", "text_completion", "completion")
_OPERATIONS = ("gen_ai.operation.name", "llm.request.type")
_NO_CALL = re.compile(
    "agent|tool|workflow|chain|task|step|cycle|loop|embed|retriev|rerank|memory|handoff|eval"
)
_GROUPS = ("gen_ai.conversation.id", "session.id")
_CONTENT = ("gen_ai.prompt", "gen_ai.input.messages", "llm.input_messages", "ai.prompt.messages")
_SDK_LIMIT = 128  # of a span's attributes, past which the SDK drops the oldest


def is_span(record: Record) -> bool:
    if "messages" in record or ("attributes" not in record and not record.keys().isdisjoint(_OF_A_ROW)):
        return False
    attributes = record.get("attributes")
    has_id = any(key in record for key in _IDS) or "span_id" in as_object(record.get("context"))
    if has_id and record.keys() & _OF_A_SPAN:
        return True
    if isinstance(attributes, list):
        return all(isinstance(each, dict) and "key" in each for each in attributes)
    names = attributes if isinstance(attributes, dict) else record
    return any(name.startswith(("gen_ai.", "openinference", "attributes.llm.")) for name in names)


def _id(value: Any) -> str | None:
    """Exporters write one id in hex, with `0x` or without, or in base64."""
    text = (text_of(value) or "").removeprefix("0x")
    if text.endswith("="):
        with suppress(ValueError):
            text = base64.b64decode(text).hex()
    return text if text.strip("0") else None


def _is_call(attributes: Record) -> bool:
    if kind := attributes.get("openinference.span.kind"):
        return str(kind).upper() == "LLM"
    operation = str(first_filled(attributes, _OPERATIONS) or "").lower()
    if operation in _CHATS:
        return True
    if _NO_CALL.search(operation) or "gen_ai.tool.name" in attributes:
        return False
    model = attributes.get("gen_ai.request.model")
    has_model = model and not operation and "embed" not in str(model)
    return bool(has_model) or any(key.startswith(_CONTENT) for key in attributes)


def read_attributes(attributes: Record, entry: Entry) -> None:
    """A span may follow both conventions at once."""
    entry.group = entry.group or text_of(*map(attributes.get, _GROUPS))
    entry.reply_id = reply_id_in(attributes.get("gen_ai.response.id"), attributes.get("output.value"))
    if "openinference.span.kind" in attributes or under(attributes, "llm.input_messages"):
        openinference.read(attributes, entry)
    if "messages" not in entry.request and not entry.is_exact:
        genai.read(attributes, entry)


def _events(span: Record) -> list[tuple[str, Record]]:
    """Jaeger calls them logs."""
    events = []
    for event in map(as_object, as_list(span.get("events") or span.get("span_events") or span.get("logs"))):
        fields = event.get("attributes") or event.get("fields")
        fields = fields if isinstance(fields, dict) else flat(fields)
        events.append((str(event.get("name") or event.get("event_name") or fields.get("event")), fields))
    return events


def read(record: Record, entry: Entry) -> None:
    ids = record | as_object(record.get("context"))
    trace, entry.id = _id(first_filled(ids, _TRACES)), _id(first_filled(ids, _IDS))
    jaeger = as_object((as_list(record.get("references")) or [None])[0]).get("spanID")
    entry.key = f"{trace} {entry.id or entry.where}"
    entry.parent = (parent := _id(first_filled(record, _PARENTS) or jaeger)) and f"{trace} {parent}"
    attributes, events = of_span(record), _events(record)
    count = len(attributes)
    if record.get("span_kind") == "LLM":
        attributes["openinference.span.kind"] = "LLM"
    name = text_of(record.get("eventName"), record.get("event_name"), attributes.get("event.name")) or ""
    if genai.EVENT.fullmatch(name):  # a log record, which adds to its span
        entry.is_call = entry.is_turn = True
        genai.read_event(name, as_object(otlp_value(record.get("body"))) or attributes, entry)
        return
    if not _is_call(attributes):
        return
    entry.is_call, step = True, text_of(record.get("name"), record.get("operationName"))
    entry.source = f"{step} {'openinference.span.kind' in attributes}"
    for name, fields in events:
        if genai.EVENT.fullmatch(name):
            genai.read_event(name, fields, entry)
        elif name.startswith("gen_ai."):
            attributes |= fields
    if entry.request:  # the events had the messages
        genai.read(attributes, entry)
    read_attributes(attributes, entry)
    if first_filled(attributes, _OPERATIONS) in _CHATS[2:]:
        raise unsent.Unsendable(unsent.NO_CHAT)
    if (first_filled(record, _DROPPED) or count == _SDK_LIMIT) and not entry.is_exact:
        raise unsent.Unsendable(unsent.REDACTED)
