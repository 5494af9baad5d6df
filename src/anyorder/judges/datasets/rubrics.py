"""Rubrics as people write them: in a text, a list, an object or a table."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files import cell_lists, jsons
from anyorder.files.fields import is_blank, squeezed
from anyorder.files.inputs import ending, source_name
from anyorder.files.schema import Schema
from anyorder.files.sources import open_source
from anyorder.files.text import MAX_SMALL, read_text
from anyorder.judges.datasets.labels import as_number
from anyorder.judges.rubrics import LETTERS, Levels, Rubric

_NUMBER = r"-?\d{1,6}(?:\.\d{1,6})?"
_LEVEL_KEY = re.compile(rf"(?:score|level)?[ _]?({_NUMBER})(?:[ _]?description)?", re.IGNORECASE)
_NUMBERED = re.compile(
    rf"[ \t]*(?:- )?[ *#]{{0,8}}(?:score|level)? ?({_NUMBER})(?: points?| stars?)?\**"
    r"(?:(?:[:=]|[.)](?!\d)| [-\u2013\u2014] | (?=\()|\t)(.*)|)",
    re.IGNORECASE | re.DOTALL,
)
_MARKDOWN = {  # each with what it becomes
    re.compile(r"^\|.*\n\|[-:| ]+$", re.MULTILINE): "",  # a table's head
    re.compile(r"^\| *([^|\n]*?) *\|([^|\n]*)\| *$", re.MULTILINE): r"\1:\2",
    re.compile(r"^(?:[-*] )?\*\*(.*?)\*\*", re.MULTILINE): r"\1",
}
# Such as a heading, a question, an instruction, or a level whose number cannot be read.
_NO_LEVEL = re.compile(r"^[#|]|\d|:$|^(?![-*] ).*\.$")
_CRITERIA, _LEVELS = ("criteria", "criterion"), ("levels", "scale", "scores", "rubric", "scorerubric")
_SCORE, _NAME = ("score", "level", "value", "points"), ("name", "criterion", "title", "label")
_NO_TEXT = (*_SCORE, *_LEVELS, "id", "weight")  # any other text in an object is shown
_FIX = (
    'give its levels from the worst up, such as ["wrong", "partly right", "right"], or {"1": "wrong", ...}.'
)
_FIX_BOTH = 'name each part, as in {"criteria": ["Is it true?"], "levels": ["no", "yes"]}.'


def _member(value: Mapping[str, Any], names: Sequence[str]) -> Any:
    members = {squeezed(key): each for key, each in value.items() if not is_blank(each)}
    return next((members[name] for name in names if name in members), None)


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise DataError(f"The rubric has {brief(value)} where a text should be.", _FIX)
    return str(value).strip()


def _described(value: Any) -> tuple[str, str]:
    """A criterion's or a level's name, and its whole text."""
    parts = [value]
    if isinstance(value, dict):
        own = (key for key in value if squeezed(key) not in _NO_TEXT and not _LEVEL_KEY.fullmatch(key))
        parts = [_member(value, _NAME), *(value[key] for key in own if isinstance(value[key], str))]
    texts = [_text(part) for part in parts if not is_blank(part)] or [""]
    return texts[0], ": ".join(dict.fromkeys(texts))


def _level(value: Any) -> tuple[str, str]:
    """Its number, if it has one, and its description."""
    text = _described(value)[1]
    if text.endswith("?") or (isinstance(value, dict) and _member(value, ["criterion"])):
        raise DataError(f"The rubric has the criterion {brief(text)} where a level should be.", _FIX_BOTH)
    if isinstance(value, dict) and (score := _member(value, _SCORE)) is not None:
        number = as_number(score)
        text = f"{_text(score) if number is None else format(number, 'g')}: {text}".rstrip(": ")
    match = _NUMBERED.fullmatch(text)
    return (match[1].removesuffix(".0"), (match[2] or "").strip("* ").strip()) if match else ("", text)


def _levels(value: Any) -> Levels:
    if isinstance(value, dict):
        matches = [_LEVEL_KEY.fullmatch(key) for key in value]
        value = [
            f"{n[1] if n else key}: {_described(value[key])[1]}"
            for key, n in zip(value, matches, strict=True)
        ]
    if not isinstance(value, list) or len(value) < 2:
        raise DataError(f"The rubric's levels are {brief(value)}, and a scale needs two or more.", _FIX)
    levels = list(map(_level, value))
    numbered = sorted((each for each in levels if each[0]), key=lambda each: float(each[0]))
    if numbered and len({float(number) for number, _ in numbered}) < len(levels):
        raise DataError(f"The levels {brief(value)} lack a number or repeat one.", "number each, or none.")
    if numbered:
        numbers, texts = zip(*numbered, strict=True)
        return Levels(texts, numbers, descending=levels[0] == numbered[-1])
    if any(isinstance(each, dict) and len(each) > 2 for each in value):  # a grid, with a criterion a row
        raise DataError(f"The rubric's rows {brief(value)} may be levels or criteria.", "number the levels.")
    texts = tuple(text for _, text in levels)
    if len(set(texts) - {""}) < len(texts) or len(texts) > len(LETTERS):
        raise DataError(f"The levels {brief(value)} are blank, alike, or over 26.", "number them.")
    return Levels(texts)


def _from_text(text: str) -> Any:
    """Each level begins a line with its number. What stands above the first is the criterion.

    So is what a blank line parts from the last, unless the other levels have several paragraphs too.
    """
    if text.lstrip().startswith(("{", '["', "['", "[{")) and (value := cell_lists.literal(text)) is not None:
        return plain(value)
    parts, text = [""], "\n".join(text.strip().splitlines())
    for markup, bare in _MARKDOWN.items():
        text = markup.sub(bare, text)
    for line in text.splitlines():
        parts += [line] if _NUMBERED.fullmatch(line) else [f"{parts.pop()}\n{line}"]
    if len(parts) < 3:
        fix = 'begin each level\'s line with its own number, as in "1: wrong".'
        raise DataError(f"The rubric {brief(text)} has no numbered levels.", fix)
    above, *levels = map(str.strip, parts)
    below = ""
    if not any("\n\n" in each for each in levels[:-1]):
        levels[-1], _, below = levels[-1].partition("\n\n")
    return {"criteria": f"{above.removeprefix('[').removesuffix(']')}\n{below}", "levels": levels}


def _levels_in(value: Any) -> Any:
    """An object's own: in a member, or under keys such as `score1_description`."""
    if not isinstance(value, dict):
        return None
    numbered = {key: each for key, each in value.items() if _LEVEL_KEY.fullmatch(key) and each is not None}
    return _member(value, _LEVELS) or numbered or None


