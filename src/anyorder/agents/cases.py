"""One record of the user's file, as a request that can be sent in any order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anyorder import orders
from anyorder.agents.expected import ExpectedCall, parse_expected
from anyorder.agents.messages import parse_messages
from anyorder.agents.ordering import sorted_order
from anyorder.agents.schemas import ToolList, parse_tools
from anyorder.ensemble.canonical import content_hash
from anyorder.errors import DataError, brief
from anyorder.files import jsons
from anyorder.files.fields import by_snake_case
from anyorder.files.records import Record
from anyorder.models.chat import ChatRequest, text_of
from anyorder.orders import Order

# OpenAI's Batch API, Anthropic's, and many loggers.
WRAPPERS = ("body", "params", "request")
CONVERSATION_KEYS = ("messages", "input", "query", "question", "prompt", "text")
_TOOL_KEYS = ("tools", "functions", "function")
_EXPECTED_KEYS = ("expected", "expected_tool", "ground_truth", "tool")
_MESSAGES_AS_TEXT = re.compile(r'\s*\[[\s\[]*\{\s*"(role|content|type)"')
_STORED_KEYS = ("previous_response_id", "conversation")


@dataclass(frozen=True)
class ToolCase:
    id: str
    messages: list[dict[str, Any]]
    tools: ToolList
    tool_choice: str | dict[str, Any] | None = None
    expected: tuple[ExpectedCall, ...] | None = None
    reply_removed: bool = False  # the record ended with the assistant's turn

    @property
    def has_choice(self) -> bool:
        return len(self.tools.tools) > 1 and self.tool_choice in (None, "required")

    @cached_property
    def sorted_order(self) -> Order:
        """The order that the proxy would send. It goes by the names that the provider sees."""
        return sorted_order(self.tools.tools)

    @cached_property
    def digest(self) -> bytes:
        """The same for two requests that differ only in the order of their tools."""
        return content_hash(self.request(self.sorted_order).key)

    def request(self, order: Order, sample: int = 0) -> ChatRequest:
        tools = orders.apply(order, self.tools.tools)
        return ChatRequest(self.messages, tools, sample=sample, tool_choice=self.tool_choice)

    @property
    def query(self) -> str:
        """What the user said last."""
        said = [message["content"] for message in self.messages if message["role"] == "user"]
        return text_of(said[-1]) if said else ""


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def _decoded(value: Any) -> Any:
    """Loggers and tables often hold JSON as text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        return jsons.decode(value.strip(), "write that field as valid JSON.")
    return value


def _unwrapped(record: Record) -> Record:
    fields = {plain: record[key] for plain, key in by_snake_case(record).items()}
    if _first(fields, CONVERSATION_KEYS) is None and isinstance(
        inner := _decoded(_first(fields, WRAPPERS)), dict
    ):
        return _unwrapped({key: value for key, value in fields.items() if key not in WRAPPERS} | inner)
    return fields


def _turns(fields: Record) -> Any:
    if stored := next((key for key in _STORED_KEYS if fields.get(key)), None):
        raise DataError(
            f"the request has `{stored}`, so its earlier turns are stored at the provider.",
            "log requests that hold their whole conversation.",
        )
    if isinstance(fields.get("prompt"), dict):
        raise DataError(
            "the request names a `prompt` that is stored at the provider.", "put its text in `instructions`."
        )
    turns = _decoded(fields.get("messages")) or _first(fields, CONVERSATION_KEYS)
    if not turns or (isinstance(turns, str) and not turns.strip()):
        raise DataError(
            f"no request in the fields {brief(list(fields))}.",
            "give a logged request with `messages` or `input`, or a `query`; or name the field, as in "
            "--field query=NAME.",
        )
    if isinstance(turns, str) and _MESSAGES_AS_TEXT.match(turns):
        turns = _decoded(turns)
    if isinstance(turns, list) and isinstance(turns[0], list):  # BFCL lists the user's turns
        if len(turns) > 1:
            raise DataError(
                "a case of several turns needs its tools to be run.", "use BFCL's single-turn files."
            )
        return turns[0]
    return str(turns).strip() if isinstance(turns, str | int | float) else turns


def _chosen_name(choice: Mapping[str, Any]) -> str:
    return str(choice["function"]["name"] if "function" in choice else choice["name"])


def _tool_choice(choice: Any, tools: ToolList) -> tuple[str | dict[str, Any] | None, ToolList]:
    """In the form of Chat Completions. A choice that allows only some tools becomes a list of those."""
    kind = choice.get("type", "function") if isinstance(choice, dict) else choice
    if kind in (None, "", "auto"):
        return None, tools
    if kind in ("none", "required", "any"):
        return "none" if kind == "none" else "required", tools
    try:
        if kind == "allowed_tools":
            allowed = choice.get("allowed_tools", choice)
            names = [_chosen_name(tool) for tool in allowed["tools"] if tool["type"] == "function"]
            return _tool_choice(allowed.get("mode"), tools.only(names))
        if kind in ("function", "tool") and _chosen_name(choice) in tools.names:
            return {"type": "function", "function": {"name": tools.sent_name(_chosen_name(choice))}}, tools
    except (KeyError, TypeError, AttributeError):
        pass
    raise DataError(f"`tool_choice` is {brief(choice)}.", "use auto, required, none or a listed function.")


def parse_case(record: Record, number: int, shared_tools: ToolList | None) -> ToolCase:
    """`shared_tools` replaces the record's own."""
    fields = _unwrapped(record)
    turns = _turns(fields)
    listed = shared_tools or parse_tools(_decoded(_first(fields, _TOOL_KEYS)) or [])
    messages = parse_messages(_first(fields, ("system", "instructions")), turns, listed)
    reply_removed = False
    while messages and messages[-1]["role"] == "assistant":
        messages, reply_removed = messages[:-1], True
    if not any(message["role"] not in ("system", "developer") for message in messages):
        raise DataError("the conversation has no turn of the user's.", "add the user's message.")
    choice, tools = _tool_choice(_decoded(_first(fields, ("tool_choice", "function_call"))), listed)
    expected = parse_expected(_decoded(_first(fields, _EXPECTED_KEYS)), listed) if listed.names else None
    own_id = _first(fields, ("custom_id", "id"))
    return ToolCase(
        str(number if own_id is None else own_id), messages, tools, choice, expected, reply_removed
    )
