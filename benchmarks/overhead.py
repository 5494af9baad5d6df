"""anyorder's own CPU time for a call, in all threads, with a function that answers at once as the model."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path

import anyorder as ao

SOURCE = Path(ao.__file__).parents[1]
_calls = []


def pick(shown: list[str]) -> int:
    """The least item, but for a third of the lists the first."""
    _calls.append(1)
    return 0 if int(min(shown)[4:]) % 3 == 0 else shown.index(min(shown))


def chat(messages):
    text = messages[-1]["content"]
    letter = "ABCD"[pick(re.findall(r"item\d+", text))]
    return f"[[{letter}]]" if "<answer_A>" in text else f"ANSWER: {letter}"


def reader(listings):
    picks = (pick([option.description for option in each.criterion.options]) for each in listings)
    return [[0.85 if k == picked else 0.05 for k in range(4)] for picked in picks]


def choose(question, items):
    return items[pick(items)]


def make_jobs(count: int) -> dict:
    generator = random.Random(0)
    lists = [[f"item{k}" for k in generator.sample(range(10_000, 99_999), 4)] for _ in range(count)]
    cases = [{"question": f"Which suits text {k}?", "items": items} for k, items in enumerate(lists)]
    pairs = [{"question": f"Text {k}?", "answer_a": a, "answer_b": b} for k, (a, b, *_) in enumerate(lists)]
    rows = [
        ao.Decision(str(k), f"Text {k}.", ao.Criterion("k", "Which?", map(ao.Option, each, each)), min(each))
        for k, each in enumerate(lists)
    ]
    methods = ["raw", "sorted", "fast"]
    return {
        "`evaluate`, `chat_model`": lambda: ao.evaluate(rows, ao.chat_model(chat)),
        "`evaluate`, a reader": lambda: ao.evaluate(rows, reader),
        "`evaluate`, methods named": lambda: ao.evaluate(rows, ao.chat_model(chat), methods),
        "`decide`": lambda: ao.Decider(ao.chat_model(chat), "fast").decide(rows),
        "`judge`": lambda: ao.judge(pairs, ao.chat_model(chat)),
        "`sensitivity`": lambda: ao.sensitivity(choose, cases, inputs="items", max_calls=None),
    }


def measure(count: int, only: str) -> dict[str, tuple[float, int]]:
    """For each job: milliseconds a call, and its calls. A small run pays for the imports first."""
    found, small = {}, make_jobs(20)
    for name, job in make_jobs(count).items():
        if only in name:
            small[name]()
            _calls.clear()
            started = time.process_time()
            job()
            found[name] = 1000 * (time.process_time() - started) / len(_calls), len(_calls)
    return found


def measure_in(source: Path, count: int, only: str) -> dict[str, tuple[float, int]]:
    command = [sys.executable, __file__, "--once", f"--rows={count}", f"--only={only}"]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--turns", type=int, default=5, help="the least time of so many counts")
    parser.add_argument("--only", default="", help="the jobs with this in their names")
    parser.add_argument("--against", type=Path, help="the src folder of another version of anyorder")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.once:
        print(json.dumps(measure(arguments.rows, arguments.only)))
        return

    sources = [SOURCE, arguments.against or SOURCE]
    turns = [[measure_in(s, arguments.rows, arguments.only) for s in sources] for _ in range(arguments.turns)]
    print("| job | calls | ms a call | the other's calls | its ms a call | ratio |\n" + "|---" * 6 + "|")
    for name in turns[0][0]:
        (ours, calls), (theirs, their_calls) = (min(turn[k][name] for turn in turns) for k in (0, 1))
        print(f"| {name} | {calls:,} | {ours:.3f} | {their_calls:,} | {theirs:.3f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
