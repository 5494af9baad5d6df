"""The requests that order changes most, with each order's replies side by side."""

import json
from collections.abc import Sequence
from typing import Any

from anyorder import orders
from anyorder.formatting import shortened
from anyorder.orders import Order
from anyorder.requests.measures import own_effects
from anyorder.requests.study import ToolReply, ToolTrial
from anyorder.requests.wording import NO_CALL

_CASES, _ORDERS, _TEXT = 5, 6, 400  # shown at most


def _shown(reply: ToolReply) -> str:
    if reply.error:
        return f"failed: {reply.error.cause}"
    calls = (f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in reply.calls)
    return shortened("\n".join(calls), _TEXT) or NO_CALL


def _title(trial: ToolTrial, order: Order) -> str:
    kinds = [kind for kind, each in (("given", trial.given), ("sorted", trial.schedule[0])) if each == order]
    return f"{' and '.join(kinds)} order" if kinds else f"order {trial.all_orders.index(order) + 1}"


def _listing(trial: ToolTrial, order: Order) -> dict[str, Any]:
    replies = [reply for (each, _), reply in trial.replies.items() if each == order]
    return {
        "title": _title(trial, order),
        "tools": orders.apply(order, trial.case.tools.names),
        "picked": sorted({call.name for reply in replies for call in reply.calls}),
        "outputs": list(map(_shown, replies)),
    }


def worst_cases(trials: Sequence[ToolTrial]) -> list[dict[str, Any]]:
    """A change of tool comes before a change of arguments."""
    changed = []
    for trial in trials:
        effects = own_effects(trial)
        if output := next((name for name, effect in effects.items() if effect > 1e-9), None):
            changed.append((output, effects[output], trial))
    changed.sort(key=lambda each: (each[0] != "tool", -each[1]))
    return [
        {
            "case": trial.case.id,
            "output": output,
            "order_effect": effect,
            "query": shortened(trial.case.query, _TEXT),
            "expected": None if trial.case.expected is None else [call.name for call in trial.case.expected],
            "orders": [_listing(trial, order) for order in trial.all_orders[:_ORDERS]],
        }
        for output, effect, trial in changed[:_CASES]
    ]
