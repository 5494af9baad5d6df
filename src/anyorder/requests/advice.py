"""What to do after a study of tools. A remedy is advised only on evidence that it does no harm."""

from collections.abc import Mapping, Sequence
from typing import Any

from anyorder import stats
from anyorder.effects import MARGIN, OrderEffect
from anyorder.equivariance.sensitivity.quality import scores_as_well
from anyorder.formatting import counted, percent
from anyorder.requests.trades import Trade
from anyorder.requests.wording import NEVER_CALLED

Scores = Mapping[str, Any]

_HOLD = "Hold the tools in the given order"


def _rules_out_a_loss(scores: Scores, way: str) -> bool:
    """However well the requests agree, it could spoil a share of others that none of them showed."""
    gain = scores[f"{way}_gain"]
    unseen = gain - stats.unseen_share(scores["cases"]) * (1 + gain)
    return bool(min(scores["intervals"][f"{way}_gain"][0], unseen) > -MARGIN)


def _does_as_well(scores: Scores, way: str) -> bool:
    return scores_as_well(scores, way) and scores["unanswered"][way] <= scores["unanswered"]["given"]


def _comparison(scores: Scores, noun: str) -> str:
    others = f"{percent(scores['sorted'])} sorted and {percent(scores['consensus'])} by a vote"
    unanswered = scores["unanswered"]
    failures = "; the sorted order fails more often" if unanswered["sorted"] > unanswered["given"] else ""
    return f"right {noun}: {percent(scores['given'])}, against {others}{failures}"


def _remedy(quality: Scores | None, orders: int, *, arguments_move: bool, thinks: bool) -> str:
    if quality is None:
        return f"{_HOLD} (to learn what another would cost, add the right calls under `expected`)"
    whole = quality["with_arguments"]
    if arguments_move and not whole:
        return f"{_HOLD} (to learn what another would cost, add the right arguments to `expected`)"
    # Whole calls decide where all are known, or where the arguments depend on order. Else they can only veto.
    by_call = whole and (arguments_move or whole["cases"] == quality["cases"])
    scores, noun = (whole, "call") if by_call else (quality, "tool")
    measured = [quality, whole] if whole and whole["cases"] < quality["cases"] else [scores]
    as_good = [way for way in ("sorted", "consensus") if all(_does_as_well(each, way) for each in measured)]
    safe = [way for way in as_good if _rules_out_a_loss(scores, way)]
    if thinks and "sorted" not in safe:  # the proxy ends its vote at a reply with signed thinking
        safe = []
    if not safe:
        few = (
            f"; {counted(scores['cases'], 'request')} cannot rule out a loss"
            if as_good and not thinks
            else ""
        )
        return f"{_HOLD} ({_comparison(scores, noun)}{few})"
    # More calls must clearly pay.
    way = safe[-1] if scores["intervals"]["consensus_over_sorted"][0] > 0 else safe[0]
    command = "anyorder proxy" if way == "sorted" else f"anyorder proxy --orders {orders}"
    given = percent(scores["given"])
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
    *,
    thinks: bool,
) -> str:
    """One sentence on what to do."""
    tool = outputs["tool"]
    if tool.obstacle == NEVER_CALLED:
        return "Check that this model and its server can call tools."
    measured = [tool, *([outputs["arguments"]] if outputs["arguments"].cases else [])]
    if any(each.verdict == "dependent" for each in measured):
        rewrite = f", and {_rewrite(trades[0])}" if trades and tool.verdict == "dependent" else ""
        remedy = _remedy(
            quality, orders, arguments_move=outputs["arguments"].verdict == "dependent", thinks=thinks
        )
        return f"{remedy}{rewrite}."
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
