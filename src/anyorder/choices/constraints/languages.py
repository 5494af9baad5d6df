"""The phrase tables of languages.toml, and which of their words a text is made of."""

import itertools
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources
from typing import Any

Kinds = frozenset[str]  # the keys under which a table lists one word; empty for a word that it lacks

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20, 0xA0: 0x20}
_ACCENTS = re.compile("[\u0300-\u036f\u0640\u064b-\u065f\u200c-\u200f]")  # Latin and Arabic ones
# Python's \w leaves out the vowel signs of Devanagari and Bengali.
_WORD = re.compile(r"[\w\u0900-\u0963\u0981-\u09e3]+")
_LONGEST_ENTRY = 6  # in words, or in characters where a language has no spaces


def narrow(text: str) -> str:
    """Full-width letters, digits and punctuation as ASCII. Every character keeps its index."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def words_of(text: str) -> list[str]:
    """In lower case, without accents or punctuation."""
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFD", narrow(text)))
        text = unicodedata.normalize("NFC", bare)
    return _WORD.findall(text.casefold())


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    spaces: bool
    entries: dict[tuple[str, ...], Kinds]
    openers: frozenset[str]  # the first word, or character, of each entry
    vocabulary: frozenset[str]  # every word, or character, of each entry
    catch_alls: re.Pattern[str] | None

    def units(self, words: list[str]) -> tuple[str, ...]:
        return tuple(words if self.spaces else "".join(words))

    def strangers(self, words: list[str]) -> int:
        """How many different units are in no entry. It is far quicker to tell than `parse`."""
        return len(set(self.units(words)) - self.vocabulary)

    def parse(self, words: list[str]) -> list[Kinds]:
        """The kinds of each entry that the text is made of, taking the longest entry first."""
        units, parsed, start = self.units(words), [], 0
        while start < len(units):
            longest = min(len(units), start + _LONGEST_ENTRY) if units[start] in self.openers else start
            end = next((k for k in range(longest, start, -1) if units[start:k] in self.entries), start + 1)
            parsed.append(self.entries.get(units[start:end], frozenset()))
            start = end
        return parsed


def _expanded(entries: str) -> Iterator[list[str]]:
    for entry in entries.split(","):
        alternatives = [piece.split("|") for piece in re.split("[()]", entry)]
        yield from (words_of("".join(pieces)) for pieces in itertools.product(*alternatives))


def _language(name: str, table: dict[str, Any]) -> Language:
    spaces, patterns = table.pop("spaces", True), table.pop("catch_alls", None)
    entries: dict[tuple[str, ...], Kinds] = {}
    for kind, listed in table.items():
        for words in _expanded(listed):
            units = tuple(words if spaces else "".join(words))
            entries[units] = entries.get(units, frozenset()) | {kind}
    catch_alls = None
    if patterns:
        by_kind = {kind: "|".join(map(" ".join, _expanded(listed))) for kind, listed in table.items()}
        catch_alls = re.compile("|".join(patterns).format_map(by_kind))
    openers, known = frozenset(units[0] for units in entries), frozenset().union(*entries)
    return Language(name, spaces, entries, openers, known, catch_alls)


@cache
def all_languages() -> tuple[Language, ...]:
    tables = tomllib.loads((resources.files(__package__) / "languages.toml").read_text("utf-8"))
    return tuple(_language(name, table) for name, table in tables.items())


@lru_cache(maxsize=4096)
def _languages_knowing(word: str) -> list[int]:
    return [k for k, each in enumerate(all_languages()) if not each.openers.isdisjoint(each.units([word]))]


def languages_of(words: list[str]) -> list[Language]:
    """Those that know at least one of the words."""
    return [all_languages()[k] for k in sorted(set().union(*map(_languages_knowing, words)))]


@cache
def openers_of(*kinds: str) -> frozenset[str]:
    """The words that start an entry of one of these kinds, in any language."""
    return frozenset(
        units[0]
        for language in all_languages()
        for units, listed in language.entries.items()
        if not listed.isdisjoint(kinds)
    )


@cache
def vocabulary() -> frozenset[str]:
    """Every word of every table, and the numbers that can be labels."""
    return frozenset(map(str, range(27))).union(*(language.vocabulary for language in all_languages()))
