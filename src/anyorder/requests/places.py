"""Gathering the lists of many requests by the place in the application that made them.

A place is told by how its prompt opens, and by the line before the list or by the list's items. Where one of
those differs with every request, it is part of the input and not of the template, and is left out.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

from anyorder import orders
from anyorder.core.canonical import content_hash
from anyorder.files.fields import snake_case
from anyorder.models.messages import text_of, tool_calls_of
from anyorder.requests.answers import as_json, leaves
from anyorder.requests.cases import LoggedCall
from anyorder.requests.lists import cues
from anyorder.requests.lists.blocks import PASSAGES
from anyorder.requests.lists.finding import SYSTEM, TURNS, USER, Fields, Found, lists_of_text, value_at
from anyorder.requests.lists.pieces import HEADING
from anyorder.requests.moving import ListCase, bare_query, fields_of, lists_of
from anyorder.requests.naming import Naming
from anyorder.requests.usual_order import Names, usual_order
from anyorder.requests.voting import latest_query, turns_of

ANY = "*"  # in place of what differs from one request to the next
NO_CHOICE = "that leave the model no choice from it"
_DIGITS = re.compile("[0-9]+")
_RETRIEVED = re.compile(rf"\A\s*<((?:\w+_)?(?:{cues.DOCUMENT})s?)\b.*</\1>", re.DOTALL | re.IGNORECASE)
_WORDS = 6  # of a line, to know it by
_KEYS_HELD, _ORDERS_HELD, _REPLIES_READ = 1000, 200, 200
_MANY = 30  # values of one trait, among which the rare ones are no places
_QUESTIONS_COUNTED, _FILLINGS = 10, 8


class Key(NamedTuple):
    where: str
    kind: str  # by the request alone
    opening: str  # of the system prompt
    turn: str  # how the user's message opens, if the list is in it
    mark: str  # the line before the list, or a hash of its items
    items: str  # as a hash, for a menu in the prompt
    nth: int  # among the request's lists of this form


@lru_cache(maxsize=256)
def _gist(line: str) -> str:
    """Its first words, but for what a template is likely to fill in: names, dates and numbers."""
    words = [word.strip(".,;!?#*<>()[]\"'`") for word in re.split("[:\uff1a]", line)[0].split()]
    words = [word for word in words if word.replace("_", "").replace("'", "").isalpha()]
    if any(map(str.islower, words)):
        words[1:] = [word for word in words[1:] if word == word.lower()]
    return " ".join(words[:_WORDS]).lower()[:60]


def _opening(text: str) -> str:
    """With every number as 0, so that a line with the time in it is one that `_gist` has seen."""
    lines = (_DIGITS.sub("0", line[:200]) for line in text[:600].splitlines()[:8] if line.strip())
    first = _gist(next(lines, ""))
    return next((gist for gist in chain([first], map(_gist, lines)) if gist.count(" ") > 1), first)


def _template(text: str) -> str:
    """Without what was retrieved, which may be the same in many requests and yet marks no place."""
    text = _RETRIEVED.sub("", text) if "</" in text else text
    for each in lists_of_text(text):
        if each.kind == "documents" or each.form == PASSAGES:
            return text[: each.start] + text[each.end :]
    return text.strip().partition("\n\n")[2] if HEADING.match(text) else text


def opening_of(fields: Fields) -> str:
    """How the system prompt opens, in the form of any API."""
    turns = turns_of(fields)
    own = (each for each in (turns if isinstance(turns, list) else ()) if isinstance(each, dict))
    systems = (each.get("content") for each in own if each.get("role") in ("system", "developer"))
    for system in chain([fields.get("system") or fields.get("instructions")], systems):
        blocks = system if isinstance(system, list) else [{"text": system}]
        texts = (each.get("text") for each in blocks if isinstance(each, dict))
        if opening := _opening("\n".join(_template(each) for each in texts if isinstance(each, str))):
            return opening
    return ""


@lru_cache(maxsize=256)
def _hash(*texts: str) -> str:
    return content_hash(*texts).hex()[:12]


def share_items(one: Iterable[str], other: Iterable[str]) -> bool:
    """Whether two lists are one, with some items added or taken out."""
    one, other = set(one), set(other)
    return 2 * len(one & other) > min(len(one), len(other))


@dataclass
class Tally:
    """What is kept of any number of requests with one list."""

    is_array: bool  # of the request, and not a list in a text
    cases: int = 0
    questions: set[int] = field(default_factory=set)  # a few of them
    orders: Counter[tuple[str, ...]] = field(default_factory=Counter)  # the commonest
    sets: Counter[int] = field(default_factory=Counter)  # the commonest, by their hashes
    sizes: Counter[int] = field(default_factory=Counter)
    signs: Counter[str] = field(default_factory=Counter)  # of its kind
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    sample: dict[bytes, ListCase] = field(default_factory=dict)  # by draw

    def absorb(self, other: "Tally") -> None:
        self.cases += other.cases
        self.questions = set(sorted(self.questions | other.questions)[:_QUESTIONS_COUNTED])
        self.orders.update(other.orders)
        self.sets.update(other.sets)
        self.sizes.update(other.sizes)
        self.signs.update(other.signs)
        self.left_out.update(other.left_out)
        self.sample = other.sample | self.sample

    def trim(self, sample: int) -> None:
        if len(self.orders) > 2 * _ORDERS_HELD:
            self.orders = Counter(dict(self.orders.most_common(_ORDERS_HELD)))
            self.sets = Counter(dict(self.sets.most_common(_ORDERS_HELD)))
        if len(self.sample) > sample:
            self.sample = {draw: self.sample[draw] for draw in sorted(self.sample)[:sample]}

    @property
    def names(self) -> set[str]:
        return {name for order in self.orders for name in order}


def _merged(keyed: Iterable[tuple[Key, Tally]]) -> dict[Key, Tally]:
    merged: dict[Key, Tally] = {}
    for key, tally in keyed:
        if merged.setdefault(key, tally) is not tally:
            merged[key].absorb(tally)
    return merged


def _filled_in(lines: Iterable[str]) -> set[str]:
    """Those that differ from many others in just one word, as "the {team} assistant" does."""
    by_template = defaultdict(set)
    for line in lines:
        words = line.split()
        for at in range(len(words)) if len(words) > 2 else ():
            by_template[" ".join(words[:at]), " ".join(words[at + 1 :])].add(line)
    return {line for alike in by_template.values() if len(alike) >= _FILLINGS for line in alike}


def _varying(key: Key, trait: str, values: dict[str, list[Tally]]) -> set[str]:
    """Of the `values` that a trait takes among lists that are otherwise alike, those that mark no place."""
    questions = {value: set().union(*(each.questions for each in held)) for value, held in values.items()}
    cases = {value: sum(each.cases for each in held) for value, held in values.items()}
    if key.where == TURNS and trait == "mark":  # a chat too may go on in a few ways from one turn
        half = sum(cases.values()) / 2
        return {v for v in values if len(questions[v]) < (3 if cases[v] > half else _QUESTIONS_COUNTED)}
    few = sum(cases.values()) / 100
    if trait == "items":
        return {value for value in values if len(questions[value]) < 3 or cases[value] <= 5 * few}
    once = {value for value in values if len(questions[value]) < 2}
    varying = _filled_in(values)
    if len(values) > _MANY:
        return varying | once | {value for value in values if cases[value] <= few}
    # A small log may hold several templates once each, and a system prompt is likelier to be one.
    is_of_system = trait == "opening" or key.where.startswith(SYSTEM)
    enough = _QUESTIONS_COUNTED if is_of_system else 2 if key.where.startswith(USER) else 3
    asked = {question for value in once for question in questions[value]}
    return varying | once if ANY in values or len(asked) >= enough else varying


def _generalised(tallies: dict[Key, Tally]) -> dict[Key, Tally]:
    for at, trait in enumerate(("opening", "turn", "mark", "items"), start=2):
        alike: dict[tuple[Any, ...], dict[str, list[Tally]]] = defaultdict(lambda: defaultdict(list))
        for key, tally in tallies.items():
            alike[key[:at]][getattr(key, trait)].append(tally)
        one_of = {key[:at]: key for key in tallies}
        varying = {start: _varying(one_of[start], trait, values) for start, values in alike.items()}
        tallies = _merged(
            (key._replace(**{trait: ANY}) if key[at] in varying[key[:at]] else key, tally)  # type: ignore[arg-type]
            for key, tally in tallies.items()
        )
    return tallies


def _stem(key: Key, tally: Tally) -> tuple[Any, ...]:
    """All of it that does not go by the items."""
    return key[:4] if tally.is_array else (*key[:5], key.nth)


def _is_named(case: ListCase) -> bool:
    """Whether the logged reply names an item, in its words, its fields or its calls' arguments."""
    reply, naming = case.call.reply or {}, Naming(case, orders.identity(len(case.names)))
    text = text_of(reply.get("content"))
    values = [as_json(each) for each in (text, *(call.arguments for call in tool_calls_of(reply)))]
    if not any(values):
        return bool(naming.chosen(text[:2000]))
    # A number in a field may be anything, unless the prompt asks for a choice.
    held = (
        value
        for key, value in leaves(values)
        if isinstance(value, str) or case.found.kind == "menu" or naming.is_pointed_at_by(snake_case(key))
    )
    return any(naming.exactly(str(value)[:200]) is not None for value in held)


