"""What a scan's policy says of tools and enums, and how a live request's lists find their cures."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from anyorder.core.canonical import content_hash
from anyorder.core.policy import Policy, naming
from anyorder.errors import DataError, brief, check_count, check_one_of
from anyorder.files.inputs import PathLike
from anyorder.models.spec import kind_of
from anyorder.orders import Order
from anyorder.requests.lists.finding import Fields
from anyorder.requests.live import LiveList, live_lists
from anyorder.requests.moving import balanced, pinned
from anyorder.requests.ordering import tool_name
from anyorder.requests.places import ANY, Place, opening_of, share_items

CURES = ("pin", "vote", "none")
_LIST = {"id": str, "where": str, "opening": str, "cure": str, "order": [str], "orders": int, "scale": bool}


def _hashed(opening: str) -> str:
    """A policy is passed around, and the prompt's words may be private."""
    return ANY if opening == ANY else content_hash(opening).hex()[:12]


def _with_other_tools(order: Sequence[str], place: Place) -> list[str]:
    """A scan moves only functions. Other tools are pinned where the fullest requests mostly have them."""
    lists = [case.call.tools for case in place.tally.sample.values() if order and place.kind == "tools"]
    fullest = max((len(each.names) + len(each.others) for each in lists), default=0)
    places = Counter(
        tuple((at, tool_name(tool)) for at, tool in each.native.get("other_tools", ()))
        for each in lists
        if len(each.names) + len(each.others) == fullest
    )
    whole = list(order)
    for at, name in max(places, key=lambda each: (places[each], each), default=()):
        whole.insert(at, name)
    return whole


@dataclass(frozen=True)
class Cure:
    """`order` is empty for a list whose items differ with each request. Those are sorted by name."""

    id: str
    where: str  # "tools", or an enum's field
    opening: str  # of the system prompt, as a hash
    cure: str
    order: Sequence[str]
    orders: int  # at most, in a vote
    scale: bool
    usual: Sequence[str] | None = None  # the application's own order, where `order` is another

    @classmethod
    def of(cls, place: Place, cure: str, order: Sequence[str], order_count: int) -> "Cure":
        usual = None if tuple(order) == place.usual else _with_other_tools(place.usual, place)
        order, count = _with_other_tools(order, place), order_count if cure == "vote" else 1
        return cls(
            place.id, place.key.where, _hashed(place.key.opening), cure, order, count, place.is_scale, usual
        )

    def start(self, listed: LiveList) -> Order:
        return pinned(listed.found.names, self.order, listed.canonical, is_scale=self.scale)

    def schedule(self, listed: LiveList) -> list[Order]:
        """The orders of a vote, as they were measured. The pinned one is first."""
        return balanced(self.start(listed), listed.movable, self.orders, is_scale=self.scale)

    def unmeasured(self) -> "Cure":
        """For another model. A vote or a better order was fitted to the measured one's answers."""
        order = self.usual or self.order
        return replace(self, cure="pin" if order and self.cure != "none" else "none", order=order)


def _served_name(model: str) -> str:
    """As a request has it."""
    return model if kind_of(model) in ("local", "function") else model.partition(":")[2]


class Cures:
    """`models` are those that the user names, beside the measured one."""

    def __init__(self, path: PathLike, models: Iterable[str] = ()) -> None:
        self.policy = Policy.load(path, "scan", {"lists": [_LIST | {"usual": ([str], None)}]})
        self.lists = [Cure(**each) for each in self.policy.rules["lists"]]
        with naming(self.policy.source):
            for each in self.lists:
                check_one_of("cure", each.cure, CURES)
                check_count("orders", each.orders, least=1)
                if not re.fullmatch(r"[\w.-]{1,40}", each.id, re.ASCII):  # it goes into a header
                    raise DataError(f"a list's id is {brief(each.id)}.", "use the id that the scan gave it.")
        self._named = set(map(_served_name, models))

    def measured(self, model: str) -> bool:
        return _served_name(model) == _served_name(self.policy.model.name)

    def hold_for(self, model: object) -> bool:
        """A function stands for whatever the user's address serves. So does a request that names no model."""
        if not model or (self.policy.model.is_function and not self._named):
            return True
        return _served_name(str(model)) in self._named or self.measured(str(model))

    def of(self, fields: Fields) -> list[tuple[LiveList, Cure]]:
        """The lists of a live request that the policy knows, with the largest order effect first.

        A list is known by its items, also after some were added or the prompt was reworded. Where two places
        share those, the prompt tells which it is.
        """
        opening, known = _hashed(opening_of(fields)), []
        for listed in live_lists(fields, {each.where for each in self.lists}):
            names = set(listed.found.names)
            here = [each for each in self.lists if each.where == listed.found.where]
            fitting = [each for each in here if share_items(each.order, names)]
            fitting += [each for each in here if not each.order and each.opening in (opening, ANY)]
            if fitting:
                best = max(fitting, key=lambda each: (each.opening == opening, len(names & set(each.order))))
                known.append((listed, best))
        return sorted(known, key=lambda each: self.lists.index(each[1]))
