"""Which of a record's fields hold which share of its conversation, in preference and completion rows."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from anyorder.chats.conversation import Conversation, Style
from anyorder.chats.messages import Message
from anyorder.dialogues.formats.layouts import Holder
from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option
from anyorder.files.records import Record
from anyorder.files.split_prompts import prompt_parts

_TEXT = Style("text")


@dataclass(frozen=True)
class Field(Conversation):
    path: str
    value: Any

    @property
    def is_text(self) -> bool:
        return self.style.kind == "text"

    def starts_with(self, history: Sequence[Message]) -> bool:
        return not self.is_text and _same(self.messages[: len(history)], history)

    def holder(self, history: Sequence[Message], answer: list[Message]) -> Holder:
        """For a field that starts with the history."""
        rest = self.messages[len(history) :]
        if rest == answer:
            return Holder(self.style, "all", answer=True)
        return Holder(self.style, "all", own_answer=self.style.write(rest))


class Shares(NamedTuple):
    history: list[Message]
    answer: list[Message]  # a completion, or the chosen reply
    holders: dict[str, Holder]  # by path


def _same(one: Sequence[Message], other: Sequence[Message]) -> bool:
    return [(m.kind, m.transcript) for m in one] == [(m.kind, m.transcript) for m in other]


def _copy_of_a_prompt(prompt: Field, history: Sequence[Message]) -> dict[str, Holder]:
    prompts = [message.text.strip() for message in history if message.kind == "user"]
    if prompt.value.strip() in prompts[:1]:
        return {prompt.path: Holder(_TEXT, "first prompt")}
    return {prompt.path: Holder(_TEXT, "last prompt")} if prompt.value.strip() in prompts[-1:] else {}


def _shared_history(read: Mapping[str, Field]) -> list[Message]:
    chosen, rejected, prompt = read["chosen"].messages, read["rejected"].messages, read.get("prompt")
    if prompt and not prompt.is_text:
        return prompt.messages
    pairs = zip(chosen[:-1], rejected[:-1], strict=False)
    shared = [one for one, _ in itertools.takewhile(lambda pair: _same(pair[:1], pair[1:]), pairs)]
    if any(message.kind == "user" for message in shared):
        return shared
    if listed := read.get("messages"):
        ends_with_chosen = _same(listed.messages[-len(chosen) :], chosen)
        return listed.messages[: -len(chosen)] if ends_with_chosen else listed.messages
    return prompt.messages if prompt else []


def of_preference(read: Mapping[str, Field]) -> Shares:
    """The conversation goes on with the chosen reply, or as the record's list of messages does."""
    prompt = read.get("prompt")
    if prompt and all(each.is_text and each.value.startswith(prompt.value) for each in read.values()):
        rests = {each.path: each.value.removeprefix(prompt.value) for each in read.values()}
        holders = {path: Holder(_TEXT, "all", own_answer=rest) for path, rest in rests.items()}
        return Shares(prompt.messages, [Message("assistant", rests[read["chosen"].path])], holders)
    history, main = _shared_history(read), read.get("messages") or read["chosen"]
    copies = {role: each for role, each in read.items() if history and each.starts_with(history)}
    replies = [read[role] for role in ("chosen", "rejected") if role not in copies]
    has_other_history = any(each.messages[:1] and each.messages[0].kind != "assistant" for each in replies)
    if not history or has_other_history or ("messages" in read and "messages" not in copies):
        raise DataError(
            f"{brief([each.path for each in read.values()])} do not start with one shared history.",
            f"give them the same one, or mutate one list alone with {field_option(messages='NAME')}.",
        )
    answer = main.messages
    if main.starts_with(history):
        history, answer = main.messages[: len(history)], main.messages[len(history) :]
    holders = {each.path: each.holder(history, answer) for each in copies.values()}
    if prompt and "prompt" not in copies:
        holders |= _copy_of_a_prompt(prompt, history)
        if prompt.path not in holders and any(m.text in prompt.value for m in history if m.kind == "user"):
            raise DataError(
                f"Its {prompt.path!r} holds the history in another form, which no mutator would change.",
                "remove that field, or make it the text of the first prompt.",
            )
    holders.setdefault(main.path, Holder(main.style, "none", answer=True))
    return Shares(history, answer, holders)


def of_list(listed: Field, prompt: Field | None, completion: Field | None) -> Shares:
    """A list of messages, beside which a record may repeat its prompt."""
    holders = {listed.path: Holder(listed.style, "all", answer=True)}
    if prompt and prompt.is_text:
        holders |= _copy_of_a_prompt(prompt, listed.messages)
    elif prompt and listed.starts_with(prompt.messages):
        history, answer = listed.messages[: len(prompt.messages)], listed.messages[len(prompt.messages) :]
        if not any(message.kind == "user" for message in answer):
            holders[prompt.path] = Holder(prompt.style, "all")
            if completion and _same(completion.messages, answer):
                holders[completion.path] = Holder(completion.style, "none", answer=True)
            return Shares(history, answer, holders)
    return Shares(listed.messages, [], holders)


def of_halves(prompt: Field, completion: Field | None) -> Shares:
    holders = {prompt.path: Holder(prompt.style, "all")}
    if not completion or not completion.messages:
        return Shares(prompt.messages, [], holders)
    holders[completion.path] = Holder(completion.style, "none", answer=True)
    return Shares(prompt.messages, completion.messages, holders)


def with_whole_prompt(shares: Shares, record: Record, paths: Mapping[str, str]) -> Shares:
    """The fields that go with a prompt in text, such as Alpaca's `input`, become lines of its message."""
    if shares.holders.get(paths.get("prompt", "")) != Holder(_TEXT, "all"):
        return shares
    for name in ("history", "chat_history", "conversation_history"):
        if isinstance(record.get(name), str | list | dict) and record[name] and name not in paths.values():
            raise DataError(
                f"Its {name!r} holds turns that come before its {paths['prompt']!r}.",
                "put all the turns in one list of `messages`, or rename that field if they do not belong.",
            )
    texts = {path: value for path, value in record.items() if isinstance(value, str)}
    parts = prompt_parts(texts, paths["prompt"], paths.values())
    if len(parts) == 1:
        return shares
    starts = [0, *itertools.accumulate(text.count("\n") + 1 for text in parts.values())][:-1]
    spans = zip(parts, itertools.zip_longest(starts, starts[1:]), strict=True)
    holders = shares.holders | {path: Holder(_TEXT, "all", lines=lines) for path, lines in spans}
    return Shares([Message("user", "\n".join(parts.values()))], shares.answer, holders)
