"""Lists whose items each open a line: with a bullet, a letter, a number, or a heading like "Source 2"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from anyorder.requests.lists import cues
from anyorder.requests.lists.text import (
    NAME_LENGTH,
    Item,
    TextList,
    count_up,
    excerpt,
    line_after,
    line_before,
    opening_lines,
)

_HEAD = re.compile(
    r"""^(?P<indent>[ \t]*)(?:
        (?P<bullet>[-*+\u2022\u2013\u30fb])[ \t]+(?![-*][-* \t]*$)
      | \[\[?(?:[\^SDC](?=\d)|(?i:citation|cite|ref)[: ]+)?(?P<cited>\d{1,4}|[A-Z])\]\]?:?\s+
      | (?:\#+[ ])?\**\(?(?P<mark>\d{1,3}|[A-Za-z])
        (?:[.):]\**[ \t]+|[\u3001\uff0e\uff09]|(?<=\d)[ ][-=\u2013][ ])
      | (?P<file>[\w./-]{1,80}\.(?:pdf|md|txt|html?|docx?|pptx?)(?:\#[\w=-]+)?):[ ]
      | [#*=\[(<-]*[ ]?(?P<noun>[^\W\d_]{2,20}(?:[ ][^\W\d_]{2,20})??)[ _]?[#\[]?
        (?P<number>\d{1,4}|(?<=[ \[])[A-Z])(?:[\]):\uff1a.*>]+(?!\d)|[ ][-=(\u2013]+|[ ]begin\]|[ \t]*\r?$)\s*
      | \[(?P<own>(?i:id|"""
    + cues.DOCUMENT
    + r""")[:_-][^\]\n]{1,80}|[A-Za-z][\w/-]{1,60}(?:[_-]\d+|\.[a-z]{2,4})
        |[0-9a-f][0-9a-f-]{3,35})\]:?\s+
    )(?=\S)""",
    re.MULTILINE | re.VERBOSE,
)
_LINE = re.compile(r"(?:^|(?=.)).*", re.MULTILINE)
_GAP = re.compile(r"^[ \t]*(?:[-=*_#]{3,}\s*)?$")  # a blank line, or a rule
_CLOSING = re.compile(
    r"\s*(?:</|\#|```|[-=]{3}|\W*(?:question|query|answer|task|instructions?|user|human|now|please"
    r"|based on|using|use|cite|given|respond|reply)\b)|.*\?\s*$",
    re.IGNORECASE,
)
_NAMED = re.compile(r"[*_`\"']*(\S.{0,60}?)[*_`\"']*(?::[*_]*(?:\s|$)|\s[-=\u2013\u2014]>?\s|\s\(|\uff1a)")
_RIVALS = ("response", "answer", "assistant", "summary", "output")  # with letters, as a judge is shown them
_SHORT = 6  # words in the name of a menu's item


def name_of(text: str) -> str:
    """Without its description and its emphasis."""
    line = text.strip().partition("\n")[0].strip()
    return named[1] if (named := _NAMED.match(line)) else line.strip("*`\"' ") or line


def _title(body: str) -> str:
    """A document's, where it opens with one."""
    title = name_of(body[: 2 * NAME_LENGTH].removeprefix("Title: "))
    return title if len(title) < NAME_LENGTH else excerpt(body)


def _form(head: re.Match[str]) -> str:
    if head["noun"]:
        return f'"{head["noun"].lower()}" headings'
    if head["mark"]:
        return "numbers" if head["mark"].isdigit() else "letters"
    return "bullets" if head["bullet"] else "brackets"


def _group(head: re.Match[str]) -> str:
    return head.lastgroup or ""  # of the groups that matched, the label's closes last


def _label(head: re.Match[str]) -> str:
    return "" if head["bullet"] else head[_group(head)]


def _continues(chain: Sequence[re.Match[str]], head: re.Match[str]) -> bool:
    last = chain[-1]
    lines = [line for line in last.string[last.end() : head.start()].splitlines()[1:] if line.strip()]
    outside = [line for line in lines if not line[len(head["indent"]) :][:1].isspace()]
    if not (head["bullet"] or head["mark"]):
        level = len(head[0]) - len(head[0].lstrip("#"))
        if any(re.match(f"#{{1,{level}}} ", line) for line in (outside if level else ())):
            return False  # another section stands between them
        return bool(head["own"] or head["file"]) or _label(head) not in (_label(chain[0]), _label(last))
    if head["bullet"] or _label(head) == _label(last) == "1":  # Markdown numbers these itself
        return not outside and head["bullet"] == last["bullet"] and _label(chain[0]) == _label(last)
    ranks = [int(each) if each.isdigit() else ord(each) for each in map(_label, (*chain[-2:], head))]
    steps = {b - a for a, b in pairwise(ranks)}
    if outside:
        return steps == {1} and not any(line.rstrip().endswith(":") or line[0] == "#" for line in outside)
    return steps in ({1}, {-1}) or (_label(head).isdigit() and (min(steps) > 0 or max(steps) < 0))


def _trimmed(text: str, start: int, end: int) -> int:
    """Where a block ends, without the blank lines and rules after it."""
    lines = text[start:end].split("\n")
    while len(lines) > 1 and _GAP.match(lines[-1].rstrip()):
        lines.pop()
    return start + len("\n".join(lines).rstrip())


def _paragraphs(text: str) -> int:
    return len(re.split(r"\n\s*\n", text))


def _is_indented(line: str, indent: int) -> bool:
    return not line.strip() or line[: indent + 1].isspace()


def block_ends(text: str, starts: Sequence[int], indent: int = 0) -> tuple[list[int], bool]:
    """Nothing marks the last block's end, so it is taken to be built like the others. Also: is that sure?"""
    ends = [_trimmed(text, start, end) for start, end in pairwise(starts)]
    earlier = [text[start:end] for start, end in zip(starts, ends, strict=False)]
    inner = [line for block in earlier for line in block.split("\n")[1:]]
    is_indented = all(_is_indented(line, indent) for line in inner)
    openings = {line.strip()[:5] for line in inner}
    counts, heights = set(map(_paragraphs, earlier)), {block.count("\n") for block in earlier}
    is_packed = text[ends[0] : starts[1]].count("\n") == 1
    lines = (line[0] for line in _LINE.finditer(text, starts[-1]))
    first = next(lines)
    end, paragraphs, is_clear, after_blank = starts[-1] + len(first), 1, len(counts) == 1, False
    for height, line in enumerate(lines):
        paragraphs += after_blank and bool(line.strip())
        after_blank = not line.strip()
        if not _is_indented(line, indent):
            is_whole = height >= min(heights) and paragraphs >= min(counts)
            if is_whole and _CLOSING.match(line) and line.strip()[:5] not in openings:
                is_clear = True
                break
            if is_indented and (is_packed or paragraphs > 1):
                is_clear = True
                break
            if is_clear and (paragraphs > max(counts) or (is_packed and {height} == heights)):
                break
        end += 1 + len(line)
    return [*ends, _trimmed(text, starts[-1], end)], is_clear or is_indented


def _kind(form: str, lead: str, after: str, bodies: Sequence[str], labels: Sequence[str]) -> tuple[str, bool]:
    """Its kind by the prompt alone, and whether it may be a menu."""
    if form.endswith("headings"):
        noun = form.split('"')[1]
        kind = cues.kind_named(noun) or ("menu" if cues.asks_to_rate(noun) else "other")
        if noun in _RIVALS and labels[0] == "A":
            kind = "documents"
        return ("other", False) if cues.is_ordered(lead, after) else (kind, kind == "menu")
    is_question = form == "letters" and lead.endswith("?")
    is_chosen = is_question or cues.asks_to_choose(lead, after)
    named = cues.kind_led_to(lead)
    are_short = all(name_of(body).count(" ") < _SHORT for body in bodies)
    if cues.is_sequence(lead, after, bodies) and not is_question:
        if cues.is_sequence(lead, after, bodies, rules_too=False):
            return "other", False
        # Under "Guidelines:" may stand a line for each label. Only the replies or an enum can tell.
        if not (form == "brackets" and named == "documents"):
            return "other", form == "bullets" and all(map(_NAMED.match, bodies)) and are_short
    if cues.are_instructions(bodies) and not (form == "letters" and is_chosen):
        return "other", is_chosen and form == "bullets"
    is_heading = len(lead.split()) <= 4 or not cues.asks_to_choose(lead)
    are_long = sum(body.count(" ") + 1 for body in bodies) > _SHORT * len(bodies)
    if named and (is_heading or not are_short) and (are_long or form == "brackets" or named == "examples"):
        return named, False
    if form == "brackets" and not (is_chosen and are_short and not are_long):
        return "documents", False
    if is_chosen and (are_short or form == "letters"):
        return "menu", True
    # A reply of "2" may be a score or a sum, so numbers need more to go by.
    names = map(name_of, bodies)
    are_names = are_short and not any(re.search(r" (?:the|an?|it|your) |[=;{]|\w\(", name) for name in names)
    return "other", is_chosen or are_names or form != "numbers" or lead.endswith("?")


@lru_cache(maxsize=256)  # a template's lists come again and again
def _judged(
    form: str, lead: str, after: str, bodies: tuple[str, ...], labels: tuple[str, ...]
) -> tuple[str, list[str], bool, bool]:
    """Its kind, its items' names, whether it may be a menu, and whether it is a scale."""
    kind, may_be_menu = _kind(form, lead, after, bodies, labels)
    if kind == "documents":
        # "Context" may head anything, and so may a number in brackets.
        has_ids = form == "brackets" and not count_up(labels)
        are_named = has_ids or form.endswith("headings") or cues.kind_led_to(re.sub("(?i)context", "", lead))
        timed = has_ids and cues.run_on(labels, are_named=True)
        kind = "other" if timed or cues.run_on(bodies, are_named=bool(are_named)) else kind
    elif kind != "examples" and cues.take_turns(bodies):
        kind, may_be_menu = "other", False
    names = list(map(name_of if may_be_menu else _title if kind == "documents" else excerpt, bodies))
    if len(set(names)) < len(bodies):
        names = list(map(excerpt, bodies))
    are_scores = len(set(labels)) > 1 and (
        cues.asks_to_rate(form) or (form == "numbers" and (cues.asks_to_rate(lead) or not count_up(labels)))
    )
    is_scale = may_be_menu and (are_scores or cues.is_scale(tuple(names)))
    return "menu" if is_scale and cues.asks_to_rate(lead) else kind, names, may_be_menu, is_scale


def _text_list(chain: Sequence[re.Match[str]], form: str) -> TextList:
    text, first = chain[0].string, chain[0]
    starts, labels = [head.end("indent") for head in chain], tuple(map(_label, chain))
    ends, is_clear = block_ends(text, starts, len(first["indent"]))
    bodies = tuple(text[head.end() : end] for head, end in zip(chain, ends, strict=True))
    lead, after = line_before(text, first.start()), line_after(text, ends[-1])
    kind, names, may_be_menu, is_scale = _judged(form, lead, after, bodies, labels)
    items = (
        Item(start, end, name, label, (head.start(_group(head)),) if label else ())
        for head, start, end, name, label in zip(chain, starts, ends, names, labels, strict=True)
    )
    return TextList(form, kind, tuple(items), lead, may_be_menu, is_scale, is_clear)


def headed_lists(text: str) -> Iterator[TextList]:
    chains: dict[tuple[str, str], list[list[re.Match[str]]]] = defaultdict(list)
    for head in opening_lines(_HEAD, text):
        alike = chains[_form(head), head["indent"]]
        if alike and _continues(alike[-1], head):
            alike[-1].append(head)
        else:
            alike.append([head])
    for (form, _), alike in chains.items():
        for chain in alike:
            # Initials, as in "J. Smith" and "K. Jones", are no labels.
            if len(chain) > 1 and (form != "letters" or _label(chain[0]) in "Aa"):
                yield _text_list(chain, form)