def _listed(criteria: Any) -> list[Any]:
    """An object holds each under its name, with its description or its levels."""
    if not isinstance(criteria, dict):
        return criteria if isinstance(criteria, list) else [] if is_blank(criteria) else [criteria]
    return [
        {"name": name}
        | (each if _levels_in(each) else {"description" if isinstance(each, str) else "levels": each})
        for name, each in criteria.items()
    ]


def plain(value: Any) -> Any:
    """As JSON would hold it. A set has no order, so it can be no scale."""

    def converted(each: Any) -> Any:
        if isinstance(each, set | frozenset) or not isinstance(each, Iterable):
            raise DataError(f"The rubric holds {brief(each)}.", "give texts, in lists or dicts.")
        return dict(each) if isinstance(each, Mapping) else list(each)

    return json.loads(json.dumps(value, default=converted))


def read_criteria(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (_described(each)[1] for each in _listed(plain(value))))))


def read_rubric(value: Any, more_criteria: Sequence[str] = ()) -> Rubric:
    """`value` is plain data, and never a path."""
    value = _from_text(value) if isinstance(value, str) else value
    criteria, levels = None, value
    if isinstance(value, dict) and (_member(value, _CRITERIA) or _levels_in(value)):
        named, levels = _member(value, _CRITERIA), _levels_in(value)
        criteria = named or (None if any(map(_levels_in, _listed(levels))) else _described(value)[1])
        if isinstance(levels, str) or (levels and _member(value, _LEVELS) and not named):
            return read_rubric(levels, [*read_criteria(criteria), *more_criteria])
    elif isinstance(value, dict | list) and any(map(_levels_in, _listed(value))):
        criteria, levels = value, None
    listed = _listed(criteria)
    if len({str(_member(each, ["weight"])) for each in listed if isinstance(each, dict)}) > 1:
        fix = "drop them, and weigh each criterion's own score in your code."
        raise DataError("The criteria have weights, and the score would be their plain mean.", fix)
    if not any(map(_levels_in, listed)):
        texts = read_criteria([*listed, *more_criteria])
        return Rubric(texts, texts, (_levels(levels),))
    names, texts = zip(*map(_described, listed), strict=True)
    if more_criteria or len(set(map(squeezed, names)) - {""}) < len(names):
        raise DataError(
            f"The criteria {brief([*names, *more_criteria], 200)} lack names or levels of their own.",
            "give each a different name and its levels, all in the rubric.",
        )
    return Rubric(texts, names, tuple(_levels(_levels_in(each) or levels) for each in listed))


def load_rubric(given: Any) -> Any:
    """As plain data, from a file or from Python. A text of bare phrases has a level on each line."""
    if not isinstance(given, str | os.PathLike) or "\n" in str(given):
        return plain(given)
    if ending(given) in ("csv", "tsv", "xlsx", "parquet", "jsonl"):
        return plain([row.record for row in open_source(given, Schema(), skip_bad=None).rows()])
    text = read_text(given, most=MAX_SMALL)
    if ending(given) == "json":
        return jsons.parse(text, source_name(given), "fix the JSON there.")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if text.lstrip()[:1] in "[{" or any(map(_NO_LEVEL.search, lines)):
        return text
    return [re.sub("^[-*] ", "", line) for line in lines]
