"""From what a log says of a call to the request that replays it, or the reason why none can."""

from contextlib import suppress
from typing import Any

from anyorder.chats import gaps, logs, unsent
from anyorder.chats.loggers import turns
from anyorder.chats.loggers.entries import Entry, text_of
from anyorder.chats.loggers.gateways import BATCH
from anyorder.chats.messages import Message
from anyorder.errors import DataError
from anyorder.files.records import Record
from anyorder.models.native import plain_message
from anyorder.models.settings import Settings, schema_in
from anyorder.requests.cases import LoggedCall
from anyorder.requests.expected import right_answer
from anyorder.requests.restraints import NOTHING_TO_VOTE_ON, reason_to_send_once
from anyorder.requests.schemas import ToolList, parse_tools
from anyorder.requests.setups import Setup, choice_in, setup_of

_NO_TOOLS = parse_tools([])
_SENT = {"messages", "input", "contents"}  # a row with none of these is a query


def _is_of_a_batch(entry: Entry) -> bool:
    return str(entry.parent).startswith(BATCH)


def _reply(logged: list[Any], tools: ToolList) -> Record | None:
    """One that cannot be read costs the request nothing."""
    with suppress(DataError, unsent.Unsendable, LookupError, TypeError, AttributeError):
        if logged:
            fields = {"messages": turns.read(logged)}
            said = logs.simple_messages(fields, tools.sent_name) or logs.messages_in(fields, tools.sent_name)
            text = "\n".join(filter(None, (Message("assistant", each["content"]).text for each in said)))
            calls = [call for each in said for call in each.get("tool_calls", ())]
            return {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    return None


class _Parser:
    """It fills `call` as it goes, so that one which is not sent still has what could be read."""

    def __init__(self, entry: Entry, shared_tools: ToolList | None) -> None:
        self._entry, self._fields, self._shared_tools = entry, dict(entry.request), shared_tools
        self._is_request = not _SENT.isdisjoint(entry.request)
        self._native: Record = {}
        self.call: Record = {"id": entry.id, "messages": [], "tools": _NO_TOOLS, "unsent": entry.unsent}

    def _note_acts(self, once: str | None) -> None:
        if once == "provider-tools":
            self.call["unsent"] = unsent.PROVIDER_TOOLS
        self.call["sent_once"] = bool(once and self._is_request and not self._shared_tools)
        if self.call["sent_once"] and once != NOTHING_TO_VOTE_ON:
            self.call["never_voted"] = True

    def _read_setup(self) -> Setup:
        is_request = self._is_request or bool(self._entry.key)
        setup = setup_of(self._fields, is_request=is_request, has_own_tools=not self._shared_tools)
        self.call |= {"tools": self._shared_tools or setup.tools, "response_format": setup.response_format}
        if logs.names_stored_state(self._fields):
            self.call["unsent"] = unsent.STORED_STATE
        self._note_acts(setup.once)
        self._native |= setup.tools.native
        return setup

    def _read_route(self, setup: Setup) -> str:
        fields, entry = self._fields, self._entry
        if entry.key and not self._is_request:
            raise unsent.Unsendable(unsent.NO_MESSAGES)
        for key in ("messages", "input") if entry.key and not entry.is_exact else ():
            if isinstance(fields.get(key), list):
                fields[key] = turns.read(fields[key])
        api = entry.api or logs.api_of(fields, setup.listed)
        if api == "responses":
            self._native["has_instructions"] = bool(fields.get("instructions"))
            if "messages" not in fields and isinstance(text := fields.get("input"), str):
                fields["input"], self._native["is_one_text"] = [{"role": "user", "content": text}], True
        if api == "messages" and fields.get("cache_control"):
            self._native["fields"] = {"cache_control": fields["cache_control"]}
        return api

    def _is_prefill(self, turn: Record, api: str) -> bool:
        """A logger keeps the reply apart, unless the application added it to the messages first."""
        if not self._entry.key:
            return False
        if reply := self.call["reply"]:
            return any(turn.get(key) != reply.get(key) for key in ("tool_calls", "content"))
        return api == "messages" or not _is_of_a_batch(self._entry)

    def _read_messages(self, setup: Setup, api: str) -> list[Record]:
        fields, tools = self._fields, self.call["tools"]
        if (messages := logs.simple_messages(fields, tools.sent_name)) is None:
            history = {key: fields.get(key) for key in ("messages", "input")}
            once = reason_to_send_once(history, [*tools.tools, *setup.tools.others], {})
            self._note_acts(once or setup.once)
            messages = logs.messages_in(fields, tools.sent_name)
        self.call["reply"] = _reply(self._entry.reply, tools)
        while messages and (last := plain_message(messages[-1]))["role"] == "assistant":
            if self._is_prefill(last, api):
                break
            messages.pop()
            self.call |= {"reply": last, "reply_removed": True}
        if not self._entry.key and all(message["role"] in ("system", "developer") for message in messages):
            raise DataError("the conversation has no turn of the user's.", "add the user's message.")
        return messages

    def _lost(self, setup: Setup) -> str | None:
        """What shows that the log does not hold the request as it was sent."""
        messages, tools, wanted = self.call["messages"], self.call["tools"], setup.response_format
        if gaps.is_redacted(messages):
            return unsent.REDACTED
        if wanted and wanted["type"] == "json_schema" and not schema_in(wanted):
            return unsent.NO_SCHEMA
        if not self._entry.key:
            return None
        if not messages:
            return unsent.NO_MESSAGES
        if not gaps.pair_results(messages):
            return unsent.GAP
        said = [self.call["reply"] or {}, *(() if self._entry.is_exact else messages)]
        if not (tools.names or tools.others) and any(turn.get("tool_calls") for turn in said):
            return unsent.NO_TOOLS
        if self._entry.is_exact:
            return None
        if not all(message["content"] for message in messages if message["role"] in ("system", "user")):
            return unsent.NO_MESSAGES
        return unsent.NAMES_ALONE if setup.tools.by_name_alone else None

    def read(self) -> None:
        call, entry, fields = self.call, self._entry, self._fields
        setup = self._read_setup()
        api = self._read_route(setup)
        messages = self._read_messages(setup, api)
        plain = list(map(plain_message, messages))
        call["messages"] = messages if api else plain
        call["tool_choice"], call["tools"], of_choice = choice_in(fields, call["tools"])
        native = self._native | of_choice
        if native or api not in ("", "completions") or call["messages"] != plain:
            call["native"] = {"api": api} | native
        # A row that was written by hand gets the usual settings.
        is_logged = entry.key or setup.settings or text_of(fields.get("model")) or api == "responses"
        if is_logged and (api or "contents" in fields):
            call["settings"] = Settings(setup.settings, api)
        call["unsent"] = call["unsent"] or self._lost(setup)
        call["group"] = text_of(entry.labels.get("group_id"), entry.group) or logs.group_of(fields, plain)


def parse_call(entry: Entry, shared_tools: ToolList | None) -> LoggedCall:
    """`shared_tools` replaces its own. What is amiss in a logger's record is counted, and is no bad row."""
    parser = _Parser(entry, shared_tools)
    try:
        parser.read()
    except unsent.Unsendable as error:
        parser.call["unsent"] = parser.call["unsent"] or error.reason
    except (DataError, LookupError, TypeError, AttributeError):
        is_the_users_own = not entry.key or _is_of_a_batch(entry)
        if is_the_users_own and not parser.call["unsent"]:
            raise
        parser.call["unsent"] = parser.call["unsent"] or unsent.UNKNOWN_FORM
    call, labels = parser.call, entry.labels if entry.key else entry.request
    if not call["unsent"]:
        call["expected"], call["answer"] = right_answer(labels, call["tools"], bool(call["response_format"]))
    return LoggedCall(**call)
