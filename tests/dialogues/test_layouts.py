"""Records are read in their own layout, and written back in it."""

import copy
import json
import pickle
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.chats import TOOLS, said

EVERY_MUTATOR = [
    *("context_shuffle", "episode_reverse", "episode_shuffle", "flatten", "last_turn", "word_reverse"),
    *("word_shuffle", "history_shuffle", "history_reverse", "history_drop_first", "history_drop_last"),
    *("history_keep_last", "history_drop_words"),
]


def user(content):
    return {"role": "user", "content": content}


def bot(content):
    return {"role": "assistant", "content": content}


def texts(kind, text, **more):
    return [{"type": kind, "text": text, **more}]


HISTORY = [
    user("my cat sneezes"),
    bot("since when"),
    user("since last week"),
    bot("any fever"),
    user("no fever yet"),
]
GOOD, BAD = [bot("see a vet")], [bot("who cares")]
THOUGHT = {"type": "thinking", "thinking": "look it up", "signature": "s"}
RESPONSES = {
    "model": "m",
    "instructions": "Keep it short",
    "input": [
        user(texts("input_text", "compare two trains")),
        {"type": "reasoning", "id": "r1", "summary": []},
        {"type": "function_call", "call_id": "a", "name": "train", "arguments": '{"n": 1}'},
        {"type": "function_call", "call_id": "b", "name": "train", "arguments": '{"n": 2}'},
        {"type": "function_call_output", "call_id": "a", "output": "ten past nine"},
        {"type": "function_call_output", "call_id": "b", "output": "half past nine"},
        {"type": "message", "id": "m1", **bot(texts("output_text", "take the first", annotations=[]))},
        user("is it full"),
        bot(texts("output_text", "not yet")),
        user(texts("input_text", "book a seat")),
    ],
    "output": [
        {"type": "reasoning", "id": "r2"},
        {"type": "message", **bot(texts("output_text", "it is done"))},
    ],
}
ANTHROPIC = {
    "system": texts("text", "Keep it short", cache_control={"type": "ephemeral"}),
    "messages": [
        user("when is it"),
        bot([THOUGHT, {"type": "tool_use", "id": "t", "name": "train", "input": {}}]),
        user([{"type": "tool_result", "tool_use_id": "t", "content": "ten past nine"}]),
        bot([THOUGHT, *texts("text", "after nine")]),
        *HISTORY,
    ],
    "max_tokens": 9,
}
PAIRS = {
    "explicit": {"prompt": HISTORY, "chosen": GOOD, "rejected": BAD, "margin": 2},
    "implicit": {"chosen": HISTORY + GOOD, "rejected": HISTORY + BAD},
    "repeated": {"prompt": HISTORY, "chosen": HISTORY + GOOD, "rejected": HISTORY + BAD},
    "with messages": {
        "prompt": "my cat sneezes",
        "chosen": HISTORY + GOOD,
        "rejected": HISTORY + BAD,
        "messages": HISTORY + GOOD,
    },
    "beside the history": {"messages": HISTORY, "chosen": GOOD, "rejected": BAD},
    "texts beside messages": {
        "prompt": "no fever yet",
        "messages": HISTORY + GOOD,
        "chosen": "see a vet",
        "rejected": "no",
    },
}
RECORDS = {
    **PAIRS,
    "responses": RESPONSES,
    "responses with one text": {"instructions": "Keep it short", "input": "say two words"},
    "anthropic": ANTHROPIC,
    "anthropic with a text": {"system": "Keep it short", "messages": HISTORY},
    "openai": TOOLS,
    "other speakers": {"messages": [{"role": "Human", "content": "a b"}, {"role": "model", "content": "c"}]},
    "sharegpt": {
        "system": "S t",
        "conversations": [{"from": "user", "value": "a b"}, {"from": "gpt", "value": "c"}],
    },
    "completion": {"prompt": HISTORY, "completion": GOOD},
    "completion beside messages": {"prompt": HISTORY, "completion": GOOD, "messages": HISTORY + GOOD},
    "prefilled completion": {"prompt": [*HISTORY, bot("you should")], "completion": GOOD},
    "text completion": {"prompt": "the sky is", "completion": " blue"},
    "text pair": {"prompt": "the sky is", "chosen": " blue", "rejected": " green"},
    "unpaired": {"prompt": HISTORY, "completion": GOOD, "label": False},
    "prompt only": {"id": 3, "prompt": HISTORY},
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mutated(record, mutators=None, format="input", fields=None, **options):
    given = copy.deepcopy(record)
    episodes = ao.load_episodes([given], fields=fields)
    ao.write_episodes(
        ao.mutate(episodes, mutators, **options) if mutators else episodes, "out", format=format
    )
    assert given == record
    return jsonl.read("out")


def contents(messages):
    return [message["content"] for message in messages]


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_comes_back_as_it_was(name):
    record = RECORDS[name]
    assert json.dumps(mutated(record)) == json.dumps([record])
    assert mutated(record, "word_reverse+word_reverse") == [record] != mutated(record, "word_reverse")
    ao.write_episodes(pickle.loads(pickle.dumps(ao.load_episodes([record]))), "out", format="input")
    assert json.loads(Path("out").read_text()) == record


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("name", RECORDS)
def test_what_every_mutator_makes_is_what_is_written(name):
    for mutator in EVERY_MUTATOR:
        made, written = ao.mutate(ao.load_episodes([RECORDS[name]]), mutator), mutated(RECORDS[name], mutator)
        assert list(written[-1]) == list(RECORDS[name])
        assert said(ao.load_episodes(written)[-1]) == said(made[-1]), mutator


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("format", ["input", "messages"])
@pytest.mark.parametrize("mutator", EVERY_MUTATOR)
def test_a_shared_history_changes_alike_in_every_field(mutator, format):
    history = mutated({"messages": HISTORY + GOOD}, mutator, "messages")[-1]["messages"][:-1]
    prompts = [message["content"] for message in history if message["role"] == "user"]
    expected = {
        "explicit": {"prompt": history, "chosen": GOOD, "rejected": BAD, "margin": 2},
        "implicit": {"chosen": history + GOOD, "rejected": history + BAD},
        "repeated": {"prompt": history, "chosen": history + GOOD, "rejected": history + BAD},
        "with messages": {"prompt": prompts[0], "chosen": history + GOOD, "rejected": history + BAD},
        "beside the history": {"messages": history, "chosen": GOOD, "rejected": BAD},
        "texts beside messages": {"prompt": prompts[-1], "chosen": "see a vet", "rejected": "no"},
    }
    for name, record in PAIRS.items():
        *earlier, last = mutated(record, mutator, format)
        listed = {"messages": history + GOOD} if format == "messages" or "messages" in record else {}
        assert last == listed | expected[name], name
        assert all(set(each) <= {"messages", "margin"} for each in earlier)
        assert not (earlier and format == "input")


def test_only_the_last_turn_has_a_preference_but_every_turn_a_completion():
    for name in ("explicit", "unpaired"):
        with pytest.warns(ao.AnyOrderWarning, match="Left out 2 episode"):
            [row] = mutated(RECORDS[name], "last_turn")
        assert row["prompt"] == HISTORY[-1:]
    assert mutated(RECORDS["completion"], "last_turn") == [
        {"prompt": [prompt], "completion": [reply]}
        for prompt, reply in zip(HISTORY[::2], (HISTORY + GOOD)[1::2], strict=True)
    ]


def test_what_only_one_side_of_a_pair_says_is_left_alone():
    longer = [bot("is it old"), user("very old indeed"), *GOOD]
    [row] = mutated({"chosen": HISTORY + longer, "rejected": HISTORY + BAD}, "episode_reverse+word_reverse")
    assert contents(row["chosen"][:5]) == [
        "yet fever no",
        "since when",
        "week last since",
        "any fever",
        "sneezes cat my",
    ]
    assert (row["chosen"][5:], row["rejected"]) == (longer, row["chosen"][:5] + BAD)


def test_a_mutator_that_builds_its_own_episode_keeps_the_layout():
    def forget(episode):
        return ao.Episode(episode.turns[-1:], fields={**episode.fields, "forgot": True})

    assert mutated(PAIRS["implicit"], forget) == [
        {"chosen": HISTORY[-1:] + GOOD, "rejected": HISTORY[-1:] + BAD, "forgot": True}
    ]


def test_responses_items_keep_their_calls_and_fit_their_speakers():
    [row] = mutated(RESPONSES, "word_reverse")
    assert (row["instructions"], row["input"][0]) == (
        "short it Keep",
        user(texts("input_text", "trains two compare")),
    )
    assert (row["input"][1:7], row["output"]) == (RESPONSES["input"][1:7], RESPONSES["output"])
    items = mutated(RESPONSES, "history_reverse")[-1]["input"]
    assert items[1:6] == RESPONSES["input"][1:6]
    assert [items[k]["content"] for k in (0, 7, 8)] == [
        texts("input_text", "not yet"),
        texts("input_text", "take the first"),
        texts("output_text", "compare two trains"),
    ]


def test_responses_items_become_a_chat():
    [row] = mutated(RESPONSES, format="messages")
    kept = [item for message in row["messages"] for item in message.get("responses_items", ())]
    assert kept == [RESPONSES["input"][1], RESPONSES["output"][0]]
    system, asked, calls, result, _, answer, *_ = row["messages"]
    assert (system["content"], asked) == ("Keep it short", user(texts("text", "compare two trains")))
    assert [(call["id"], call["function"]["arguments"]) for call in calls["tool_calls"]] == [
        ("a", '{"n": 1}'),
        ("b", '{"n": 2}'),
    ]
    assert result == {"role": "tool", "content": "ten past nine", "tool_call_id": "a"}
    assert (list(row), list(answer)) == (["messages", "model"], ["role", "content"])


def test_anthropics_system_stays_on_top_and_its_thinking_with_its_speaker():
    [row] = mutated(ANTHROPIC, "word_reverse")
    assert row["system"] == texts("text", "short it Keep", cache_control={"type": "ephemeral"})
    assert "system" not in mutated(ANTHROPIC, "last_turn", preserve_context=False)[-1]
    for mutator in ("flatten", "history_reverse"):
        messages = mutated(ANTHROPIC, mutator)[-1]["messages"]
        assert [
            THOUGHT in message["content"] for message in messages if isinstance(message["content"], list)
        ].count(True) == 1
    [row] = mutated(RECORDS["anthropic with a text"], format="messages")
    assert row == {"messages": [{"role": "system", "content": "Keep it short"}, *HISTORY]}


@pytest.mark.parametrize(
    ("message", "key"),
    [
        (user([{"type": "text", "value": "one two"}]), "value"),
        (user([{"type": "paragraph", "lang": "en", "body": "one two"}]), "body"),
        (user([{"content": "one two"}]), "content"),
        ({"role": "user", "name": "ann", "utterance": "one two"}, "utterance"),
        ({"role": "user", "message": "one two"}, "message"),
        ({"role": "user", "content": "", "body": "one two"}, "body"),
        ({"role": "user", "parts": [{"type": "text", "text": "one two"}]}, "parts"),
    ],
)
def test_text_under_an_unknown_key_is_refused_with_the_option_that_reads_it(message, key):
    with pytest.raises(ao.DataError, match=f'(?s)has .{key}. in place of.*fields={{"text": "{key}"}}'):
        ao.load_episodes([{"messages": [message]}])
    [row] = mutated({"messages": [message]}, "word_reverse", fields={"text": key})
    assert row == json.loads(json.dumps({"messages": [message]}).replace("one two", "two one"))


def test_bare_strings_are_text_and_pictures_are_not():
    parts = [
        "one two",
        {"type": "image", "text": None},
        {"image": {"format": "png"}},
        {"type": "video_url", "url": "u"},
    ]
    assert mutated({"messages": [user(parts)]}, "word_reverse") == [
        {"messages": [user(["two one", *parts[1:]])]}
    ]


def test_named_fields_are_written_back_where_they_were():
    def record(rules, first):
        turns = [{"who": "user", "says": first, "at": 1}, {"who": "bot", "says": "c d"}]
        return {"log": {"rules": rules, "turns": turns, "day": 2}, "n": 1}

    fields = {"messages": "log.turns", "system": "log.rules", "role": "who", "text": "says"}
    assert mutated(record("be kind", "a b"), "word_reverse", fields=fields) == [record("kind be", "b a")]
    fields = {"prompt": "input.messages", "chosen": "good", "rejected": "bad"}
    [row] = mutated(
        {"input": {"messages": [user("a b")]}, "good": GOOD, "bad": BAD}, "word_reverse", fields=fields
    )
    assert row == {"input": {"messages": [user("b a")]}, "good": GOOD, "bad": BAD}


@pytest.mark.parametrize(
    ("record", "fields", "message"),
    [
        ({"instruction": "Add", "input": "1 2", "output": "3"}, None, "No conversation among"),
        ({"prompt": "a", "response": "b"}, None, "No conversation among"),
        ({"chosen": "Human: a", "rejected": "Human: b"}, None, "No conversation among"),
        ({"chosen": [user("a"), *GOOD], "rejected": [user("b"), *BAD]}, None, "one shared history"),
        ({**PAIRS["implicit"], "messages": [user("a"), *GOOD]}, None, "one shared history"),
        ({**PAIRS["implicit"], "prompt": "<user>my cat sneezes</user>"}, None, "in another form"),
        ({"messages": [user([{"type": "text", "text": {"value": "a"}}])]}, None, "give the text itself"),
        ({"messages": [{"speaker": "user", "content": "a"}]}, None, '{"role": "NAME"}'),
        (
            {"log": {"turns": HISTORY}},
            {"messages": "turns"},
            "no field 'turns' for the messages.*\n.*log.turns",
        ),
        ({"input": [{"type": "human", "content": "a b"}, *HISTORY]}, None, "has no 'role'"),
        ({"input": [*HISTORY, *texts("input_text", "a b")]}, None, "has no 'role'"),
        ({"messages": HISTORY}, {"mesages": "x"}, "Did you mean 'messages'"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(record, fields, message):
    with pytest.raises(ao.DataError, match=message):
        ao.load_episodes([record], fields=fields)


def test_transcripts_keep_their_speakers_and_both_replies(tmp_path):
    def pair(opening):
        history = f"\n\nHuman: {opening}\n\nAssistant: since when\n\nHuman: today\n\nAssistant: "
        return {"chosen": f"{history}see a vet", "rejected": f"{history}who cares"}

    mutated = ao.mutate(ao.load_episodes([pair("my cat sneezes")]), "word_reverse")
    ao.write_episodes(mutated, tmp_path / "out.jsonl", format="input")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == pair("sneezes cat my")
    with pytest.raises(ao.DataError, match="ends where the reply should begin"):
        ao.load_episodes([{"prompt": "\n\nHuman: hi\n\nAssistant:", "chosen": " yes", "rejected": " no"}])


def test_the_speakers_of_support_logs_and_of_langchain():
    speakers = ["customer", "agent", "human", "ai"]
    [episode] = ao.load_episodes([{"messages": [{"role": name, "content": "x"} for name in speakers]}])
    assert [message.role for message in episode.messages] == ["user", "assistant"] * 2
