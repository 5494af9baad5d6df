"""The task of `scan` and `tools`: a request in several orders of one of its lists. No tool is ever run."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from anyorder import orders
from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case, Failure, Observation, Trial
from anyorder.core.outputs import Label, Output, Pick
from anyorder.core.task import Obstacle, Score, Task
from anyorder.errors import option
from anyorder.models.reply import Reply, explain
from anyorder.models.request import Request
from anyorder.orders import Order
from anyorder.requests.answers import Answer, is_right, read_answer, whole_numbers
from anyorder.requests.expected import Call, right_calls, right_tools
from anyorder.requests.moving import ListCase, from_start
from anyorder.requests.voting import FIRST, called, tie_salt

NO_CALLS = Obstacle("no_calls", "no reply called a tool")
CONSTANT = Obstacle("constant", "it was the same for every request")
FREE_TEXT = "free_text"

# What counts of a reply in words. Replies with equal results are the same answer.
Sameness = Callable[[ListCase, Answer], tuple[str, ...] | Failure]


@dataclass(frozen=True)
class Said:
    """An observation's detail."""

    reply: Reply
    answer: Answer | None = None


@dataclass(frozen=True)
class _OfOneList(Label):
    list_id: str

    def covers(self, case: Case[ListCase]) -> bool:
        return case.input.list_id == self.list_id


class Choices(_OfOneList):
    def pick(self, case: Case[ListCase], answer: Observation) -> Pick | None:
        """Not one of several: they often follow the list, which changes nothing."""
        named = answer.detail.answer.named
        is_alone = case.input.found.kind != "tools" or len(answer.outputs[self.key]) == 1
        return (answer.order, named[0]) if len(named) == 1 and is_alone else None


class Details(_OfOneList):
    def comparable(self, case: Case[ListCase], answers: Sequence[Observation]) -> Sequence[Observation]:
        """Those with the request's most frequent choice, so that another choice is not counted twice."""
        by_choice: dict[tuple[str, ...], list[Observation]] = defaultdict(list)
        for answer in answers:
            by_choice[answer.detail.answer.choice].append(answer)
        in_two_orders = [
            choice for choice, held in by_choice.items() if choice and len({each.order for each in held}) > 1
        ]
        in_two_orders.sort(key=lambda each: (len(by_choice[each]), content_hash(case.digest.hex(), *each)))
        return by_choice[in_two_orders[-1]] if in_two_orders else []


def _whole_arguments(calls: Sequence[Call]) -> tuple[str, ...]:
    """Equal for the same calls in any order, with their keys in any order."""
    return tuple(
        sorted(json.dumps([call.name, whole_numbers(call.arguments)], sort_keys=True) for call in calls)
    )


