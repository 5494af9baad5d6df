"""A list that is written in a text, and the same text with that list in another order."""

import re
from collections.abc import Collection, Mapping, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from anyorder import orders
from anyorder.orders import Order

NAME_LENGTH = 80  # characters
FILLED_LINE = re.compile(r"\S[^\r\n]*")


class Item(NamedTuple):
    """`label` is its letter or number, and `label_at` each place in the text where that is written."""

    start: int
    end: int
    name: str
    label: str = ""
    label_at: tuple[int, ...] = ()

    def written(self, text: str, label: str) -> str:
        starts = [self.start, *(at + len(self.label) for at in self.label_at)]
        return label.join(text[a:b] for a, b in zip(starts, [*self.label_at, self.end], strict=True))


class TextList(NamedTuple):
    """`kind` goes by the prompt alone. Logged replies settle it for a list that `may_be_menu`."""

    form: str  # such as "bullets" or "<doc> tags"
    kind: str
    items: tuple[Item, ...]
    lead: str = ""  # the line before it
    may_be_menu: bool = False
    is_scale: bool = False
    has_clear_end: bool = True  # if not, its last item may run into the text after it

    @property
    def start(self) -> int:
        return self.items[0].start

    @property
    def end(self) -> int:
        return self.items[-1].end

    @property
    def names(self) -> tuple[str, ...]:
        return tuple([item.name for item in self.items])

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(item.label for item in self.items)

    def shifted(self, by: int) -> "TextList":
        """As it stands in a text with more before it."""
        items = (
            Item(start + by, end + by, name, label, tuple([at + by for at in label_at]))
            for start, end, name, label, label_at in self.items
        )
        return self._replace(items=tuple(items))

    def keys_among(self, values: Collection[str]) -> list[str]:
        """What each item is called among an enum's `plain` values: by its score, or else by its name."""
        if self.is_scale and set(self.labels) == set(values):
            return list(self.labels)
        names = (plain(name) for name in self.names)
        return [
            name if name in values else re.split(r":| [-(]|  ", name)[0].strip("*`\"' ") for name in names
        ]

    def overlaps(self, other: "TextList") -> bool:
        return self.start < other.end and other.start < self.end

    def reordered(self, text: str, order: Order, *, relabel: bool, names: Mapping[int, str]) -> str:
        """What stands between the items stays. `names` are new ones, for items that point at others."""
        pieces, at = [], 0
        for slot, old, item in zip(self.items, order, orders.apply(order, self.items), strict=True):
            written = item.written(text, slot.label if relabel else item.label)
            pieces += [text[at : slot.start], written.replace(item.name, names.get(old, item.name), 1)]
            at = slot.end
        return "".join([*pieces, text[at:]])


def plain(name: str) -> str:
    """A prompt may write `late_fee` as "Late fee"."""
    return re.sub("[_-]", " ", name.casefold())


def said_in(name: str, text: str) -> re.Match[str] | None:
    """As whole words."""
    return re.search(rf"(?<!\w){re.escape(plain(name))}(?!\w)", plain(text))


def count_up(labels: Sequence[str]) -> bool:
    """Whether they name places, as 1, 2, 3 and A, B, C do. Others are the items' own ids."""
    count = len(labels)
    counts = (map(str, range(count)), map(str, range(1, count + 1)), ascii_uppercase, ascii_lowercase)
    return any(list(labels) == list(each)[:count] for each in counts)


def opening_lines(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Its matches at the start of a line. A search for "^" would try every character."""
    found: list[re.Match[str]] = []
    at = 0
    for line in text.split("\n"):
        if (match := pattern.match(text, at)) and not (found and at < found[-1].end()):
            found.append(match)
        at += len(line) + 1
    return found


def line_before(text: str, at: int) -> str:
    """The last that has words. An opening tag counts, and a fence or a rule does not."""
    lines = reversed(text[max(0, at - 400) : at].splitlines())
    return next((line.strip() for line in lines if any(map(str.isalnum, line)) and "```" not in line), "")


def line_after(text: str, at: int) -> str:
    return text[at : at + 300].lstrip().partition("\n")[0]


def excerpt(text: str) -> str:
    return " ".join(text[: 2 * NAME_LENGTH].split())[:NAME_LENGTH]
