import copy
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anyorder as ao
from tests.support.chats import TOOLS, chat, said

SEVEN = [
    "context_shuffle",
    "episode_reverse",
    "episode_shuffle",
    "flatten",
    "last_turn",
    "word_reverse",
    "word_shuffle",
]
ALL = SEVEN + [
    f"history_{name}" for name in ("shuffle", "reverse", "drop_first", "drop_last", "keep_last", "drop_words")
]


def reference(name, episodes, preserve):
    """ParlAI's behaviour as specified, on lists of (text, label)."""
    generator = random.Random(42)

    def mixed(items):
        generator.shuffle(items := list(items))
        return items

    for episode in episodes:
        texts, labels = map(list, zip(*episode, strict=True))
        context = texts[0].split("\n")[:-1] if preserve else []
        bare = [texts[0].split("\n")[-1] if preserve else texts[0], *texts[1:]]
        change = mixed if "shuffle" in name else lambda items: items[::-1]
        if name == "flatten":
            yield from (
                [("\n".join([x for pair in episode[:k] for x in pair] + [t]), labels[k])]
                for k, t in enumerate(texts)
            )
        elif name == "last_turn":
            yield from (
                [("\n".join([*context, text]), label)] for text, label in zip(bare, labels, strict=True)
            )
        else:
            if name.startswith("word"):
                texts = [
                    "\n".join(" ".join(change(line.split(" "))) for line in t.split("\n")) for t in texts
                ]
            elif name.startswith("episode"):
                texts = change(bare)
                texts[0] = "\n".join([*context, texts[0]])
            else:
                texts = ["\n".join(mixed(t.split("\n")[:-1]) + t.split("\n")[-1:]) for t in texts]
            yield list(zip(texts, labels, strict=True))


def as_parlai(episodes):
    lines = (
        f"text:{text}\tlabels:{label}".replace("\n", "\\n") + "\tepisode_done:True" * (k == len(episode) - 1)
        for episode in episodes
        for k, (text, label) in enumerate(episode)
    )
    return "".join(f"{line}\n" for line in lines)


PAIRS = st.lists(
    st.tuples(st.text("abcd \n", max_size=12), st.text("xy ", max_size=3)), min_size=1, max_size=4
)


@pytest.mark.filterwarnings("ignore:ParlAI text cannot hold")
@given(
    st.lists(PAIRS, min_size=1, max_size=3),
    st.lists(st.sampled_from(SEVEN), min_size=1, max_size=3),
    st.booleans(),
)
@pytest.mark.parametrize("first", SEVEN)
def test_stacks_against_a_plain_reference(tmp_path_factory, first, episodes, later, preserve):
    path, names = tmp_path_factory.getbasetemp() / "parlai", [first, *later[1:]]
    if len(names) > 1:  # ParlAI would take a later prompt's lines for context once it came on top
        episodes = [
            each[:1] + [(text.replace("\n", ""), label) for text, label in each[1:]] for each in episodes
        ]
    path.write_text(as_parlai(episodes))
    ao.write_episodes(
        ao.mutate(ao.load_episodes(path), "+".join(names), preserve_context=preserve), path, format="parlai"
    )
    for name in names:
        episodes = list(reference(name, episodes, preserve))
    assert path.read_text() == as_parlai(episodes)


