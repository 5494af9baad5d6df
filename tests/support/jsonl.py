"""JSON Lines, without anyorder's own readers and writers."""

import json
from pathlib import Path


def dumps(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def loads(text):
    """Not by `splitlines`, which also splits at characters that a JSON string may hold."""
    return [json.loads(line) for line in text.removesuffix("\n").split("\n")] if text else []


def write(path, records):
    Path(path).write_text(dumps(records))


def read(path):
    return loads(Path(path).read_text("utf-8"))
