"""What the proxy will do with one request. A rule decides it: the sort by name, or a policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from anyorder.orders import Order
from anyorder.requests.lists.finding import Fields
from anyorder.server.bodies import Rejected
from anyorder.server.proxy.headers import RawHeaders
from anyorder.server.proxy.members import parsed
from anyorder.server.proxy.replies import Ballot
from anyorder.server.proxy.rewriting import Moves
from anyorder.server.proxy.tool_lists import tool_lists

MAX_TOOLS = 20_000  # in all of a request's lists


@dataclass(frozen=True)
class Poll:
    """A vote over the orders of one list. The schedule starts with the order that is sent with no vote."""

    schedule: Mapping[Order, Moves]
    ballot: Ballot
    salt: str  # for a tie
    notes: RawHeaders = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """It keeps none of the parsed values, which take many times the body's size."""

    order: str = "untouched"  # what `moves` amount to, for the header
    moves: Moves = field(default_factory=dict)
    vote: Poll | str | None = None  # or the reason to hold none
    notes: RawHeaders = field(default_factory=list)


Rule = Callable[[Fields, Mapping[str, str]], Plan]  # from a request's fields and headers


def plan_for(body: bytes, headers: Mapping[str, str], rule: Rule) -> Plan:
    """A malformed body is left untouched: the provider will say what is wrong with it."""
    try:
        fields = parsed(body)
        if not isinstance(fields, dict):
            return Plan()
        if (count := sum(len(each.items) for each in tool_lists(fields))) > MAX_TOOLS:
            raise Rejected(413, f"The request lists {count:,} tools, and the limit is {MAX_TOOLS:,}.")
        return rule(fields, headers)
    except (ValueError, RecursionError):
        return Plan()
