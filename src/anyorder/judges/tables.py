"""A judge's figures as tables, for the terminal and the page."""

from collections.abc import Mapping
from typing import Any

from anyorder.formatting import counted, precise_percent
from anyorder.judges.wording import Summary
from anyorder.reports.tables import Block, Table, with_interval

_MOST_REVERSALS = 10


def _rates(figures: Mapping[str, Any], names: Mapping[str, str]) -> list[list[str]]:
    return [
        [title, with_interval(figures, key, precise_percent)]
        for key, title in names.items()
        if figures[key] is not None
    ]


def heading(summary: Summary) -> str:
    outcomes = summary["outcomes"]
    return (
        f"{counted(summary['pairs'], 'pair')}: {outcomes['consistent']:,} consistent "
        f"({counted(summary['consistent_ties'], 'tie')} among them), {outcomes['split']:,} split, "
        f"{outcomes['failed']:,} failed."
    )


def bias(summary: Summary) -> Table:
    names = {
        "consistency": "same verdict in both orders",
        "leans_first": "leans to the first",
        "leans_second": "leans to the second",
        "noise_floor": "noise floor",
        "order_effect": "order effect",
        "longer_wins": "the longer answer wins",
        "longer_labelled_better": "the longer is labelled better",
    }
    asked = counted(summary["asked_twice"], "pair")
    note = f"The noise floor is from {asked} asked again in the same order. Brackets hold 95% intervals."
    if summary["longer_wins"] is not None:
        note += " Length is compared only where a pair has a winner."
    return Table(["", "share of pairs"], _rates(summary, names), note)


def agreement(summary: Summary) -> Table:
    names = {
        "both": "rule both",
        "net": "rule net",
        "single": "one order (mean of the two)",
        "given": "the given order",
        "swapped": "the swapped order",
        "sorted": "the sorted order",
        "consistent_wins": "consistent wins only",
    }
    rows = _rates(summary["accuracy"], names) if summary["accuracy"] else []
    note = (
        f"On {counted(summary['labelled'], 'labelled pair')}. "
        "A split with no winner counts as a tie, where a single order would guess."
    )
    return Table(["", "agreement with labels"], rows, note)


def leaderboard(summary: Summary) -> Table:
    rows, baseline = summary["leaderboard"], summary["settings"]["baseline"]
    grouped = any(row["group"] > 1 for row in rows)
    cells = [
        [
            row["system"],
            str(row["group"]) if grouped else "",
            with_interval(row, "rating", "{:.0f}".format),
            with_interval(row, "win_rate", precise_percent),
            precise_percent(row["win_rate_first"]),
            precise_percent(row["win_rate_second"]),
        ]
        for row in rows
    ]
    note = (
        "A tie, or a split with no winner, is half a win. "
        "The last two columns are the win rates that a single order would give. "
        f"Ratings are Bradley-Terry, with {'the baseline' if baseline else 'their mean'} at 1000."
    )
    if baseline:
        note += " The baseline's own win rate is against all the others."
    return Table(["system", "group", "rating", "win rate", "if first", "if second"], cells, note)


def reversals(summary: Summary, most: int | None = None) -> Table:
    every = summary["reversals"]
    cells = [
        [
            " against ".join(each["systems"]),
            f"{100 * each['lead_first']:+.1f}",
            f"{100 * each['lead_second']:+.1f}",
            "their own games" if each["met"] else "whole win rates",
        ]
        for each in every[:most]
    ]
    note = "The lead is in points of win rate, for the system that is named first."
    if len(cells) < len(every):
        note += f" judge.json lists all {len(every):,}."
    return Table(["systems that change places", "lead if first", "lead if second", "by"], cells, note)


def overview(summary: Summary) -> list[Block]:
    tables = [bias(summary), agreement(summary), leaderboard(summary), reversals(summary, _MOST_REVERSALS)]
    return [
        summary["verdict"],
        *(table for table in tables if table.rows),
        *summary["caveats"],
        heading(summary),
    ]
