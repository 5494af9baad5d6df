"""Records that hold a request much as it was sent: the vendors' batch files, LiteLLM's and Helicone's."""

import hashlib
import json
import re
from typing import Any

from anyorder.chats import unsent
from anyorder.chats.loggers import turns
from anyorder.chats.loggers.entries import Entry, as_object, copied, loaded, reply_id_in, text_of
from anyorder.chats.logs import named_group
from anyorder.chats.records import decoded, snake_cased
from anyorder.files.records import Record

BATCH = "batch "  # starts the key of a batch's result, and the parent of its request
_ROUTE = re.compile(r"/(chat/)?(completions|responses|messages)\b")
_NO_MODEL_CALL = re.compile("embed|moderation|image|audio|speech|transcri|rerank|count_tokens|mcp|batch|file")


def _read_route(url: Any, entry: Entry) -> None:
    path = str(url or "").partition("?")[0]
    entry.is_call = not _NO_MODEL_CALL.search("/".join(path.split("/")[-2:]).rpartition("models/")[2])
    if route := _ROUTE.search(path):
        entry.api = route[2]
        if route[2] == "completions" and not route[1]:
            entry.unsent = unsent.NO_CHAT


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:16]


def is_batch_request(record: Record) -> bool:
    body = as_object(record.get("body") or record.get("params")) if "custom_id" in record else {}
    return bool(body.keys() & {"model", "messages", "input"})


def read_batch_request(record: Record, entry: Entry) -> None:
    """An id is unique only within one batch."""
    entry.id, entry.is_exact = text_of(record["custom_id"]), True
    body = as_object(record.get("body") or record.get("params"))
    entry.request, entry.group = copied(record, body), named_group(snake_cased(record | body))
    entry.key, entry.parent = f"{entry.id} {_digest(entry.request)}", f"{BATCH}{entry.id}"
    entry.reply = turns.reply_in(record.get("response"))
    _read_route(record.get("url") or ("" if "body" in record else "/messages"), entry)


def is_batch_result(record: Record) -> bool:
    if "custom_id" not in record or record.keys() & {"messages", "request"}:
        return False
    result, response = as_object(record.get("result")), as_object(record.get("response"))
    return "type" in result or "status_code" in response or bool(record.get("error"))


def read_batch_result(record: Record, entry: Entry) -> None:
    entry.key = f"{BATCH}{record['custom_id']}"
    body = as_object(record.get("result")).get("message") or as_object(record.get("response")).get("body")
    entry.reply = turns.reply_in(body)


def is_litellm(record: Record) -> bool:
    marks = {"model_parameters", "litellm_call_id", "proxy_server_request", "response_cost"}
    return "call_type" in record and bool(record.keys() & marks)


def read_litellm(record: Record, entry: Entry) -> None:
    kind = str(record["call_type"])
    if _NO_MODEL_CALL.search(kind) or not re.search("^a?responses$|completion|messages|content|^$", kind):
        return
    entry.id, entry.is_call, entry.is_exact = text_of(record.get("id"), record.get("request_id")), True, True
    entry.key = f"{text_of(record.get('litellm_call_id'), entry.id, entry.where)} {record.get('startTime')}"
    entry.api = "responses" if "responses" in kind else "messages" if "messages" in kind else "completions"
    entry.group, entry.reply = text_of(record.get("session_id")), turns.reply_in(record.get("response"))
    entry.reply_id = reply_id_in(entry.id)
    messages = loaded(record.get("messages")) or None
    if isinstance(messages, str):
        if messages.startswith("[{"):
            entry.unsent = unsent.REDACTED
        messages = [{"role": "user", "content": messages}]
    built_in = as_object(record.get("standard_built_in_tools_params"))
    sent = as_object(record.get("proxy_server_request"))  # in the proxy's table of spending
    settings = as_object(decoded(record.get("model_parameters")))
    entry.request = copied({"model": record.get("model")}, built_in, settings, {"messages": messages}, sent)
    if "text_completion" in kind:
        raise unsent.Unsendable(unsent.NO_CHAT)


def is_helicone(record: Record) -> bool:
    """A table may title its columns."""
    keys = snake_cased(record).keys()
    has_body = "request_body" in keys and keys & {"response_status", "response_id"}
    has_own_key = keys & {"signed_body_url", "helicone_user"}
    return bool(has_body or has_own_key) or keys >= {"response_id", "response_created_at"}


def read_helicone(record: Record, entry: Entry) -> None:
    fields = snake_cased(record)
    fetched = as_object(fields.get("signed_body_content"))
    entry.id, entry.is_exact = text_of(fields.get("request_id"), fields.get("response_id")), True
    entry.key = entry.id or entry.where
    properties = snake_cased(as_object(fields.get("request_properties") or fields.get("properties")))
    entry.group = text_of(properties.get("helicone_session_id"))
    response = as_object(fetched.get("response") or fields.get("response_body"))
    entry.reply, entry.reply_id = turns.reply_in(response), reply_id_in(response.get("id"))
    _read_route(text_of(fields.get("target_url"), fields.get("request_path")), entry)
    body = fetched.get("request") or as_object(decoded(fields.get("request_body")))
    entry.request = copied({"model": fields.get("model")}, body)
    # An export may have no address to tell them by.
    entry.is_call &= not re.search("embed|moderation", str(entry.request.get("model")))
