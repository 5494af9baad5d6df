"""What can be compared in a reply, mapped back to the order given: calls, closed fields and named items."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from anyorder import orders
from anyorder.files.fields import snake_case
from anyorder.orders import Order
from anyorder.requests.expected import Call
from anyorder.requests.lists.enums import value_name
from anyorder.requests.lists.finding import Found
from anyorder.requests.lists.text import plain, said_in
from anyorder.requests.moving import ListCase, example_answer
from anyorder.requests.naming import Naming, is_no_label
from anyorder.requests.schemas import valid_name
from anyorder.requests.voting import called

_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)
_ONE_WORD = re.compile(r"\W*?([^\W\d]{1,30}(?:-[^\W\d]+)?|-?\d+(?:\.\d+)?)\W*")
_SHORT_FIELD = re.compile(r"\w+: \S+(?: \S+){0,2}\s*")  # as in "Label: late parcel"
_LAST_OBJECT = re.compile(r"(?:^|(?<=: ))\{\s*\".*", re.DOTALL | re.MULTILINE)
_RANKED = re.compile(r"(?<![a-z])(?:(?:re)?rank\w*|order$|ordered|ordering|sorted|top|best)(?![a-z])")
_ONE_OVER_ANOTHER = re.compile(r"\b(?:\d+|[A-Z])\]? ?> ?(?:\[|\w+ )?(?:\d+|[A-Z])\b")
_OF_EACH_DOCUMENT = re.compile("score|relevan|grade|rating|verdict|judg|label|support|useful|true|false")
_NUMBERED_BY_THE_REPLY = re.compile("quot|claim|step|fact|footnote")
_OWN_NOTES = re.compile(
    r"""(?:^\W*?|"|\\n)(?:\[\^?\d+\]:? +[*_]*[A-Z\d]|\d+[.)] +\\?["\u201c])|\[\d+\]:? \\?["\u201c]\w"""
    r"|(?i:quote[ _#]?\d|(?:quotes|sources|references|notes)\W*\n\W*1[\].)]:? +\w)",
    re.MULTILINE,
)
_NOTE_MARK = re.compile(r'(?<!":)(?<!": )\[(?:\^|(?i:quote) ?)?\d[\d, -]*\]')


@dataclass(frozen=True)
class Answer:
    """`choice` is what the reply decides, and `details` its fractions and its calls' other arguments.

    `named` are the items that it names of the list that moved, and `by_list` those of each list.
    """

    choice: tuple[str, ...]
    details: tuple[str, ...]
    named: tuple[int, ...]
    by_list: Mapping[str, frozenset[int]]
    text: str  # with its citations as they would be in the order given
    has_free_text: bool  # beside what was compared
    calls: tuple[Call, ...]
    ballot: tuple[str, ...] | None  # what the proxy votes on beside the tools called, if it can vote


def as_json(text: str) -> Any:
    """None unless the reply is an object or an array, bare, in a fence, or after some words."""
    fenced, last = _FENCED.search(text), _LAST_OBJECT.search(text)
    for each in filter(None, (text, fenced and fenced[1], last and last[0])):
        with suppress(ValueError, RecursionError):
            value = json.loads(each)
            return value if isinstance(value, dict | list) else None
    return None


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else ((field, each) for each in value):
            yield from leaves(inner, key)
    else:
        yield field, value


