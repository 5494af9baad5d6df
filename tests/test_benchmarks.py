"""The benchmarks, on a tiny model and a few rows. What they count is checked; no time is judged."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import gguf_file, lettered, tiny
from tests.support.chats import chats
from tests.support.data import SMALL_MODEL, rows

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a script beside a tiny `model` and ten rows in `rows.jsonl`, and gives what it printed."""
    if sys.platform != "linux":
        pytest.skip("the benchmarks read memory from /proc")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    tiny.save(tmp_path / "model", "llama", max_position_embeddings=2048)
    lettered.read_any_mass(monkeypatch)
    ao.write_decisions(rows(10), "rows.jsonl")

    def run(command):
        monkeypatch.setattr(sys, "argv", shlex.split(command))
        runpy.run_path(str(ROOT / "benchmarks" / sys.argv[0]), run_name="__main__")
        return capsys.readouterr().out

    return run


def table(printed):
    """The cells of each row under the first heading."""
    rows = [line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("| ")]
    return rows[1:]


def by_name(printed):
    return {first: rest for first, *rest in table(printed)}


def check_audit(printed):
    assert [(name, float(ratio[:-1]) > 0) for name, _, _, ratio in table(printed)] == [
        ("exact", True),
        ("rounding", True),
    ]


def check_augment(printed):
    assert [row[:2] for row in table(printed)] == [["with ids", "2"], ["with ids", "20"], ["strings", "20"]]


def check_dialogues(printed):
    assert float(re.search(r"log-probability: (\S+)\.$", printed, re.MULTILINE)[1]) < 1e-3


def check_scan(printed):
    """It is run with `--spans`, which have no place for the one schema."""
    assert [(row[0], row[2]) for row in table(printed)] == [("8", "12"), ("80", "12")]


def check_limits(printed):
    name, exit_code, _, _, message = table(printed)[0]
    assert (name, exit_code, "too deeply" in message) == ("Nesting", "2", True)


def check_menus(printed):
    [reads] = [float(line.split("|")[5]) for line in printed.splitlines() if line.startswith("| fast |")]
    assert 2 + 2 <= reads <= 2 + 10  # the screening, and one to five pairs


def check_positions(printed):
    assert {row[-1] for row in table(printed)} == {"9 of 9"}


def check_proxy(printed):
    assert [row[:2] for row in table(printed)[:3]] == [["5", "5 kB"], ["30", "38 kB"], ["128", "473 kB"]]
    assert [row[:3] for row in table(printed)[4:]] == [[name, "200", "0"] for name in ("direct", "1", "2")]


def check_scaling(printed):
    (few, few_tokens), (many, many_tokens) = re.findall(r"(\d+) rows: ([\d,]+) tokens", printed)
    assert (few, many) == ("1", "10")
    assert 5 < int(many_tokens.replace(",", "")) / int(few_tokens) < 15


def check_server(printed):
    assert [(row[1], row[5]) for row in table(printed)] == [("1", "0"), ("32", "0")]  # clients, and failures


# The flags that make it small, and the check of what it prints.
SMALL = {
    "audit": ("--elements 50", check_audit),
    "augment": ("--rows 20", check_augment),
    "dialogues": ("--mutated 20", check_dialogues),
    "limits": ("--only Nesting", check_limits),
    "menus": ("--texts 2", check_menus),
    "positions": ("--tasks needle --length 600", check_positions),
    "proxy": ("--requests 2 --events 3 --rounds 2", check_proxy),
    "scan": ("--requests 80", check_scan),
    "scaling": ("--rows 1", check_scaling),
    "server": ("--requests 2 --turns 1", check_server),
}
DOCS = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
DOCUMENTED = re.findall(rf"python benchmarks/({'|'.join(SMALL)})\.py([^`\n]*)", DOCS)


def test_each_is_documented():
    assert {name for name, _ in DOCUMENTED} == set(SMALL)


