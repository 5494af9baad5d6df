"""What the releases cached: sound results cost nothing again, and their faults are not served."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.models.cache.store import Store, digest
from anyorder.models.request import Request
from tests.support.asking import at_once, labelled
from tests.support.data import rows, seeded

RELEASE, SECOND_RELEASE = "c27432a", "1846b45"
KINDS = ["openai", "ollama", "vllm", "systemone"]
RUN = """
import sys, warnings
import anyorder as ao

warnings.simplefilter("ignore")
for kind in sys.argv[2:]:
    model = ao.load_model(f"{kind}:m", base_url=sys.argv[1])
    ao.Decider(model, "cyclic").decide(ao.load_decisions("questions.jsonl"))
    if kind != "systemone":
        ao.measure_positions(model, "needle", num_examples=2, positions=3, lengths=900)
"""
SECOND_RUN = """
import json, sys, warnings
import anyorder as ao

warnings.simplefilter("ignore")
for name, options in json.loads(sys.argv[1]):
    ao.Decider(ao.load_model(name, **options), "cyclic").decide(ao.load_decisions("questions.jsonl"))
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(empty_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_release(commit, code, *arguments):
    archive = subprocess.run(
        ["git", "archive", "--format=zip", commit, "src"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=False,
    )
    if archive.returncode:
        pytest.skip("needs the project's history")
    with zipfile.ZipFile(io.BytesIO(archive.stdout)) as files:
        files.extractall("release")
    ao.write_decisions(rows(3), "questions.jsonl")
    command = [sys.executable, "-c", code, *arguments]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": "release/src"}, check=True)


@pytest.mark.slow
def test_no_request_that_the_release_paid_for_is_paid_again(stand_in):
    run_release(RELEASE, RUN, stand_in.url, *KINDS)
    assert len(stand_in.bodies("completions", "/api/chat", "/systemone")) > 50
    for kind in KINDS:
        model = ao.load_model(f"{kind}:m", base_url=stand_in.url)
        stand_in.requests.clear()
        ao.Decider(model, "cyclic").decide(rows(3))
        if kind != "systemone":
            ao.measure_positions(model, "needle", num_examples=2, positions=3, lengths=900)
        assert (kind, stand_in.bodies("completions", "/api/chat", "/systemone")) == (kind, [])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_the_second_releases_entries_serve_and_are_bound_to_the_first_model_that_uses_them(
    stand_in, monkeypatch
):
    def paid():
        found = []
        for name, options in models:
            model = ao.load_model(name, **options)
            ao.Decider(model, "cyclic").decide(rows(3))
            found.append(not model.usage.cached)
        return found

    server = {"base_url": stand_in.url, "extra_body": {"schema": {"why": {}, "answer": {}}}}
    models = [(f"{kind}:m", server) for kind in ("openai", "vllm", "systemone")]
    models += [("openai:m", {**server, "generated_labels": True}), ("mine.py:ask", {})]
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text("def ask(messages):\n    import helper\n    return helper.REPLY")
    Path("helper.py").write_text("REPLY = 'A'")
    run_release(SECOND_RELEASE, SECOND_RUN, json.dumps(models))
    assert paid() == [False] * 5
    Path("helper.py").write_text("REPLY = 'B'")
    monkeypatch.setattr("tests.support.stand_in.seeded", lambda *parts: seeded("new weights", *parts))
    assert paid() == [True] * 5


@pytest.mark.parametrize(
    ("kind", "value", "is_served"),
    [
        ("reads", [[-0.1, -3.0, -4.0], 9, [], []], True),
        ("reads", [[-0.1, -3.0, -9.0], 9, [], [2]], True),
        ("reads", [[0.0, 0.0, 0.0], 9, [], [0, 2]], False),  # one token listed, which made a tie
        ("reads", [[-9.0, -9.0, -9.0], 9, [], [0, 1, 2]], False),  # it declined, or began to think
        ("generations", ["4512", False, 9, None], True),
        ("generations", ["The number is", True, 9, None], True),
        ("generations", ["", True, 9, None], False),  # thinking used up the cap
        ("generations", ["<think>Let me", True, 9, None], False),
        ("generations", ["", False, 9, None], False),
    ],
)
def test_a_fault_that_it_stored_as_a_result_is_asked_again(stand_in, kind, value, is_served):
    model, prompt = ao.load_model("openai:m", base_url=stand_in.url), Request.of("Which?")
    asked = ["A", "B", "C"] if kind == "reads" else [16, None]
    Store("openai:m").put(
        digest(model.backend.fingerprint, kind, (["Which?", "", "", None], asked)), kind, value
    )
    for _ in range(2):
        model.send(labelled([prompt], asked) if kind == "reads" else at_once([prompt], 16))
    assert model.usage.cached == (2 if is_served else 1)
