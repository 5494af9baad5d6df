"""One record as an episode: finding its conversation, in whichever fields hold it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from anyorder.chats import gemini, logs, objects, parlai, transcripts
from anyorder.chats.conversation import LISTS, Conversation, holds_messages
from anyorder.chats.messages import Message
from anyorder.chats.records import decoded
from anyorder.dialogues.episodes import Episode, Turn, from_messages
from anyorder.dialogues.formats import chats, holders
from anyorder.dialogues.formats.holders import Field, Shares
from anyorder.dialogues.formats.layouts import Layout, with_layout
from anyorder.dialogues.formats.unread import check_is_read
from anyorder.errors import DataError, brief
from anyorder.files.fields import Fields, field_option, flatten, missing_field, paths_in
from anyorder.files.records import Record

OF_A_RECORD = ("messages", "system", "prompt", "completion", "chosen", "rejected")
OF_A_MESSAGE = ("role", "text")
_GEMINI_SYSTEM = ("systemInstruction", "system_instruction")
_WRAPPERS = (*logs.WRAPPERS, "input")
HOLD_MESSAGES = (*LISTS, *_WRAPPERS)
USUAL_FIELDS = (*HOLD_MESSAGES, *OF_A_RECORD, "output")

Paths = Mapping[str, str]  # for each role that a record has, the field that holds it


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _is_filled(value: Any) -> bool:
    return isinstance(value, str | list | dict) and bool(value)


def _usual_paths(record: Record, fields: Fields) -> dict[str, str]:
    if "messages" in fields:  # only what is named goes with it
        return {"system": "system"}
    usual = {role: role for role in OF_A_RECORD if role != "messages"}
    listed = next((key for key in LISTS if isinstance(record.get(key), list)), None)
    if listed and "prompt" not in fields and (listed != "contents" or holds_messages(record[listed])):
        instruction = next((key for key in _GEMINI_SYSTEM if gemini.is_content(record.get(key))), None)
        return usual | {"messages": listed, "system": f"{instruction}.parts" if instruction else "system"}
    if "prompt" not in fields and not _is_filled(record.get("prompt")):
        has_items = _are_objects(record.get("input")) or _are_objects(record.get("output"))
        if has_items or (isinstance(record.get("input"), str) and "instructions" in record):
            usual |= {"prompt": "input", "completion": "output", "system": "instructions"}
    return usual if record.get(usual["system"]) else usual | {"system": "system_prompt"}


def _is_pair_of_lists(record: Record, paths: Paths) -> bool:
    sides = (record.get(paths.get(role, "")) for role in ("chosen", "rejected"))
    return all(_are_objects(side) or transcripts.is_transcript(side) for side in sides)


def _paths(record: Record, fields: Fields) -> Paths:
    """Empty where the record holds no conversation."""
    named = {role: path for role, path in fields.items() if role in OF_A_RECORD}
    usual = {role: path for role, path in _usual_paths(record, fields).items() if path not in named.values()}
    flat = flatten(record, (usual | named).values())
    for role, path in named.items():
        if role != "system" and path not in flat:
            raise missing_field(role, path, paths_in(record))
    paths = {
        role: path
        for role, path in (usual | named).items()
        if _is_filled(flat.get(path)) or (role == "messages" and flat.get(path) == [])
    }
    if "prompt" in paths:  # a lone text under "prompt" could be anything
        is_sure = "prompt" in named or paths["prompt"] == "input" or _are_objects(flat[paths["prompt"]])
        if is_sure or paths.keys() & {"messages", "completion", "chosen"}:
            return paths
    elif "messages" in paths or _is_pair_of_lists(flat, paths):
        return paths
    for key in () if named else _WRAPPERS:  # a logger's record round the request
        if isinstance(record.get(key), dict) and (inner := _paths(record[key], fields)):
            return {role: f"{key}.{path}" for role, path in inner.items()}
    return {}


def _field(record: Record, path: str, speaker: str, fields: Fields) -> Field:
    keys = {role: fields[role] for role in OF_A_MESSAGE if role in fields}
    try:
        read = Conversation.read(record[path], path.rpartition(".")[2], speaker=speaker, keys=keys)
    except objects.NoSpeaker as error:
        fix = f"say who speaks in each message, or name the key that does with {field_option(role='NAME')}."
        raise DataError(error.cause, fix) from None
    if read.style.kind == "transcript" and not read.messages[-1].text.strip():
        raise DataError(
            f"Its {path!r} is a transcript that ends where the reply should begin.",
            "give whole transcripts, each with its reply, or lists of messages.",
        )
    for message in read.messages:
        check_is_read(message, read.style.text_key)
    return Field(read.messages, read.style, path, record[path])


def _shares(record: Record, paths: Paths, fields: Fields) -> Shares:
    def read(role: str) -> Field:
        return _field(record, paths[role], "user" if role in ("prompt", "messages") else "assistant", fields)

    def beside(role: str) -> Field | None:
        """Beside a list of messages, a field of this name may be anything."""
        with suppress(DataError):
            return read(role) if role in paths else None
        return None

    listed = read("messages") if "messages" in paths else None
    if {"chosen", "rejected"} <= paths.keys():
        ends_with_chosen = listed and [m.text for m in listed.messages[-1:]] == [record[paths["chosen"]]]
        if not listed or ends_with_chosen or _is_pair_of_lists(record, paths):
            sides = {role: read(role) for role in paths if role not in ("system", "completion")}
            return holders.of_preference(sides)
    if listed:
        return holders.of_list(listed, beside("prompt"), beside("completion"))
    return holders.of_halves(read("prompt"), read("completion") if "completion" in paths else None)


def _verdict(record: Record, paths: Paths, shares: Shares) -> tuple[str, ...]:
    """The fields that judge the last reply: a pair, or the label of an unpaired preference."""
    is_pair = {"chosen", "rejected"} <= paths.keys()
    if is_pair and (shares.answer or paths["chosen"] in shares.holders or shares.history[-1].kind == "user"):
        return paths["chosen"], paths["rejected"]
    return ("label",) if shares.answer and isinstance(record.get("label"), bool) else ()


def _format(record: Record, paths: Paths, fields: Fields) -> str:
    """What it is written as by default."""
    if fields or paths.get("messages") not in ("messages", "conversations", "conversation"):
        return "input"
    first = next(iter(record[paths["messages"]]), None)
    if gemini.is_content(first):
        return "input"
    is_sharegpt = "role" not in first if isinstance(first, dict) else paths["messages"] == "conversations"
    return "sharegpt" if is_sharegpt else "messages"


def _context(record: Record, path: str | None) -> list[Message]:
    if not path or not isinstance(content := record[path], str | list):
        return []
    message = Message("system", gemini.read_parts(content) if path.endswith(".parts") else content)
    check_is_read(message)
    return [message]


def _of_parlai_log(record: Record) -> Episode:
    context = record.get("context")
    is_spoken = isinstance(context, list) and all(isinstance(item, dict) for item in context)
    taken = ("dialog", "context") if is_spoken else ("dialog",)
    fields = {name: value for name, value in record.items() if name not in taken}
    return with_layout(from_messages(parlai.read(record["dialog"], context), fields), Layout("conversations"))


def _opened(record: Record, fields: Fields) -> Record:
    """The fields that hold a request or messages as text."""
    opened = {}
    for key in (*USUAL_FIELDS, *fields.values()):
        with suppress(DataError):  # a text may only open as they do
            value = decoded(record[key]) if isinstance(record.get(key), str) else None
            is_request = isinstance(value, dict) and key in _WRAPPERS and _paths(value, {})
            if is_request or holds_messages(value) or (key in LISTS and isinstance(value, list)):
                opened[key] = value
    return opened


def no_conversation(names: Iterable[str]) -> DataError:
    return DataError(
        f"No conversation among the fields {brief(list(names), 300)}.",
        f"name its list of messages with {field_option(messages='NAME')}, or its two halves with "
        f"{field_option(prompt='NAME')} and {field_option(completion='NAME')}.",
    )


def holds_one(record: Record, fields: Fields) -> bool:
    """With `fields`, the source checks that some record has them."""
    return bool(fields or _paths(record, {}) or _paths(record | _opened(record, {}), {}))


def read(record: Record, fields: Fields, *, from_table: bool = False) -> Episode:
    paths = _paths(record, fields)
    if opened := _opened(record, fields) if from_table or not paths else {}:
        record = record | opened
        paths = _paths(record, fields)
    if not paths:
        raise no_conversation(paths_in(record))
    if paths.get("messages") == "dialog" and not fields and not holds_messages(record["dialog"]):
        return _of_parlai_log(record)
    flat = flatten(record, [*paths.values(), *fields.values()])
    shares = holders.with_whole_prompt(_shares(flat, paths, fields), flat, paths)
    context = _context(flat, paths.get("system"))
    episode = from_messages([*context, *shares.history], {})
    *turns, last = episode.turns
    if shares.answer:  # all of it, so that no mutator touches what only one side of a preference says
        last = Turn(last.prompt, (*last.reply, *chats.marked_as_answer(shares.answer)))
    system, verdict = paths["system"] if context else None, _verdict(flat, paths, shares)
    taken = [system, paths.get("messages")]
    is_pair = paths.get("chosen") in verdict  # which keeps its fields in every format
    taken += () if is_pair or "messages" in paths else shares.holders
    format = _format(flat, paths, fields)
    return with_layout(
        chats.with_persona(Episode((*turns, last), episode.context)),
        Layout(format, record, shares.holders, system, bool(shares.answer), verdict, tuple(opened)),
        {path: value for path, value in flat.items() if path not in taken},
    )
