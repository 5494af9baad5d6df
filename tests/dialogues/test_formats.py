import json
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anyorder as ao
from tests.support import jsonl
from tests.support.chats import TOOLS, chat, said


@pytest.fixture
def load(tmp_path):
    def call(content, encoding="utf-8", **options):
        (tmp_path / "in").write_bytes(content.encode(encoding))
        return ao.load_episodes(tmp_path / "in", **options)

    return call


TEXT = st.text(st.characters(codec="utf-8")) | st.lists(
    st.sampled_from([*"a \n\t|:\\n", "your persona: x\n"])
).map("".join)
MESSAGE = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "system", "tool", "developer"])},
    optional={
        "content": st.none() | TEXT | st.just([{"type": "text", "text": "x"}]),
        "name": TEXT,
        "tool_calls": st.just([{"id": "c"}]),
    },
)
RECORD = st.fixed_dictionaries(
    {"messages": st.lists(MESSAGE, max_size=5).map(lambda found: [*found, {"role": "user", "content": "?"}])},
    optional={"id": TEXT, "extra": st.lists(st.integers())},
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*kept as they are")
@given(st.lists(RECORD | st.just(TOOLS), min_size=1, max_size=3))
def test_messages_survive_a_round_trip_through_sharegpt(tmp_path_factory, given):
    path = tmp_path_factory.getbasetemp() / "chat"
    ao.write_episodes(ao.load_episodes(given), path, format="sharegpt")
    ao.write_episodes(ao.load_episodes(path), path)
    assert jsonl.read(path) == given


@given(
    st.lists(st.tuples(st.sampled_from(["user", "assistant"]), TEXT), min_size=1, max_size=5),
    st.none() | TEXT,
)
def test_parlai_text_gives_a_chat_back_or_says_what_it_lost(tmp_path_factory, turns, system):
    path = tmp_path_factory.getbasetemp() / "chat"
    messages = [
        {"role": role, "content": text} for role, text in [("system", system)] * (system is not None) + turns
    ]
    with warnings.catch_warnings(record=True) as lost:
        warnings.simplefilter("always")
        try:
            ao.write_episodes(ao.load_episodes([{"messages": messages}]), path, format="parlai")
        except ao.DataError:
            assert any(mark in each["content"] for each in messages for mark in ("\\n", "\\t", "\0"))
            return
    [back] = ao.load_episodes(path)
    assert (
        lost
        or back.messages == ao.load_episodes([{"messages": messages}])[0].messages
        or "persona" in str(turns[0])
    )


PARLAI = (
    "id:t\ttext:me\\nhi: a__PIPE__b\tlabels:x|y\\tz\tlabel_candidates:x|w\treward:2\tmood:calm\n"
    "text:__SILENCE__\tlabels:\n"
    "text:no reply\tepisode_done:True\tmood:cross\n"
    "text:next\tlabels:ok\tepisode_done:True\n"
)


@pytest.mark.parametrize("through", ["parlai", "messages", "sharegpt"])
def test_parlai_text_survives_every_format(load, tmp_path, through):
    first, _ = episodes = load(PARLAI)
    assert (said(first), first.turns[0].labels) == (["me", "hi: a|b", "x", "", "no reply"], ("x", "y\tz"))
    ao.write_episodes(episodes, tmp_path / "out", format=through)
    ao.write_episodes(ao.load_episodes(tmp_path / "out"), tmp_path / "out", format="parlai")
    assert (tmp_path / "out").read_text() == PARLAI


def test_parlais_accidents_are_not_inherited(load):
    [episode] = load(
        "text:a\tlabels:b|c\tepisode_done:False\r\n\r\ntext:d\teval_labels:e\r\ntext:f\r\n", "utf-16"
    )
    assert said(ao.mutate([episode], "flatten")[-1]) == ["a\nb\nd\ne\nf"]


def test_numbered_dialogues(load):
    first, second = load(
        "1 your persona: x\n2 hi\tyo|hey\t\tyo|no\n\n3 and\\nso\t\t1\n5 ok\tfine\t2\n6 bye\n6 new\tone\n"
    )
    assert (said(first), said(second)) == (
        ["your persona: x", "hi", "yo", "and\nso\nok", "fine", "bye"],
        ["new", "one"],
    )
    assert [turn.reply[0].fields for turn in first.turns[:2]] == [
        {"label_candidates": ["yo", "no"], "other_labels": ["hey"]},
        {"reward": 3},
    ]


def test_conversations_keep_their_context_and_an_unpaired_turn():
    dialog = [
        [{"id": "context", "text": "c2"}],
        [{"id": "a", "text": "1"}, {"id": "a", "text": "2"}],
        [{"id": "b", "text": "3"}, {"id": "a", "text": "4"}],
    ]
    [episode] = ao.load_episodes([{"dialog": dialog, "context": [{"text": "c1"}]}])
    assert [(m.role[0], m.text) for m in episode.messages] == [
        ("s", "c1"),
        ("s", "c2"),
        ("u", "1"),
        ("u", "2"),
        ("a", "3"),
        ("u", "4"),
    ]


def test_persona_lines_in_a_chat_are_context_but_other_lines_are_not():
    assert said(ao.mutate([chat("your persona: x\nhi", "a", "b", "c")], "last_turn")[1]) == [
        "your persona: x",
        "b",
        "c",
    ]
    assert said(ao.mutate([chat("your persona: x", "a", "b", "c")], "last_turn")[1]) == [
        "your persona: x",
        "b",
        "c",
    ]
    assert said(ao.mutate([chat("look:\nhi", "a", "b", "c")], "last_turn")[1]) == ["b", "c"]


def test_a_field_is_renamed_where_the_format_needs_its_name(tmp_path):
    message = {"role": "user", "content": "hi", "from": "bot", "value": 3}
    with pytest.warns(ao.AnyOrderWarning, match="became 'original_"):
        ao.write_episodes(
            ao.load_episodes([{"messages": [message]}]), tmp_path / "out.jsonl", format="sharegpt"
        )
    [[written]] = (record["conversations"] for record in jsonl.read(tmp_path / "out.jsonl"))
    assert written == {"from": "human", "value": "hi", "original_from": "bot", "original_value": 3}


def test_a_long_list_and_a_folder_with_metadata(tmp_path):
    given = [
        {"messages": [{"role": "user", "content": f"{k} " * 50}], "items": [{"n": k}]} for k in range(900)
    ]
    (tmp_path / "list").write_text(json.dumps(given, indent=1))
    (tmp_path / "lines").write_text(json.dumps(given[0]))
    (tmp_path / "log.metadata").write_text('{"date": "today"}')
    with pytest.warns(ao.AnyOrderWarning, match="Passed over: .*log.metadata"):
        assert ao.load_episodes(tmp_path) == ao.load_episodes(given[:1] + given)
    (tmp_path / "list").write_text(json.dumps(given, indent=1)[:-9])
    with pytest.raises(ao.DataError, match="not valid JSON"):
        ao.load_episodes(tmp_path / "list")


def test_the_fields_that_parlai_text_has_no_place_for_are_named(tmp_path):
    in_text = TOOLS | {"messages": TOOLS["messages"][2:]}
    with pytest.warns(ao.AnyOrderWarning) as caught:
        ao.write_episodes(ao.load_episodes([in_text]), tmp_path / "out", format="parlai")
    for what in ("tool calls", "'tools'", "'weight'", "'name'"):
        assert any(what in str(warning.message) for warning in caught), what


@pytest.mark.parametrize("record", [TOOLS, {"messages": [{"role": "user", "content": "Open C:\\new"}]}])
def test_parlai_text_that_would_say_something_else_is_refused(tmp_path, record):
    episodes = ao.load_episodes([record])
    with pytest.raises(ao.DataError, match='format="messages"'):
        ao.write_episodes(episodes, tmp_path / "out", format="parlai")
    ao.write_episodes(episodes, tmp_path / "out", format="messages")
    assert jsonl.read(tmp_path / "out") == [record]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text:a\tlabels:b\ntext:c\td\n", "line 2: 'd' is not key:value"),
        ("text:a\ttext:b\n", "twice"),
        ("text:a\tepisode_done:maybe\n", "episode_done is 'maybe'"),
        ("1 a\tb\nc\n", "line 2: .* number"),
        ("1 a\tb\tc\n", "The reward is 'c'"),
        ('{"messages": [{"role": "narrator", "content": "x"}]}', "role 'narrator'"),
        ('{"messages": [{"role": "user", "text": "x"}]}', "'text' in place of 'content'"),
        ('{"messages": []}', "no turn"),
        ('{"chat": 1}', "No conversation"),
        ("Dear diary", "holds no rows"),
    ],
)
def test_bad_input(load, content, message):
    with pytest.raises(ao.DataError, match=f"/in.*{message}"):
        load(content)


def test_skipping_drops_the_whole_episode(load):
    with pytest.warns(ao.AnyOrderWarning, match="Skipped .* line 2"):
        found = load("text:a\ntext:b\tbroken\tepisode_done:true\ntext:c\n", skip_bad=True)
    assert list(map(said, found)) == [["c"]]


def test_the_public_files(shared, tmp_path):
    counts = {
        "convai2_s": 1,
        "convai2_v": 9,
        "parlai_te": 4,
        "parlai_ch": 108,
        "topical_c": 120,
        "openai_me": 30,
        "sharegpt_": 100,
    }
    assert {
        path.name[:9]: len(ao.load_episodes(path)) for path in (shared / "dialogues").glob("*.*")
    } == counts
    for name in ("topical_chat_messages.jsonl", "openai_messages_function_calls.jsonl"):
        ao.write_episodes(ao.load_episodes(shared / "dialogues" / name), tmp_path / "out")
        assert jsonl.read(tmp_path / "out") == jsonl.read(shared / "dialogues" / name)
