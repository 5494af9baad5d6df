import json
import shlex
import sys
from pathlib import Path

import pytest

DECLARED = """
import anyorder as ao
print("noise")
sound = dict(function=sum, data=[1, 2, 3], outputs=ao.Invariant())
def faulty():
    return ao.audit(lambda x: x[0], [1, 2, 3], outputs=ao.Invariant())
other = 7
"""
TABLE = 'name,value\r\n"two\nlines",0.1\r\nb,0.7\r\n\r\nb,0.2\r\nd,0.3'


def test_a_declared_audit(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("checks.py").write_text(DECLARED)
    done = cli("audit", "checks.py:sound", "--json", "--seed", 3, "--out", "out")
    assert (done.code, json.loads(done.out)["seed"], Path("out/report.html").exists()) == (0, 3, True)
    assert cli("audit", "checks.py:faulty").code == 1
    for target in ("checks.py:other", "checks.py:absent", "absent.py:x", "checks.py"):
        done = cli("audit", target)
        assert (done.code, "Fix:" in done.err, "--debug" in done.err) == (2, True, False)
    for flag, value in (("--role", "auto"), ("--timeout", 5), ("--atol", 0)):
        done = cli("audit", "checks.py:sound", flag, value)
        assert (done.code, f"{flag} is for programs" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("print(len(rows), sorted(r['name'] for r in rows))", "exact"),
        (
            "print('sum', __import__('functools').reduce(float.__add__, [float(r['value']) for r in rows]))",
            "rounding",
        ),
        ("print('value'); [print(r['value']) for r in rows]", "exact"),
        ("[print(v) for v in sorted(r['value'] for r in rows)]", "exact"),
        ("print(sorted({r['name']: r['value'] for r in rows}.items()))", "dependent"),
        ("[print(k, r['value']) for k, r in enumerate(rows)]", "dependent"),
        ("print(1); sys.exit(rows[0]['name'] == 'd')", "dependent"),
    ],
)
@pytest.mark.slow
def test_a_program(cli, body, verdict):
    Path("a table.csv").write_text(TABLE, newline="")
    Path("program.py").write_text(f"import csv, sys\nrows = list(csv.DictReader(open(sys.argv[1])))\n{body}")
    done = cli(
        "audit", "--command", f"{shlex.quote(sys.executable)} -IS program.py {{}}", "a table.csv", "--json"
    )
    assert (json.loads(done.out)["outputs"]["output"]["verdict"], done.code) == (
        verdict,
        verdict == "dependent",
    )
    assert Path("a table.csv").read_bytes() == TABLE.encode()


def test_the_header_stays_and_no_shell_runs(cli):
    Path("in").write_text("head\na\nb\nc\n")
    assert [cli("audit", "--command", "head -1", "in", *flags).code for flags in ((), ("--no-header",))] == [
        0,
        1,
    ]
    cli("audit", "--command", "echo $(touch ran) ; touch ran", "in")
    assert not Path("ran").exists()
    assert cli("audit", "--command", "sort -t '|' {}", "in").code == 0
    for command, message in (
        ("sort {} | uniq", "no shell"),
        ("absent {}", "no program"),
        ("false", "exit status 1"),
        ("true", "nothing"),
    ):
        done = cli("audit", "--command", command, "in")
        assert (done.code, message in done.err) == (2, True)
