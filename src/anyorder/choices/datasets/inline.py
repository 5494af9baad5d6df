"""Options that are written inside the question, as in BIG-Bench Hard: "Which?\\n(A) oak\\n(B) tin"."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from anyorder.choices.constraints.languages import narrow
from anyorder.choices.datasets.prefixes import speaks_of_labels
from anyorder.choices.decisions import Decision, SharedMenu, row_name
from anyorder.errors import DataError, brief
from anyorder.files.names import name_key

_MARKER = re.compile(
    r"(?P<line>^[ \t]*)?(?<![\x21-\x3e@-~])"  # not inside a word, but "?" may come just before
    r"(?P<open>(?:\*\*)?[(\[]?)(?P<label>[A-Za-z]|\d\d?)"
    r"(?P<close>(?: ?[)\]\u3001]|[.:](?![0-9a-z]))(?:\*\*)?|(?(line) [-\u2013] |(?!)))",
    re.MULTILINE,
)
_SECOND_LABEL = re.compile(r"[Bb2] ?[)\].:]")
_BULLETS = re.compile(r"(?:\n[ \t]*[-*\u2022] .*\S.*){2,}")
_HEADING = re.compile(r"\b(?:(?:answer )?(?:options|choices)|candidates)\s*:\s*\Z", re.IGNORECASE)
_CUE = re.compile(r"\s*(?:answer|A)\s*:\s*", re.IGNORECASE)


@dataclass(frozen=True)
class InlineList:
    text: str
    start: int  # of the first label
    slots: list[tuple[int, int]]  # where each option's text is
    labels: Sequence[str] = ()  # none for bullets
    prefixes: Sequence[str] = ()

    @property
    def texts(self) -> list[str]:
        return [self.text[start:end] for start, end in self.slots]

    @property
    def _heading(self) -> re.Match[str] | None:
        return _HEADING.search(self.text, max(0, self.start - 40), self.start)

    @property
    def tail(self) -> str:
        """What follows the list, unless that is only "Answer:"."""
        after = self.text[self.slots[-1][1] :]
        return "" if _CUE.fullmatch(after) else after.strip(" ,;\r\n")

    @property
    def stem(self) -> str:
        """The text without the list and its heading."""
        before = self.text[: self._heading.start() if self._heading else self.start]
        return "\n".join(filter(None, (before.strip(), self.tail)))

    @property
    def is_lettered(self) -> bool:
        return bool(self.labels) and not self.labels[0].isdigit()

    @property
    def may_be_data(self) -> bool:
        """As a ranking or the steps of a recipe are, whose items a question may also offer as its options."""
        answers_it = not self.tail and narrow(self.text[: self.start]).rstrip().endswith("?")
        return not (self.is_lettered or self._heading or answers_it)

    @property
    def looks_like_options(self) -> bool:
        """Numbers and bullets list many things, and "(A)" also stands in the middle of sentences."""
        after_a_stop = narrow(self.text[: self.start]).rstrip(" \t").endswith(tuple("\n?:.\u3002"))
        return bool(self._heading) or (self.is_lettered and after_a_stop)

    def written(self, texts: Sequence[str]) -> str:
        """The text, with `texts` in the options' places."""
        edges = [0, *itertools.chain(*self.slots), len(self.text)]
        around = (self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return "".join(gap + text for gap, text in zip(around, [*texts, ""], strict=True))


def _runs(text: str) -> list[list[re.Match[str]]]:
    """Each run of labels A, B, C or 1, 2, 3 that are written in one style."""
    runs: list[list[re.Match[str]]] = []
    waiting: dict[tuple[object, ...], list[re.Match[str]]] = {}
    for marker in _MARKER.finditer(narrow(text)):
        label = marker["label"]
        number = int(label) if label.isdigit() else ord(label.upper()) - ord("A") + 1
        # A label at the very start may open a list of either kind.
        for own_line in (True, False) if marker.start() == 0 else (marker["line"] is not None,):
            style = (own_line, marker["open"], marker["close"], label.isdigit(), label.islower())
            if number == 1:
                runs.append([])
            if (run := runs[-1] if number == 1 else waiting.pop((style, number), None)) is not None:
                run.append(marker)
                waiting[style, number + 1] = run
    return [run for run in runs if len(run) > 1]


def _trimmed(text: str, start: int, end: int, separators: str = "") -> tuple[int, int]:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip().rstrip(separators))


