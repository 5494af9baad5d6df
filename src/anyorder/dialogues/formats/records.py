"""One JSON record as an episode: finding its conversation, in whichever fields hold it."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from anyorder.dialogues.episodes import Episode, Message, Turn, from_messages
from anyorder.dialogues.formats import chats, responses
from anyorder.dialogues.formats.layouts import Holder, Layout, Style, marked_as_answer, with_layout
from anyorder.errors import DataError, brief
from anyorder.files import transcripts
from anyorder.files.fields import Fields, field_option, flatten, missing_field, paths_in
from anyorder.files.records import Record
from anyorder.files.split_prompts import prompt_parts

LISTS = ("messages", "conversations", "conversation", "dialog")
_OF_A_RECORD = ("messages", "system", "prompt", "completion", "chosen", "rejected")
_OF_A_MESSAGE = ("role", "text")
_EARLIER_TURNS = ("history", "chat_history", "conversation_history")
ROLES = (*_OF_A_RECORD, *_OF_A_MESSAGE)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _is_filled(value: Any) -> bool:
    return isinstance(value, str | list | dict) and bool(value)


def _paths(record: Record, fields: Fields) -> dict[str, str]:
    """For each role that the record has, the field that holds it."""
    usual = {role: role for role in _OF_A_RECORD}
    usual["messages"] = next((key for key in LISTS if isinstance(record.get(key), list)), "")
    if "messages" in fields:  # only what is named goes with it
        usual = {"system": "system"}
    elif "prompt" in fields:
        del usual["messages"]
    elif not usual["messages"] and not _is_filled(record.get("prompt")):
        has_items = _are_objects(record.get("input")) or _are_objects(record.get("output"))
        if has_items or (isinstance(record.get("input"), str) and "instructions" in record):
            usual |= {"prompt": "input", "completion": "output", "system": "instructions"}
    if not usual.get("messages") and "messages" not in fields and not record.get(usual["system"]):
        usual["system"] = "system_prompt"
    named = {role: path for role, path in fields.items() if role in _OF_A_RECORD}
    unclaimed = {role: path for role, path in usual.items() if path not in named.values()}
    paths = {
        role: path
        for role, path in (unclaimed | named).items()
        if _is_filled(record.get(path)) or (role == "messages" and record.get(path) == [])
    }
    for role, path in named.items():
        if role != "system" and path not in record:
            raise missing_field(role, path, paths_in(record))
    return paths


def _has_conversation(record: Record, paths: Mapping[str, str], fields: Fields) -> bool:
    """A lone text under "prompt" could be anything."""
    if "prompt" not in paths:
        return "messages" in paths or _is_pair_of_lists(record, paths)
    is_sure = "prompt" in fields or paths["prompt"] == "input" or _are_objects(record[paths["prompt"]])
    return is_sure or bool(paths.keys() & {"messages", "completion", "chosen"})


@dataclass(frozen=True)
class _Field:
    """One field, read as messages."""

    path: str
    value: Any
    style: Style
    messages: list[Message]

    def starts_with(self, history: Sequence[Message]) -> bool:
        return self.style.kind != "text" and _same(self.messages[: len(history)], history)

    def holder(self, history: Sequence[Message], answer: list[Message]) -> Holder:
        """For a field that starts with the history."""
        rest = self.messages[len(history) :]
        if rest == answer:
            return Holder(self.style, "all", answer=True)
        return Holder(self.style, "all", own_answer=self.style.write(rest))


def _same(one: Sequence[Message], other: Sequence[Message]) -> bool:
    return [(m.kind, m.transcript) for m in one] == [(m.kind, m.transcript) for m in other]


def _chat_style(items: Sequence[Any], fields: Fields) -> Style:
    objects = [item for item in items if isinstance(item, dict)]
    is_sharegpt = objects and "from" in objects[0] and "role" not in objects[0]
    role_key, text_key = chats.KEYS["sharegpt" if is_sharegpt else "messages"]
    role_key, named = fields.get("role", role_key), fields.get("text", text_key)
    if any(named in item for item in objects):
        text_key = named
    parts = (part for item in objects if isinstance(item.get(text_key), list) for part in item[text_key])
    in_parts = "text" in fields and any(isinstance(part, dict) and named in part for part in parts)
    part_key = named if in_parts else "text"
    names = [item[role_key] for item in objects if isinstance(item.get(role_key), str)]
    speakers = {chats.role_of(name): name for name in names if name != "function_call"}
    return Style("chat", role_key, text_key, part_key, speakers)


def _read_field(record: Record, path: str, speaker: str, fields: Fields) -> _Field:
    value = record[path]
    if turns := transcripts.split(value):
        if not turns[-1][1].strip():
            raise DataError(
                f"Its {path!r} is a transcript that ends where the reply should begin.",
                "give whole transcripts, each with its reply, or lists of messages.",
            )
        return _Field(path, value, Style("transcript"), [Message(*turn) for turn in turns])
    if isinstance(value, str):
        return _Field(path, value, Style("text"), [Message(speaker, value)])
    if not isinstance(value, list):
        raise DataError(f"Its {path!r} is {brief(value)}.", "give a list of messages there, or a text.")
    # Under the usual keys of a chat, the parts keep their types.
    as_items = path in ("input", "output") or (path not in LISTS and any(map(responses.is_item, value)))
    if as_items and not fields.keys() & set(_OF_A_MESSAGE):
        return _Field(path, value, Style("responses"), responses.read(value))
    style = _chat_style(value, fields)
    keys = style.role_key, style.text_key, style.part_key
    return _Field(path, value, style, [chats.read_message(item, *keys) for item in value])


def _copy_of_a_prompt(path: str, text: str, history: Sequence[Message]) -> dict[str, Holder]:
    prompts = [message.text.strip() for message in history if message.kind == "user"]
    if text.strip() in prompts[:1]:
        return {path: Holder(Style("text"), "first prompt")}
    return {path: Holder(Style("text"), "last prompt")} if text.strip() in prompts[-1:] else {}


def _shared_history(read: Mapping[str, _Field]) -> list[Message]:
    chosen, rejected, prompt = read["chosen"].messages, read["rejected"].messages, read.get("prompt")
    if prompt and prompt.style.kind != "text":
        return prompt.messages
    pairs = zip(chosen[:-1], rejected[:-1], strict=False)
    shared = [one for one, _ in itertools.takewhile(lambda pair: _same(pair[:1], pair[1:]), pairs)]
    if any(message.kind == "user" for message in shared):
        return shared
    if listed := read.get("messages"):
        ends_with_chosen = _same(listed.messages[-len(chosen) :], chosen)
        return listed.messages[: -len(chosen)] if ends_with_chosen else listed.messages
    return prompt.messages if prompt else []


_Conversation = tuple[
    list[Message], list[Message], dict[str, Holder]
]  # the history, the answer, and their fields


def _preference(read: Mapping[str, _Field]) -> _Conversation:
    """The conversation goes on with the chosen reply, or as the record's list of messages does."""
    history, main = _shared_history(read), read.get("messages") or read["chosen"]
    copies = {role: each for role, each in read.items() if history and each.starts_with(history)}
    replies = [read[role] for role in ("chosen", "rejected") if role not in copies]
    has_other_history = any(each.messages[:1] and each.messages[0].kind != "assistant" for each in replies)
    if not history or has_other_history or ("messages" in read and "messages" not in copies):
        raise DataError(
            f"{brief([each.path for each in read.values()])} do not start with one shared history.",
            f"give them the same one, or mutate one list alone with {field_option(messages='NAME')}.",
        )
    if main.starts_with(history):
        history, answer = main.messages[: len(history)], main.messages[len(history) :]
    else:
        answer = main.messages
    holders = {each.path: each.holder(history, answer) for each in copies.values()}
    if (prompt := read.get("prompt")) and "prompt" not in copies:
        holders |= _copy_of_a_prompt(prompt.path, prompt.value, history)
        if prompt.path not in holders and any(m.text in prompt.value for m in history if m.kind == "user"):
            raise DataError(
                f"Its {prompt.path!r} holds the history in another form, which no mutator would change.",
                "remove that field, or make it the text of the first prompt.",
            )
    holders.setdefault(main.path, Holder(main.style, "none", answer=True))
    return history, answer, holders