@dataclass(frozen=True, eq=False)
class Place:
    """One list of the application."""

    id: str
    kind: str
    key: Key
    tally: Tally

    @cached_property
    def usual(self) -> Names:
        tally = self.tally
        return usual_order(tally.orders, tally.cases, has_one_set=2 * max(tally.sets.values()) > tally.cases)

    @property
    def size(self) -> int:
        return max(self.tally.sizes.items(), key=lambda each: each[::-1])[0]

    @property
    def is_scale(self) -> bool:
        """A list that the application shuffles may look like one now and then."""
        return 2 * self.tally.signs["scale"] > self.tally.cases

    def cases(self) -> list[ListCase]:
        """Its sample. The list is of the kind that all its requests together show."""
        cases = []
        for _, case in sorted(self.tally.sample.items()):
            is_scale = self.is_scale if self.usual else case.found.is_scale
            found = replace(case.found, kind=self.kind, is_scale=is_scale)
            lists = [found if each is case.found else each for each in case.lists]
            cases.append(ListCase(case.call, found, lists, self.id, self.usual))
        return cases


def _kind(key: Key, tally: Tally) -> str:
    signs = tally.signs
    if key.where == TURNS and key.mark != ANY and not signs["chat"]:
        return "examples"
    if key.where.endswith(PASSAGES) and not signs["in order"]:
        # One text's paragraphs keep their order. Retrieved passages do not.
        pairs = {pair for order in tally.orders for pair in pairwise(order)}
        return "documents" if sum(a != b and (b, a) in pairs for a, b in pairs) > 2 else key.kind
    if key.kind != "menu":
        return key.kind
    is_menu = 4 * signs["named"] >= signs["replies"] if signs["replies"] else 2 * signs["asks"] >= tally.cases
    return "menu" if is_menu else "other"


