"""The levels of a scale, from a column of ratings. Their order is their numbers', and never the file's."""

import itertools
import math
import re
from collections.abc import Sequence
from fractions import Fraction

from anyorder.choices.answer_shapes import NUMBER
from anyorder.choices.decisions import Option
from anyorder.errors import DataError, brief, option, warn

_MOST_FILLED = 11  # levels, as from 0 to 10
_UNIT = re.compile(
    r"\d\s*(sec|min|h(?:ou)?r|day|week|month|year|[kmg]b|[km]?g|[kcm]?m)(?:ond|ute)?s?\b", re.I
)


def _number(level: str) -> Fraction | None:
    """That which opens a level such as "4" or "4 stars"."""
    return Fraction(match[0]) if (match := NUMBER.match(level)) else None


def level_in(cell: str, ids: Sequence[str]) -> str:
    """The one that has the cell's number, or else the cell."""
    plain = plain_number(cell)
    same = [name for name in ids if _number(name) == Fraction(plain)] if NUMBER.fullmatch(plain) else []
    return same[0] if len(same) == 1 and cell not in ids else cell


def plain_number(cell: str) -> str:
    """A spreadsheet may write the level 4 as "4.0" or "4,0"."""
    plain = cell.replace(",", ".").replace("\u2212", "-")
    return f"{float(plain) + 0:.12g}" if NUMBER.fullmatch(plain) else cell


def in_order(menu: Sequence[Option]) -> tuple[Option, ...]:
    """The user's levels. Where their numbers go neither up nor down, a tool has sorted them as text."""
    numbers = [Fraction(each.id) for each in menu if NUMBER.fullmatch(each.id)]
    if len(numbers) < len(menu) or numbers == sorted(numbers, reverse=True):
        return tuple(menu)
    return tuple(each for _, each in sorted(zip(numbers, menu, strict=True), key=lambda pair: pair[0]))


def from_column(found: Sequence[Option], name: str) -> tuple[Option, ...]:
    """With the levels that no row has, since a score counts them all."""
    by_number = {number: each for each in found if (number := _number(each.id)) is not None}
    labels = option("labels", flag="--labels FILE")
    units = {match[1].lower() for each in found if (match := _UNIT.search(each.id))}
    if len(by_number) < len(found) or len(units) > 1:
        raise DataError(
            f"The labels of {name} do not show their order: {brief([each.id for each in found], 120)}.",
            f"list the levels from low to high: {labels}.",
        )
    if min(by_number) == -1 and max(by_number) > 1:
        warn(f"In {name}, -1 is taken to mean no rating. If it is a level, list them all: {labels}.")
        del by_number[Fraction(-1)]
    numbers = sorted(by_number)
    gaps = [high - low for low, high in itertools.pairwise(numbers)]
    if len(set(gaps)) <= 1:
        return tuple(by_number[number] for number in numbers)
    step = Fraction(math.gcd(*(int(gap * 10**9) for gap in gaps)), 10**9)
    count = int(sum(gaps) / step) + 1
    is_bare = all(
        each.description == plain_number(each.id) and NUMBER.fullmatch(each.description) for each in found
    )
    if count > _MOST_FILLED or not is_bare:
        raise DataError(
            f"The levels of {name} are not evenly spaced: {brief([by_number[k].id for k in numbers], 120)}.",
            f"list them all, from low to high: {labels}.",
        )
    ids = [plain_number(str(float(numbers[0] + k * step))) for k in range(count)]
    warn(f"No row of {name} has some of the levels. They are taken to be {', '.join(ids)}.")
    return tuple(map(Option, ids, ids))
