import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl, lettered
from tests.support.data import SMALL_MODEL, Planted, rows

COMMAND = [sys.executable, "-m", "anyorder", "decide"]


@pytest.mark.slow
def test_a_shuffled_copy_gives_the_same_bytes_in_another_process(cli):
    given, flags = rows(3), ["--model", SMALL_MODEL, "--no-cache"]
    ao.write_decisions(given, "a.jsonl")
    ao.write_decisions([row.reordered([2, 0, 3, 1]) for row in given], "b.jsonl")
    # Both in new processes: one that has run other tests may round otherwise.
    first, second = (subprocess.check_output([*COMMAND, name, *flags]) for name in ("a.jsonl", "b.jsonl"))
    assert first == second
    assert [json.loads(line)["id"] for line in first.splitlines()] == [row.id for row in given]


@pytest.mark.slow
def test_a_pipe_gets_each_answer_before_it_sends_the_next_row(tmp_path):
    lettered.save(tmp_path)
    ao.write_decisions(rows(2), tmp_path / "rows.jsonl")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "-", "--model", tmp_path], text=True, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            for line in (tmp_path / "rows.jsonl").read_text().splitlines():
                print(line, file=process.stdin, flush=True)
                assert json.loads(process.stdout.readline())["id"] == json.loads(line)["id"]
            _, errors = process.communicate("not json\n")
        finally:
            watchdog.cancel()
    assert process.returncode == 2
    assert "standard input, line 3" in errors


def test_files_and_pipes_are_cut_alike(cli, plant, monkeypatch):
    def batches(source):
        plant(reader := Planted())
        assert cli("decide", source, "--model", "m", "--method", "raw").code == 0
        return [[listing.id for listing in batch] for batch in reader.batches]

    ao.write_decisions(rows(200), "rows.jsonl")
    with subprocess.Popen(["cat", "rows.jsonl"], stdout=subprocess.PIPE, text=True) as writer:
        monkeypatch.setattr(sys, "stdin", writer.stdout)
        piped = batches("-")
    assert (piped, len(piped) > 1) == (batches("rows.jsonl"), True)
    assert [name for batch in piped for name in batch] == [row.id for row in rows(200)]


def test_every_row_is_answered_as_in_python(cli, plant, questions):
    plant(Planted(tangle=1))
    done = cli("decide", questions, "--model", "m", "--method", "cyclic", "--abstain-below", 0.6)
    expected = ao.Decider(Planted(tangle=1), "cyclic", abstain_below=0.6).decide(rows(30))
    assert jsonl.loads(done.out) == [answer.to_dict() for answer in expected]
    assert '"choice": null' in done.out


@pytest.mark.parametrize("options", [["--options", "a, b", "c"], ["--option", "a, b", "--option", "c"]])
def test_one_question_from_flags(cli, plant, options):
    plant(reader := Planted())
    done = cli("decide", "--model", "m", "--question", "Which?", "--state", "-5 degrees", *options)
    assert set(json.loads(done.out)["probabilities"]) == {"a, b", "c"}
    assert reader.seen[0].state == "-5 degrees"


def test_a_batch_prior_takes_all_rows_says_so_and_reloads(cli, plant):
    plant(Planted(tangle=1))
    ao.write_decisions(rows(20, menu=["x", "y", "z"]), "menu.jsonl")
    first = cli("decide", "menu.jsonl", "--model", "m", "--prior", "batch", "--save-prior", "prior.json")
    assert "depends on the other rows" in first.err
    assert cli("decide", "menu.jsonl", "--model", "m", "--prior", "prior.json").out == first.out
    assert cli("decide", "menu.jsonl", "--model", "m").out != first.out


def test_a_failed_run_leaves_the_output_and_the_input_alone(cli, plant, questions):
    Path("answers.jsonl").write_text("earlier")
    plant(lambda listings: [[1, 1, 1, -1 if listing.id == "r20" else 1] for listing in listings])
    assert cli("decide", questions, "--model", "m", "-o", "answers.jsonl").code == 2
    assert Path("answers.jsonl").read_text() == "earlier"
    assert "would overwrite" in cli("decide", questions, "--model", "m", "-o", questions.name).err
    assert sorted(path.name for path in Path().iterdir()) == ["answers.jsonl", "questions.jsonl"]


def test_a_bad_last_row_stops_the_run_before_the_model_loads(cli, questions):
    questions.write_text(questions.read_text() + '{"question": "?", "options": ["only"]}\n')
    done = cli("decide", questions, "--model", "./absent")
    assert (done.code, done.out) == (2, "")
    assert "line 31" in done.err


@pytest.mark.parametrize(
    "flags", [["-o", "labels.txt"], ["-o", "x", "--prior", "batch", "--save-prior", "x"]]
)
def test_no_file_in_use_is_overwritten(cli, flags):
    Path("labels.txt").write_text("x\ny\n")
    Path("texts.csv").write_text("text\nhello\n")
    assert (
        "would overwrite" in cli("decide", "texts.csv", "--labels", "labels.txt", "--model", "m", *flags).err
    )
