"""A decision model as a reader: a System One server, or OpenAI's Decisions route."""

from collections import Counter
from collections.abc import Sequence

from anyorder.choices.decisions import Decision
from anyorder.choices.readers.base import FailedRead, OnRead, PricedRead, ReaderOfModel
from anyorder.models.reply import Reply
from anyorder.models.request import Question, Request

_ROUNDED_AWAY = 0.005


def _question(listing: Decision) -> Question:
    # Ids are not shown: a file's own labels, such as A and B, would give the input's order away.
    seen: Counter[str] = Counter()
    names: dict[str, None] = {}
    for option in listing.criterion.options:
        while (name := option.description + " " * seen[option.description]) in names:
            seen[option.description] += 1
        names[name] = None
    question = listing.criterion.question
    instructions = {"instructions": question} if listing.state and question else {}
    return Question(listing.state or question, {"type": "choice", **instructions, "criteria": names})


def _to_read(reply: Reply, n: int) -> PricedRead:
    """A zero from rounding to two decimals would veto its option in a geometric mean."""
    if reply.failure:
        return FailedRead.of_reply(reply, n)
    values = reply.probabilities
    rounded = all(round(value, 2) == value for value in values)
    missing = tuple(position for position, value in enumerate(values) if rounded and not value)
    # Together the zeros hold no more than rounding can have added to the others.
    room = max(_ROUNDED_AWAY, 1 - sum(value - _ROUNDED_AWAY for value in values if value))
    bounded = [min(_ROUNDED_AWAY, room / len(missing)) if k in missing else v for k, v in enumerate(values)]
    return PricedRead(
        tuple(value / sum(bounded) for value in bounded), missing=missing, tokens=reply.input_tokens
    )


class SystemOneReader(ReaderOfModel):
    def read(self, listings: Sequence[Decision], on_read: OnRead) -> None:
        def on_reply(index: int, reply: Reply) -> None:
            on_read(index, self.priced(_to_read(reply, len(listings[index].criterion.options)), reply))

        self.model.send(
            [Request((), sample=self.sample, question=_question(each)) for each in listings], on_reply
        )
