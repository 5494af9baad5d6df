"""The manual: its commands parse, most run on stand-ins, its Python runs, and its links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.choices.readers.model import make_reader
from anyorder.cli.flags import ModelFlags
from anyorder.cli.main import app, run
from tests.support import api_page, jsonl
from tests.support.chats import PlantedModel, chats, needs_history
from tests.support.data import Planted
from tests.support.serving import served

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
QUESTIONS = [f"Question {k}?,x{k},y{k},z{k},{'ABC'[k % 3]}" for k in range(4)]
# These would reach for a provider, a tokenizer or a data set. Their own tests run them.
ONLY_PARSED = ("compare", "lm-eval", "positions", "proxy", "scan", "tools")
SERVER = "http://127.0.0.1:8123"


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


def commands():
    lines = (line for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines())
    return list(dict.fromkeys(line for line in lines if line.startswith("anyorder ")))


@pytest.fixture
def sample_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    Path("questions.csv").write_text("\n".join(["question,A,B,C,answer", *QUESTIONS]))
    for name in ("questions.jsonl", "ARC-Easy-validation.jsonl", "truthfulqa_mc_task.json"):
        ao.write_decisions(ao.load_decisions("questions.csv"), name)
    for name in ("chats.jsonl", "topical_chat_messages.jsonl"):
        ao.write_episodes(chats(2), name)
    for name in ("llmbar_natural.json", "pairs.jsonl"):
        jsonl.write(name, [{"input": "Say x", "output_1": "x", "output_2": "y", "label": 1}])
    for name in ("old", "new"):
        jsonl.write(f"{name}.jsonl", [{"question": "Say x", "response": name}])
    Path("tickets.csv").write_text("text\nCharged twice\n")
    Path("queues.txt").write_text("billing\ndelivery\n")


def plant_policy(monkeypatch):
    """That of the router guide, with a stand-in for its model."""
    fields = {"state": "Message", "answer": "Team"}
    question = "Which team handles this ticket?"
    report = ao.evaluate(
        "examples/tickets.csv", Planted(), ["fast"], fields=fields, question=question, limit=2
    )
    report.save("results")
    monkeypatch.setattr("anyorder.choices.policy.LoadedPolicy.open_model", lambda *_: Planted())
    monkeypatch.setattr("anyorder.cli.policies.Setup.load_model", lambda _: Planted())


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
@pytest.mark.parametrize(
    "code",
    [code for code in blocks("python") if not code.startswith("# Sketch")],
    ids=lambda code: code.splitlines()[-1][:40],
)
def test_python_blocks_run(code, sample_files, own_mutators, blank_charts, monkeypatch):
    monkeypatch.setattr(
        "anyorder.choices.runner.make_reader",
        lambda model, wording: make_reader(Planted() if isinstance(model, str) else model, wording),
    )
    if "Decider.load" in code:
        plant_policy(monkeypatch)
    if SERVER not in code:
        exec(code, {})
        return
    with served(Planted()) as url:
        exec(code.replace(SERVER, url), {})


@pytest.mark.parametrize("line", commands())
def test_commands_parse_and_run(line, sample_files, plant, blank_charts, monkeypatch):
    words = shlex.split(line, comments=True)[1:]
    app.parse_args(words, exit_on_error=False, print_error=False)
    if words[0] in ONLY_PARSED:
        return
    model = PlantedModel(needs_history) if words[0] == "history" else Planted()
    judge = ao.chat_model(
        lambda messages: "[[A]]" if re.search(r"(?ms)^x$.*^y$", str(messages[-1]["content"])) else "[[B]]"
    )
    plant(model)
    monkeypatch.setattr(ModelFlags, "load_chat", lambda self, name, purpose, **_: judge)
    if "--policy" in words:
        plant_policy(monkeypatch)
    if words[0] == "serve":
        monkeypatch.setattr("anyorder.server.running.run", lambda app, listener: None)
        words += ["--port", "0"]
    assert run(words) == (1 if "kmeans" in line or "--fail-" in line else 0)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_request_is_answered():
    [request] = [block for block in blocks("sh") if block.startswith(f"curl {SERVER}")]
    with served(Planted()) as url:
        words = shlex.split(request.replace(SERVER, url))
        reply = subprocess.check_output([*words, "--silent", "--noproxy", "*"])
    teams = json.loads(words[-1])["questions"]["team"]["criteria"]
    assert json.loads(reply)["answers"]["team"]["choice"] in teams


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^pip install .*&& pytest.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text()


def test_the_api_page_is_made_from_todays_docstrings():
    assert api_page.PATH.read_text("utf-8") == api_page.page(), "run: python -m tests.support.api_page"


def test_links_lead_somewhere():
    def anchors(path):
        titles = re.findall("^#+ (.*)", path.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

    broken = [
        (page.name, path, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@pytest.mark.slow
def test_the_site_builds_with_every_page(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, check=True
    )
    assert {page.stem for page in PAGES} - {page.stem for page in tmp_path.rglob("*.html")} == {"README"}
