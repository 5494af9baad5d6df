"""Lists of blocks: repeated tags, a JSON array, repeated fields such as "Q:" and "A:", and bare passages."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from anyorder.requests.lists import cues
from anyorder.requests.lists.headed import block_ends, name_of
from anyorder.requests.lists.text import (
    FILLED_LINE,
    Item,
    TextList,
    count_up,
    excerpt,
    line_after,
    line_before,
    opening_lines,
)

Span = tuple[int, int]
PASSAGES = "passages"

_TAG = re.compile(r"<(/?)([A-Za-z][A-Za-z_-]{0,40}?)[_-]?(\d*)(?:\s[^<>]*)?(?<!/)>")
_PLACE = re.compile(
    r"""\b(?:[a-z]{1,20}_)?(?:index|id|idx|n|number|rank)(?:"\s*:|=|>)\s*["']?([\w.-]{1,80})(?=["',<>}\s])"""
)
_TITLE = re.compile(
    r"""\b(?:[a-z]{1,20}_)?(?:id|source|title|name|file|filename|url)"""
    r"""(?:"\s*:\s*|=|>|: )["']?([^"'<>\n,}]+)""",
    re.IGNORECASE,
)
_ARRAY = re.compile(r'\[\s*(?=[{"])')
_AFTER_ELEMENT = re.compile(r"\s*(?:(,)\s*|\])")
_ARRAYS_TRIED = 20  # in one text
_OF_A_SEQUENCE = {
    "role",
    "speaker",
    "sender",
    "step",
    "turn",
    "seq",
    "start",
    "timestamp",
    "time",
    "event",
    "action",
}
_OF_A_DOCUMENT = {
    "text",
    "content",
    "page_content",
    "snippet",
    "passage",
    "body",
    "chunk",
    "excerpt",
    "abstract",
}
_FIELD = re.compile(r"^[ \t]*(\**([^\W\d][\w ]{0,24}?)\**:\**)(?:[ \t]+(?=\S)|[ \t]*\r?$)", re.MULTILINE)
_ASKED = {"input", "q", "question", "text", "sentence"}
_ANSWERED = {"output", "label", "answer", "a", "sentiment", "category", "intent", "class"}
_CONTEXT = re.compile(
    r"(?:^[ \t]*(?:context|documents|passages|sources):|<context>)\s*(?=\S)", re.IGNORECASE | re.MULTILINE
)
_PIECES = re.compile(r"pieces of (?:retrieved )?context\b(?:.+\n){1,3}?[-=]{3,}\s*(?=\S)")
_CONTEXT_END = re.compile(r"^[ \t]*(?:question|query):|</context>", re.IGNORECASE | re.MULTILINE)
_TABLE = re.compile(r"^[ \t]*\|.*\n[ \t]*\|[-:| ]+\r?\n(?P<rows>(?:[ \t]*\|.*(?:\n|\Z)){2,})", re.MULTILINE)
_SOLVED_LINES = re.compile(
    r"""xamples\W*?\n((?:(?:["'\w](?![.)] ).* (?:[-=]>|\u2192) \S.*|\{".*\}\r?)(?:\n+|\Z)){2,})"""
)
_RULE = re.compile(r"(?<=\S)\s*\n[ \t]*[-=]{3,}[ \t\r]*\n\s*")
_BLANK_LINE = re.compile(r"\r?\n\s*\n\s*")


def title_of(block: str) -> str:
    """What a reply may call it. A number is a label, and no title."""
    titles = (found[1].strip() for found in _TITLE.finditer(block[:300]))
    title = next((each for each in titles if len(each) > 1 and not each.isdigit()), None)
    return excerpt(title or re.sub(r"<[^<>]*>", " ", block))


def _items(text: str, spans: Sequence[Span]) -> tuple[Item, ...]:
    """They are labelled where an attribute or a field tells each from the others."""
    found = (_PLACE.search(text, start, min(end, start + 200)) for start, end in spans)
    places = [place for place in found if place]
    if len({place[1] for place in places}) < len(spans):
        return tuple(Item(start, end, title_of(text[start:end])) for start, end in spans)
    are_places = count_up([place[1] for place in places])
    items = []
    for (start, end), place in zip(spans, places, strict=True):
        block = text[start : place.start(1)] + text[place.end(1) : end] if are_places else text[start:end]
        items.append(Item(start, end, title_of(block), place[1], (place.start(1),)))
    return tuple(items)


def _text_list(
    text: str, form: str, kind: str | None, items: Sequence[Item], *, are_names: bool = False, **more: Any
) -> TextList:
    """Items that `are_names` are a menu if the replies name them."""
    lead = line_before(text, items[0].start)
    after = line_after(text, items[-1].end)
    bodies = [_TAG.sub("", text[item.start : item.end]).strip() for item in items if kind == "documents"]
    runs_on = bodies and cues.run_on(bodies, are_named=True)
    if runs_on or cues.is_ordered(lead, after) or (kind != "examples" and cues.is_sequence(lead, after)):
        return TextList(form, "other", tuple(items), lead, **more)
    may_be_menu = are_names or kind == "menu"
    is_scale = may_be_menu and cues.is_scale(tuple(item.name for item in items))
    return TextList(form, kind or "other", tuple(items), lead, may_be_menu, is_scale, **more)


def _kind_by_lead(text: str, at: int) -> str | None:
    lead = line_before(text, at)
    return None if cues.is_sequence(lead) else cues.kind_led_to(lead)


def tagged_lists(text: str) -> Iterator[TextList]:
    opened: dict[str, list[re.Match[str]]] = defaultdict(list)
    chains: dict[str, list[list[tuple[re.Match[str], re.Match[str]]]]] = defaultdict(list)
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened[tag[2]].append(tag)
        elif opened[tag[2]]:
            pair, alike = (opened[tag[2]].pop(), tag), chains[tag[2]]
            gap = text[alike[-1][-1][1].end() : pair[0].start()] if alike else ""
            if alike and alike[-1][-1][1].end() <= pair[0].start() and not re.search(r"\w", gap):
                alike[-1].append(pair)
            else:
                alike.append([pair])
    for name, chain in ((name, chain) for name, alike in chains.items() for chain in alike if len(chain) > 1):
        items = _items(text, [(first.start(), last.end()) for first, last in chain])
        if all(first[3] and first[3] == last[3] for first, last in chain):  # <doc1>, <doc2>
            items = tuple(
                item._replace(label=first[3], label_at=(first.start(3), last.start(3)))
                for item, (first, last) in zip(items, chain, strict=True)
            )
        kind = cues.kind_named(name)
        if name.lower() in ("item", "entry", "record", "li"):
            kind = _kind_by_lead(text, items[0].start)
        if kind == "menu":
            items = tuple(item._replace(name=name_of(item.name)) for item in items)
        are_names = not (kind or cues.is_sequence(f"{name}s")) and all("name=" in tag[0] for tag, _ in chain)
        yield _text_list(text, f"<{name}> tags", kind, items, are_names=are_names)


def _elements(text: str, at: int) -> list[tuple[Span, Any]]:
    elements, decoder = [], json.JSONDecoder()
    while True:
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            return []
        elements.append(((at, end), value))
        if not (after := _AFTER_ELEMENT.match(text, end)):
            return []
        if not after[1]:
            return elements
        at = after.end()


def json_lists(text: str) -> Iterator[TextList]:
    done = 0
    for opening in islice(_ARRAY.finditer(text), _ARRAYS_TRIED):
        if opening.start() < done or len(elements := _elements(text, opening.end())) < 2:
            continue
        spans, values = [span for span, _ in elements], [value for _, value in elements]
        done, lead = spans[-1][1], line_before(text, opening.start())
        keys = {key.lower() for value in values if isinstance(value, dict) for key in value}
        kind, items = _kind_by_lead(text, opening.start()), _items(text, spans)
        are_names = all(isinstance(value, str) and len(value) < 60 for value in values)
        if are_names and lead.endswith('"enum":'):  # of a schema, whatever else its line says
            items = tuple(Item(*span, value) for span, value in elements)
            yield TextList("a JSON array", "menu", items, "enum", True, cues.is_scale(tuple(values)))
            continue
        if keys & _OF_A_SEQUENCE or cues.is_sequence(lead):
            kind = None
        elif keys & _ASKED and keys & _ANSWERED:
            kind = "examples"
        elif keys & _OF_A_DOCUMENT:
            kind = "documents"
        elif are_names:
            kind = "menu" if cues.asks_to_choose(lead) else None
            items = tuple(Item(*span, value) for span, value in elements)
        elif not kind and cues.asks_to_choose(lead):
            kind = "menu"
        yield _text_list(text, "a JSON array", kind, items, are_names=are_names)


def table_lists(text: str) -> Iterator[TextList]:
    """The rows of a table in Markdown, each named by its first cell."""
    for table in _TABLE.finditer(text) if "-|" in text or "- |" in text else ():
        rows = list(re.compile(r"\|([^|\n]*)[^\r\n]*").finditer(text, *table.span("rows")))
        items = tuple(Item(*row.span(), name_of(row[1])) for row in rows)
        names, lead = tuple(item.name for item in items), line_before(text, table.start())
        is_set = not cues.is_sequence(lead, line_after(text, table.end()), names)
        may_be_menu = is_set and not any(map(str.isdigit, names))  # those may be labels, or scores
        kind = "menu" if may_be_menu and cues.asks_to_choose(lead) else "other"
        yield TextList("a table", kind, items, lead, may_be_menu, may_be_menu and cues.is_scale(names))


def solved_lines(text: str) -> Iterator[TextList]:
    """Examples of one line each, with no bullets."""
    for listed in _SOLVED_LINES.finditer(text) if "xamples" in text else ():
        lines = FILLED_LINE.finditer(text, *listed.span(1))
        yield _text_list(text, "lines", "examples", [Item(*line.span(), excerpt(line[0])) for line in lines])


def field_lists(text: str) -> Iterator[TextList]:
    """Blocks that each open with the same field, and go on with the same others."""
    fields = opening_lines(_FIELD, text)
    keys, done = [field[2].lower() for field in fields], 0
    for at, key in enumerate(keys):
        if at < done or key not in keys[at + 1 : at + 7]:
            continue
        cycle = keys[at : keys.index(key, at + 1)]
        count = 1
        while keys[at + count * len(cycle) : at + (count + 1) * len(cycle)] == cycle:
            count += 1
        done = at + count * len(cycle)
        last, starts = fields[done - 1], [field.start(1) for field in fields[at : done : len(cycle)]]
        # A last block with its answer left open is the question itself.
        is_open = len(cycle) > 1 and not text[last.end() :].strip()
        if count - is_open < 2 or any("{" in text[a:b] and "}" not in text[a:b] for a, b in pairwise(starts)):
            continue
        ends, is_clear = block_ends(text[: fields[done].start()] if done < len(fields) else text, starts)
        spans = list(zip(starts, ends, strict=True))[: count - is_open]
        kind = _kind_by_lead(text, starts[0])
        if cues.SPEAKERS & set(cycle) or cues.is_sequence(line_before(text, starts[0])):
            kind = kind if kind == "examples" else None
        elif len(cycle) > 1 and (is_open or cycle[-1] in _ANSWERED):
            kind = "examples"
        elif key == "title" or _OF_A_DOCUMENT & set(cycle[1:]):
            kind = "documents"
        else:
            kind = kind or (named if (named := cues.kind_named(key)) != "menu" else None)
        if kind or len(cycle) > 1:
            yield _text_list(
                text, f'"{key}" blocks', kind, _items(text, spans), has_clear_end=is_clear or is_open
            )


def passage_lists(text: str) -> Iterator[TextList]:
    """Between "Context:" and "Question:". With no rule between them, they may be one text's paragraphs."""
    has_end = "uestion:" in text or "uery:" in text or "</context>" in text  # far quicker than the search
    if not (opening := (has_end and _CONTEXT.search(text)) or _PIECES.search(text)):
        return
    closing = _CONTEXT_END.search(text, opening.end())
    start, end = opening.end(), len(text[: closing and closing.start()].rstrip().rstrip("-=").rstrip())
    rules = list(_RULE.finditer(text, start, end))
    if gaps := rules or list(_BLANK_LINE.finditer(text, start, end)):
        edges = [start, *(edge for gap in gaps for edge in gap.span()), end]
        items = _items(text, list(zip(edges[::2], edges[1::2], strict=True)))
        kind = "documents" if rules and closing else None
        yield _text_list(text, PASSAGES, kind, items, has_clear_end=bool(closing))
