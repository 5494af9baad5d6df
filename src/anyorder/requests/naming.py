"""Which items of a list some words name, by their names, their labels or citations."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from anyorder import orders
from anyorder.choices.readers.replies import ReplyParser
from anyorder.equivariance.citations import POINTING, Citations
from anyorder.orders import Order
from anyorder.requests.lists import cues
from anyorder.requests.lists.finding import value_at
from anyorder.requests.lists.text import plain, said_in
from anyorder.requests.moving import ListCase, fields_of

_SHORT_REPLY = 12  # words. In a longer one, an item's name may come up in passing.
_DENIAL = re.compile(r"\b(?:not|no|neither|nor)\b|n't\b", re.IGNORECASE)
_BETWEEN = re.compile(r"[,;\n>]| and ")
_LOOKS_LIKE_AN_ID = re.compile(r"\S*(?:[^\W\d][_-]?\d|\w[_.]\w\w)\S*")
_MARKED = re.compile(r"<(\w+)>([^<>]{1,200})</\1>|(\*\*)([^*\n]{1,200})\*\*")
# The words of a field's name.
_POINTS = re.compile(
    f"(?:{cues.DOCUMENT}|{cues.OPTION}|{POINTING}|item|cite|ref|select(?:ed|ion)|relevant|used|pick|chosen"
    "|ranked|supporting|most|id|number)s?"
)
_MEASURES = re.compile(
    "(?:count|total|score|rating|grade|confidence|level|urgency|priority|severity|page|year|length)s?"
)
_OF_ITS_OWN = re.compile(
    "n_|num_|number_of_|(?:order|ticket|user|customer|request|question|query)_(?:id|number)"
)


def is_no_label(field: str) -> bool:
    """Whether a number in it means something of its own, as in `source_count` and `ticket_id`."""
    return bool(_OF_ITS_OWN.match(field)) or any(map(_MEASURES.fullmatch, field.split("_")))


class Naming:
    """For one list as it was shown. Every result holds indexes of the order given."""

    def __init__(self, case: ListCase, order: Order, *, takes_numbers: bool = True) -> None:
        """Without `takes_numbers`, a bare number is an answer of its own, and no label."""
        self.case, self._order, self.labels = case, order, case.labels(order)
        bare = self.labels if takes_numbers or not "".join(self.labels).isdigit() else ()
        self._parser = ReplyParser(bare or [f"\0{k}" for k in order], list(map(plain, case.names)))

    def name(self, index: int) -> str:
        """Passages of one source share a name, so their place as given tells them apart."""
        name = self.case.names[index]
        return name if self.case.names.count(name) == 1 else f"{name} ({index + 1})"

    def is_pointed_at_by(self, field: str) -> bool:
        """Whether a number in that field is a label. A field `team` goes with a list under "Teams:"."""
        words, written = field.split("_"), self.case.found.text_list
        own = {"", "order"}
        if written and self.case.found.may_be_menu:
            nouns = re.findall(r"\w{3,}", written.lead.lower())[-3:]
            own |= {"answer", *(noun.rstrip("s") for noun in nouns)}
        return (field.rstrip("s") in own or any(map(_POINTS.fullmatch, words))) and not is_no_label(field)

    def exactly(self, value: str) -> int | None:
        """One field of a reply, or one line."""
        named = self._parser.whole_line(value)
        return self._parser.exactly(plain(value)) if named is None else named

    def listed(self, text: str) -> list[int]:
        """The text is nothing but one or more items."""
        if (one := self.exactly(text)) is not None:
            return [one]
        named = [self.exactly(piece) for piece in _BETWEEN.split(text) if re.search(r"\w", piece)]
        return [] if None in named else [each for each in named if each is not None]

    def chosen(self, text: str) -> list[int]:
        """From a menu. A reply that is in doubt names none."""
        if named := self.listed(text):
            return named
        if (stated := self._parser.by_rule(text)) is not None:
            return [stated]
        fields = [line.partition(":")[2] for line in text.splitlines() if ":" in line]
        fields += [marked[2] or marked[4] for marked in _MARKED.finditer(text)]
        said = {each for each in map(self.exactly, fields) if each is not None}
        if not said and len(text.split()) <= _SHORT_REPLY and not _DENIAL.search(text):
            said = {k for k, name in enumerate(self.case.names) if said_in(name, text)}
        return list(said) if len(said) == 1 else []

    @cached_property
    def _citations(self) -> Citations:
        return Citations([self.case.texts], len(self._order))

    def _headed(self, text: str) -> list[re.Match[str]]:
        """Citations that repeat the word of the list's own headings, as "Result 2" does."""
        written = self.case.found.text_list
        if not (written and self.labels and (first := written.items[0]).label_at):
            return []
        heading = value_at(fields_of(self.case.call), self.case.found.written[0][0])
        if not (word := re.search(r"([^\W\d_]+)[\W_]{0,3}$", heading[first.start : first.label_at[0]])):
            return []
        labels = "|".join(map(re.escape, self.labels))
        found = re.finditer(rf"\b(?i:{word[1]}|doc)[ _#:=\"']{{0,3}}({labels})(?!\w|[.,]\d)", text)
        return [each for each in found if not self._citations.cited(each[0])]

    def cited(self, text: str) -> list[int]:
        """By label or by id. With no labels, "[2]" and "the second passage" go by position."""
        by_label = dict(zip(self.labels, range(len(self.labels)), strict=True))
        by_label = by_label or {str(new + 1): old for new, old in enumerate(self._order)}
        labels = [*self._citations.cited(text), *(each[1] for each in self._headed(text))]
        cited = [by_label[each] for each in labels if each in by_label]
        ids = [(k, name) for k, name in enumerate(self.case.names) if _LOOKS_LIKE_AN_ID.fullmatch(name)]
        own = ((k, label) for k, label in enumerate(self.labels) if len(label) > 1 and not label.isdigit())
        ids += [(k, label.split(": ")[-1]) for k, label in own]
        by_id = sorted((said.start(), k) for k, name in ids if (said := said_in(name, text)))
        return list(dict.fromkeys([*cited, *(k for _, k in by_id)])) or self.listed(text)

    def as_given(self, text: str) -> str:
        """With the labels that its items have in the order given."""
        given = self.case.labels(orders.identity(len(self._order)))
        if given and given == self.labels:
            return text
        style = f"from {given[0].upper()}" if given else "from 1"
        pieces, at, order = [], 0, np.array(self._order)
        for each in self._headed(text):
            before = self._citations.renumbered(text[at : each.start(1)], style, order)
            pieces += [before, given[self.labels.index(each[1])]]
            at = each.end()
        return "".join([*pieces, self._citations.renumbered(text[at:], style, order)])

    def by_position(self, values: Sequence[str]) -> list[str]:
        """From one value for each item as shown."""
        return list(orders.apply(orders.invert(self._order), values))
