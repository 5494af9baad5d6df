"""Langfuse's observations, from a downloaded trace, its API, a table or an export to storage."""

from typing import Any

from anyorder.chats import unsent
from anyorder.chats.loggers import spans, turns
from anyorder.chats.loggers.attributes import flat, under
from anyorder.chats.loggers.entries import Entry, as_list, as_object, copied, loaded, text_of
from anyorder.chats.records import snake_cased
from anyorder.files.fields import squeezed
from anyorder.files.records import Record

_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
# Its wrapper of OpenAI's SDK logs these where the request had none.
_INVENTED = {"top_p": (1, "1"), "frequency_penalty": (0, "0"), "presence_penalty": (0, "0")}


def is_record(record: Record) -> bool:
    """An export also has files of traces and of scores."""
    if "messages" in record or "query" in record:
        return False
    keys = (fields := snake_cased(record)).keys()
    is_other = keys >= {"project_id", "timestamp"} and keys & {"bookmarked", "data_type"}
    is_observation = "trace_id" in keys and keys & {"parent_observation_id", "model_parameters"}
    return bool(is_other or is_observation) or fields.get("type") in _TYPES


def _is_a_tool(message: Any) -> bool:
    """LangChain's handler appends each tool to the messages."""
    if not isinstance(message, dict) or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    if isinstance(content := message.get("content"), str):
        return "function" in as_object(content)
    return bool(as_object(content).keys() & {"function", "name", "type"})


def _request(given: Any) -> Record:
    value = loaded(given)
    if isinstance(value, dict):
        value = as_object(value.get("kwargs")) if "args" in value else value
        if request := copied({"messages": [value]} if "role" in value else value):
            return request
        value = value.get("prompt")
    if isinstance(value, str) and value.lstrip().startswith(('[{"', '{"')):
        raise unsent.Unsendable(unsent.REDACTED)
    if isinstance(value, str) and value:
        return {"messages": [{"role": "user", "content": value}]}
    messages = as_list(value)
    tools = [message["content"] for message in messages if _is_a_tool(message)]
    return copied({"messages": [message for message in messages if not _is_a_tool(message)], "tools": tools})


def read(record: Record, entry: Entry) -> None:
    fields = {squeezed(key): value for key, value in record.items()}  # camel case, snake case or capitals
    model = text_of(fields.get("model"), fields.get("providedmodelname"))
    if "GENERATION" not in str(fields.get("type")).upper() or "embed" in (model or ""):
        return
    metadata = as_object(fields.get("metadata"))
    trace, entry.id, entry.is_call = fields.get("traceid"), text_of(fields.get("id")), True
    entry.key = f"{trace} {entry.id or entry.where}"
    entry.parent = (parent := text_of(fields.get("parentobservationid"))) and f"{trace} {parent}"
    entry.group = text_of(fields.get("sessionid"), metadata.get("thread_id"))
    settings = {key: loaded(value) for key, value in as_object(fields.get("modelparameters")).items()}
    settings = {key: value for key, value in settings.items() if value not in _INVENTED.get(key, ())}
    beside = {key: loaded(metadata.get(key)) for key in ("tools", "response_format", "text_format")}
    # A span that was sent to Langfuse keeps its attributes, which hold more than `input` does.
    spans.read_attributes(flat(metadata.get("attributes")) | under(metadata, "attributes."), entry)
    reply = turns.reply_in(fields.get("output"))
    entry.reply = entry.reply or reply
    has_prompt = entry.request.keys() & {"messages", "input", "contents"}
    own = {} if has_prompt else _request(fields.get("input"))
    entry.request = copied({"model": model}, settings, beside) | own | entry.request