def _is_pair_of_lists(record: Record, paths: Mapping[str, str]) -> bool:
    sides = (record.get(paths.get(role, "")) for role in ("chosen", "rejected"))
    return all(_are_objects(side) or transcripts.split(side) for side in sides)


def _listed(messages: _Field, prompt: _Field | None, completion: _Field | None) -> _Conversation:
    """A list of messages, beside which a record may repeat its prompt."""
    holders = {messages.path: Holder(messages.style, "all", answer=True)}
    if prompt and prompt.style.kind == "text":
        holders |= _copy_of_a_prompt(prompt.path, prompt.value, messages.messages)
    elif prompt and messages.starts_with(prompt.messages):
        history, answer = messages.messages[: len(prompt.messages)], messages.messages[len(prompt.messages) :]
        if not any(message.kind == "user" for message in answer):
            holders[prompt.path] = Holder(prompt.style, "all")
            if completion and _same(completion.messages, answer):
                holders[completion.path] = Holder(completion.style, "none", answer=True)
            return history, answer, holders
    return messages.messages, [], holders


def _pair_after_prompt(read: Mapping[str, _Field]) -> _Conversation | None:
    """For a pair of texts that both begin with their prompt."""
    if "prompt" not in read or any(each.style.kind != "text" for each in read.values()):
        return None
    prompt = read["prompt"]
    if not all(each.value.startswith(prompt.value) for each in read.values()):
        return None
    rests = {each.path: each.value.removeprefix(prompt.value) for each in read.values()}
    holders = {path: Holder(Style("text"), "all", own_answer=rest) for path, rest in rests.items()}
    return prompt.messages, [Message("assistant", rests[read["chosen"].path])], holders


