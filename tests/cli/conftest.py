from dataclasses import dataclass

import pytest

import anyorder as ao
from anyorder.cli.flags import ModelFlags
from anyorder.cli.main import run
from tests.support.data import rows


@dataclass
class Done:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        return Done(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def plant(monkeypatch):
    """Makes every --model this reader."""
    return lambda reader: monkeypatch.setattr(ModelFlags, "load", lambda self, name: reader)


@pytest.fixture
def questions(tmp_path):
    ao.write_decisions(rows(30), tmp_path / "questions.jsonl")
    return tmp_path / "questions.jsonl"
