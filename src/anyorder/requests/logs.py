"""The request inside a logger's record, which may be nested, or written as text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files import jsons
from anyorder.files.cell_lists import literal
from anyorder.files.fields import by_snake_case
from anyorder.files.records import Record

# OpenAI's Batch API, Anthropic's, and many loggers.
WRAPPERS = ("body", "params", "request", "request_body", "payload", "kwargs", "inputs")
CONVERSATION_KEYS = ("messages", "input", "query", "question", "prompt", "text", "instruction")
TOOL_KEYS = ("tools", "functions", "function")
_HOLDERS = (*WRAPPERS, *CONVERSATION_KEYS)
# The start of a request or of its messages. Other JSON, such as an order to look up, is what the user said.
_REQUEST_AS_TEXT = re.compile(
    r"""\s* "? [\s\[]* \{ .*? ["'] (messages | tools | functions) \\? ["'] \s* : \s* \[
      | \s* "? [\s\[]* \{ .*? ["'] role \W+ (user | system | developer | assistant) \b
      | \s* \[ [\s\[]* \{ \s* " (role | content | type) "
      | \s* \{ \s* ["'] (model | instructions) ["'] .* ["'] input ["']""",
    re.DOTALL | re.VERBOSE,
)


def first_filled(fields: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def decoded(value: Any) -> Any:
    """Loggers and tables often hold an object as text: JSON, JSON inside JSON, or as Python prints it."""
    fix = "write that field as whole, valid JSON."
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{", '"[', '"{')):
        return value
    if text.startswith('"'):
        return decoded(jsons.decode(text, fix))
    try:
        parsed = json.loads(json.dumps(literal(text)))
    except TypeError:  # Python also prints sets and bytes
        parsed = None
    if parsed is None:
        raise DataError(f"{brief(text)} is cut short, or is not valid JSON.", fix)
    return parsed


def _opened(key: str, value: Any) -> Any:
    """A request or its messages, where the field holds them as text. One message alone becomes a list."""
    if isinstance(value, str) and key in _HOLDERS:
        is_wrapped = key in WRAPPERS and re.match(r"""\s*\{\s*["']""", value)
        if is_wrapped or key == "messages" or _REQUEST_AS_TEXT.match(value):
            value = decoded(value)
    is_a_message = key in CONVERSATION_KEYS and isinstance(value, dict) and "role" in value
    return [value] if is_a_message else value


def unwrapped(record: Record) -> Record:
    """The request's fields, over those of the record around it."""
    fields = {plain: _opened(plain, record[key]) for plain, key in by_snake_case(record).items()}
    if isinstance(fields.get("messages"), list) and first_filled(fields, TOOL_KEYS):
        return fields
    has_query = any(isinstance(fields.get(key), str | list) and fields[key] for key in CONVERSATION_KEYS)
    for key in _HOLDERS:
        inner = unwrapped(fields[key]) if isinstance(fields.get(key), dict) else {}
        # Beside a query, `params` may be the arguments of its call.
        is_whole = not has_query or first_filled(inner, ("messages", *TOOL_KEYS))
        if is_whole and first_filled(inner, CONVERSATION_KEYS):
            return {name: value for name, value in fields.items() if name not in _HOLDERS} | inner
    return fields
