"""LangSmith's runs: whole, or as the post and the patch that its SDK sends."""

from anyorder.chats import unsent
from anyorder.chats.loggers import turns
from anyorder.chats.loggers.entries import Entry, as_object, copied, reply_id_in, text_of
from anyorder.chats.records import decoded
from anyorder.files.records import Record


def is_run(record: Record) -> bool:
    is_patch = "outputs" in record and "inputs" not in record and record.keys() & {"trace_id", "end_time"}
    return bool(
        record.keys() & {"run_type", "dotted_order"} or record.get("operation") == "patch" or is_patch
    )


def _structured_output(settings: Record) -> Record:
    """Where the application gave a class, LangChain logs its name, and its schema beside it."""
    schema = as_object(as_object(settings.get("ls_structured_output_format")).get("schema"))
    given = settings.get("response_format")
    if not (schema and given) or as_object(given).get("type") in ("json_schema", "json_object"):
        return {}
    return {"response_format": as_object(schema.get("function")).get("parameters") or schema}


def read(record: Record, entry: Entry) -> None:
    if (kind := record.get("run_type")) and str(kind).lower() != "llm":
        return
    entry.id, entry.is_call = text_of(record.get("id"), record.get("run_id")), bool(kind)
    entry.key, entry.parent = entry.id or entry.where, text_of(record.get("parent_run_id"))
    extra, inputs = as_object(decoded(record.get("extra"))), as_object(decoded(record.get("inputs")))
    metadata = as_object(extra.get("metadata") or record.get("metadata"))
    entry.group = text_of(*map(metadata.get, ("thread_id", "session_id", "conversation_id")))
    outputs = as_object(decoded(record.get("outputs")))
    entry.reply = turns.reply_in(outputs)
    entry.reply_id = reply_id_in(outputs.get("id"), as_object(outputs.get("llm_output")).get("id"))
    settings = as_object(extra.get("options")) | as_object(extra.get("invocation_params")) | inputs
    entry.request = copied({"model": metadata.get("ls_model_name")}, settings, _structured_output(settings))
    entry.api = "messages" if metadata.get("ls_provider") == "anthropic" else ""
    entry.is_exact = "model" in inputs  # the arguments of a wrapped client
    if "prompts" in inputs or isinstance(inputs.get("prompt"), str):
        raise unsent.Unsendable(unsent.NO_CHAT)
