"""A study of tools in words and tables, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.agents.quality import WAYS
from anyorder.agents.trades import Trade
from anyorder.effects import MARGIN, OrderEffect
from anyorder.equivariance.sensitivity.quality import best_remedy, scores_as_well
from anyorder.equivariance.sensitivity.wording import verdict_sentence
from anyorder.formatting import counted, percent
from anyorder.reports.tables import Table, with_interval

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


def accuracy_table(quality: Mapping[str, Any]) -> Table:
    whole, unanswered = quality["with_arguments"], quality["unanswered"]
    rows = [
        [
            _WAYS[way],
            percent(quality[way]),
            "" if way == "given" else with_interval(quality, f"{way}_gain", _points),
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


def _remedy(quality: Mapping[str, Any] | None, orders: int) -> str:
    if quality is None:
        return "Put `anyorder proxy` before your provider, so that every request has one order"
    way, whole = best_remedy(quality), quality["with_arguments"]
    scores, noun = quality, "tool"
    # Whole calls decide if every request has its arguments. If only some do, they can still rule a way out.
    if whole and whole["cases"] == quality["cases"]:
        way, scores, noun = best_remedy(whole), whole, "call"
    elif whole and way and not scores_as_well(whole, way):
        way, scores, noun = None, whole, "call"
    given = percent(scores["given"])
    if way is None:
        others = f"{percent(scores['sorted'])} sorted and {percent(scores['consensus'])} by a vote"
        unanswered = quality["unanswered"]
        failures = "; the sorted order fails more often" if unanswered["sorted"] > unanswered["given"] else ""
        return f"Hold the tools in the given order (right {noun}: {given}, against {others}{failures})"
    command = "anyorder proxy" if way == "sorted" else f"anyorder proxy --orders {orders}"
    return f"Use `{command}` (right {noun}: {percent(scores[way])}, against {given} in the given order)"


def _rewrite(trade: Trade) -> str:
    first, second = trade.tools
    if second is None:
        return f"make the description of `{first}` say when to call it"
    return f"rewrite the descriptions of `{first}` and `{second}` so that only one fits a request"


def advice(
    outputs: Mapping[str, OrderEffect],
    trades: Sequence[Trade],
    quality: Mapping[str, Any] | None,
    orders: int,
) -> str:
    """One sentence on what to do."""
    tool = outputs["tool"]
    if tool.obstacle == NEVER_CALLED:
        return "Check that this model and its server can call tools."
    measured = [tool, *([outputs["arguments"]] if outputs["arguments"].cases else [])]
    if any(each.verdict == "dependent" for each in measured):
        rewrite = f", and {_rewrite(trades[0])}" if trades and tool.verdict == "dependent" else ""
        return f"{_remedy(quality, orders)}{rewrite}."
    if all(each.verdict == "stable" for each in measured):
        return "Leave the order as it is: it has little or no effect on these requests."
    obstacles = {each.obstacle for each in measured}
    if "failures" in obstacles:
        return "Fix the cause of the failed calls, and run this again."
    if tool.obstacle == "noise" or all(each.cases_needed is None for each in measured):
        return (
            "Lower the model's noise first, such as with `--temperature 0`: repeats differ too often to tell."
        )
    # Arguments are compared in only some of the requests.
    needed = max(round((each.cases_needed or 0) * max(1, tool.cases / each.cases)) for each in measured)
    return f"Run this on about {needed:,} requests: these are too few to tell."
