"""What the judge's three tasks share: how a call is made, and when one fails."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from anyorder.choices.readers.replies import pattern_matches
from anyorder.core.cases import Case, Failure, Input, Observation
from anyorder.core.task import Task
from anyorder.errors import brief, option
from anyorder.judges.json_replies import with_json_stated
from anyorder.judges.prompts import JudgePrompt
from anyorder.models.blind_reads import label_mass, too_little_mass, unseen_input
from anyorder.models.model import Model
from anyorder.models.reply import Reply, explain
from anyorder.models.request import Request
from anyorder.models.settings import object_of, schema_format
from anyorder.orders import Order

AT_ONCE = 10_000  # as a task's `first`: the whole schedule
_MARKER_TOKENS = 8  # at most


@dataclass(frozen=True)
class Said:
    """What is kept of a reply."""

    text: str = ""
    thinking: str = ""
    detail: str = ""

    @classmethod
    def of(cls, reply: Reply) -> "Said":
        """A reply may hold half of an emoji, which could not be saved."""
        text, thinking = (each.encode(errors="replace").decode() for each in (reply.text, reply.thinking))
        return cls(text, thinking, reply.detail)


@dataclass
class JudgingTask(Task[Input]):
    """Where it `is_scored`, the probabilities of some markers are read, and no reply is written.

    Only the `model`'s tokenizer is used here.
    """

    prompt: JudgePrompt
    pattern: re.Pattern[str] | None
    rule: str
    model: Model | None
    is_scored: bool
    repeats: int = 1
    has_schema: bool = False

    example: ClassVar[str]  # of a reply's ending

    def __post_init__(self) -> None:
        self.is_deterministic = self.is_scored
        self.repeats = self.votes = 1 if self.is_scored else int(self.repeats)

    @abstractmethod
    def parse(self, case: Case[Input], order: Order, text: str) -> Mapping[str, Any] | None:
        """The outputs of a written reply, if it can be read."""

    @abstractmethod
    def weigh(self, case: Case[Input], order: Order, logprobs: Sequence[float]) -> Mapping[str, Any]:
        """The outputs, from the log-probabilities of the markers."""

    def call(
        self,
        values: Mapping[str, str],
        answers: Sequence[str],
        markers: Sequence[str],
        conclusion: Mapping[str, Any],
        sample: int,
    ) -> Request | Failure:
        """`values` fill the prompt, and `conclusion` ends the schema.

        What a local model cannot read fails alone. Sent to it, that would end its whole batch.
        """
        system, user = self.prompt.render(values)
        request = Request.of(user, system, sample=sample)
        if self.is_scored:
            request = replace(request, prefill="[[", labels=markers)
        elif self.has_schema:
            # The reasoning comes first, so that the conclusion can follow from it.
            schema = object_of({"reasoning": {"type": "string"}, **conclusion})
            wanted = schema_format(schema, "judgment", strict=True)
            request = replace(request, response_format=wanted, format_in_key=False)
        if self.model is None:
            return request
        others = [text for text in values.values() if text not in answers]
        if unseen := unseen_input(self.model, others, answers):
            return Failure.of("unseen_text", unseen)
        window = self.model.limits.window
        if self.is_scored and self.model.count_tokens([request])[0] + _MARKER_TOKENS > window:
            error = explain("too_long", f"the model reads at most {window:,.0f} tokens")
            return Failure.of("too_long", error)
        return request

    def read(self, case: Case[Input], order: Order, repeat: int, reply: Reply | Failure) -> Observation:
        """Its `detail` is what was `Said`."""
        if isinstance(reply, Failure):
            return Observation(order, repeat, failure=reply, detail=Said(detail=reply.cause))
        said, outputs, failure = Said.of(reply), None, None
        if reply.failure:
            failure = Failure.of(reply.failure, reply.error())
        elif self.is_scored and (scant := too_little_mass(label_mass(reply))):
            said, failure = Said(detail=scant.cause), Failure.of("low_label_mass", scant)
        elif self.is_scored:
            outputs = self.weigh(case, order, reply.logprobs)
        elif (outputs := self.parse(case, order, said.text)) is None:
            failure = self._unparsed(said.text)
        tokens = reply.input_tokens + reply.output_tokens
        return Observation(order, repeat, outputs or {}, failure, tokens, said)

    def stated(self, text: str, keys: Sequence[str]) -> str:
        """The reply, with the last match of the pattern, or its JSON's conclusion, in double brackets."""
        if self.pattern is None:
            return with_json_stated(text, keys)
        return "".join(f"[[{match}]]" for match in pattern_matches(text, self.pattern)[-1:])

    def _unparsed(self, reply: str) -> Failure:
        ending = " ".join(reply.split()[-15:])[-150:]
        return Failure(
            "unparsed",
            f"the reply holds no verdict that anyorder can read. It ends with {brief(ending, 200)}.",
            f"if that is a verdict, set {option('answer_pattern')} to a regular expression whose group holds "
            f"it. If not, try a prompt or a model that ends its replies with {self.example}.",
        )


def in_both_ways(calls: Sequence[Observation]) -> list[Observation]:
    """Calls come in twos, an order and its reverse. Where one fails, the other would bring the lean back."""
    twos = (calls[start : start + 2] for start in range(0, len(calls), 2))
    return [call for two in twos if not any(each.failure for each in two) for call in two]
