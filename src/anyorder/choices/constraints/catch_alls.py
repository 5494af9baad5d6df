"""Options that speak of all the others at once, such as "all of the above" or "none of these"."""

from dataclasses import dataclass
from functools import lru_cache

from anyorder.choices.constraints.languages import Language, languages_of, words_of

_QUANTIFIERS = {"all", "none"}
_SUBJECTS = {"above", "these", "verdict"}
_ALLOWED = {*_QUANTIFIERS, *_SUBJECTS, "not", "two", "three", "filler"}
_SPARE_CHARACTERS = 4  # about one word, where a language has no spaces


@dataclass(frozen=True, slots=True)
class CatchAll:
    directional: bool  # it says "above" or "below", so its position can be part of its meaning
    negative: bool


def _is_stock_phrase(language: Language, words: list[str]) -> bool:
    spare = 1 if language.spaces else _SPARE_CHARACTERS
    if language.strangers(words) > spare:
        return False
    parsed = language.parse(words)
    kinds = frozenset().union(*parsed)
    if kinds.isdisjoint(_QUANTIFIERS) or kinds.isdisjoint(_SUBJECTS):
        return False
    if any(each and each.isdisjoint(_ALLOWED) for each in parsed):
        return False
    # "Todas las medidas anteriores" has one word of its own.
    has_room = "above" in kinds and not any(map(str.isdigit, "".join(words)))
    return parsed.count(frozenset()) <= (spare if has_room else 0)


@lru_cache(maxsize=1024)
def find_catch_all(text: str) -> CatchAll | None:
    words = words_of(text)
    for language in languages_of(words):
        patterns = language.catch_alls
        if patterns.fullmatch(" ".join(words)) if patterns else _is_stock_phrase(language, words):
            kinds = frozenset().union(*language.parse(words))
            return CatchAll("above" in kinds, not kinds.isdisjoint(("none", "not")))
    return None


def is_bare_quantifier(text: str) -> bool:
    """Such as "Both" or "None", which may be an answer of its own."""
    words = words_of(text)
    parses = (language.parse(words) for language in languages_of(words)) if len(words) == 1 else ()
    return any(len(parsed) == 1 and parsed[0] & _QUANTIFIERS for parsed in parses)
