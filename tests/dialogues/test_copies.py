"""No field keeps the conversation as it was, and none that the prompt needs is left out of it."""

import json
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.chats import TOOLS, PlantedModel, chats, needs_history, said

TEXTS = ["Keep it short", 'Is the "café" open\ntoday', "It is", "Hi there", "Come in", "Où est-il", "On top"]
ROLES = ["system", *["user", "assistant"] * 3]
MESSAGES = [{"role": role, "content": text} for role, text in zip(ROLES, TEXTS, strict=True)]
RENDERINGS = {
    "ChatML": lambda ms: "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in ms),
    "lines with no system prompt": lambda ms: "\n".join(f"{m['role']}: {m['content']}" for m in ms[1:]),
    "up to the reply": lambda ms: "".join(f"[{m['role']}] {m['content']} " for m in ms[:-1]) + "[assistant]",
    "JSON text": json.dumps,
    "another layout": lambda ms: [{"who": m["role"], "says": m["content"]} for m in ms],
    "nested": lambda ms: {"split": "train", "asked": ms[-2]["content"]},
}


@pytest.fixture
def mutate(cli):
    def call(record, mutators, *flags):
        jsonl.write("in.jsonl", [record])
        done = cli("mutate", "in.jsonl", "--mutators", mutators, "-o", "out.jsonl", *flags)
        call.err = done.err
        return jsonl.read("out.jsonl") if done.code == 0 else None

    return call


@pytest.mark.parametrize("mutator", ["word_reverse", "history_shuffle", "last_turn", "flatten"])
@pytest.mark.parametrize("name", RENDERINGS)
def test_a_rendered_copy_follows_the_conversation(mutate, name, mutator):
    render = RENDERINGS[name]
    rows = mutate({"messages": MESSAGES, "text": render(MESSAGES)}, mutator)
    assert rows[-1]["messages"] != MESSAGES
    assert [row["text"] for row in rows] == [render(row["messages"]) for row in rows]


@pytest.mark.parametrize("format", ["messages", "sharegpt", "input"])
def test_a_prompt_beside_the_messages_follows_them_and_a_tool_does_not(mutate, format):
    asked, tools = "When does it sail", [{"name": "ferry", "description": "When does it sail"}]
    messages = [{"role": "user", "content": asked}, {"role": "assistant", "content": "At nine"}]
    [row] = mutate(
        {"prompt": asked, "messages": messages, "tools": tools}, "word_reverse", "--format", format
    )
    assert (row["prompt"], row["tools"]) == ("sail it does When", tools)


@pytest.mark.parametrize("asked", ["a b", "你 好"])
def test_a_copy_of_a_short_chat_follows_it_in_python_too(asked):
    listed = [{"role": "user", "content": asked}, {"role": "assistant", "content": "n"}]
    [made] = ao.mutate(
        ao.load_episodes([{"messages": listed, "text": f"<u>{asked}\n<bot>n"}]), "word_reverse"
    )
    assert made.fields["text"] == f"<u>{asked[::-1]}\n<bot>n"


@pytest.mark.parametrize(
    ("fields", "mutator"),
    [
        ({"text": "".join(f"{k}. {text}\n" for k, text in enumerate(TEXTS))}, "last_turn"),
        ({"text": RENDERINGS["ChatML"](MESSAGES) * 2}, "word_reverse"),
        ({"text": " ".join(RENDERINGS["ChatML"](MESSAGES).split())}, "word_reverse"),
        ({"input_ids": [5, 9], "labels": [-100, 9], "attention_mask": [1, 1]}, "word_reverse"),
    ],
)
def test_a_copy_that_cannot_be_rewritten_is_dropped_and_named(mutate, fields, mutator):
    rows = mutate({"messages": MESSAGES, "topic": "food", **fields}, mutator)
    assert {key for row in rows for key in row} == {"messages", "topic"}
    assert all(repr(name) in mutate.err for name in fields)


def test_fields_that_are_no_copy_stay(mutate):
    listed = [{"role": "user", "content": "tallest tree here"}, {"role": "assistant", "content": "The oak"}]
    others = {"reference": "The tallest tree here is an oak.", "answer": "The oak", "labels": ["trees"]}
    [row] = mutate({"messages": listed, **others}, "word_reverse")
    assert row.items() >= others.items()


def test_a_word_that_the_user_also_said_is_no_copy(mutate):
    listed = [
        {"role": role, "content": text}
        for role, text in zip(ROLES[1:], ["hi", "yes?", "refund", "ok"], strict=False)
    ]
    others = {"intent": "refund", "policy": "A user may ask for a refund within a week."}
    assert all(row.items() >= others.items() for row in mutate({"messages": listed, **others}, "last_turn"))


def test_a_pair_of_texts_that_begin_with_their_prompt_follows_it(mutate):
    def pair(asked):
        return {"prompt": asked, "chosen": f"{asked} north", "rejected": f"{asked} south"}

    assert mutate(pair("where is it"), "word_reverse") == [pair("it is where")]


@pytest.mark.parametrize(
    ("first", "second", "flags"),
    [
        ("instruction", "input", "--field prompt=instruction --field completion=output"),
        ("instruction", "input", "--field prompt=input --field completion=output"),
        ("context", "question", "--field prompt=question --field completion=output"),
        ("prompt", "input", "--field completion=output"),
    ],
)
def test_a_prompt_in_two_fields_is_read_and_written_whole(mutate, first, second, flags):
    record = {first: "Say this\nin Dutch", second: "the cat", "output": "de kat"}
    assert mutate(record, "word_reverse", *flags.split()) == [
        {first: "this Say\nDutch in", second: "cat the", "output": "de kat"}
    ]
    [row] = mutate(record, "last_turn", *flags.split(), "--format", "messages")
    assert [each["content"] for each in row.pop("messages")] == ["Say this\nin Dutch\nthe cat", "de kat"]
    assert row == {}


def test_a_system_prompt_is_read_and_earlier_turns_are_not_passed_over():
    record = {"system_prompt": "Be brief", "prompt": "And then?", "completion": "Home"}
    assert said(ao.load_episodes([record | {"history": []}])[0]) == ["Be brief", "And then?", "Home"]
    with pytest.raises(ao.DataError, match="'history'"):
        ao.load_episodes([record | {"history": [["Where to?", "Work"]]}])


def test_a_speaker_in_two_spellings_is_one_speaker():
    dialog = [{"id": name, "text": "x"} for name in ("Zoé", "zoe\u0301", "Al", "ZOÉ")]
    [episode] = ao.load_episodes([{"dialog": dialog}])
    assert [message.role for message in episode.messages] == ["user", "user", "assistant", "user"]


def test_a_folder_of_several_formats_is_written_in_one_that_holds_them_all(cli):
    Path("in").mkdir()
    Path("in/a.txt").write_text("text:hi\tlabels:hello\tepisode_done:True\n")
    jsonl.write("in/b.jsonl", [TOOLS])
    assert json.loads(cli("mutate", "in").out.splitlines()[-1]) == TOOLS


def test_history_scores_no_reply_to_a_picture_that_the_model_cannot_see():
    report = ao.measure_history([*chats(2), *ao.load_episodes([TOOLS])], PlantedModel(needs_history))
    assert report.to_dict()["episodes"] == 2
