"""Which options of a row must keep their position, and which point at other options.

What is found here must be found again after any reordering that respects it. So the evidence is only the
question and the options that are never rewritten, and never the position of an option that can move.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from string import ascii_uppercase

from anyorder import orders
from anyorder.choices.constraints.catch_alls import CatchAll, find_catch_all, is_bare_quantifier
from anyorder.choices.constraints.languages import narrow
from anyorder.choices.constraints.phrases import ALONE, Mention, as_letter, find_mention, may_speak_of_others
from anyorder.orders import Order

_ENUMERATION = re.compile(r"(?<![\w(])\(?b[).:]\s|\b(?:vitamin|antigen|blood|hepatitis)", re.IGNORECASE)
_NUMBERED = re.compile(r"(?<![\w.])\(?1[.):|]\s|statement\W*1", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Anchors:
    """By the positions of a row as it stands."""

    movable: Order
    references: Mapping[int, Mention] = field(default_factory=dict)  # rewritten to follow their options
    doubts: Order = ()  # may point at options or not, so what they name is held still
    last: Mapping[int, CatchAll] = field(default_factory=dict)  # stand last in the order-proof methods
    loose: Order = ()  # of those, the ones that mean the same at every position
    stranded: Order = ()  # an "all of the above" in the middle of a question's own list
    aside: tuple[Order, ...] = ()  # held still, to keep them on their side of one that is stranded

    @property
    def shuffled(self) -> Order:
        """The positions whose options can be exchanged without changing the question."""
        return tuple(sorted((*self.movable, *self.loose))) if self.loose else self.movable

    def pinned(self, rank: Sequence[int]) -> dict[int, int]:
        """For each option that does not move, by old position: where the order-proof methods put it.

        `rank` is each option's index in the canonical order. "All" comes before "none", which it would
        otherwise take in.
        """
        free = sorted((*self.movable, *self.last))
        catch_alls = sorted(self.last, key=lambda old: (self.last[old].negative, rank[old]))
        new = {old: old for old in set(range(len(rank))).difference(free)}
        for side in self.aside:
            new.update(zip(sorted(side, key=rank.__getitem__), side, strict=True))
        new.update(zip(catch_alls, free[len(self.movable) :], strict=True))
        return dict(sorted(new.items(), key=lambda item: item[1]))

    def spread(self, moved: Sequence[int], n: int) -> Order:
        """The order of all `n` options, from an order of some of them. The others stay where they are."""
        if len(moved) == n:
            return tuple(moved)
        order = list(range(n))
        for position, old in zip(sorted(moved), moved, strict=True):
            order[position] = old
        return tuple(order)

    def rewritten(self, order: Order) -> dict[int, str]:
        """By old position, the new text of each option that points at others."""
        now = orders.invert(order) if self.references else ()
        return {old: ref.naming([now[p] for p in ref.positions]) for old, ref in self.references.items()}

    def spelled_out(self, texts: Sequence[str]) -> list[str]:
        """Texts that are the same in every order: a reference quotes the options that it means."""
        refs = self.references
        return [refs[p].spelled_out(texts) if p in refs else text for p, text in enumerate(texts)]


def _stands_alone(letters: str, text: str) -> bool:
    return re.search(ALONE.format(letters), text) is not None


def _names_things(mention: Mention, plain: Sequence[str], stem: str) -> bool:
    """True where its names surely are no positions: blood groups, roots, numbered statements."""
    if mention.first == "1":
        return (
            not mention.marked or bool(_NUMBERED.search(stem)) or any(t.strip()[0].isdigit() for t in plain)
        )
    if not mention.first:
        return False
    labels = [chr(ord(mention.first) + position) for position in mention.positions]
    if mention.guessed and all(_stands_alone(label, stem) for label in labels):
        return True
    return set(map(as_letter, plain)).issuperset(label.upper() for label in labels)


def _may_name_things(mention: Mention, plain: Sequence[str], stem: str, n: int) -> bool:
    if mention.first == "1":
        return any(0 < int(number) <= n for number in re.findall(ALONE.format(r"\d\d?"), stem))
    labels = ascii_uppercase[:n]
    if _ENUMERATION.search(stem) or any((as_letter(text) or "?") in labels for text in plain):
        return True
    # "A" and "I" are words too.
    if mention.first == "a":
        return "(" not in narrow("".join(mention.around)) and _stands_alone("[b-h]", stem)
    letters = f"(?!I)[B-{labels[-1]}]" if mention.marked else r"[B-HJ-Z]\d*"
    return _stands_alone(letters, narrow(" ".join((stem, *plain))))


def _held_by(mention: Mention, position: int, n: int) -> set[int]:
    """ "The last two" may count back from the end or from itself, so both pairs stay, and so does it."""
    if not mention.from_end:
        return set(mention.positions)
    backwards = range(max(0, position - mention.from_end), position + 1)
    return {*mention.positions, *backwards, *range(max(0, n - mention.from_end), n)}


def _with_catch_alls(
    anchors: Anchors, catch_alls: Mapping[int, CatchAll], held: set[int], n: int, *, shared_menu: bool
) -> Anchors:
    """A menu is in no order of its author's, so "above" there can only mean the rest of the menu."""
    directional = [p for p, each in catch_alls.items() if each.directional and not shared_menu]
    others = [p for p in range(n) if p not in catch_alls]
    stranded = tuple(p for p in directional if others and others[0] < p < others[-1])
    # Nothing may cross those. The longest run of options between them moves, and the other runs stay.
    sides = [range(low + 1, high) for low, high in itertools.pairwise((-1, *stranded, n))]
    runs = [tuple(p for p in anchors.movable if p in side) for side in sides]
    longest = max(range(len(runs)), key=lambda k: len(runs[k]))
    last = {p: each for p, each in catch_alls.items() if p not in held and p in sides[longest]}
    # Beside an "all of the above", moving another catch-all would change what stands above it.
    loose = () if set(directional) - held or stranded else tuple(last)
    movable = runs.pop(longest)
    return Anchors(movable, anchors.references, anchors.doubts, last, loose, stranded, tuple(runs))


