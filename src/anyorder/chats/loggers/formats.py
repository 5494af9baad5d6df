"""Which logger wrote a record, and the records inside its envelopes."""

from collections.abc import Callable, Iterator
from typing import Any

from anyorder.chats import unsent
from anyorder.chats.loggers import gateways, langfuse, langsmith, spans
from anyorder.chats.loggers.entries import Entry
from anyorder.chats.logs import CONVERSATION_KEYS
from anyorder.errors import DataError
from anyorder.files.records import Record

Reader = Callable[[Record, Entry], None]

# The keys under which an envelope lists its records, or further envelopes.
_OF_OPENTELEMETRY = {
    *("resourceSpans", "scopeSpans", "resourceLogs", "scopeLogs", "logRecords", "spans", "traces"),
    *("resource_spans", "scope_spans", "resource_logs", "scope_logs", "log_records"),
    *("batches", "instrumentationLibrarySpans"),  # Tempo's
}
ENVELOPES = {*_OF_OPENTELEMETRY, "data", "requests", "observations", "runs", "post", "patch", "child_runs"}
_READERS: tuple[tuple[Callable[[Record], bool], Reader], ...] = (
    (gateways.is_batch_request, gateways.read_batch_request),
    (gateways.is_batch_result, gateways.read_batch_result),
    (gateways.is_litellm, gateways.read_litellm),
    (langfuse.is_record, langfuse.read),
    (langsmith.is_run, langsmith.read),
    (spans.is_span, spans.read),
    (gateways.is_helicone, gateways.read_helicone),
)


def _reader(record: Record) -> Reader | None:
    return next((read for is_its, read in _READERS if is_its(record)), None)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _opened(record: Record) -> Record:
    """Tempo's and Jaeger's APIs put one more object around OTLP's."""
    inner = record.get("trace") or record.get("result")
    return inner if isinstance(inner, dict) and inner.keys() & {"resourceSpans", "batches"} else record


def _inside(record: Record) -> list[Record]:
    return [
        each for key, value in record.items() if key in ENVELOPES and _is_records(value) for each in value
    ]


def is_envelope(record: Record) -> bool:
    """A row of the user's own may have a list under such a key too."""
    record = _opened(record)
    if ENVELOPES.isdisjoint(record) or not any(_is_records(record[key]) for key in record.keys() & ENVELOPES):
        return False
    return record.keys().isdisjoint(CONVERSATION_KEYS) or any(map(_reader, _inside(record)[:1]))


def records_in(envelope: Record) -> Iterator[Record]:
    """A run that holds other runs is a record too."""
    if _OF_OPENTELEMETRY.isdisjoint(envelope) and _reader(envelope):
        yield envelope
    for record in _inside(_opened(envelope)):
        yield from records_in(record) if is_envelope(record) else [record]


def entry_of(record: Record, where: str) -> Entry | None:
    """None for a record that is no logger's. The entry of a step that calls no model says nothing."""
    if not (read := _reader(record)):
        return None
    entry = Entry(where=where, source=read.__module__ + read.__name__)
    try:
        read(record, entry)
    except unsent.Unsendable as error:
        entry.unsent = error.reason
    except (DataError, LookupError, TypeError, AttributeError, ValueError):
        if not entry.is_call:  # it cannot even be told whether it is one
            raise DataError("a logger's record is in no form that is known.", "export it again.") from None
        entry.unsent = unsent.UNKNOWN_FORM
    return entry