class Places:
    """Its memory does not grow with the requests. It keeps a seeded `sample` of each list's, to measure."""

    def __init__(self, *, sample: int = 0, seed: int = 0, samples_others: bool = False) -> None:
        self._sample, self._seed, self._samples_others = sample, seed, samples_others
        self._tallies: dict[Key, Tally] = {}
        self._room, self._asked = _KEYS_HELD, deque[int](maxlen=_KEYS_HELD)  # the latest questions
        self.calls, self.unsent = 0, Counter[str]()

    def _keys(self, call: LoggedCall, lists: Sequence[Found]) -> Iterator[Key]:
        fields = fields_of(call)
        seen: dict[tuple[str, ...], int] = defaultdict(int)
        opening = opening_of(fields)
        for found in lists:
            kind, turn = "menu" if found.may_be_menu else found.kind, ""
            if written := found.text_list:
                mark = _gist(written.lead[-200:])
                if not found.where.startswith(SYSTEM):
                    before = value_at(fields, found.written[0][0])[: min(200, written.start)]
                    turn = _gist(before.strip().partition("\n")[0])
            else:
                mark = _hash(*sorted(found.names))
            seen[found.where, kind] += 1
            seen[found.where, kind, mark] += 1
            again = seen[found.where, kind, mark] - 1
            mark = f"{mark} {again}" if again else mark
            items = _hash(*sorted(found.names)) if found.may_be_menu else ANY
            yield Key(found.where, kind, opening, turn, mark, items, seen[found.where, kind])

    def add(self, call: LoggedCall) -> None:
        self.calls += 1
        if call.unsent:
            self.unsent[call.unsent] += 1
        lists = lists_of(call)
        question = hash(bare_query(call, lists))
        for key, found in zip(self._keys(call, lists), lists, strict=True):
            if key not in self._tallies:
                self._tallies[key] = Tally(bool(found.path))
            self._count(self._tallies[key], ListCase(call, found, lists), question)
        self._asked.append(hash(latest_query(call.messages)))
        if len(self._tallies) > self._room:
            self._tallies = _generalised(self._tallies)
            self._room = max(_KEYS_HELD, 2 * len(self._tallies))
            for tally in self._tallies.values():
                tally.trim(self._sample)

    def _count(self, tally: Tally, case: ListCase, question: int) -> None:
        call, found = case.call, case.found
        tally.cases += 1
        tally.orders[found.names] += 1
        tally.sets[hash(frozenset(found.names))] += 1
        tally.sizes[len(found.names)] += 1
        if len(tally.questions) < _QUESTIONS_COUNTED:
            tally.questions.add(question)
        tally.signs["scale"] += found.is_scale
        if found.may_be_menu:
            tally.signs["asks"] += found.kind == "menu"
            # Reading replies is slow, so a long log has a few of them read, from all along it.
            if call.reply and (tally.signs["replies"] < _REPLIES_READ or tally.cases % 50 == 0):
                tally.signs.update(replies=1, named=_is_named(case))
        if is_bare := found.where.endswith(PASSAGES):
            tally.signs["in order"] += cues.is_ordered(found.written[0][1].lead, "")
        if found.where == TURNS:
            said = case.turns
            tally.signs["chat"] += hash(said[-2]) in self._asked or any("?" in text for text in said[1::2])
        may_be_known = found.may_be_menu or is_bare or found.where == TURNS  # by all its requests together
        could_move = found.kind != "other" or may_be_known or self._samples_others
        if call.unsent:
            tally.left_out[call.unsent] += 1
        elif self._sample and could_move and not case.can_move:
            tally.left_out[NO_CHOICE] += 1
        elif self._sample and could_move:
            tally.sample.setdefault(content_hash(str(self._seed), case.digest.hex()), case)
        tally.trim(self._sample)

    def _joined(self) -> dict[Key, Tally]:
        """Tools, enums or menus that differ by a few items are one. So are a list's several positions."""
        general = _generalised(self._tallies).items()
        tallies = _merged((key if key.mark == ANY else key._replace(nth=0), tally) for key, tally in general)
        joined: dict[Key, Tally] = {}
        for key in sorted(tallies, key=lambda key: (-tallies[key].cases, key)):
            tally = tallies[key]
            stem = _stem(key, tally)
            alike = (other for other in joined if _stem(other, joined[other]) == stem and key.where != TURNS)
            if other := next((each for each in alike if share_items(joined[each].names, tally.names)), None):
                joined[other].absorb(tally)
            else:
                joined[key] = tally
        return joined

    def found(self) -> list[Place]:
        """Call it once. An id goes by a list's items only where nothing else tells it from another."""
        tallies = self._joined()
        stems = {key: _stem(key, tally) for key, tally in tallies.items()}
        sharing, places = Counter(stems.values()), []
        for key, tally in tallies.items():
            tally.trim(self._sample)
            is_declared = tally.is_array and key.where != TURNS
            word = "tools" if key.kind == "tools" else "enum" if is_declared else "prompt"
            digest = content_hash(*map(str, stems[key] if sharing[stems[key]] == 1 else key))
            places.append(Place(f"{word}-{digest.hex()[:6]}", _kind(key, tally), key, tally))
        return places
