"""What counts as the same answer in free text: the user's function says, or a judge model does."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from anyorder.core.cases import Case, Failure
from anyorder.core.options import RunOptions
from anyorder.core.planning import FLIP_CHECKS, Wanted
from anyorder.core.sender import ModelSender
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.blanks import is_blank
from anyorder.errors import DataError, brief, option
from anyorder.files.scripts import named_in_file
from anyorder.models.cost_estimate import CostEstimate, token_bounds
from anyorder.models.model import Model
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from anyorder.models.usage import Usage
from anyorder.orders import Order
from anyorder.reports.progress import Progress
from anyorder.requests.answers import Answer, whole_numbers
from anyorder.requests.moving import ListCase
from anyorder.requests.task import ListTask, answer_in, needs_a_rule
from anyorder.requests.voting import latest_query

_PROMPT = """Two replies were given to one request. Would the person who asked learn the same from both?
Wording, length and tone do not count. A different fact, decision or recommendation does.

<request>
{request}
</request>

<reply_1>
{first}
</reply_1>

<reply_2>
{second}
</reply_2>

End with one word: SAME or DIFFERENT."""
_VERDICT = re.compile(r"(?<!not )(?<!not the )\b(same|different)\W*$", re.IGNORECASE)
_REQUEST_SHOWN = 4000  # characters, from its end
_IN_DOUBT = Failure(
    "unjudged", "the judge failed, or changed its verdict with the order.", "try another judge."
)


def _steady(value: Any) -> Any:
    """Equal values print alike."""
    value = containers.as_list(value)
    if isinstance(value, dict):
        return sorted((repr(key), _steady(inner)) for key, inner in value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(_steady, value), key=repr)
    return list(map(_steady, value)) if isinstance(value, list | tuple) else whole_numbers(value)


class ByFunction:
    """Two replies are the same if `by` gives the same for their texts."""

    def __init__(self, by: Callable[[str], Any] | str) -> None:
        fix = "give a function of a reply's text."
        self._by = named_in_file(by, fix) if isinstance(by, str) and ".py:" in by else by
        if not callable(self._by):
            raise DataError(f"{option('by')} is {brief(by)}.", f"{fix[:-1]}, as FILE.py:NAME.")

    def __call__(self, case: ListCase, answer: Answer) -> tuple[str, ...] | Failure:
        fix = f"make {option('by')} return a value for every reply."
        try:
            value = self._by(answer.text)  # type: ignore[operator]
        except Exception as error:  # the user's own code
            return Failure("unparsed", f"{option('by')} raised {error!r}.", fix)
        if is_blank(value):
            return Failure("unparsed", f"{option('by')} returned {value!r}.", fix)
        return (value if isinstance(value, str) else repr(_steady(value)),)


def _comparison(case: ListCase, first: str, second: str) -> Request:
    asked = latest_query(case.call.messages)[-_REQUEST_SHOWN:]
    return Request.of(_PROMPT.format(request=asked, first=first, second=second))


def judge_estimate(calls: Wanted, reply_cap: int, likely_reply: float, judge_cap: int) -> CostEstimate:
    """For the model's `calls`, whose replies take `likely_reply` tokens, and at most `reply_cap`.

    At most, each reply is set against every earlier one, in both orders. It is likely to match the first.
    """
    estimate = CostEstimate()
    replies = Counter(trial.case.input for trial, _ in calls if trial.case.input.found.kind != "tools")
    for case, count in replies.items():
        tokens, likely = token_bounds(_comparison(case, "", "")), 2 * (count - 1) * case.is_open
        estimate.add((0, count * (count - 1)), tokens, judge_cap, likely=likely)
    if replies:
        longest = max(token_bounds(_comparison(case, "", ""))[1] for case in replies)
        estimate.add((0, 2 * FLIP_CHECKS * (max(replies.values()) + FLIP_CHECKS)), (0, longest), judge_cap)
    # Each prompt also holds two replies.
    estimate.prompt_tokens = 0, estimate.prompt_tokens[1] + 2 * reply_cap * estimate.requests[1]
    estimate.likely_prompt_tokens += 2 * likely_reply * estimate.likely_requests
    return estimate


class ByJudge:
    """A reply counts as the first earlier one that the judge, asked in both orders, finds the same.

    `before` is what the judge had spent before this run.
    """

    def __init__(self, model: Model, before: Usage) -> None:
        self.model, self.before = model, before
        self._distinct: dict[ListCase, list[str]] = defaultdict(list)
        self._same_as: dict[tuple[ListCase, str], str | None] = {}

    def __call__(self, case: ListCase, answer: Answer) -> tuple[str, ...] | Failure:
        text = self._same_as[case, answer.text]
        return _IN_DOUBT if text is None else (text,)

    def _requests(self, case: ListCase, text: str) -> list[Request]:
        pairs = (pair for other in self._distinct[case] for pair in ((other, text), (text, other)))
        return [_comparison(case, *pair) for pair in pairs]

    def _settle(self, case: ListCase, text: str, replies: Sequence[Reply]) -> None:
        found = [None if each.failure else _VERDICT.search(each.text) for each in replies]
        words = [each and each[1].lower() for each in found]
        both = list(zip(words[::2], words[1::2], strict=True))
        if ("same", "same") in both:
            self._same_as[case, text] = self._distinct[case][both.index(("same", "same"))]
        elif set(words) <= {"different"}:
            self._distinct[case].append(text)
            self._same_as[case, text] = text
        else:
            self._same_as[case, text] = None

    def sort(self, said: Sequence[tuple[ListCase, str]], judge: ModelSender, progress: Progress) -> None:
        """In rounds, each with one new text of every request."""
        while waiting := {case: text for case, text in reversed(said) if (case, text) not in self._same_as}:
            asked = {case: self._requests(case, text) for case, text in waiting.items()}
            with judge.budget.enforced():
                replies = iter(judge.send([each for own in asked.values() for each in own], progress))
            for case, text in waiting.items():
                self._settle(case, text, [next(replies) for _ in asked[case]])


class JudgedSender(ModelSender):
    """The judge sees each batch of replies before the task reads them, since a task does no I/O."""

    def __init__(
        self,
        model: Model,
        options: RunOptions,
        before: Usage,
        by: ByJudge,
        task: ListTask,
        cases: Sequence[Case[ListCase]],
    ) -> None:
        super().__init__(model, options, before)
        self._judge = ModelSender(by.model, options.of_judge, by.before)
        self.budget.share_dollars(self._judge.budget)
        self._by, self._asked = by, defaultdict[Request, list[tuple[ListCase, Order]]](list)
        for case in cases:
            for order in task.orders(case):
                self._asked[case.input.request(order)].append((case.input, order))

    @property
    def judge_usage(self) -> Usage | None:
        """None where the model is its own judge, since one meter then counts both."""
        return None if self._judge.budget.meter is self.budget.meter else self._judge.usage

    @property
    def usage(self) -> Usage:
        """Of the model and its judge together."""
        return self.budget.usage + (self.judge_usage or Usage())

    def send(self, requests: Sequence[Request], progress: Progress) -> list[Reply]:
        replies, said = super().send(requests, progress), []
        for request, reply in zip(requests, replies, strict=True):
            for case, order in self._asked[replace(request, sample=0)]:
                if isinstance(answer := answer_in(reply, case, order), Answer) and needs_a_rule(case, answer):
                    said.append((case, answer.text))
        self._by.sort(said, self._judge, progress)
        return replies
