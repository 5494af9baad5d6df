"""Options that name other options by label or by position: "Both A and C", "A und B", "The first two".

A mention is told from its own text alone, so it is found again wherever the option stands.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase

from anyorder.choices.constraints.catch_alls import find_catch_all
from anyorder.choices.constraints.languages import (
    Kinds,
    Language,
    all_languages,
    languages_of,
    narrow,
    openers_of,
    vocabulary,
    words_of,
)

# \b would miss the letters in "A和B", and would find one in "Bé".
_IN_WORD = "0-9A-Za-z_\u00c0-\u024f\u0300-\u036f\u1e00-\u1eff"
ALONE = f"(?<![{_IN_WORD}])(?:{{}})(?![{_IN_WORD}])"
BEFORE_A_THINGS_LETTER = re.compile(  # which is no option's label
    r"(?i)(?:vitamin|type|group|class|grade|hepatitis|plan|figure|part|section) $"
)
_LABEL = re.compile(ALONE.format(r"(?<!\w['\u2019])(?<!\d\.)(?:[A-Za-z]|\d\d?)(?!['\u2019]|\.\d|-[a-z]{2})"))
_BRACKETED = re.compile(rf"(?<![{_IN_WORD})])\(([A-Za-z])\)")
_RUN = re.compile(ALONE.format("(?=[A-Z]{2})A?B?C?D?E?F?G?H?") + r"(?=\s*[\u3040-\ud7af])")  # "AB都对"
_LETTER = re.compile(r"\s*[(\[]?([A-Za-z])[)\]]?\.?\s*")
_FORMULA = re.compile(r"[=<>|*^\\_{}\u2190-\u22ff\u00d7\u00f7]")
_SIGNS = {
    "&": "and",
    "\u3001": "and",
    "+": "sign",
    "/": "sign",
    "-": "range",
    "~": "range",
    "\u2013": "range",
}
_ORDINALS = ("first", "second", "third", "fourth")
_COUNTS = {"two": 2, "three": 3}
_CONNECTIVES = {"and", "or"}
_MARKERS = {"all", "none", "only", "these"}
# For `translate`, which is far faster where its table has every character: lower case, and no punctuation.
_BARE = re.sub(r"\W", " ", "".join(map(chr, range(128))).lower()).encode().ljust(256)
_LETTERS = frozenset(ascii_lowercase)
_TELLING = ("all", "none", "only", "above", "these", "first", "second", "third", "last", "two", "three")
_FEW_WORDS = 3  # that no table knows, between two labels or round them all


@lru_cache(maxsize=1024)
def may_speak_of_others(text: str) -> bool:
    """A quick screen, which is true for every catch-all and every mention."""
    if not text.isascii():
        return True
    lower = text.encode().translate(_BARE).decode()
    words = lower.split()
    letters = _LETTERS.intersection(words)
    if len(letters) > 1 or "above" in lower or "below" in lower:
        return True
    if openers_of(*_TELLING).isdisjoint(words) and ")" not in text:
        return False
    unknown = set(words) - vocabulary() - letters
    if len(unknown) > 1 and not unknown.isdisjoint(words[:3]):
        return False
    # Beside a word that no table knows, a mention needs two labels.
    may_mention = all(map(str.isdigit, unknown)) or len(_LABEL.findall(text)) > 1
    return may_mention or find_catch_all(text) is not None


def as_letter(text: str) -> str | None:
    """The capital that a text such as "c" or "(C)" could be taken for."""
    match = _LETTER.fullmatch(narrow(text))
    return match[1].upper() if match else None


@dataclass(frozen=True, slots=True)
class Mention:
    positions: tuple[int, ...]
    first: str  # how it would name the first position: "A", "a" or "1"; empty where it uses words
    sure: bool = False  # one list that means the same in any order, so that it can be rewritten
    marked: bool = False  # by brackets, or by a word such as "both"
    guessed: bool = False  # from its shape alone, since no table knows its words
    from_end: int = 0  # "the last two" names this many, counted from the end
    around: tuple[str, ...] = ()  # the text before, between and after the labels
    full_width: bool = False

    def _joined(self, names: Sequence[str]) -> str:
        return "".join(text + name for text, name in zip(self.around, (*names, ""), strict=True))

    def _label(self, position: int) -> str:
        label = str(position + 1) if self.first == "1" else chr(ord(self.first) + position)
        return "".join(chr(ord(each) + 0xFEE0) for each in label) if self.full_width else label

    def naming(self, positions: Sequence[int]) -> str:
        """In rising order, so that the result holds no trace of an earlier order."""
        return self._joined([self._label(position) for position in sorted(positions)])

    def spelled_out(self, texts: Sequence[str]) -> str:
        return self._joined(sorted(f'"{texts[position]}"' for position in self.positions))


class _Cut:
    """A text cut at its labels."""

    def __init__(self, text: str, spans: list[tuple[int, int]]) -> None:
        self.text, self.spans = text, spans
        self.labels = [narrow(text[start:end]) for start, end in spans]
        edges = [0, *itertools.chain(*spans), len(text)]
        self.around = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def parse(self, language: Language) -> list[list[Kinds]]:
        """The words before, between and after the labels. Between them, signs such as "&" count too."""
        gaps = [language.parse(words_of(gap)) for gap in self.around]
        for gap, text in zip(gaps[1:-1], self.around[1:-1], strict=True):
            gap += [frozenset([kind]) for sign, kind in _SIGNS.items() if sign in narrow(text)]
        return gaps

    def mention(
        self, gaps: list[list[Kinds]], *, sure: bool = False, marked: bool = False, guessed: bool = False
    ) -> Mention:
        labels = self.labels
        first = "1" if labels[0].isdigit() else "A" if labels[0].isupper() else "a"
        named = [int(label) - 1 if first == "1" else ord(label.upper()) - ord("A") for label in labels]
        sure = sure and len(set(named)) == len(named) and not _FORMULA.search("".join(self.around[1:-1]))
        for (low, high), join in zip(list(itertools.pairwise(named)), gaps[1:-1], strict=True):
            if "range" in _kinds(join):
                named += range(low + 1, high)
        full_width = not self.text[self.spans[0][0]].isascii()
        return Mention(tuple(named), first, sure, marked, guessed, 0, tuple(self.around), full_width)


def _kinds(*gaps: list[Kinds]) -> Kinds:
    return frozenset().union(*itertools.chain(*gaps))


def _is_stock(*gaps: list[Kinds]) -> bool:
    return all(kinds - {"things"} for kinds in itertools.chain(*gaps))


def _is_one_list(joins: list[list[Kinds]]) -> bool:
    """Commas, and one kind of connective. A noun may be repeated: "option A and option B"."""
    words = [kinds & _CONNECTIVES for kinds in itertools.chain(*joins) if "these" not in kinds]
    return bool(words) and bool(frozenset.intersection(*words))


def _is_connective(text: str, before: re.Match[str], word: re.Match[str]) -> bool:
    """As the middle letter of the Spanish "a y b" is."""
    beside = text[before.end() : word.start()]
    return (
        word[0].lower() in openers_of("and", "or") and beside.strip(")") == " " and text[word.end() :] != ""
    )


def _cut_at_labels(text: str, languages: list[Language]) -> _Cut:
    """The labels are all of one sort: capitals, else any letters, else numbers."""
    plain = narrow(text)
    opening = tuple(words_of(text)[:3])
    # The first letter of "A combination of A and C" is a word.
    has_article = len(opening) == 3 and any(opening in language.entries for language in languages)
    alone = list(_LABEL.finditer(plain, int(has_article)))
    capitals = [each for each in alone if each[0].isupper()]
    letters: list[re.Match[str]] = []
    skipped = False
    for each in capitals if len(capitals) > 1 else (each for each in alone if each[0].isalpha()):
        skipped = bool(letters) and not skipped and _is_connective(plain, letters[-1], each)
        if not skipped:
            letters.append(each)
    numbers = [each for each in alone if each[0].isdigit()]
    spans = [each.span() for each in (letters if len(letters) >= min(2, len(numbers)) else numbers)]
    if len(spans) < 2 and (run := _RUN.search(plain)):
        spans = [(index, index + 1) for index in range(*run.span())]
    return _Cut(text, spans)


def _in_brackets(cut: _Cut, language: Language) -> Mention:
    """After other words, as in "section 2 (a) and (b)", the letters may belong to those."""
    gaps = cut.parse(language)
    return cut.mention(gaps, sure=_is_stock(gaps[0][-1:]) and _is_one_list(gaps[1:-1]), marked=True)


def _in_stock_words(cut: _Cut, language: Language) -> Mention | None:
    """Labels, and nothing but the words of one table: "Correct answers are A and C"."""
    gaps = cut.parse(language)
    if not _is_stock(*gaps):
        return None
    kinds, outside, labels = _kinds(*gaps), _kinds(gaps[0], gaps[-1]), cut.labels
    marked = bool(outside & _MARKERS) or ")" in narrow(cut.text)
    if labels[0].isdigit() and not marked:  # "1 and 2" are numbers
        return None
    if len({label.upper() for label in labels}) == 1:
        singled_out = "only" in kinds or {"all", "except"} <= kinds
        return cut.mention(gaps, marked=marked) if singled_out and labels != ["I"] else None
    capitals = labels[0].isupper()
    is_list = kinds & _CONNECTIVES or all("," in narrow(join) for join in cut.around[1:-1])
    # With neither a connective nor commas it is a formula, unless it is as plain as "A + C" or "A-C".
    if not is_list and (not (capitals and kinds - {"filler"}) or _FORMULA.search(cut.text)):
        return None
    is_run = not any(cut.around[1:-1])
    if is_run and not outside & {"all", "verdict"}:
        return None
    sure = (is_run or _is_one_list(gaps[1:-1])) and not outside & {"except", "range"}
    return cut.mention(gaps, sure=sure, marked=marked or (capitals and len(outside) > 1))


def _opens_with_a_list(cut: _Cut, language: Language) -> Mention | None:
    """Other words follow, as in "Both A and B fall by 5" and "A and B but rarely C"."""
    gaps = cut.parse(language)
    joined = [_is_one_list([gap]) or text.strip() == "," for gap, text in zip(gaps, cut.around, strict=True)]
    count = 1 + sum(1 for _ in itertools.takewhile(bool, joined[1:-1]))
    if count < 2 or not _is_stock(gaps[0]):
        return None
    marked = bool(_kinds(gaps[0]) & _MARKERS) or narrow(cut.around[1]).startswith(")")
    if not marked and "except" not in _kinds(gaps[count][:1]):
        return None
    later = [span for span, label in zip(cut.spans, cut.labels, strict=True) if "B" <= label.upper() <= "H"]
    kept = _Cut(cut.text, sorted({*cut.spans[:count], *later}))
    return kept.mention(kept.parse(language), marked=marked)


def _by_shape(cut: _Cut, languages: list[Language]) -> Mention | None:
    """The rule that needs no table: labels, with a few words between them and hardly any round them."""
    labels = "".join(cut.labels)
    if len(set(labels)) < 2 or not (labels.isupper() or labels.islower()) or _FORMULA.search(cut.text):
        return None
    # A Chinese character, or a Japanese or Korean syllable, counts as a word.
    sizes = [len(words_of(re.sub("[\u3040-\ud7af]", " x ", gap))) for gap in cut.around]
    outside, joins = sizes[0] + sizes[-1], sizes[1:-1]
    if not 0 < max(joins) <= _FEW_WORDS or re.search(rf"[{_IN_WORD}]\(|\d", narrow(cut.text)):
        return None
    parses = [cut.parse(language) for language in languages]
    if any("things" in _kinds(*gaps) for gaps in parses):
        return None
    if outside and not any(_is_stock(gaps[0], gaps[-1]) for gaps in parses):
        # Where a table knows the connective, the other words are content: "A and B are independent".
        in_a_table = any(_kinds(*gaps[1:-1]) & {"and", "or", "range"} for gaps in parses)
        if in_a_table or outside > _FEW_WORDS or labels.islower():
            return None
    return cut.mention([[] for _ in sizes], guessed=True)


def _by_ordinals(words: list[str], language: Language) -> Mention | None:
    """Such as "The first two" or "the first and third options"."""
    parsed = language.parse(words)
    kinds = _kinds(parsed)
    if not _is_stock(parsed):
        return None
    named = [position for position, ordinal in enumerate(_ORDINALS) if ordinal in kinds]
    at_end = not kinds.isdisjoint(("last", "above"))
    count = next((number for word, number in _COUNTS.items() if word in kinds), 0)
    if count and named == [0] and not at_end:
        return Mention(tuple(range(count)), "")
    if count and not named and ("last" in kinds or (at_end and "filler" in kinds)):
        return Mention((), "", from_end=count)
    listed = len(named) + ("last" in kinds)
    if (listed > 1 and kinds & {"all", "none", "and", "or", "range"}) or (
        listed == 1 and ({"all", "except"} <= kinds or {"only", "these"} <= kinds)
    ):
        between = range(named[0], named[-1] + 1) if named and "range" in kinds else named
        return Mention(tuple(between), "", from_end=int("last" in kinds))
    return None


def _readings(cut: _Cut, words: list[str], languages: list[Language]) -> Iterator[Mention | None]:
    """What each rule makes of the text, in each language for which the rule can hold."""
    bracketed = [each.span(1) for each in _BRACKETED.finditer(narrow(cut.text))]
    if len(bracketed) > 1:
        yield from (_in_brackets(_Cut(cut.text, bracketed), language) for language in languages)
        return
    beside_labels = words_of(" ".join(cut.around))
    if cut.spans:
        yield from (_in_stock_words(cut, each) for each in languages if not each.strangers(beside_labels))
    if len(cut.spans) > 1:
        yield from (_opens_with_a_list(cut, each) for each in languages)
    yield from (_by_ordinals(words, each) for each in languages if not each.strangers(words))


@lru_cache(maxsize=1024)
def find_mention(text: str) -> Mention | None:
    """None for a look-alike such as "Vitamin A and D" or "P(A, B | C)"."""
    text = text.replace("\xa0", " ")
    words = words_of(text)
    languages = languages_of(words) or list(all_languages()[:1])
    cut = _cut_at_labels(text, languages)
    mentions = filter(None, _readings(cut, words, languages))
    return max(mentions, key=lambda mention: mention.sure, default=None) or _by_shape(cut, languages)