def _labelled(text: str, run: list[re.Match[str]]) -> InlineList | None:
    separators = ",;| " if run[1]["line"] is None else ""
    slots = [_trimmed(text, this.end(), after.start(), separators) for this, after in itertools.pairwise(run)]
    # What follows the last option's line is the question's again, unless options take several lines.
    spans_lines = any("\n" in text[start:end] for start, end in slots)
    end = -1 if spans_lines else text.find("\n", run[-1].end())
    slots.append(_trimmed(text, run[-1].end(), len(text) if end < 0 else end))
    if any(start >= end for start, end in slots):
        return None
    prefixes = [text[marker.start("open") : start] for marker, (start, _) in zip(run, slots, strict=True)]
    return InlineList(text, run[0].start(), slots, [marker["label"] for marker in run], prefixes)


def _lists_in(text: str) -> list[InlineList]:
    """The likeliest to be the options comes first: one on lines of its own, the longest, the last."""
    runs = sorted(_runs(text), key=lambda run: (run[1]["line"] is None, -len(run), -run[0].start()))
    lists = [each for run in runs[:10] if (each := _labelled(text, run))]
    for block in list(_BULLETS.finditer(text))[-1:]:
        items = re.compile(r"\n[ \t]*. (.*)").finditer(text, *block.span())
        lists.append(InlineList(text, block.start(), [_trimmed(text, *item.span(1)) for item in items]))
    return lists


def options_in(text: object) -> InlineList | None:
    """The list that is surely the options, where the row has no others to compare it with."""
    lists = _lists_in(text) if isinstance(text, str) else []
    likely = sorted((each for each in lists if each.looks_like_options), key=lambda each: not each._heading)
    return likely[0] if likely else None


def split_at_labels(cell: object, pieces: Sequence[str]) -> InlineList | None:
    """A cell such as "(A) red, white (B) blue", whose `pieces` between separators are not its options."""
    first = _MARKER.match(narrow(cell[:9])) if isinstance(cell, str) else None
    if not (isinstance(cell, str) and first and first["label"] in "Aa"):
        return None
    whole = next((each for each in _lists_in(cell) if each.start == 0), None)
    if not whole or whole.stem or speaks_of_labels(whole.prefixes, whole.texts):
        return None
    starts = [piece.startswith(prefix) for piece, prefix in zip(pieces, whole.prefixes, strict=False)]
    return None if sum(starts) == len(whole.texts) else whole


def _folded(texts: Sequence[str]) -> list[str]:
    return [name_key(text).rstrip(".") for text in texts]


def _is_like(option: str, item: str) -> bool:
    """The same but for a slip, or for a word or two more."""
    fewer, more = sorted((set(re.findall(r"\w+", text)) for text in (option, item)), key=len)
    has_words_more = bool(fewer) and fewer <= more and len(more - fewer) <= 2
    return has_words_more or SequenceMatcher(None, option[:200], item[:200]).ratio() >= 0.75


def _restates(option: str, items: Sequence[str]) -> bool:
    """An option that is like several items combines them, as "wash, dry" does."""
    return option in items or sum(_is_like(option, item) for item in items) == 1


def repeat_of(options: Sequence[str], text: object) -> InlineList | None:
    """A list in `text`, of which `options` restate at least half."""
    may_list = isinstance(text, str) and ("\n" in text or not text.isascii() or _SECOND_LABEL.search(text))
    for each in _lists_in(str(text)) if may_list else ():
        items = _folded(each.texts)
        alike = sum(_restates(option, items) for option in _folded(options))
        if alike >= max(2, min(len(options), len(items)) / 2):
            return each
    return None


def are_same(first: Sequence[str], second: Sequence[str]) -> bool:
    return _folded(first) == _folded(second)


def two_lists(where: str, repeat: InlineList, options: Sequence[str]) -> DataError:
    return DataError(
        f"{where} lists options too, {brief(repeat.texts)}, beside the row's own {brief(list(options))}.",
        "take that list out of the text, since a model would see two that disagree.",
    )


def check_one_list(decision: Decision) -> None:
    """For a row made in Python or kept in our own layout, from whose text no list was taken out."""
    if not isinstance(decision.criterion.options, SharedMenu):
        options = [option.description for option in decision.criterion.options]
        for text in (decision.state, decision.criterion.question):
            if (repeat := repeat_of(options, text)) and not repeat.may_be_data:
                raise two_lists(row_name(decision), repeat, options)
