"""Under a cap of 2 GB on the address space: input past each limit, and ten times the usual size.

It writes files of up to 1 GB to the temporary folder, one at a time. Linux only.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from pathlib import Path

from processes import run

CAP = 2 * 10**9
MEGA = 10**6
Write = Callable[[Path], object]


def text(*parts: Iterable[str], opener=open) -> Write:
    def write(path: Path) -> None:
        with opener(path, "wt", encoding="utf-8") as file:
            file.writelines(chain(*parts))

    return write


def question(number: int = 0, options: int = 4, **more: object) -> str:
    texts = [f"option {k} of {number}" for k in range(options)]
    return json.dumps({"question": f"Is it {number}?", "options": texts, "answer": texts[0], **more}) + "\n"


def chat(turns: int) -> str:
    said = [{"role": ("user", "assistant")[k % 2], "content": f"this is turn {k}"} for k in range(turns)]
    return json.dumps({"messages": said}) + "\n"


def workbook_bomb(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book, book.open("xl/workbook.xml", "w") as part:
        for _ in range(200):
            part.write(b" " * MEGA)


def parquet_bomb(path: Path) -> None:
    code = (
        "import sys, pyarrow as a, pyarrow.parquet as p; t = a.table({'text': ['x' * 10**6] * 200});"
        "p.write_table(t, sys.argv[1], compression='zstd', use_dictionary=False)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


def past_the_limits(model: str) -> dict[str, tuple[Write, str]]:
    lines = ('"key": "a value",\n' * 55_000, 1020)
    evaluate = f"evaluate {{}} --model {model}"
    return {
        "A line": (text(["😀"], repeat("x" * MEGA, 257)), "inspect {}"),
        "A JSON object": (text(["{\n"], repeat(*lines)), "inspect {}"),
        "A record in a list": (text(['[\n{"a": [\n'], repeat(f'"{"x" * 96}",\n' * 10**4, 51)), "mutate {}"),
        "A cell": (text(['question,A,B\n"'], repeat(("x" * 99 + "\n") * 10**4, 51)), "inspect {}"),
        "Nesting": (text(['{"a": '], ["[" * MEGA]), "inspect {}"),
        "gzip": (text([question()], repeat(" " * MEGA, 200), opener=gzip.open), "inspect {}"),
        "Excel": (workbook_bomb, "inspect {}"),
        "Parquet": (parquet_bomb, "inspect {}"),
        "Labels": (text(["text,label\n"], (f"t,{k}\n" for k in range(MEGA))), "inspect {}"),
        "A file of labels": (text(repeat("ab\n" * MEGA, 40)), "inspect {0} --labels {0}"),
        "Options": (text([question(options=100_000)]), evaluate),
        "Permutations": (text([question(options=20)]), "augment {} --orders permutations"),
        "A model's window": (text([question(state="a word " * 5 * MEGA)]), f"decide {{}} --model {model}"),
        "Exhaustive orders": (
            text(map("{}\n".format, range(99))),
            "audit {} --command cat --sampling exhaustive",
        ),
        "Positions": (text(), f"positions --models {model} --positions 1000001"),
    }


_EVALUATE = "ao.evaluate(ao.load_decisions(sys.argv[1]), lambda rows: [[4, 3, 2, 1]] * len(rows))"
_AUDIT = "ao.audit(sorted, open(sys.argv[1]).readlines(), outputs=ao.Invariant())"
# Each with its usual size, a writer for any size, and a command or a line of Python.
GROWING: dict[str, tuple[int, Callable[[int], Write], str]] = {
    "`inspect`, rows": (5000, lambda n: text(map(question, range(n))), "inspect {}"),
    "`inspect`, columns": (2000, lambda n: text([question(**{f"c{k}": k for k in range(n)})]), "inspect {}"),
    "`augment` to CSV, rows": (3000, lambda n: text(map(question, range(n))), "augment {} --format csv"),
    "`augment`, a row's length": (
        4 * MEGA,
        lambda n: text([question(state="A b " * (n // 4))]),
        "augment {} --format csv",
    ),
    "`evaluate` with a reader, rows": (50, lambda n: text(map(question, range(n))), _EVALUATE),
    "`mutate`, episodes": (2000, lambda n: text(repeat(chat(8), n)), "mutate {} -mut word_shuffle"),
    "`mutate`, turns": (10_000, lambda n: text([chat(n)]), "mutate {} -mut episode_shuffle"),
    "`audit`, elements": (3000, lambda n: text(map("{}\n".format, range(n))), _AUDIT),
}


def capped(write: Write, command: str) -> tuple[int, float, float, str]:
    """The exit code, seconds, peak megabytes, and the error if there is one."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        write(Path(folder, "input"))
        python = ["-c", f"import sys, anyorder as ao; {command}", "input"]
        words = python if command.startswith("ao.") else ["-m", "anyorder", *command.format("input").split()]
        code, seconds, peak = run(
            *words,
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=log,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )
        log.seek(0)
        said = next((line for line in log if line.startswith("Error")), "").strip()
        return code, seconds, peak, said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    arguments = parser.parse_args()

    print("| past the limit on | exit | seconds | peak | message |\n" + "|---" * 5 + "|")
    for name, case in past_the_limits(arguments.model).items():
        if arguments.only in name:
            print("| {} | {} | {:.1f} | {:,.0f} MB | {} |".format(name, *capped(*case)), flush=True)
    print("\n| growing | usual size | seconds | at ten times | ratio | peak |\n" + "|---" * 6 + "|")
    for name, (size, writer, command) in GROWING.items():
        if arguments.only not in name:
            continue
        runs = [capped(writer(n), command) for n in (2, size, 10 * size)]
        assert not any(code for code, *_ in runs), (name, runs)
        start, usual, large = (seconds for _, seconds, _, _ in runs)
        ratio = (large - start) / (usual - start)
        print(
            f"| {name} | {size:,} | {usual:.2f} | {large:.2f} | {ratio:.1f}x | {runs[2][2]:,.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
