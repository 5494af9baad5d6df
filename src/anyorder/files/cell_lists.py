"""A list inside one cell: JSON, as Python prints it, or with a separator."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files import jsons

SEPARATORS = ("||", "|", "\n", ";", "\t", ",")
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# NumPy prints no commas, and `ast` would join such strings into one.
_STRINGS = re.compile(rf"[\[(]\s*(?:(?:{_STRING})[,\s]*)+[\])]")
_UNQUOTED = re.compile(r"""\[(?!\s*["'])([^\[\]{}"]*)\]""")
_BARE_COMMA = re.compile(r",(?! )(?:(?<!\d,)|(?!\d{3}\b))")  # but for one inside a number
_ARRAY = re.compile(r"array\((\[(?:(?!array\().)*?\]),\s*dtype=[^)]*\)", re.DOTALL)


def _at_commas(text: str) -> list[str]:
    spaced = ", " in text and not _BARE_COMMA.search(text)
    return [piece.strip() for piece in text.split(", " if spaced else ",")]


def literal(cell: str) -> Any:
    """The list or dict in a cell, as JSON, Python or NumPy write it. None where the cell holds neither."""
    text = cell.strip()
    if (unquoted := _UNQUOTED.fullmatch(text)) and not any(mark in text for mark in "|;"):
        return _at_commas(unquoted[1]) if "," in text else unquoted[1].split()  # as text: 1.50 stays 1.50
    if text[:1] + text[-1:] not in ("[]", "{}") and not _STRINGS.fullmatch(text):
        return None
    try:
        return jsons.decode(text, "")
    except jsons.DuplicateKey:
        raise
    except DataError:
        pass
    try:
        if _STRINGS.fullmatch(text):
            return [ast.literal_eval(string) for string in re.findall(_STRING, text)]
        value = ast.literal_eval(_ARRAY.sub(r"\1", text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = None
    if not isinstance(value, list | dict) and re.match(r"""[\[{]\s*["'{]""", text):
        raise DataError(f"The list {brief(cell)} is neither JSON nor Python.", "write it as JSON.")
    return value if isinstance(value, list | dict) else None


def separator_of(cells: Iterable[Any]) -> str:
    """The first that splits over half of the cells, or else the one that splits most."""
    splits: Counter[str] = Counter(dict.fromkeys(SEPARATORS, 0))
    total = 0
    for cell in cells:
        if isinstance(cell, str) and cell.strip():
            total += 1
            splits.update(mark for mark in SEPARATORS if mark in cell.strip())
    # Commas are in most prose, so one short row must not hand the file to them.
    return next((mark for mark in SEPARATORS if 2 * splits[mark] > total), splits.most_common(1)[0][0])


def split(cell: str, separator: Callable[[], str]) -> tuple[Any, Callable[[Any], str]]:
    """The cell's content, and how to write such a cell."""
    if (value := literal(cell)) is not None:
        return value, lambda items: jsons.dumps(items)[:-1]
    if (mark := separator()) == ",":
        return _at_commas(cell.strip()), ", ".join
    return [piece.strip() for piece in cell.strip().split(mark)], mark.join
