"""One record of the user's file, as a request that can be sent in any order."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anyorder import orders
from anyorder.core.canonical import content_hash
from anyorder.errors import DataError, brief
from anyorder.files.records import Record
from anyorder.files.split_prompts import prompt_parts
from anyorder.models.messages import text_of
from anyorder.models.request import Request
from anyorder.orders import Order
from anyorder.requests.expected import ExpectedCall, expected_in
from anyorder.requests.logs import CONVERSATION_KEYS, TOOL_KEYS, decoded, first_filled, unwrapped
from anyorder.requests.messages import parse_messages
from anyorder.requests.ordering import sorted_order, tool_name
from anyorder.requests.restraints import reason_to_send_once
from anyorder.requests.schemas import ToolList, parse_tools
from anyorder.requests.voting import tie_salt

_SYSTEM_KEYS = ("system", "instructions", "system_prompt", "system_message", "system_instruction")
_HISTORY_KEYS = ("history", "chat_history", "message_history", "conversation_history")
_STORED_KEYS = ("previous_response_id", "conversation")
_GROUP_KEYS = ("group_id", "conversation_id", "thread_id", "session_id", "chat_id")


@dataclass(frozen=True)
class ToolCase:
    id: str
    messages: list[dict[str, Any]]
    tools: ToolList
    tool_choice: str | dict[str, Any] | None = None
    expected: tuple[ExpectedCall, ...] | None = None
    reply_removed: bool = False  # the record ended with the assistant's turn
    sent_once: bool = False  # the proxy would send it sorted, and hold no vote
    group: str | None = None  # related requests share one, and are resampled together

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

    def request(self, order: Order, sample: int = 0) -> Request:
        tools = orders.apply(order, self.tools.tools)
        return Request(self.messages, tools, sample=sample, tool_choice=self.tool_choice)

    @property
    def query(self) -> str:
        """What the user said last."""
        said = [message["content"] for message in self.messages if message["role"] == "user"]
        return text_of(said[-1]) if said else ""

    @property
    def tie_salt(self) -> str:
        """The one that the proxy would use."""
        return tie_salt(map(tool_name, self.tools.tools), self.query)


def _is_filled(value: Any) -> bool:
    return value not in (None, []) and bool(str(value).strip())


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
    key = next((key for key in CONVERSATION_KEYS if _is_filled(fields.get(key))), None)
    if key is None:
        raise DataError(
            f"no request in the fields {brief(list(fields))}.",
            "give a logged request with `messages` or `input`, or a `query`; or name the field, as in "
            "--field request=NAME or --field query=NAME.",
        )
    turns = fields[key]
    if isinstance(turns, str | int | float):
        said = {"role": "user", "content": "\n".join(prompt_parts(fields, key).values()).strip()}
        history = decoded(first_filled(fields, _HISTORY_KEYS)) or []
        if not isinstance(history, list):
            raise DataError(f"its history is {brief(history)}.", "give a list of messages.")
        return [*history, said]
    if isinstance(turns, list) and isinstance(turns[0], list):  # BFCL lists the user's turns
        if len(turns) > 1:
            raise DataError(
                "a case of several turns needs its tools to be run.", "use BFCL's single-turn files."
            )
        return turns[0]
    return turns


def _messages(fields: Record, tools: ToolList) -> list[dict[str, Any]]:
    """A query that the list beside it does not hold is the latest turn."""
    messages = parse_messages(first_filled(fields, _SYSTEM_KEYS), _turns(fields), tools)
    query = first_filled(fields, ("query", "question", "input"))
    if fields.get("messages") and isinstance(query, str) and messages[-1:] and messages[-1]["role"] != "user":
        said = (text_of(message["content"]) for message in messages)
        if not any(query.strip() in text for text in said):
            messages.append({"role": "user", "content": query.strip()})
    return messages


def _group(fields: Record, messages: list[dict[str, Any]]) -> str | None:
    """Its own, or else its conversation: by an id, or by its turns up to the user's first."""
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    named = first_filled(unwrapped(metadata) | fields, _GROUP_KEYS)
    if named is not None:
        return str(named)
    if not any(isinstance(fields.get(key), list) for key in ("messages", "input", *_HISTORY_KEYS)):
        return None
    asked_at = next((at for at, message in enumerate(messages) if message["role"] == "user"), 0)
    return content_hash(json.dumps(messages[: asked_at + 1])).hex()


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
    fields = unwrapped(record)
    own_tools = [] if shared_tools else decoded(first_filled(fields, TOOL_KEYS)) or []
    listed = shared_tools or parse_tools(own_tools)
    messages = _messages(fields, listed)
    reply_removed = False
    while messages and messages[-1]["role"] == "assistant":
        messages, reply_removed = messages[:-1], True
    if not any(message["role"] not in ("system", "developer") for message in messages):
        raise DataError("the conversation has no turn of the user's.", "add the user's message.")
    choice, tools = _tool_choice(decoded(first_filled(fields, ("tool_choice", "function_call"))), listed)
    expected = expected_in(fields, listed) if listed.names else None
    own_id = first_filled(fields, ("custom_id", "id"))
    is_logged = own_tools and fields.keys() & {"messages", "input"}  # a table's columns are no settings
    sent_once = bool(reason_to_send_once(fields, own_tools, {}) if is_logged else listed.left_out)
    name, group = str(number if own_id is None else own_id), _group(fields, messages)
    return ToolCase(name, messages, tools, choice, expected, reply_removed, sent_once, group)