def _with_whole_prompt(
    record: Record, paths: Mapping[str, str], conversation: _Conversation
) -> _Conversation:
    """The fields that go with a prompt in text, such as Alpaca's `input`, become lines of its message."""
    _, answer, holders = conversation
    for name in _EARLIER_TURNS:
        if _is_filled(record.get(name)) and name not in paths.values():
            raise DataError(
                f"Its {name!r} holds turns that come before its {paths['prompt']!r}.",
                "put all the turns in one list of `messages`, or rename that field if they do not belong.",
            )
    texts = {path: value for path, value in record.items() if isinstance(value, str)}
    parts = prompt_parts(texts, paths["prompt"], paths.values())
    if len(parts) == 1:
        return conversation
    starts = [0, *itertools.accumulate(text.count("\n") + 1 for text in parts.values())][:-1]
    shares = zip(parts, itertools.zip_longest(starts, starts[1:]), strict=True)
    holders = holders | {path: Holder(Style("text"), "all", lines=lines) for path, lines in shares}
    return [Message("user", "\n".join(parts.values()))], answer, holders


def _conversation(record: Record, paths: Mapping[str, str], fields: Fields) -> _Conversation:
    def read(role: str) -> _Field:
        return _read_field(
            record, paths[role], "user" if role in ("prompt", "messages") else "assistant", fields
        )

    def beside(role: str) -> _Field | None:
        """Beside a list of messages, a field of this name may be anything."""
        with suppress(DataError):
            return read(role) if role in paths else None
        return None

    listed = read("messages") if "messages" in paths else None
    if {"chosen", "rejected"} <= paths.keys():
        ends_with_chosen = listed and [m.text for m in listed.messages[-1:]] == [record[paths["chosen"]]]
        if not listed or ends_with_chosen or _is_pair_of_lists(record, paths):
            sides = {role: read(role) for role in paths if role not in ("system", "completion")}
            return _pair_after_prompt(sides) or _preference(sides)
    if listed:
        return _listed(listed, beside("prompt"), beside("completion"))
    prompt = read("prompt")
    holders = {prompt.path: Holder(prompt.style, "all")}
    if "completion" not in paths or not (completion := read("completion")).messages:
        return prompt.messages, [], holders
    holders[completion.path] = Holder(completion.style, "none", answer=True)
    return prompt.messages, completion.messages, holders


def _verdict(record: Record, paths: Mapping[str, str], conversation: _Conversation) -> tuple[str, ...]:
    """The fields that judge the last reply: a pair, or the label of an unpaired preference."""
    history, answer, holders = conversation
    is_pair = {"chosen", "rejected"} <= paths.keys()
    if is_pair and (answer or paths["chosen"] in holders or history[-1].kind == "user"):
        return paths["chosen"], paths["rejected"]
    return ("label",) if answer and isinstance(record.get("label"), bool) else ()


def format_of(record: Record, fields: Fields) -> str:
    """What it is written as by default. Empty if it holds no conversation."""
    flat = flatten(record, list(fields.values()))
    try:
        paths = _paths(flat, fields)
    except DataError:
        return ""
    if not _has_conversation(flat, paths, fields):
        return ""
    if fields or "messages" not in paths:
        return "input"
    if paths["messages"] == "dialog":
        return "conversations"
    first = next(iter(flat[paths["messages"]]), None)
    is_sharegpt = "role" not in first if isinstance(first, dict) else paths["messages"] == "conversations"
    return "sharegpt" if is_sharegpt else "messages"


def read(record: Record, fields: Fields) -> Episode:
    flat, format = flatten(record, list(fields.values())), format_of(record, fields)
    paths = _paths(flat, fields)
    if not format:
        raise DataError(
            f"No conversation among the fields {brief(list(paths_in(record)), 300)}.",
            f"name its list of messages with {field_option(messages='NAME')}, or its two halves with "
            f"{field_option(prompt='NAME')} and {field_option(completion='NAME')}.",
        )
    if format == "conversations":
        return chats.read_log(record)
    conversation = _conversation(flat, paths, fields)
    if (prompt := conversation[2].get(paths.get("prompt", ""))) and prompt == Holder(Style("text"), "all"):
        conversation = _with_whole_prompt(flat, paths, conversation)
    history, answer, holders = conversation
    system = paths.get("system") if isinstance(flat.get(paths.get("system", "")), str | list) else None
    context = [Message("system", chats.read_content(flat[system]))] if system else []
    *turns, last = (episode := from_messages([*context, *history], {})).turns
    if answer:  # all of it, so that no mutator touches what only one side of a preference says
        last = Turn(last.prompt, (*last.reply, *marked_as_answer(answer)))
    verdict = _verdict(flat, paths, conversation)
    taken = [system, paths.get("messages")]
    if (
        "messages" not in paths and paths.get("chosen") not in verdict
    ):  # a pair keeps its fields in every format
        taken += holders
    return with_layout(
        chats.with_persona(Episode((*turns, last), episode.context)),
        Layout(format, record, holders, system, bool(answer), verdict),
        {path: value for path, value in flat.items() if path not in taken},
    )