def whole_numbers(value: Any) -> Any:
    """3.0 is 3."""
    if isinstance(value, dict):
        return {key: whole_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def values_of(enum: Found, text: str, calls: Sequence[Call]) -> list[str]:
    """Those that a reply gives an enum. One under `$defs` may stand in any field."""
    owner, _, field = enum.where.rpartition(".")
    is_defined_apart = {"$defs", "definitions"} & set(enum.path)
    holders = [call.arguments for call in calls if f"{owner}.".startswith(f"{valid_name(call.name)}.")]
    held = leaves([as_json(text)] if enum.path[0] not in ("tools", "functions") else holders)
    said = (value_name(value) for name, value in held if name == field or is_defined_apart)
    return [name for name in dict.fromkeys(said) if name in enum.names]


class _Reading:
    """One reply, against its request's lists. With `any_number`, any field may hold a menu's number."""

    def __init__(self, case: ListCase, order: Order, *, any_number: bool) -> None:
        self._case, self._any_number = case, any_number
        self.named: dict[ListCase, list[int]] = defaultdict(list)
        self.has_free_text = False
        shown = [(case, order), *((each, orders.identity(len(each.names))) for each in case.others)]
        self._enums = [each for each, _ in shown if each.found.is_enum]
        self._menus = [Naming(each, at) for each, at in shown if each.found.kind == "menu"]
        is_asked = not any("1" in menu.labels for menu in self._menus) and case.asks_for_a_label
        # One request cannot always tell a menu from an `other`.
        self._menus += [
            Naming(each, at, takes_numbers=False)
            for each, at in shown
            if each.found.kind == "other"
            and each.found.text_list
            and (each is case or each.found.may_be_menu)
        ]
        self._documents = [
            Naming(each, at, takes_numbers=is_asked) for each, at in shown if each.found.kind == "documents"
        ]

    def _noted(self, naming: Naming, indexes: Sequence[int]) -> list[str]:
        self.named[naming.case] += indexes
        return list(map(naming.name, indexes))

    def _in_words(self, text: str) -> list[str]:
        # A model that is not held to its schema may give an enum's value in words.
        of_the_reply = (each for each in self._enums if each.found.path[0] != "tools")
        menus = self._menus + [Naming(each, orders.identity(len(each.names))) for each in of_the_reply]
        parts: list[str] = []
        for naming in [*menus, *self._documents]:
            indexes = naming.chosen(text) if naming in menus else naming.cited(text)
            is_ordered = len(indexes) == len(naming.case.names) or ">" in text
            is_ranking = _ONE_OVER_ANOTHER.search(text) or (
                indexes == naming.listed(text) and (is_ordered or self._case.asks_for_a_ranking)
            )
            names = self._noted(naming, indexes)
            parts += [" > ".join(names)] if names and is_ranking else names
            self.has_free_text |= bool(names) and naming not in menus and not naming.listed(text)
        solved = {answer for each in (self._case, *self._case.others) for answer in each.answers}
        first_line = text.strip().partition("\n")[0]
        label = plain(example_answer(first_line))
        if not parts and (label in solved or (solved and _SHORT_FIELD.fullmatch(first_line))):
            return [label]
        word = _ONE_WORD.fullmatch(text)
        return parts or ([plain(word[1])] if word and plain(word[1]) not in self._case.places else [])

    def _item(self, field: str, value: str) -> str | None:
        """The name of the item that a field holds. A number is a label only where it is meant as one."""
        for naming in [*self._menus, *self._documents]:
            if not value.isdigit():
                index = naming.exactly(value)
            elif naming.is_pointed_at_by(field) or (
                self._any_number and naming.case is self._case and not is_no_label(field)
            ):
                index = naming.labels.index(value) if value in naming.labels else None
            else:
                continue
            if index is not None:
                return self._noted(naming, [index])[0]
        return None

    def _leaf(self, field: str, value: Any, *, has_schema: bool) -> str | None:
        """None for free text."""
        text = value_name(whole_numbers(value))
        if item := self._item(field, text):
            return item
        if plain(text) in self._case.places and not (is_no_label(field) or _OF_EACH_DOCUMENT.search(field)):
            self.has_free_text = True  # it may be a document's place, or an answer of its own
            return None
        if not isinstance(value, str) or any(value in each.names for each in self._enums):
            return text
        cited = [name for each in self._documents for name in self._noted(each, each.cited(value))]
        is_closed = len(value.split()) == 1 and not has_schema
        self.has_free_text |= bool(value.strip()) and not is_closed
        return ", ".join(sorted(cited)) or (value if is_closed else None)

    def _are_labels(self, field: str, values: list[Any]) -> bool:
        """Whatever the field is called, unless it holds scores."""
        said = set(map(str, values))
        are_distinct = len(said) == len(values) and any(said <= set(each.labels) for each in self._documents)
        return are_distinct and not (is_no_label(field) or _OF_EACH_DOCUMENT.search(field))

    def _value(self, field: str, value: Any, *, has_schema: bool) -> str | None:
        if isinstance(value, dict):
            if _NUMBERED_BY_THE_REPLY.search(field):
                value = {key: own for key, own in value.items() if key not in ("id", "index", "number")}
            return "{" + ", ".join(own) + "}" if (own := self._fields(value, has_schema=has_schema)) else None
        if not isinstance(value, list):
            return self._leaf(field, value, has_schema=has_schema)
        before = sum(map(len, self.named.values()))
        inner_field = "ids" if self._are_labels(field, value) else field
        parts = [each for inner in value if (each := self._value(inner_field, inner, has_schema=has_schema))]
        if value and not parts:
            return None
        aligned = [each for each in self._documents if len(each.case.names) == len(parts)]
        names_none = before == sum(map(len, self.named.values()))
        is_ranking = (aligned and not field) or self._case.asks_for_a_ranking
        if aligned and names_none and (not field or _OF_EACH_DOCUMENT.search(" ".join([field, *parts]))):
            parts = aligned[0].by_position(parts)
        elif not (_RANKED.search(field) or (is_ranking and not names_none)):
            parts.sort()
        return "[" + ", ".join(parts) + "]"

    def _fields(self, value: Mapping[str, Any], *, has_schema: bool) -> list[str]:
        """Its keys may be labels too."""
        parts = ((k, self._value(snake_case(k), own, has_schema=has_schema)) for k, own in value.items())
        labelled = [each for each in (*self._menus, *self._documents) if value.keys() <= set(each.labels)]
        names = {label: each.name(k) for each in labelled for k, label in enumerate(each.labels)}
        return sorted(f"{names.get(key, key)}={part}" for key, part in parts if part is not None)

    def of_text(self, text: str) -> tuple[list[str], list[str]]:
        """The choice and the details."""
        value, has_schema = as_json(text), "json_schema" in (self._case.call.response_format or {})
        if not isinstance(value, dict):
            listed = value and self._value("", value, has_schema=has_schema)
            return [listed] if listed else self._in_words(text), []
        fractions = {key: each for key, each in value.items() if _is_fraction(each)}
        others = {key: each for key, each in value.items() if key not in fractions}
        choice, details = (self._fields(each, has_schema=has_schema) for each in (others, fractions))
        return (choice, details) if choice else (details, [])

    def of_calls(self, calls: Sequence[Call]) -> tuple[list[str], list[str]]:
        """Where the tools moved, the choice is of the tool alone, as in the proxy's vote."""
        case, choice, details = self._case, list[str](), list[str]()
        for tool, key, value in ((call.name, *each) for call in calls for each in call.arguments.items()):
            before = len(self.named[case])
            parts = [f"{tool}.{each}" for each in self._fields({key: value}, has_schema=False)]
            is_closed = any(values_of(each.found, "", [Call(tool, {key: value})]) for each in self._enums)
            decides = len(self.named[case]) > before or isinstance(value, bool) or is_closed
            (choice if decides and case.found.kind != "tools" else details).extend(parts)
        return choice, details

    def answer(self, text: str, calls: Sequence[Call]) -> Answer:
        case, tools = self._case, called(call.name for call in calls)
        is_of_tools = case.found.kind == "tools"
        choice, details = self.of_calls(calls) if calls or is_of_tools else self.of_text(text)
        values = {each: values_of(each.found, text, calls) for each in self._enums}
        self.named |= {each: list(map(each.names.index, own)) for each, own in values.items() if own}
        if is_of_tools:
            self.named[case] = [case.names.index(name) for name in tools if name in case.names]
        moved = (each for each in (*self._menus, *self._documents) if each.case is case)
        return Answer(
            (*tools, *sorted(choice)),
            tuple(sorted(details)),
            tuple(dict.fromkeys(self.named[case])),
            {each.found.where: frozenset(named) for each, named in self.named.items() if named},
            next((each.as_given(text) for each in moved), text),
            self.has_free_text,
            tuple(calls),
            tuple(sorted(values.get(case, ()))) if case.found.kind in ("tools", "enum") else None,
        )


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float) and (0 <= value <= 1 or not value.is_integer())


def read_answer(case: ListCase, order: Order, text: str, calls: Sequence[Call]) -> Answer:
    if case.places and _OWN_NOTES.search(text):  # it numbers its own quotes or footnotes
        text = _NOTE_MARK.sub("", text)
    answer = _Reading(case, order, any_number=False).answer(text, calls)
    if case.found.kind == "menu" and not answer.named:
        return _Reading(case, order, any_number=True).answer(text, calls)
    return answer


def is_right(case: ListCase, answer: Answer | None) -> bool | None:
    """By the right answer that is no call: some fields, an item, or words that the reply must hold."""
    given = case.call.answer
    if given is None:
        return None
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    right = read_answer(case, orders.identity(len(case.names)), text, ())
    if isinstance(given, dict) and not right.choice:
        return None
    if answer is None:
        return False
    if isinstance(given, dict):
        return {*right.choice, *right.details} <= {*answer.choice, *answer.details}
    if right.by_list:
        return any(answer.by_list.get(where) == named for where, named in right.by_list.items())
    said = " ".join([answer.text, *answer.choice, *answer.details])
    return bool(said_in(text.strip(), said))
