"""Lists of bare names, as in "one of: billing, shipping or returns"."""

import re
from collections.abc import Iterator, Sequence

from anyorder.requests.lists import cues
from anyorder.requests.lists.headed import name_of
from anyorder.requests.lists.text import FILLED_LINE, Item, TextList, line_after, line_before

IN_A_LINE = "names in a line"
_NAME = r"(?>\w[\w&'-]*(?: (?!or |and )[\w&][\w&'-]*){0,2})"
_QUOTED = rf"""["'`]?{_NAME}["'`]?"""
_COMMA = r"(?:,? (?:or|and) |[,;] ?| ?[|/] ?)"
_ROW = rf" [\[({{]?({_QUOTED}(?:{_COMMA}{_QUOTED}){{1,300}}+)(?=[\])}}]|[.?]?[ \t\r]*$|[.?] )"
_BEFORE_A_ROW = (":", "one of", " as", " into", "categories", r""" with(?= ["'`])""")
_IN_A_LINE = [re.compile(cue + _ROW, re.MULTILINE) for cue in _BEFORE_A_ROW]
_ONE_A_LINE = re.compile(
    rf":[ \t\r]*\n\s*((?:^[ \t]*[*`]*{_NAME}[*`]*(?:(?::[*]*| -) .*)?\r?(?:\n|\Z)){{3,300}})", re.MULTILINE
)
_REPLY_WITH = re.compile(r"(?:respond|reply|answer) (?:only )?with \W$", re.IGNORECASE)
_BETWEEN_VALUES = re.compile(r"[^\w<>=\u2192]{0,8}(?:(?:or|and)\W{1,3})?")
_LETTER = re.compile(
    r"(?<!\S)\(?([A-H])\) (\S.{0,200}?)(?=[,;]? +(?:or )?\(?[A-H]\) |[ \t\r]*$)", re.MULTILINE
)


def _menu(text: str, form: str, items: Sequence[Item]) -> Iterator[TextList]:
    lead = line_before(text, items[0].start)
    is_chosen = items[0].label or cues.asks_to_choose(lead) or (_REPLY_WITH.search(lead) and items[2:])
    names = tuple(item.name for item in items)
    if is_chosen and not cues.is_sequence(lead, line_after(text, items[-1].end), names):
        yield TextList(form, "menu", tuple(items), lead, may_be_menu=True, is_scale=cues.is_scale(names))


def inline_lists(text: str) -> Iterator[TextList]:
    for listed in (each for pattern in _IN_A_LINE for each in pattern.finditer(text)):
        names = re.compile(rf"(?!(?:or|and) )\b{_NAME}").finditer(text, *listed.span(1))
        # A closing quote is no part of a name.
        items = [Item(n.start(), n.start() + len(n[0].rstrip("'")), n[0].rstrip("'")) for n in names]
        if len(items) > 1:
            yield from _menu(text, IN_A_LINE, items)
    for listed in _ONE_A_LINE.finditer(text):
        lines = list(FILLED_LINE.finditer(text, *listed.span(1)))
        # A line of another build, such as "Ticket: ..." under bare names, is no item.
        are_bare = [name_of(line[0]) == line[0].strip("*` ") for line in lines]
        alike = [line for line, is_bare in zip(lines, are_bare, strict=True) if is_bare == are_bare[0]]
        if len(alike) > 2 and alike == lines[: len(alike)]:
            yield from _menu(text, "lines", [Item(*line.span(), name_of(line[0])) for line in alike])
    letters = list(_LETTER.finditer(text)) if "B) " in text else []
    is_one_line = letters and "\n" not in text[letters[0].start() : letters[-1].end()]
    if is_one_line and len(letters) > 1 and "ABCDEFGH".startswith("".join(each[1] for each in letters)):
        items = [Item(*each.span(), each[2], each[1], (each.start(1),)) for each in letters]
        yield from _menu(text, "letters", items)


def mentions(text: str, values: Sequence[str]) -> Iterator[TextList]:
    """Wherever all the values stand in a row, each perhaps with a few words on it, and not as a sequence."""
    spelt = (re.sub(r"\\[ -]|_", "[ _-]", re.escape(each)) for each in sorted(values, key=len, reverse=True))
    value = rf"(?<![\w-])({'|'.join(spelt)})(?![\w-])"
    item = re.compile(
        rf"^[ \t]*{value}(?::| -) [^\r\n]*|{value}(?: \([^()\n]*\))?", re.IGNORECASE | re.MULTILINE
    )
    row: list[Item] = []
    for found in item.finditer(text):
        if row and not _BETWEEN_VALUES.fullmatch(text, row[-1].end, found.start()):
            row = []
        row.append(Item(found.start(found.lastindex or 0), found.end(), found[found.lastindex or 0]))
        if len({each.name for each in row[-len(values) :]}) == len(values):
            items = tuple(row[-len(values) :])
            if not cues.is_ordered(line_before(text, items[0].start), line_after(text, items[-1].end)):
                yield TextList(IN_A_LINE, "menu", items)
            row = []
