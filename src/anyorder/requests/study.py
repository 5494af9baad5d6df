"""Sending each request in several orders, and keeping what the model called. No tool is ever run."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from anyorder import orders
from anyorder.core.schedules import balanced_orders
from anyorder.equivariance.sensitivity.budget import fit_calls
from anyorder.errors import ModelError
from anyorder.models.cost_estimate import CostEstimate, token_bounds
from anyorder.models.model import Model
from anyorder.models.reply import Reply, explain
from anyorder.models.request import Request
from anyorder.orders import Order
from anyorder.reports.progress import Progress
from anyorder.requests.cases import ToolCase
from anyorder.requests.expected import Call
from anyorder.requests.voting import Called, called


def _comparable(value: Any) -> Any:
    """3.0 is 3."""
    if isinstance(value, dict):
        return {key: _comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_comparable, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


@dataclass(frozen=True)
class ToolReply:
    """`calls` is empty for an answer in words, and for a failure."""

    calls: tuple[Call, ...]
    error: ModelError | None
    tokens: int  # in and out; 0 where the model does not tell
    thought: bool = False

    @classmethod
    def of(cls, reply: Reply, case: ToolCase) -> "ToolReply":
        tokens = reply.input_tokens + reply.output_tokens
        if reply.failure:
            return cls((), reply.error(), tokens)
        try:
            written = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
            # Python also reads NaN and half a surrogate pair, which no tool takes and no file can hold.
            json.dumps(written, allow_nan=False, ensure_ascii=False).encode()
        except ValueError:
            return cls((), explain("error", "the model's arguments are not valid JSON"), tokens)
        calls = tuple(Call(case.tools.own_name(name), each) for name, each in written)
        return cls(calls, None, tokens, reply.has_thought)

    @property
    def tools(self) -> Called | None:
        return None if self.error else called(call.name for call in self.calls)

    @property
    def arguments(self) -> tuple[str, ...]:
        """Equal for the same calls in any order, with their keys in any order."""
        texts = (json.dumps([call.name, _comparable(call.arguments)], sort_keys=True) for call in self.calls)
        return tuple(sorted(texts))


@dataclass
class ToolTrial:
    """One request with its orders. `schedule` is the proxy's, and so begins with the sorted order."""

    case: ToolCase
    schedule: list[Order]
    planned: list[tuple[Order, int]] = field(default_factory=list)  # each with the number of its repeat
    replies: dict[tuple[Order, int], ToolReply] = field(default_factory=dict)

    @property
    def given(self) -> Order:
        return orders.identity(len(self.case.tools.names))

    @cached_property
    def all_orders(self) -> list[Order]:
        """Where the others leave places out, each request adds a shift of its own. So a study visits all."""
        listed, count = list(dict.fromkeys([self.given, *self.schedule])), len(self.given)
        if len({pair for order in listed for pair in enumerate(order)}) == count**2:
            return listed
        offset = int.from_bytes(self.case.digest)
        shifts = (orders.rotate(self.schedule[0], offset + step) for step in range(count))
        return [*listed, next(order for order in shifts if order not in listed)]

    @property
    def answers(self) -> list[tuple[Order, ToolReply]]:
        """The replies that did not fail."""
        return [(order, reply) for (order, _), reply in self.replies.items() if not reply.error]

    def records(self) -> Iterator[dict[str, Any]]:
        for (order, repeat), reply in self.replies.items():
            calls = [{"name": call.name, "arguments": call.arguments} for call in reply.calls]
            yield {
                "case": self.case.id,
                "orders": {"tools": list(order)},
                "repeat": repeat,
                "tools": orders.apply(order, self.case.tools.names),
                "calls": None if reply.error else calls,
                "error": reply.error and reply.error.cause,
            }


def plan_trials(cases: Sequence[ToolCase], *, order_count: int, repeats: int) -> list[ToolTrial]:
    """With `repeats` 1, one order of each request is still sent twice: there is no verdict without noise."""
    trials = []
    for case in cases:
        shifts = balanced_orders(len(case.tools.names), order_count)
        trials.append(ToolTrial(case, [orders.apply(shift, case.sorted_order) for shift in shifts]))
    counts = [len(trial.all_orders) for trial in trials]
    cap = sum(counts) + len(counts) if repeats == 1 else None
    for index, calls in fit_calls(counts, repeats=max(2, repeats), max_calls=cap).items():
        trials[index].planned = [(trials[index].all_orders[order], repeat) for order, repeat in calls]
    return trials


def estimate_cost(trials: Sequence[ToolTrial], max_tokens: int) -> CostEstimate:
    estimate = CostEstimate()
    for trial in trials:
        text = json.dumps([trial.case.messages, trial.case.tools.tools], ensure_ascii=False)
        estimate.add((len(trial.planned),) * 2, token_bounds(Request.of(text)), max_tokens)
    return estimate


def run_trials(trials: Sequence[ToolTrial], model: Model, progress: Progress) -> None:
    """Repeats go in later batches, so that a model which drifts over time shows it as noise, not as order."""
    planned = [(trial, order, repeat) for trial in trials for order, repeat in trial.planned]
    progress.stage("Calling", work=len(planned))
    for number in sorted({repeat for _, _, repeat in planned}):
        batch = [(trial, order) for trial, order, repeat in planned if repeat == number]
        requests = [trial.case.request(order, number) for trial, order in batch]
        replies = model.send(requests, lambda index, reply: progress.advance(1))
        for (trial, order), reply in zip(batch, replies, strict=True):
            trial.replies[order, number] = ToolReply.of(reply, trial.case)
