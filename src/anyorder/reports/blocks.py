"""What a report is made of, as data. A plain text is a paragraph, in which `backticks` mark code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from anyorder.reports.tables import Table

_LISTED = 12  # elements of a longer list: its first few, and those with a mark


@dataclass(frozen=True)
class Verdict:
    """The finding, on its first line. `state` is "stable", "dependent", "undecided" or empty."""

    text: str
    state: str = ""


@dataclass(frozen=True)
class Note:
    """What a reader of the numbers should know."""

    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Chart:
    """`plot` names a function of `reports.plots`, which gets the `arguments` when a page is drawn."""

    caption: str
    plot: str
    arguments: Mapping[str, Any]
    small: bool = False

    @cached_property
    def svg(self) -> str:
        from anyorder.reports import plots  # Matplotlib is slow to import

        return str(getattr(plots, self.plot)(**self.arguments))


@dataclass(frozen=True)
class Listing:
    """A list as a model saw it: each element's text and mark, such as "picked". `texts` are by label."""

    title: str
    elements: Sequence[tuple[str, str]] = ()
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def shown(self) -> list[tuple[int, str, str]]:
        """With their positions, from 1."""
        numbered = [(position, *each) for position, each in enumerate(self.elements, start=1)]
        return (
            numbered if len(numbered) <= _LISTED else [each for each in numbered if each[0] <= 3 or each[2]]
        )


@dataclass(frozen=True)
class Example:
    """One case. Its `texts`, by label, are the user's, and are shown as they are."""

    title: str
    texts: Mapping[str, str] = field(default_factory=dict)
    listings: Sequence[Listing] = ()


Block = str | Verdict | Note | Code | Heading | Table | Chart | Example


def section(title: str, *blocks: Block | None) -> list[Block]:
    """Nothing, if none of the blocks has anything to show."""
    shown = [each for each in blocks if each and not (isinstance(each, Table) and not each.trimmed().rows)]
    return [Heading(title), *shown] if shown else []


def provenance(result: Mapping[str, Any], texts: Mapping[str, str] | None = None) -> list[Block]:
    """From a saved result, with any further `texts`, such as the prompt."""

    def listed(values: Mapping[str, Any]) -> str:
        return ", ".join(
            f"{key.replace('_', ' ')} {each}" for key, each in values.items() if each is not None
        )

    known = {
        "Model": " at ".join(filter(None, [result.get("model"), result.get("revision")])),
        "Settings": listed({**result.get("settings", {}), "seed": result.get("seed")}),
        "Spent": listed(result.get("usage") or {}),
        "Versions": listed(result["versions"]),
        **(texts or {}),
    }
    return section("What produced this", Example("", {key: text for key, text in known.items() if text}))