@lru_cache(maxsize=256)
def _all_but(held: tuple[int, ...], n: int) -> Anchors:
    return Anchors(tuple(p for p in range(n) if p not in held))


def find(
    texts: Sequence[str],
    marks: Sequence[bool | None],
    stem: str,
    *,
    detect: bool = True,
    shared_menu: bool = False,
) -> Anchors:
    """`marks` are the user's: True stays, False moves and is taken literally, None is detected."""
    n = len(texts)
    held = {p for p in range(n) if marks[p]}
    suspects = [p for p in range(n) if detect and marks[p] is not False and may_speak_of_others(texts[p])]
    if not suspects:
        return _all_but(tuple(held), n)
    catch_alls = {p: catch_all for p in suspects if (catch_all := find_catch_all(texts[p]))}
    # Past the alphabet there are no labels to name.
    mentions = {p: m for p in suspects if n <= len(ascii_uppercase) and (m := find_mention(texts[p]))}
    mentions = {p: mention for p, mention in mentions.items() if mention.first or p not in catch_alls}
    plain = {
        p: text
        for p, text in enumerate(texts if mentions else ())
        if p not in mentions and p not in catch_alls and not is_bare_quantifier(text)
    }
    references, doubts = {}, []
    others, stem = list(plain.values()), narrow(stem)
    for position, mention in mentions.items() if len(plain) > 1 else ():
        if not all(0 <= p < n for p in mention.positions) or _names_things(mention, others, stem):
            continue
        sure = mention.sure and all(p in plain for p in mention.positions)
        if sure and not _may_name_things(mention, others, stem, n):
            references[position] = mention
        else:
            doubts.append(position)
            held |= _held_by(mention, position, n)
    movable = tuple(p for p in range(n) if p not in held and p not in catch_alls)
    anchors = Anchors(movable, references, tuple(doubts))
    return _with_catch_alls(anchors, catch_alls, held, n, shared_menu=shared_menu)
