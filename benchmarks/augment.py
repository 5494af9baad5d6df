"""`anyorder augment` on a million JSON Lines rows, against a plain loop. Each runs in its own process."""

import argparse
import json
import platform
import random
import tempfile
from pathlib import Path

from processes import measure

PLAIN = """
import json, random, sys
with open(sys.argv[1]) as lines, open(sys.argv[2], "w") as out:
    for line in lines:
        row = json.loads(line)
        random.shuffle(row["options"])
        out.write(json.dumps(row) + "\\n")
"""
WORDS = "the of a and heat water plant cell energy light moves slowly into most rock soil air both all"


def write_rows(path: Path, count: int, *, own: bool) -> None:
    """About as long as ARC's, in our own layout or with plain strings for options."""
    generator, words = random.Random(0), WORDS.split()
    with path.open("w") as file:
        for number in range(count):
            texts = [" ".join(generator.choices(words, k=4)) + f" {k}" for k in range(4)]
            row = {"id": f"q{number}", "question": " ".join(generator.choices(words, k=20))}
            if own:
                options = [
                    {"id": name, "description": text} for name, text in zip("abcd", texts, strict=True)
                ]
                row |= {"options": options, "answer_id": generator.choice("abcd")}
            else:
                row |= {"options": texts, "answer": generator.choice(texts)}
            file.write(json.dumps(row) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    print(f"Python {platform.python_version()}.\n")
    print("| options | rows | plain loop | augment | ratio | peak memory |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        for own, rows in ((True, count // 10), (True, count), (False, count)):
            write_rows(source, rows, own=own)
            plain, _ = measure("-c", PLAIN, source, target)
            ours, peak = measure("-m", "anyorder", "augment", source, "-o", target)
            print(
                f"| {'with ids' if own else 'strings'} | {rows:,} | {plain:.1f} s | {ours:.1f} s "
                f"| {ours / plain:.1f}x | {peak:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
