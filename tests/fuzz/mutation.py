"""Changes to a sample that keep most of its structure, so that a parser gets past its first check."""

import json

PIECES = [
    *(bytes([byte]) for byte in b"\"',;|\t\r\n\\[]{}():-=#%?.0 1ABab\0\xff"),
    *(text.encode() for text in ("\ufeff", "\u2028", "\x85", "é", "İ", "²", "٣", "\\ud800", "1e999", "nan")),
]
VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**400,
    float("nan"),
    "",
    " ",
    "A",
    "a\nb",
    "\0",
    [],
    {},
    [[]],
    [{}],
    ["A"],
]


def _values_changed(value, generator):
    """One value somewhere inside is replaced or dropped."""
    if not (isinstance(value, dict | list) and value) or generator.random() < 0.15:
        return generator.choice(VALUES)
    copy = value.copy()
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if generator.random() < 0.1:
        del copy[key]
    else:
        copy[key] = _values_changed(value[key], generator)
    return copy


def mutated(data, generator):
    if generator.random() < 0.7:
        try:
            return json.dumps(_values_changed(json.loads(data), generator)).encode()
        except (ValueError, RecursionError):
            pass
    at, other = (generator.randint(0, len(data)) for _ in range(2))
    piece = generator.choice([generator.choice(PIECES), b"", data[other : other + generator.randint(1, 12)]])
    return data[:at] + piece + data[at + generator.choice([0, 0, 1, 3]) :]
