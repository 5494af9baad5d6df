"""A study of tools in words and tables, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.effects import MARGIN, OrderEffect
from anyorder.equivariance.sensitivity.wording import verdict_sentence
from anyorder.formatting import counted, percent
from anyorder.reports.tables import Table, with_interval
from anyorder.requests.quality import WAYS
from anyorder.requests.trades import Trade

NO_CALL = "no call"
NEVER_CALLED = "no_calls"  # an obstacle to a verdict
TRADES_SHOWN = 8
_WAYS = {"given": "given", "sorted": "sorted", "consensus": "vote"}


def _points(value: float) -> str:
    return f"{round(100 * value):+d}"


def pair_name(trade: Trade) -> str:
    return f"{trade.tools[0]} / {trade.tools[1] or NO_CALL}"


def trades_table(trades: Sequence[Trade], effect: OrderEffect) -> Table:
    rows = [
        [
            pair_name(trade),
            f"{trade.cases_traded:,} of {trade.cases:,}",
            percent(trade.flip_rate),
            percent(trade.noise_floor),
        ]
        for trade in trades[:TRADES_SHOWN]
    ]
    note = "Over the requests that list both."
    if len(trades) > TRADES_SHOWN:
        note += f" tools.json has all {len(trades):,} pairs."
    if effect.verdict != "dependent" and effect.noise_floor:
        note += " With no clear order effect, these may be noise."
    return Table(["tools that trade places", "requests", "flip rate", "noise floor"], rows, note)


def accuracy_table(quality: Mapping[str, Any], *, given_is_sorted: bool) -> Table:
    gains = {way: with_interval(quality, f"{way}_gain", _points) for way in WAYS if way != "given"}
    if given_is_sorted:
        gains["sorted"] = "0 by construction"
    whole, unanswered = quality["with_arguments"], quality["unanswered"]
    rows = [
        [
            _WAYS[way],
            percent(quality[way]),
            gains.get(way, ""),
            percent(whole[way]) if whole else "",
            percent(unanswered[way]) if any(unanswered.values()) else "",
            f"{quality[f'{way}_calls']:.1f}",
            f"{quality[f'{way}_tokens']:,.0f}" if quality[f"{way}_tokens"] else "",
        ]
        for way in WAYS
    ]
    note = (
        f"Over {counted(quality['cases'], 'request')} with a known answer. Calls and tokens are per request."
    )
    return Table(
        ["order", "right tool", "gain, points", "right call", "failed", "calls", "tokens"], rows, note
    )


def verdicts(outputs: Mapping[str, OrderEffect]) -> str:
    if outputs["tool"].obstacle == NEVER_CALLED:
        return "The choice of tool is undecided: no reply called one."
    sentences = [verdict_sentence("The choice of tool", outputs["tool"], MARGIN, "request")]
    if outputs["arguments"].cases:
        sentences.append(verdict_sentence("The choice of arguments", outputs["arguments"], MARGIN, "request"))
    else:
        sentences.append("Arguments were not compared: no tool was called in two orders and a repeat.")
    return " ".join(sentences)
