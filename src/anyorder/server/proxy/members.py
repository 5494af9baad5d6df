"""Where each value of a JSON list or object stands in its text.

The text has a character for each byte, since one emoji would make it four times as large.
"""

import json
import re
from typing import Any, NamedTuple

BYTES = "latin-1"
_SIGNS = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: str | int  # in a list, its index
    key_start: int
    start: int
    end: int


def parsed(raw: bytes) -> Any:
    return json.loads(raw.decode("utf-8-sig", errors="replace"))


def _next(text: str, at: int) -> int:
    signs = _SIGNS.match(text, at)
    return signs.end() if signs else at


def members_of(text: str, at: int = 0) -> list[Member]:
    """Of the list or object there. It is a part of what was `parsed`, and so is known to be valid."""
    opening, members = _next(text, at), list[Member]()
    key_start = _next(text, opening + 1)
    while text[key_start] not in "]}":
        key, start = len(members), key_start
        if text[opening] == "{":
            key_end = _DECODER.raw_decode(text, key_start)[1]
            key, start = parsed(text[key_start:key_end].encode(BYTES)), _next(text, key_end)
        end = _DECODER.raw_decode(text, start)[1]
        members.append(Member(key, key_start, start, end))
        key_start = _next(text, end)
    return members
