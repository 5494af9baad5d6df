"""What to do after a study of tools. A remedy is advised only on evidence that it does no harm."""

from collections.abc import Sequence

from anyorder.core.quality import REMEDIES, Quality
from anyorder.core.study import Study
from anyorder.core.verdict import OrderEffect, overall
from anyorder.formatting import counted, percent
from anyorder.requests.cases import ToolCase
from anyorder.requests.task import NO_CALLS
from anyorder.requests.trades import Trade

_HOLD = "Hold the tools in the given order"


def judged_effects(study: Study[ToolCase]) -> list[OrderEffect]:
    """Arguments count only where some could be compared."""
    tool, arguments = study.effects["tool"], study.effects["arguments"]
    return [tool, arguments] if arguments.cases else [tool]


def _share(quality: Quality, way: str) -> str:
    return percent(quality.estimates[way].value)


def _comparison(quality: Quality) -> str:
    others = f"{_share(quality, 'sorted')} sorted and {_share(quality, 'consensus')} by a vote"
    fails_more = quality.unanswered["sorted"] > quality.unanswered["given"]
    failures = "; the sorted order fails more often" if fails_more else ""
    return f"{quality.title.lower()}: {_share(quality, 'given')}, against {others}{failures}"


def _remedy(study: Study[ToolCase], orders: int) -> str:
    tool, call = study.qualities or (None, None)
    arguments_move = study.effects["arguments"].verdict == "dependent"
    if not tool:
        return f"{_HOLD} (to learn what another would cost, add the right calls under `expected`)"
    if arguments_move and not call:
        return f"{_HOLD} (to learn what another would cost, add the right arguments to `expected`)"
    # Whole calls decide where all are known, or where the arguments depend on order. Else they can only veto.
    quality = call if call and (arguments_move or call.cases == tool.cases) else tool
    measured = [tool, call] if call and call.cases < tool.cases else [quality]
    as_good = [way for way in REMEDIES if all(each.does_as_well(way) for each in measured)]
    thinks = any(each.detail.reply.has_thought for _, each in study.observations)
    safe = [way for way in as_good if quality.rules_out_a_loss(way, study.task.margin)]
    if thinks and "sorted" not in safe:  # the proxy ends its vote at a reply with signed thinking
        as_good = safe = []
    if not (way := quality.cheapest(safe)):
        few = f"; {counted(quality.cases, 'request')} cannot rule out a loss" if as_good else ""
        return f"{_HOLD} ({_comparison(quality)}{few})"
    command = "anyorder proxy" if way == "sorted" else f"anyorder proxy --orders {orders}"
    shares = f"{_share(quality, way)}, against {_share(quality, 'given')} in the given order"
    return f"Use `{command}` ({quality.title.lower()}: {shares})"


def _rewrite(trade: Trade) -> str:
    first, second = trade.tools
    if second is None:
        return f"make the description of `{first}` say when to call it"
    return f"rewrite the descriptions of `{first}` and `{second}` so that only one fits a request"


def advice(study: Study[ToolCase], trades: Sequence[Trade], orders: int) -> str:
    """One sentence on what to do."""
    tool, effects = study.effects["tool"], judged_effects(study)
    verdict = overall(each.verdict for each in effects)
    if verdict == "dependent":
        rewrite = f", and {_rewrite(trades[0])}" if trades and tool.verdict == "dependent" else ""
        return f"{_remedy(study, orders)}{rewrite}."
    if verdict == "stable":
        return "Leave the order as it is: it has little or no effect on these requests."
    if tool.obstacle == NO_CALLS.kind:
        return "Check that this model and its server can call tools."
    if any(each.obstacle == "failures" for each in effects):
        return "Fix the cause of the failed calls, and run this again."
    if tool.obstacle == "noise" or all(each.cases_needed is None for each in effects):
        return (
            "Lower the model's noise first, such as with `--temperature 0`: repeats differ too often to tell."
        )
    # Arguments are compared in only some of the requests.
    needed = max(round((each.cases_needed or 0) * max(1, tool.cases / each.cases)) for each in effects)
    return f"Run this on about {needed:,} requests: these are too few to tell."
