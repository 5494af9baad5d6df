import json
import sys
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.chats import PlantedModel, chat, chats, needs_history


def test_parlais_seven_byte_for_byte(cli, shared):
    expected = sorted((shared / "dialogues/expected").glob("*.txt"))
    assert len(expected) == 7
    for path in expected:
        done = cli(
            "mutate", shared / "dialogues/convai2_sample.txt", "--mutators", path.stem, "--format", "parlai"
        )
        assert done.out.encode() == path.read_bytes()


@pytest.mark.parametrize("format", ["parlai", "messages", "sharegpt"])
def test_a_pipe_gets_the_inputs_format_and_unchanged_episodes_are_counted(cli, format):
    ao.write_episodes([chat("one two", "a"), chat("one", "b")], "in", format=format)
    done = cli("mutate", "in", "-mut", "word_reverse+word_reverse")
    assert done.out == Path("in").read_text()
    assert done.err == "word_reverse left 1 of 2 episodes unchanged.\n" * 2
    assert "--overwrite" in cli("mutate", "in", "-o", "in").err


def test_the_display(cli, monkeypatch):
    ao.write_episodes([chat("one two\x1b", "[red]three", "four", "five", system="S")], "in")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True, raising=False)
    shown = cli(
        "mutate",
        "in",
        "--format",
        "display",
        "-o",
        "out",
        "--mutators",
        "episode_reverse",
        "--preserve-context",
        "No",
    )
    assert (shown.code, Path("out").read_text()) == (
        0,
        "- - - NEW EPISODE - - -\nfour\n   [red]three\nS\none two\\x1b\n   five\n",
    )
    assert "NEW EPISODE" in cli("mutate", "in").out
    cli("mutate", "in", "--diff", "--mutators", "episode_reverse", "-o", "out")
    assert any("one two" in line and "four" in line for line in Path("out").read_text().splitlines())


def test_listing_and_plugins(cli, monkeypatch, own_mutators):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(
        'import anyorder\n@anyorder.mutator\ndef same(episode):\n    "Does nothing."\n    return episode'
    )
    lines = [
        line.split(maxsplit=1) for line in cli("mutate", "--list", "--plugin", "mine.py").out.splitlines()
    ]
    assert (len(dict(lines)), lines[-1]) == (14, ["same", "Does nothing."])


def test_history(cli, plant):
    plant(PlantedModel(needs_history))
    ao.write_episodes(chats(12), "in")
    assert "uses turn order" in cli("history", "in", "--model", "m").out
    done = cli(
        "history",
        "in",
        "--model",
        "m",
        "--mutators",
        "flatten+word_shuffle,last_turn",
        "--json",
        "--out",
        "out",
        "--limit",
        11,
    )
    assert json.loads(done.out) == json.loads(Path("out/history.json").read_text())
    assert (json.loads(done.out)["episodes"], list(json.loads(done.out)["mutators"])) == (
        11,
        ["flatten+word_shuffle", "last_turn"],
    )


def test_a_dry_run_of_history_counts_equal_requests_once(cli):
    ao.write_episodes([chat("a b", "c", "d", "e")], "in")
    done = cli("history", "in", "--model", "m", "--mutators", "last_turn", "--dry-run", "--json")
    estimate = json.loads(done.out)
    assert (estimate["requests"], estimate["prompt_tokens"][0]) == ([3, 3], len("abc" + "abcde" + "de"))


@pytest.mark.parametrize("model", ["openai:x", "anthropic:x", "ollama:x", "mine.py:reply"])
@pytest.mark.parametrize("more", [[], ["--dry-run"]])
def test_history_says_what_it_needs_before_it_connects(cli, stand_in, model, more):
    ao.write_episodes(chats(2), "in")
    address = [] if ".py:" in model else ["--base-url", stand_in.url]
    done = cli("history", "in", "--model", model, *address, *more)
    assert stand_in.requests == []
    assert (done.code, "probability of each true reply" in done.err, "`mutate`" in done.err) == (
        2,
        True,
        True,
    )


def test_a_file_named_as_json_lines_gets_lines(cli):
    record = {"conversations": [{"from": "human", "value": "a b"}, {"from": "gpt", "value": "c"}]}
    Path("in.json").write_text(json.dumps([record, record]))
    for more in ([], ["--format", "input"]):
        cli("mutate", "in.json", "-o", "out.jsonl", *more)
        assert jsonl.read("out.jsonl") == [record, record]
        assert json.loads(cli("mutate", "in.json", *more).out) == [record, record]


def test_turns_that_no_longer_alternate_are_counted(cli):
    ao.write_episodes([chat("a b", "c", "d", "e", system="S")], "in")
    said = {
        "history_drop_first": "the user does not speak first in 1 of 2 episodes",
        "history_drop_last": "the assistant speaks twice in a row in 1 of 2 episodes",
        "episode_reverse --preserve-context false": "a system message comes after the start in 1 of 1",
    }
    for flags, fault in said.items():
        assert f"turns no longer alternate: {fault}" in cli("mutate", "in", "-mut", *flags.split()).err
    for mutators in ("history_shuffle", "flatten", "last_turn", "history_keep_last"):
        assert "alternate" not in cli("mutate", "in", "-mut", mutators).err


def test_a_key_that_is_not_known_is_named_with_the_flag_that_reads_it(cli):
    Path("in").write_text('{"messages": [{"role": "user", "content": [{"type": "text", "value": "a b"}]}]}\n')
    refused = cli("mutate", "in", "-mut", "word_reverse")
    assert (refused.code, refused.out, "--field text=value" in refused.err) == (2, "", True)
    done = cli("mutate", "in", "-mut", "word_reverse", "--field", "text=value")
    assert done.out == Path("in").read_text().replace("a b", "b a")


def test_the_layouts_of_public_files_are_written_back(cli, shared):
    paths = sorted((shared.parent / "cases/chats").glob("*.jsonl"))
    assert len(paths) == 5
    for path in paths:
        assert json.loads(cli("mutate", path, "--format", "input").out) == json.loads(path.read_text())
        text = cli("mutate", path, "--format", "input", "-mut", "word_reverse").out
        assert ("three two one" in text or "Paris in weather" in text, "one two" in text) == (True, False)


def test_parlai_text_written_to_a_json_lines_file_becomes_messages(cli):
    ao.write_episodes([chat("a b", "c")], "in.txt", format="parlai")
    cli("mutate", "in.txt", "-mut", "word_reverse", "-o", "out.jsonl")
    assert [each["content"] for each in json.loads(Path("out.jsonl").read_text())["messages"]] == ["b a", "c"]