def answer_in(reply: Reply, case: ListCase, order: Order) -> Answer | Failure:
    if reply.failure:
        return Failure.of(reply.failure, reply.error())
    try:
        written = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
        # Python also reads NaN and half a surrogate pair, which no tool takes and no file can hold.
        json.dumps(written, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return Failure.of("error", explain("error", "the model's arguments are not valid JSON"))
    calls = [Call(case.call.tools.own_name(name), arguments) for name, arguments in written]
    return read_answer(case, order, reply.text, calls)


def is_free_text(case: ListCase, answer: Answer) -> bool:
    """Where the tools or one of their enums moved, calling no tool is an outcome, whatever the words."""
    return not answer.choice and case.found.path[:1] != ("tools",)


def needs_a_rule(case: ListCase, answer: Answer) -> bool:
    """Whether `by` or a judge decides, if there is one. A call or a pick from a menu needs none."""
    return (case.is_open and not answer.calls) or is_free_text(case, answer)


def free_text_fix() -> str:
    return f"say what counts as the same answer, with {option('by')} or {option('judge')}."


def _right_answer(case: Case[ListCase], answer: Answer | None) -> float | None:
    """A failure is wrong, also where the right answer is to call nothing."""
    if (expected := case.input.call.expected) is None:
        return is_right(case.input, answer)
    return answer is not None and right_tools(answer.calls, expected)


def _right_call(case: Case[ListCase], answer: Answer | None) -> float | None:
    expected = case.input.call.expected
    if not expected or any(call.allowed is None for call in expected):
        return None
    return answer is not None and right_calls(answer.calls, expected)


def _chance(case: Case[ListCase]) -> float:
    call, found = case.input.call, case.input.found
    if call.expected is not None:
        has_choice = call.tool_choice in (None, "required") and len(call.tools.names) > 1
        return 1 / len(call.tools.names) if has_choice else 0
    return 1 / len(found.names) if found.kind in ("enum", "menu") else 0


class ListTask(Task[ListCase]):
    """With `tools_alone`, all requests are one list, and a call's arguments are compared whole."""

    unit = "request"
    first = FIRST

    def __init__(
        self,
        cases: Sequence[Case[ListCase]],
        *,
        order_count: int,
        repeats: int,
        tools_alone: bool = False,
        sameness: Sameness | None = None,
    ) -> None:
        self.order_count, self.repeats, self._sameness = order_count, repeats, sameness
        self._tools_alone, self._numbers = tools_alone, {case: number for number, case in enumerate(cases)}
        self.keys = ("tool", "arguments") if tools_alone else ("choice", "details")
        has_answers = not tools_alone and any(case.input.call.answer is not None for case in cases)
        if has_answers or any(case.input.call.expected is not None for case in cases):
            title = "Right answer" if has_answers else "Right tool"
            self.scores = Score(title, _right_answer, _chance), Score("Right call", _right_call)

    def _fixed(self, case: ListCase) -> list[Order]:
        return list(dict.fromkeys([orders.identity(len(case.names)), *case.balanced(self.order_count)]))

    def orders(self, case: Case[ListCase]) -> Sequence[Order]:
        """Where the others leave places out, each request adds a shift of its own. So a study visits all."""
        listed, moving = self._fixed(case.input), case.input.movable
        visited = {(place, old) for order in listed for place, old in enumerate(order) if old in moving}
        if case.input.found.is_scale or len(visited) == len(moving) ** 2:
            return listed
        offset, unmoved = int.from_bytes(case.digest), orders.identity(len(moving))
        rotations = (orders.rotate(unmoved, offset + step) for step in unmoved)
        shifts = (from_start(case.input.start, moving, each) for each in rotations)
        return [*listed, next(order for order in shifts if order not in listed)]

    def noise_calls(self, trial: Trial[ListCase]) -> Sequence[tuple[Order, int]]:
        """One order of each request. They take turns, and users' caches hold just these repeats."""
        listed = self._fixed(trial.case.input)
        return [(listed[self._numbers[trial.case] % len(listed)], 1)]

    def noise_sample(self, cases: int) -> int:
        return cases

    def request(self, case: Case[ListCase], order: Order, repeat: int) -> Request:
        return case.input.request(order, repeat)

    def _answer(self, case: ListCase, order: Order, reply: Reply) -> Answer | Failure:
        if isinstance(answer := answer_in(reply, case, order), Failure):
            return answer
        if self._sameness and needs_a_rule(case, answer):
            if isinstance(same := self._sameness(case, answer), Failure):
                return same
            return replace(answer, choice=same, details=(), has_free_text=False)
        if is_free_text(case, answer):
            return Failure(FREE_TEXT, "the reply is free text, and names no item.", free_text_fix())
        return answer

    def read(self, case: Case[ListCase], order: Order, repeat: int, reply: Reply) -> Observation:
        answer, tokens = self._answer(case.input, order, reply), reply.input_tokens + reply.output_tokens
        if isinstance(answer, Failure):
            return Observation(order, repeat, failure=answer, tokens=tokens, detail=Said(reply))
        details = _whole_arguments(answer.calls) if self._tools_alone else answer.details
        outputs = dict(zip(self.keys, (answer.choice, details), strict=True))
        return Observation(order, repeat, outputs, tokens=tokens, detail=Said(reply, answer))

    def outputs(self, trials: Sequence[Trial[ListCase]]) -> Mapping[str, Output]:
        choice, details = self.keys
        if self._tools_alone:
            return {
                choice: Choices(choice, "The choice of tool", ""),
                details: Details(details, "The choice of arguments", ""),
            }
        detailed = {t.case.input.list_id for t in trials if any(each.outputs[details] for each in t.answers)}
        outputs: dict[str, Output] = {}
        for name in dict.fromkeys(trial.case.input.list_id for trial in trials):
            outputs[name] = Choices(choice, f"The answer for `{name}`", name)
            if name in detailed:
                outputs[f"{name} details"] = Details(details, f"The rest of the reply for `{name}`", name)
        return outputs

    def obstacle(self, name: str, trials: Sequence[Trial[ListCase]]) -> Obstacle | None:
        """A server that ignores `tools` looks perfectly stable. So does one answer to every request."""
        output = self.outputs(trials)[name]
        own = [trial for trial in trials if output.covers(trial.case)]
        answers = [each.detail.answer for trial in own for each in trial.answers]
        if own[0].case.input.found.path[:1] != ("tools",):
            picks = any(each.by_list or each.calls for each in answers)  # which is always an answer
            is_constant = not picks and isinstance(output, Choices) and super().obstacle(name, own)
            return CONSTANT if is_constant else None
        has_called = any(each.calls for each in answers)
        return None if has_called or all(trial.case.input.call.expected == () for trial in own) else NO_CALLS

    def schedule(self, case: Case[ListCase]) -> Sequence[Order]:
        call = case.input.call
        is_sent_once = {"tools": call.sent_once, "enum": call.never_voted}.get(case.input.found.kind)
        return [case.input.start] if is_sent_once else case.input.balanced(self.order_count)

    def ballot(self, answer: Observation) -> tuple[str, ...]:
        """As the proxy casts it, which sees the names that were sent."""
        said = answer.detail.answer
        names = called(call.name for call in answer.detail.reply.tool_calls)
        return said.choice if said.ballot is None else (*names, *said.ballot)

    def is_enough(self, case: Case[ListCase], calls: Sequence[Observation]) -> bool:
        """The proxy passes on a provider's error in the first order at once."""
        return calls[0].detail.reply.finish_reason == "error" or super().is_enough(case, calls)

    def combine(self, case: Case[ListCase], calls: Sequence[Observation]) -> Answer | None:
        call = case.input.call
        items = call.tools.tools if case.input.found.kind == "tools" else case.input.names
        winner = self._vote(calls).winner(tie_salt(items, call.messages))
        return None if winner is None else calls[winner].detail.answer
