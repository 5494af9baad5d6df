"""What can go wrong round a command brings one message, and loses nothing."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import tiny
from tests.support.chats import chats
from tests.support.data import rows

resource = pytest.importorskip("resource", reason="needs POSIX limits and pipes")
STUDY = "--tasks needle --num-examples 2 --positions 3 --lengths 400"
SAVING = {
    "evaluation.json": "evaluate rows.jsonl --methods raw --fresh 0 --model vllm:m --base-url {url}",
    "history.json": "history chats.jsonl --mutators last_turn --model vllm:m --base-url {url}",
    "positions.json": f"positions {STUDY} --models vllm:m --base-url {{url}}",
    "audit.json": "audit rows.jsonl --command cat --trials 2",
}


@pytest.fixture
def command(tmp_path, monkeypatch, stand_in):
    """Runs in a process of its own. `room` is the most bytes that a file can take."""
    monkeypatch.chdir(tmp_path)
    ao.write_decisions(rows(4), "rows.jsonl")
    ao.write_episodes(chats(1), "chats.jsonl")

    def run(line, *, room=resource.RLIM_INFINITY, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({room}, {room}))"
        code = f"from anyorder.cli.main import main; {limit}; main()"
        words = [sys.executable, "-B", "-c", code, *line.format(url=stand_in.url).split()]
        return subprocess.run(words, stdout=stdout, stderr=stderr, text=True)

    return run


@pytest.fixture
def closed():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def assert_one_error(done, cause):
    *before, error, fix = done.stderr.splitlines()
    assert (done.returncode, error[:7], cause in error, fix[:5]) == (2, "Error: ", True, "Fix: "), done.stderr
    assert [
        line for line in before if not line.startswith(("Asking", "Loading", "Warning", "Spent", "vllm:m"))
    ] == []


@pytest.mark.parametrize("saved", SAVING)
@pytest.mark.slow
def test_a_closed_pipe_costs_no_file_and_is_no_finding(command, closed, saved):
    done = command(f"{SAVING[saved]} --out out", stdout=closed)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (141, "Stopped: standard output was closed.")
    assert json.loads(Path("out", saved).read_text())["format"] == 1
    assert Path("out/report.html").read_text().endswith("</html>")


@pytest.mark.parametrize("line", ["augment rows.jsonl", "mutate chats.jsonl --format display", "--help"])
@pytest.mark.slow
def test_a_closed_pipe_stops_a_stream(command, closed, line):
    done = command(line, stdout=closed)
    assert (done.returncode, done.stderr) == (141, "Stopped: standard output was closed.\n")


@pytest.mark.slow
def test_a_closed_log_costs_no_answer(command, closed):
    done = command("decide rows.jsonl --method raw --model vllm:m --base-url {url}", stderr=closed)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 4)


@pytest.mark.parametrize(
    ("shut", "flags", "code", "lines"), [("2>&-", "", 0, 4), (">&-", "", 141, 0), (">&-", "-o out", 0, 0)]
)
@pytest.mark.slow
def test_a_stream_that_was_never_open(command, shut, flags, code, lines):
    line = f"{shlex.quote(sys.executable)} -m anyorder augment rows.jsonl {flags} {shut}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.splitlines()), "Traceback" in done.stderr) == (
        code,
        lines,
        False,
    )


@pytest.mark.slow
def test_a_closed_pipe_does_not_hide_a_failed_save(command, closed):
    done = command(f"{SAVING['evaluation.json']} --out out --no-cache", room=20_000, stdout=closed)
    assert_one_error(done, "Cannot write out/report.html")


@pytest.mark.parametrize("line", ["decide rows.jsonl --model m -o a.csv", "mutate chats.jsonl -o a.xlsx"])
def test_json_is_not_written_under_a_tables_name(command, cli, line):
    assert "is named as a table" in cli(*line.split()).err


@pytest.mark.parametrize(
    "line",
    [f"{SAVING['evaluation.json']} --out out", "decide rows.jsonl --model vllm:m --base-url {url} -o out"],
)
@pytest.mark.slow
def test_a_full_disk_is_noticed_before_the_model_runs(command, stand_in, line):
    assert_one_error(command(line, room=0), "Cannot write out")
    assert stand_in.requests == []


@pytest.mark.slow
def test_a_disk_that_fills_up_keeps_the_old_report_and_prints_the_numbers(command):
    Path("out").mkdir()
    Path("out/report.html").write_text("the old one")
    done = command(f"{SAVING['evaluation.json']} --out out --json --no-cache", room=20_000)
    assert_one_error(done, "Cannot write out/report.html")
    assert (json.loads(done.stdout)["questions"], Path("out/report.html").read_text()) == (4, "the old one")
    assert [path.name for path in Path("out").iterdir()] == ["report.html"]


def test_a_full_disk_leaves_a_file_that_was_to_be_replaced(command):
    before = Path("rows.jsonl").read_bytes()
    assert_one_error(command("augment rows.jsonl -o rows.jsonl --overwrite", room=100), "Cannot write")
    assert Path("rows.jsonl").read_bytes() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "line", ["inspect rows.jsonl", "augment rows.jsonl --format xlsx", "augment rows.jsonl --format parquet"]
)
def test_a_full_standard_output(command, line):
    with Path("/dev/full").open("w") as sink:
        assert_one_error(command(line, stdout=sink), "No space")


@pytest.mark.parametrize("saved", SAVING)
@pytest.mark.parametrize("out", ["rows.jsonl/out", "taken"])
def test_an_unwritable_out_is_noticed_before_the_model_runs(command, cli, stand_in, saved, out):
    Path("taken/report.html").mkdir(parents=True)
    done = cli(*SAVING[saved].format(url=stand_in.url).split(), "--out", out)
    assert (done.code, done.out, stand_in.requests) == (2, "", [])
    assert done.err.startswith(f"Error: Cannot write {out}")


def test_running_out_of_memory(cli, questions, plant):
    plant(lambda listings: bytes(2**60))
    assert cli("evaluate", questions, "--model", "m").err.splitlines()[-2] == "Error: Out of memory."


def test_a_mistyped_kind_of_server(cli, questions):
    assert "Did you mean 'openai'?" in cli("evaluate", questions, "--model", "opnai:gpt").err


@pytest.fixture
def hub(stand_in, tmp_path, monkeypatch):
    """The stand-in as a hub that has no model, and an empty folder for downloads."""
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", stand_in.url + "/{repo_id}/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "ENDPOINT", stand_in.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    return stand_in


DROPPED = [(None, "", {})] * 20


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([], "hub has no such model"),
        (DROPPED, "cannot be reached"),
        ([(404, "", {"X-Error-Code": "EntryNotFound"})] * 9, "no config.json"),
    ],
)
def test_an_unknown_model_and_no_network_take_one_request(cli, questions, hub, script, cause):
    hub.script = list(script)
    loading, error, fix = cli("evaluate", questions, "--model", "org/absent").err.splitlines()
    assert (loading, cause in error, fix[:5]) == ("Loading org/absent", True, "Fix: ")
    assert len(hub.bodies("/config.json")) == 1, hub.requests


def test_with_no_network_an_earlier_download_loads_after_one_request(hub, tmp_path):
    folder, commit = tmp_path / "hub" / "models--org--tiny", "a" * 40
    tiny.save(folder / "snapshots" / commit, "llama")
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(commit)
    hub.script = list(DROPPED)
    with pytest.warns(ao.AnyOrderWarning, match="copy on this machine"):
        assert ao.load_model("org/tiny").info.revision == commit
    assert [path for path, *_ in hub.requests if "tiny" in path] == ["/org/tiny/main/config.json"]


def test_a_list_with_spaces_is_told_to_take_commas(cli):
    done = cli("evaluate", "rows.jsonl", "--model", "m", "--methods", "raw", "fast")
    assert (done.code, "join a list with commas" in done.err) == (2, True)
