"""The task of `anyorder tools`: a request in several orders of its tools. No tool is ever run."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder import orders
from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case, Failure, Observation, Trial
from anyorder.core.outputs import Label, Output, Pick
from anyorder.core.schedules import balanced_orders
from anyorder.core.task import Obstacle, Score, Task
from anyorder.models.reply import Reply, explain
from anyorder.models.request import Request
from anyorder.orders import Order
from anyorder.requests.cases import ToolCase
from anyorder.requests.expected import Call, right_calls, right_tools
from anyorder.requests.voting import FIRST, Called, called, tie_salt

NO_CALLS = Obstacle("no_calls", "no reply called a tool")


@dataclass(frozen=True)
class ToolReply:
    """An observation's detail. `calls` have the user's names, and are empty for words or a failure."""

    reply: Reply
    calls: tuple[Call, ...] = ()


class Tools(Label):
    def pick(self, case: Case[ToolCase], answer: Observation) -> Pick | None:
        """Not one of several calls: they often follow the list, which changes nothing."""
        names, tools = case.input.tools.names, answer.outputs[self.key]
        return (answer.order, names.index(tools[0])) if len(tools) == 1 and tools[0] in names else None


class Arguments(Label):
    def comparable(self, case: Case[ToolCase], answers: Sequence[Observation]) -> Sequence[Observation]:
        """Those that call the request's most frequent tools, so that another tool is not counted twice."""
        by_tools: dict[Called, list[Observation]] = defaultdict(list)
        for answer in answers:
            by_tools[answer.outputs["tool"]].append(answer)
        in_two_orders = [
            tools for tools, held in by_tools.items() if tools and len({each.order for each in held}) > 1
        ]
        in_two_orders.sort(key=lambda tools: (len(by_tools[tools]), content_hash(case.digest.hex(), *tools)))
        return by_tools[in_two_orders[-1]] if in_two_orders else []


def _whole_numbers(value: Any) -> Any:
    """3.0 is 3."""
    if isinstance(value, dict):
        return {key: _whole_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _outputs(calls: Sequence[Call]) -> dict[str, tuple[str, ...]]:
    """Equal for the same calls in any order, with their keys in any order."""
    texts = (json.dumps([call.name, _whole_numbers(call.arguments)], sort_keys=True) for call in calls)
    return {"tool": called(call.name for call in calls), "arguments": tuple(sorted(texts))}


def _calls(reply: Reply, case: ToolCase) -> tuple[Call, ...] | Failure:
    if reply.failure:
        return Failure.of(reply.failure, reply.error())
    try:
        written = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
        # Python also reads NaN and half a surrogate pair, which no tool takes and no file can hold.
        json.dumps(written, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return Failure.of("error", explain("error", "the model's arguments are not valid JSON"))
    return tuple(Call(case.tools.own_name(name), arguments) for name, arguments in written)


def _right_tool(case: Case[ToolCase], calls: Sequence[Call] | None) -> float | None:
    """A failure is wrong, also where the right answer is to call nothing."""
    expected = case.input.expected
    return None if expected is None else calls is not None and right_tools(calls, expected)


def _right_call(case: Case[ToolCase], calls: Sequence[Call] | None) -> float | None:
    expected = case.input.expected
    if not expected or any(call.allowed is None for call in expected):
        return None
    return calls is not None and right_calls(calls, expected)


_SCORES = (
    Score("Right tool", _right_tool, chance=lambda case: 1 / len(case.input.tools.names)),
    Score("Right call", _right_call),
)


class ToolsTask(Task[ToolCase]):
    unit = "request"
    first = FIRST

    def __init__(self, cases: Sequence[Case[ToolCase]], *, order_count: int, repeats: int) -> None:
        self.order_count, self.repeats = order_count, repeats
        self.scores = _SCORES if any(case.input.expected is not None for case in cases) else ()
        self._numbers = {case: number for number, case in enumerate(cases)}

    def _balanced(self, case: ToolCase) -> list[Order]:
        shifts = balanced_orders(len(case.tools.names), self.order_count)
        return [orders.apply(shift, case.sorted_order) for shift in shifts]

    def _fixed(self, case: ToolCase) -> list[Order]:
        return list(dict.fromkeys([orders.identity(len(case.tools.names)), *self._balanced(case)]))

    def orders(self, case: Case[ToolCase]) -> Sequence[Order]:
        """Where the others leave places out, each request adds a shift of its own. So a study visits all."""
        listed, count = self._fixed(case.input), len(case.input.tools.names)
        if len({pair for order in listed for pair in enumerate(order)}) == count**2:
            return listed
        offset = int.from_bytes(case.digest)
        shifts = (orders.rotate(case.input.sorted_order, offset + step) for step in range(count))
        return [*listed, next(order for order in shifts if order not in listed)]

    def noise_calls(self, trial: Trial[ToolCase]) -> Sequence[tuple[Order, int]]:
        """One order of each request. They take turns, and users' caches hold just these repeats."""
        listed = self._fixed(trial.case.input)
        return [(listed[self._numbers[trial.case] % len(listed)], 1)]

    def noise_sample(self, cases: int) -> int:
        return cases

    def request(self, case: Case[ToolCase], order: Order, repeat: int) -> Request:
        return case.input.request(order, repeat)

    def read(self, case: Case[ToolCase], order: Order, repeat: int, reply: Reply) -> Observation:
        calls, tokens = _calls(reply, case.input), reply.input_tokens + reply.output_tokens
        if isinstance(calls, Failure):
            return Observation(order, repeat, failure=calls, tokens=tokens, detail=ToolReply(reply))
        return Observation(order, repeat, _outputs(calls), tokens=tokens, detail=ToolReply(reply, calls))

    def outputs(self, trials: Sequence[Trial[ToolCase]]) -> Mapping[str, Output]:
        outputs = Tools("tool", "The choice of tool"), Arguments("arguments", "The choice of arguments")
        return {output.key: output for output in outputs}

    def obstacle(self, name: str, trials: Sequence[Trial[ToolCase]]) -> Obstacle | None:
        """A server that ignores `tools` looks perfectly stable."""
        has_called = any(each.outputs["tool"] for trial in trials for each in trial.answers)
        none_is_right = all(trial.case.input.expected == () for trial in trials)
        return None if has_called or none_is_right else NO_CALLS

    def schedule(self, case: Case[ToolCase]) -> Sequence[Order]:
        return [case.input.sorted_order] if case.input.sent_once else self._balanced(case.input)

    def ballot(self, answer: Observation) -> Called:
        """Of the names that were sent, since the proxy sees those."""
        return called(call.name for call in answer.detail.reply.tool_calls)

    def is_enough(self, case: Case[ToolCase], calls: Sequence[Observation]) -> bool:
        """The proxy passes on a provider's error in the sorted order at once."""
        return calls[0].detail.reply.finish_reason == "error" or super().is_enough(case, calls)

    def combine(self, case: Case[ToolCase], calls: Sequence[Observation]) -> tuple[Call, ...] | None:
        winner = self._vote(calls).winner(tie_salt(case.input.tools.tools, case.input.messages))
        return None if winner is None else calls[winner].detail.calls
