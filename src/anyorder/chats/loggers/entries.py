"""What one record of a log says about a call."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from anyorder.files.fields import snake_case
from anyorder.files.records import Record

# All that is copied from a request. Headers, keys and users' ids are not among them.
_PROMPT = {"messages", "input", "contents", "system", "instructions", "system_instruction"}
_SETTINGS = {
    *("model", "tools", "functions", "tool_choice", "function_call", "tool_config", "parallel_tool_calls"),
    *("text_format", "response_format", "text", "output_config", "output_format", "format"),
    *("verbosity", "truncation", "n"),
    *("temperature", "top_p", "top_k", "min_p", "seed", "stop", "stop_sequences", "logit_bias", "provider"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "options", "generation_config"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "cache_control", "chat_template_kwargs"),
    *("reasoning", "reasoning_effort", "thinking", "think", "enable_thinking"),
}
# These give the provider tools or name its state. They may hold a token, so only their presence is copied.
_FLAGGED = {
    *("mcp_servers", "container", "web_search_options", "search_parameters", "plugins", "data_sources"),
    *("multi_agent", "previous_response_id", "conversation", "thread", "resumption", "cached_content"),
}
_GEMINI = {"response_schema", "response_json_schema", "response_mime_type", "thinking_config"}
BESIDE_THE_PROMPT = _SETTINGS | _FLAGGED
_COPIED = {*_PROMPT, *BESIDE_THE_PROMPT, *_GEMINI, "prompt", "extra_body", "config"}
_REPLY_ID = re.compile(r"(?:chatcmpl-|resp_|msg_)[\w-]{20,}")


@dataclass
class Entry:
    """Entries with one `key` tell of one call. One with no key is a row that stands alone."""

    key: str | None = None
    id: str | None = None
    parent: str | None = None  # the key of the step around it
    is_call: bool = False  # False for a half that may only add to one, such as its reply
    request: Record = field(default_factory=dict)
    reply: list[Any] = field(default_factory=list)  # messages, in any layout
    api: str = ""  # "completions", "responses" or "messages", where the log tells
    is_exact: bool = False  # the request is a copy of what was sent, and no translation
    is_turn: bool = False  # its messages follow those of the entries before it
    reply_id: str | None = None  # the provider's, by which two loggers are seen to tell of one call
    source: str = ""  # tells those loggers apart
    group: str | None = None
    unsent: str | None = None
    labels: Record = field(default_factory=dict)  # what the user added, such as the right answer
    where: str = ""


def as_object(value: Any) -> Record:
    """Empty for what is no object."""
    return value if isinstance(value := loaded(value), dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value := loaded(value), list) else []


def loaded(value: Any) -> Any:
    """The value in a text of JSON, which may be encoded twice. Any other text stays."""
    while isinstance(value, str) and value.lstrip().startswith(("[", "{", '"[', '"{')):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def text_of(*values: Any) -> str | None:
    """The first that is filled. In a data frame, an empty cell is NaN."""
    for value in values:
        if isinstance(value, (str, int)) and value != "":
            return str(value)
    return None


def reply_id_in(*values: Any) -> str | None:
    """Short ids, as local servers give them, may repeat."""
    found = (_REPLY_ID.search(value) for value in values if isinstance(value, str))
    return next((each[0] for each in found if each), None)


def copied(*layers: Any) -> Record:
    """The fields that a replay needs, from the last layer that has each."""
    request: Record = {}
    for layer in filter(None, layers):
        for name, value in layer.items():
            if (key := snake_case(name)) not in _COPIED or value in (None, "", []):
                continue
            if key in ("extra_body", "config"):  # the SDKs merge these into the request
                request |= copied(as_object(value))
            elif key in _GEMINI:
                request["generation_config"] = as_object(request.get("generation_config")) | {key: value}
            elif key in _FLAGGED:
                request[key] = True
            elif key != "prompt":
                request[key] = value
            elif isinstance(value, dict):
                request[key] = {"id": True}
    return request
