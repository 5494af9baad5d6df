"""One list of one logged call, and that call with the list in another order. Nothing else in it changes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from anyorder import orders
from anyorder.choices.constraints import anchors
from anyorder.core.canonical import canonical_order, content_hash
from anyorder.core.schedules import balanced_orders
from anyorder.models.messages import text_of
from anyorder.models.request import Request
from anyorder.orders import Order
from anyorder.requests.cases import LoggedCall
from anyorder.requests.lists import cues, pieces
from anyorder.requests.lists.enums import KeyPath
from anyorder.requests.lists.finding import RESULT, TURNS, Found, lists_in, texts_of, value_at
from anyorder.requests.lists.inline import mentions
from anyorder.requests.lists.text import TextList, count_up, plain
from anyorder.requests.ordering import sorted_order
from anyorder.requests.voting import latest_query

_SPEAKS_OF_THE_REST = re.compile(
    r"\b(?:the (?:above|below|others|rest)|(?:any|every)thing else)\b", re.IGNORECASE
)
_BEFORE_A_LABEL = "option|choice|item|category|label|answer|reply|respond|choose|pick|select|output|use|with"
_SHOWS_THE_FORM = re.compile(r"\b(?:e\.g|for example|for instance|like|such as|format)\b.*", re.IGNORECASE)
_ASKS_FOR_A_LABEL = re.compile(
    rf"\b(?:(?:its|their|(?:{cues.DOCUMENT})(?:'s)?) (?:number|id|index)|rank"
    rf"|(?:which|best|most \w+|(?:numbers?|ids?|index) of (?:the|each)(?: \w+)?) (?:{cues.DOCUMENT}))",
    re.IGNORECASE,
)
_ASKS_FOR_A_RANKING = re.compile(
    r"\b(?:(?:re-?)?rank(?:ing)?|sort(?! of)|reorder|arrange|order (?:of relevance|them)"
    r"|(?:best|most \w+) (?:first|to))\b",
    re.IGNORECASE,
)
_SPEAKS_OF_CITING = re.compile(r"(?im)^.*\b(?:cit(?:e|ing|ation)|refer|attribut).*")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_NUMERALS = ("one", "two", "three", "four", "five")
_BY_ORDINAL = re.compile(rf"\bthe (?:{'|'.join(_ORDINALS)}|last) (?:{cues.DOCUMENT})\b", re.IGNORECASE)
_BY_NUMBER = re.compile(rf"\b(?:{cues.DOCUMENT}) #?\d\b", re.IGNORECASE)
_SHORT_ANSWER = 4  # words


def example_answer(text: str) -> str:
    """What its last line ends with, as in "Label: glad" or "... -> glad"."""
    last = re.sub(r"</?\w+>", "\n", text).strip().rpartition("\n")[2]
    return re.split(r": |[-=]>|\u2192", last)[-1].strip(" \t\r\"'*.`{}")


def fields_of(call: LoggedCall) -> dict[str, Any]:
    return {"messages": call.messages, "tools": call.tools.tools, "response_format": call.response_format}


def tools_of(call: LoggedCall) -> Found:
    return Found("tools", "tools", tuple(call.tools.names), ("tools",))


def lists_of(call: LoggedCall) -> list[Found]:
    tools = [tools_of(call)] if len(call.tools.names) > 1 else []
    return tools + lists_in(fields_of(call))


def bare_query(call: LoggedCall, lists: Sequence[Found]) -> str:
    """What the user said last, without the documents and examples in it."""
    query = latest_query(call.messages)
    for found in (each for each in lists if each.kind in ("documents", "examples")):
        for path, written in found.written:
            query = query.replace(value_at(fields_of(call), path)[written.start : written.end], "")
    return query


def pinned(names: Sequence[str], pin: Sequence[str], canonical: Order, *, is_scale: bool) -> Order:
    """The items of `pin` in its order, and then any others as in `canonical`. A scale can only turn round."""
    ranks = {name: rank for rank, name in enumerate(pin)}
    order = sorted(canonical, key=lambda old: ranks.get(names[old], len(ranks)))
    return tuple(sorted(order, reverse=order[0] > order[1]) if is_scale else order)


def from_start(start: Order, movable: Collection[int], shift: Order) -> Order:
    """`shift` is an order of the items that can move. The others keep their places in `start`."""
    moved = iter(orders.apply(shift, [old for old in start if old in movable]))
    return tuple(next(moved) if old in movable else old for old in start)


def balanced(start: Order, movable: Collection[int], count: int, *, is_scale: bool) -> list[Order]:
    """The orders of a vote, for a scan and the proxy alike. A scale has only its two directions."""
    shifts = balanced_orders(len(movable), 2 if is_scale else count)
    return [from_start(start, movable, shift) for shift in shifts]


def _with_value(holder: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    if isinstance(run := path[0], range):
        moved = pieces.from_lines(value, holder[run.start : run.stop])
        return [*holder[: run.start], *moved, *holder[run.stop :]]
    copy = list(holder) if isinstance(path[0], int) else dict(holder)
    copy[path[0]] = _with_value(holder[path[0]], path[1:], value)  # type: ignore[index]
    return copy


def _descriptions(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, inner in children:
        if key == "description" and isinstance(inner, str):
            yield (*path, key), inner
        else:
            yield from _descriptions(inner, (*path, key))


@dataclass(frozen=True, eq=False)
class ListCase:
    """`lists` are all those of the request. `pin` is the order that a remedy would start from, by name."""

    call: LoggedCall
    found: Found
    lists: Sequence[Found] = ()
    list_id: str = ""
    pin: Sequence[str] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.found.names

    @property
    def is_open(self) -> bool:
        """Whether a reply need not pick from it."""
        return self.found.kind in ("documents", "examples", "other")

    @property
    def turns(self) -> list[str]:
        """Of a list of earlier turns, where an item is a question and its reply."""
        return [text_of(each["content"]) for each in self.call.messages[-1 - 2 * len(self.names) : -1]]

    @cached_property
    def texts(self) -> list[str]:
        """Each item in full, without its label."""
        if self.found.kind == "tools":
            return list(map(self.call.tools.description, self.names))
        if self.found.where == TURNS:
            return ["\n".join(pair) for pair in zip(self.turns[::2], self.turns[1::2], strict=True)]
        if not self.found.text_list:
            return list(self.names)
        text = value_at(fields_of(self.call), self.found.written[0][0])
        return [item.written(text, "") for item in self.found.text_list.items]

    @cached_property
    def _anchors(self) -> anchors.Anchors:
        """A menu's "none of the above" stays, and so does a last item whose end is not known."""
        if not (written := self.found.text_list):
            return anchors.Anchors(orders.identity(len(self.names)))
        is_menu = self.found.may_be_menu
        stays = [(is_menu and bool(_SPEAKS_OF_THE_REST.search(text))) or None for text in self.texts]
        stays[-1] = stays[-1] or not written.has_clear_end or None
        return anchors.find(self.names, stays, written.lead, detect=is_menu)

    @cached_property
    def movable(self) -> set[int]:
        return set(self._anchors.movable)

    @property
    def can_move(self) -> bool:
        """Not if the model is given no choice among the tools, or cannot call the one that holds the enum."""
        choice = self.call.tool_choice
        if self.found.kind == "tools":
            return len(self.names) > 1 and choice in (None, "required")
        if self.found.path[:1] == ("tools",) and choice not in (None, "required"):
            return isinstance(choice, dict) and self.found.where.startswith(f"{choice['function']['name']}.")
        return len(self.movable) > 1 and not self._is_spoken_of_by_place()

    def _is_spoken_of_by_place(self) -> bool:
        """As in "What does the second document say?", which another order makes another question."""
        if self.found.kind != "documents":
            return False
        prose = _SPEAKS_OF_CITING.sub("", _SHOWS_THE_FORM.sub("", self._prose))
        has_labels = all(self.found.written[0][1].labels)
        return bool(_BY_ORDINAL.search(prose) or (not has_labels and _BY_NUMBER.search(prose)))

    def pinned(self, pin: Sequence[str]) -> Order:
        if self.found.kind == "tools":
            canonical = sorted_order(self.call.tools.tools)
        elif self.found.text_list:
            canonical = canonical_order(list(map(content_hash, self.texts)))
        else:
            canonical = canonical_order(self.texts)
        order = pinned(self.names, pin, canonical, is_scale=self.found.is_scale)
        return self._anchors.spread([old for old in order if old in self.movable], len(self.names))

    @cached_property
    def start(self) -> Order:
        return self.pinned(self.pin)

    @cached_property
    def digest(self) -> bytes:
        """The same for two requests that differ only in the order of this list."""
        return content_hash(self.request(self.pinned(())).key)

    def balanced(self, count: int) -> list[Order]:
        return balanced(self.start, self.movable, count, is_scale=self.found.is_scale)

    @cached_property
    def written(self) -> list[tuple[KeyPath, TextList]]:
        """An enum's values may also stand in a row in the prompt, or in a description."""
        written, fields = list(self.found.written), fields_of(self.call)
        if not self.found.is_enum:
            return written
        owner = self.found.path[: 2 if self.found.path[0] == "tools" else 1]
        texts = [(path, text) for part, path, text in texts_of(self.call.messages) if part != RESULT]
        for path, text in [*texts, *_descriptions(value_at(fields, owner), owner)]:
            holders = (each for each in self.lists if each.kind in ("documents", "examples"))
            known = [each for found in (self.found, *holders) for at, each in found.written if at == path]
            rows = () if path[: len(self.found.path)] == self.found.path else mentions(text, self.names)
            written += [(path, row) for row in rows if not any(map(row.overlaps, known))]
        return written

    @cached_property
    def _prose(self) -> str:
        """What the prompt says outside this list, the documents and any solved questions."""
        texts = {path: text for _, path, text in texts_of(self.call.messages)}
        for found in (self.found, *self.lists):
            for path, each in found.written:
                # An example with options of its own has labels of its own.
                has_own = found.kind == "examples" and re.search(
                    r"(?m)^\W*[AB][.)] ", texts[path][each.start : each.end]
                )
                if found is self.found or found.kind == "documents" or has_own:
                    texts[path] = texts[path][: each.start].ljust(each.end) + texts[path][each.end :]
        return "\n".join(texts.values())

    @cached_property
    def asks_for_a_label(self) -> bool:
        """Whether a bare number in a reply stands for a document."""
        return bool(_ASKS_FOR_A_LABEL.search(self._prose))

    @cached_property
    def places(self) -> set[str]:
        """What a reply may call an item in one order, and another item in the next."""
        written, count = self.found.text_list, len(self.names)
        if not written or self.found.kind not in ("documents", "other"):
            return set()
        labels = written.labels if self.relabels(written) else ()
        numbers = () if all(written.labels) else map(str, range(count + 1))
        return {*labels, *numbers, *_ORDINALS[:count], *_NUMERALS[:count], "last"}

    @cached_property
    def asks_for_a_ranking(self) -> bool:
        """If not, the items that a reply lists are a set."""
        return bool(_ASKS_FOR_A_RANKING.search(self._prose))

    @cached_property
    def answers(self) -> set[str]:
        """Of solved examples, where they are labels that a reply may repeat."""
        answers = map(example_answer, self.texts if self.found.kind == "examples" else ())
        return {plain(each) for each in answers if 0 < len(each.split()) <= _SHORT_ANSWER}

    def relabels(self, written: TextList) -> bool:
        """Labels name places, and are rewritten. They go with their items where they are a scale's scores,
        or where the rest of the conversation speaks of the items by them.
        """
        if not count_up(written.labels) or (self.found.is_scale and written.labels[0].isdigit()):
            return False
        return not self._is_spoken_of_by_label(written)

    def _is_spoken_of_by_label(self, written: TextList) -> bool:
        label = f"(?:{'|'.join(written.labels)})"
        at = next(path[1] for path, each in self.written if each is written)
        later = self.call.messages[at.start if isinstance(at, range) else int(at) :]
        replies = (text_of(each.get("content")) for each in later if each["role"] == "assistant")
        if any(re.search(rf"^\W*{label}\W*$|\[{label}\]|: \W?{label}\W*$", text) for text in replies):
            return True
        prose = _SHOWS_THE_FORM.sub("", self._prose)
        if not self.found.may_be_menu:
            # As in "What does document 2 say?". A prompt that names them all asks which, in any order.
            document = rf"(?i:\b(?:{cues.DOCUMENT})s?) [#\[]?({label})\b"
            named = set(re.findall(document, _SPEAKS_OF_CITING.sub("", prose)))
            return 0 < len(named) < len(written.labels)
        # Not "choose 1 option", nor "answer A, B or C".
        goes_on = rf"[\w-]| (?!if|when|for|unless|only)\w|[\"')]?[,/] ?\W?{label}\b"
        one = rf"(?:(?i:\b(?:{_BEFORE_A_LABEL})\b):?|[-=]>) [\"'(]?{label}(?!{goes_on})"
        return bool(re.search(rf"{one}|(?m:^[\w *]+:\** {label}\W*$)", prose))

    def labels(self, order: Order) -> tuple[str, ...]:
        """Each item's, in the order given, once the list stands in `order`. Empty where it has none."""
        written = self.found.text_list
        if not (written and all(written.labels) and len(set(written.labels)) > 1):
            return ()
        return (
            orders.apply(orders.invert(order), written.labels) if self.relabels(written) else written.labels
        )

    def _order_of(self, written: TextList, order: Order) -> Order:
        """Where the prompt repeats a list, it may do so in an order of its own, or leave a value out."""
        if written is self.found.text_list:
            return order
        places = {plain(self.names[old]): new for new, old in enumerate(order)}
        return canonical_order([places[key] for key in written.keys_among(places)])

    def _rewritten(self, text: str, written: TextList, order: Order) -> str:
        relabel = self.relabels(written)
        names = self._anchors.rewritten(order) if relabel and written is self.found.text_list else {}
        return written.reordered(text, self._order_of(written, order), relabel=relabel, names=names)

    def _changes(self, order: Order) -> Mapping[str, Any]:
        fields, path = fields_of(self.call), self.found.path
        changed = dict(fields)
        if self.found.where == TURNS:
            *earlier, question = self.call.messages
            first = len(earlier) - 2 * len(order)
            pairs = [earlier[first + 2 * old + k] for old in order for k in (0, 1)]
            changed["messages"] = [*earlier[:first], *pairs, question]
        elif path:
            changed = _with_value(changed, path, list(orders.apply(order, value_at(fields, path))))
        for at, written in sorted(self.written, key=lambda each: -each[1].start):
            changed = _with_value(changed, at, self._rewritten(value_at(changed, at), written, order))
        return {key: value for key, value in changed.items() if value is not fields[key]}

    def request(self, order: Order, sample: int = 0) -> Request:
        is_given = order == orders.identity(len(order))
        return self.call.replay(sample, **({} if is_given else self._changes(order)))

    def pasted(self, order: Order) -> str:
        """A list in the prompt, as it reads in that order."""
        if self.found.where == TURNS:
            return "\n\n".join(orders.apply(order, self.texts))
        path, written = self.written[0]
        text = value_at(fields_of(self.call), path)
        after = self._rewritten(text, written, order)
        return after[written.start : len(after) - len(text) + written.end]

    @cached_property
    def others(self) -> "list[ListCase]":
        return [replace(self, found=each, pin=()) for each in self.lists if each is not self.found]