@pytest.mark.parametrize(("name", "flags"), dict(DOCUMENTED).items())
@pytest.mark.slow
def test_it_runs_as_documented(run, name, flags):
    Path("rows.jsonl").rename("ARC-Easy-validation.jsonl")
    ao.write_episodes(chats(1), "topical_chat_messages.jsonl")
    Path("test.csv").write_text("text,category\n" + "".join(f"text {k},label {k}\n" for k in range(77)))
    small, check = SMALL[name]
    check(run(re.sub(r"--model \S+", "--model model", f"{name}.py {flags} {small}")))


@pytest.mark.slow
def test_peer(run):
    pytest.importorskip("anyjev", reason="needs the `benchmarks` extra")
    printed = run(
        "peer.py --model model --arc rows.jsonl --rows 4 --int8 --methods cyclic --turns 1 --one-by-one 1"
    )
    tokens = {
        name: int(cells[3].replace(",", "")) for name, cells in by_name(printed).items() if "rows" in name
    }
    assert (
        0
        < tokens["cyclic, int8, 4 rows"]
        == tokens["cyclic, float32, 4 rows"]
        < tokens["AnyJev, batched, 4 rows"]
    )
    assert re.findall(r"(\w+), int8: \d+ ms", printed) == ["sorted", "fast"]


@pytest.mark.slow
def test_precision(run):
    lines = by_name(run("precision.py rows.jsonl --model model --rows 3 --dtypes int8"))
    assert (lines["float32"][:2], lines["float32"][-1]) == (["0.0000", "0.0000"], "0 of 3")
    assert 0 < float(lines["int8"][0]) <= float(lines["int8"][1]) < 0.05


@pytest.mark.slow
def test_workers(run):
    threads, _, speed = by_name(run("workers.py rows.jsonl --model model --rows 2 --shapes 1x2"))["1"]
    assert (threads, speed) == ("2", "1.00x")


@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server on the PATH")
@pytest.mark.slow
def test_llama_server(run, tmp_path):
    gguf_file.write(tmp_path / "smol.gguf")
    small = "--rows 1 --clients 1 --dtypes auto"
    lines = by_name(run(f"llama_server.py rows.jsonl --model {SMALL_MODEL} --gguf smol.gguf {small}"))
    (tmp_path / "smol.gguf").unlink()
    ours, theirs = lines["anyorder, auto"], lines["smol.gguf, 1 at once"]
    assert ours[0] == theirs[0]
    # Its prompt cache is at work: it computes about as few tokens as the trie.
    assert int(theirs[1]) == pytest.approx(int(ours[1]), rel=0.15)


@pytest.mark.slow
def test_gates(run):
    assert by_name(run("gates.py --runs 1 --tasks judge")) == {"`judge`": ["0", "1", "0", "1"]}


@pytest.mark.slow
def test_calls(run):
    lines = by_name(run("calls.py --rows 2"))
    assert (lines["`decide`"][0], lines["`decide`"][-1], lines["`judge`"][0]) == ("4", "16", "8")
    assert all(int(cells[0].split()[0]) > 0 for cells in lines.values())


def test_verdicts(run):
    assert by_name(run("verdicts.py --runs 1 --tasks judge")) == {"`judge`": ["0", "0", "1", "1", "1"]}


@pytest.mark.slow
def test_certified_policy(run, blank_charts):
    lines = by_name(run("certified_policy.py rows.jsonl --model model --rows 10 --asked 0.9,0.99"))
    assert lines["90%, 99%"][0] == "5, 0"
    assert float(lines["90%, 99%"][1]) < float(lines["`fast` in full"][1])


@pytest.mark.slow
def test_peer_stop(run, shared):
    pytest.importorskip("anyjev", reason="needs the `benchmarks` extra")
    recorded = shared / "recorded/arc_challenge_smollm2_1.7b.jsonl"
    printed = run(f"peer_stop.py {recorded} --rows 3 --tokenizer {SMALL_MODEL}")
    assert "AnyJev, one at a time, in full: 4.00," in printed
    assert all(float(cell.split(",")[0]) >= 1 for cell in table(printed)[0][2:])


@pytest.mark.slow
def test_overhead(run):
    [(calls, _, their_calls, _, _)] = by_name(run("overhead.py --rows 3 --turns 1 --only judge")).values()
    assert int(calls) == int(their_calls) >= 6