@pytest.mark.parametrize("name", ALL)
def test_replies_stay_inputs_are_untouched_and_a_call_keeps_its_result(name):
    episodes = ao.load_episodes([TOOLS])
    before = copy.deepcopy(episodes)
    made = ao.mutate(episodes, name)
    assert (episodes, made != episodes) == (before, True)
    assert [turn.reply for each in made for turn in each.turns] == [turn.reply for turn in episodes[0].turns]
    for messages in (each.messages for each in made):
        results = [messages[k - 1 : k + 1] for k, message in enumerate(messages) if message.role == "tool"]
        assert all((bool(call.calls), result.content) == (True, "rain and wind") for call, result in results)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("history_reverse", {}, "S a2 u2 a1 u1 u3 a3"),
        ("history_drop_first", {}, "S a1 u2 a2 u3 a3"),
        ("history_drop_last", {}, "S u1 a1 u2 a2 a3"),
        ("history_keep_last", {}, "S u3 a3"),
        ("history_keep_last", {"keep": 3}, "S u2 a2 u3 a3"),
        ("history_drop_words", {"drop_rate": 1}, "S      a3"),
        ("episode_reverse", {}, "S u3 a1 u2 a2 u1 a3"),
        ("episode_reverse", {"preserve_context": False}, "u3 a1 u2 a2 S u1 a3"),
    ],
)
def test_the_last_turn_of_a_chat(name, options, expected):
    assert (
        " ".join(said(ao.mutate([chat("u1", "a1", "u2", "a2", "u3", "a3", system="S")], name, **options)[-1]))
        == expected
    )


@pytest.mark.parametrize(
    "names", ["last_turn", "episode_reverse", "history_keep_last", "flatten+word_reverse"]
)
def test_a_call_and_its_result_stay_together_across_an_interruption(names):
    call, result = TOOLS["messages"][3:5]
    user = {"role": "user", "content": "do hurry"}
    made = ao.mutate(
        ao.load_episodes([{"messages": [user, call, user, result, user, call, result, user]}]), names
    )
    for episode in made:
        kinds = [
            m.text if m.role == "tool" else "call" for m in episode.messages if m.calls or m.role == "tool"
        ]
        assert kinds == ["call", "rain and wind"] * (len(kinds) // 2)


def test_history_shuffle_and_the_rate_of_dropped_words():
    episode = chat(*"abcdef")
    orders = {"".join(said(ao.mutate([episode], "history_shuffle", seed=seed)[-1])) for seed in range(200)}
    assert (len(orders), {order[-2:] for order in orders}) == (24, {"ef"})
    assert [m.role for m in ao.mutate([episode], "history_reverse")[-1].messages] == ["user", "assistant"] * 3
    [thinned] = ao.mutate([chat("w " * 2000, "a")], "history_drop_words")
    assert len(thinned.turns[0].text.split()) == pytest.approx(1400, abs=60)


def test_seeding_by_episode_and_streaming():
    episodes = [chat(f"{k} a b c d e f", "reply") for k in range(3)]
    assert ao.mutate(episodes, "word_shuffle")[1:] != ao.mutate(episodes[1:], "word_shuffle")
    assert ao.mutate(episodes, "word_shuffle", per_episode=True)[1:] == ao.mutate(
        episodes[1:], "word_shuffle", per_episode=True
    )
    stream = iter(episodes)
    next(ao.mutate(stream, "flatten, word_reverse"))
    assert len(list(stream)) == 2


def test_mutators_of_ones_own(monkeypatch, tmp_path, own_mutators):
    @ao.mutator
    def shout(episode):
        return episode.map_text(str.upper)

    ao.mutator("twice")(lambda episode, generator: [episode] * (1 + (generator.random() < 1)))
    assert (
        list(map(said, ao.mutate([chat("a b", "c")], ["shout+twice", lambda e: e.map_text(str.title)])))
        == [["A B", "c"]] * 2
    )
    for name in ("shout", "flatten"):
        with pytest.raises(ao.DataError, match=r"(?s)Two mutators.*word_shuffle"):
            ao.mutator(name)(print)
    with pytest.raises(ao.DataError, match=r"(?s)Unknown mutator.*twice.*Did you mean 'flatten'"):
        ao.mutate([], "flaten")
    with pytest.raises(ao.DataError, match="returned None"):
        ao.mutate([chat("a")], lambda episode: None)

    (tmp_path / "plug.py").write_text("def hush(episode):\n    return episode.map_text(str.lower)\n")
    (tmp_path / "plug-1.dist-info").mkdir()
    (tmp_path / "plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    (tmp_path / "plug-1.dist-info/entry_points.txt").write_text("[anyorder.mutators]\nhush = plug:hush\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert said(ao.mutate([chat("A")], "hush")[0]) == ["a"]
