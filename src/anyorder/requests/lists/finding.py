"""Every list in one request."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

from anyorder.files.fields import snake_case
from anyorder.models.messages import text_of
from anyorder.requests.lists import blocks, cues, keyed, pieces
from anyorder.requests.lists.enums import Enum, KeyPath, enums_in
from anyorder.requests.lists.headed import headed_lists
from anyorder.requests.lists.inline import IN_A_LINE, inline_lists
from anyorder.requests.lists.text import TextList, excerpt, line_before, plain
from anyorder.requests.ordering import tool_name
from anyorder.requests.voting import own_tools

KINDS = ("tools", "enum", "menu", "documents", "examples", "other")
SYSTEM, USER, RESULT, TURNS = "system prompt", "user's message", "tool's result", "earlier turns"
REPLY = "reply"  # stands for the response schema, where a tool's name would

Fields = Mapping[str, Any]  # a request's

_ROLES = {"system": SYSTEM, "developer": SYSTEM, "user": USER, "tool": RESULT}
_OF_A_LIST = re.compile(r"[\n<\[),;|/]")
_MOST_LISTS = 100  # of one form, in one text
_FINDERS = (
    blocks.tagged_lists,
    blocks.json_lists,
    headed_lists,
    blocks.field_lists,
    blocks.table_lists,
    blocks.solved_lines,
    inline_lists,
    keyed.key_lists,
    keyed.section_lists,
)
# Lines of prose, in which no list can begin, up to a heading.
_PLAIN_START = re.compile(r"(?:(?:[^\W\d]+,? ){3}[^<\[\n]*[.!]\n+)+(?<=\n\n)(?=#|[\w ]+:\n)")
# Where Chat Completions, Responses and Anthropic hold a schema.
_OF_A_REPLY = (
    ("response_format", "json_schema", "schema"),
    ("text", "format", "schema"),
    ("output_config", "format", "schema"),
    ("output_format", "schema"),
)
_OF_A_TOOL = (("function", "parameters"), ("parameters",), ("input_schema",))


@dataclass(frozen=True, eq=False)
class Found:
    """A list is an array of the request (at `path`), or is `written` in its texts, or both."""

    kind: str
    where: str  # "tools"; an enum's field, such as "reply.team" or "search.unit"; or a part of the prompt
    names: tuple[str, ...]
    path: KeyPath = ()
    written: tuple[tuple[KeyPath, TextList], ...] = ()
    is_scale: bool = False
    may_be_menu: bool = False  # if the logged replies name its items

    @property
    def is_enum(self) -> bool:
        """Also where the prompt shows it to be a sequence."""
        return len(self.path) > 1

    @property
    def text_list(self) -> TextList | None:
        """For a list that is only in the prompt."""
        return None if self.path else self.written[0][1]


def value_at(holder: Any, path: KeyPath) -> Any:
    for key in path:
        if isinstance(key, int):
            holder = holder[key]
        elif isinstance(key, range):
            holder = pieces.as_lines(holder[key.start : key.stop])
        else:
            holder = holder.get(key) if isinstance(holder, dict) else None
    return holder


def declared_enums(fields: Fields) -> Iterator[tuple[str, Enum]]:
    """With where each is, in the form of any API that the proxy serves."""
    key, tools = own_tools(fields)
    schemas: list[tuple[str, KeyPath]] = [(REPLY, path) for path in _OF_A_REPLY if fields.get(path[0])]
    for at, tool in enumerate(tools):
        paths = (path for path in _OF_A_TOOL if isinstance(tool, dict) and path[0] in tool)
        schemas += [(tool_name(tool), (key, at, *path)) for path in paths]
    for owner, path in schemas:
        for enum in enums_in(value_at(fields, path), path):
            if len(set(enum.names)) > 1:
                yield ".".join((owner, *enum.fields)), enum


def _enums(fields: Fields) -> Iterator[Found]:
    for where, enum in declared_enums(fields):
        field = snake_case("".join(enum.fields[-1:])).rpartition("_")[2]
        is_scale = cues.is_scale(enum.names) or cues.names_a_scale(field)
        yield Found("enum", where, enum.names, enum.path, is_scale=is_scale)


@lru_cache(maxsize=64)  # a system prompt comes again and again
def _text_lists(text: str) -> tuple[TextList, ...]:
    """A list inside a document or an example is part of it. Only a menu is looked for inside a sequence."""
    if " or " not in text and not _OF_A_LIST.search(text.strip()):  # as in most queries
        return ()
    found = [each for finder in _FINDERS for each in islice(finder(text), _MOST_LISTS)]
    found.sort(key=lambda each: (each.kind == "other", each.start, -each.end))
    first_known = sum(each.kind != "other" for each in found)
    if all(each.kind != "documents" for each in found):
        found[first_known:first_known] = blocks.passage_lists(text)
    kept: list[TextList] = []
    for each in found:
        around = [other for other in kept if other.overlaps(each)]
        holds_them = all(each.start < other.start and other.end <= each.end for other in around)
        if len(set(each.names)) > 1 and holds_them and all(other.kind == "menu" for other in around):
            kept.append(each)
    return tuple(sorted(kept, key=lambda each: each.start))


@lru_cache(maxsize=64)
def _lists_from(at: int, rest: str) -> list[TextList]:
    return [each.shifted(at) for each in _text_lists(rest)]


@lru_cache(maxsize=8)
def lists_of_text(text: str) -> Sequence[TextList]:
    """A date or a name in its first lines need not cost a new search of the rest."""
    plain_start = _PLAIN_START.match(text)
    if not plain_start or cues.is_sequence(line_before(text, plain_start.end())):
        return _text_lists(text)
    at = plain_start.end()
    return [*_text_lists(text[:at]), *_lists_from(at, text[at:])]


def _keys(holder: Sequence[Fields], indexes: Collection[int]) -> Iterable[int | range]:
    """The indexes, with those of documents in a row as one range."""
    if len(indexes) < 2 or (len(indexes) == 2 and "role" in holder[0]):  # as in most requests
        return indexes
    runs = {at: run for run in pieces.runs_in(holder) if run.start in indexes for at in run}
    return dict.fromkeys(runs.get(at, at) for at in indexes)


def _lists_at(fields: Fields, path: KeyPath, text: str) -> Sequence[TextList]:
    if isinstance(run := path[-1], range):
        return [pieces.list_of(value_at(fields, path[:-1]), run)]
    return lists_of_text(text)


def texts_of(messages: Sequence[Fields]) -> Iterator[tuple[str, KeyPath, str]]:
    """The instructions and the latest turn: each text's part of the prompt, its path, and the text."""
    asked = [at for at, message in enumerate(messages) if message["role"] == "user"] or [0]
    has_system = any(_ROLES.get(message["role"]) == SYSTEM for message in messages)
    parts = {}
    for at, message in enumerate(messages):
        part = _ROLES.get(message["role"])
        is_latest = at >= asked[-1] or all(each["role"] != "assistant" for each in messages[at : asked[-1]])
        if part and (part == SYSTEM or is_latest or (at == asked[0] and not has_system)):
            parts[at] = part
    for key in _keys(messages, parts):
        if isinstance(key, range):
            yield parts[key.start], ("messages", key), value_at(messages, (key,))
        elif isinstance(content := messages[key].get("content"), str):
            yield parts[key], ("messages", key, "content"), content
        elif content:
            for inner in _keys(content, range(len(content))):
                path = (inner,) if isinstance(inner, range) else (inner, "text")
                if isinstance(text := value_at(content, path), str):
                    yield parts[key], ("messages", key, "content", *path), text


def _turns(messages: Sequence[Fields]) -> Iterator[Found]:
    """Pairs of turns before the question. Only many requests can show them to be examples, and no chat."""
    start = next((at for at, each in enumerate(messages) if _ROLES.get(each["role"]) != SYSTEM), 0)
    turns = messages[start:]
    roles = [each["role"] for each in turns if not each.get("tool_calls")]
    if len(turns) >= 5 and roles == [*["user", "assistant"] * (len(turns) // 2), "user"]:
        names = tuple(excerpt(text_of(each["content"])) for each in turns[:-1:2])
        are_named = all("example" in str(each.get("name")) for each in turns[:-1])
        yield Found("examples" if are_named else "other", TURNS, names, ("messages",))


def _joined(found: Found, in_prompt: Sequence[Found]) -> tuple[Found, list[Found]]:
    """An enum or a menu with the lists of the prompt that repeat it, and those lists."""
    values = set(map(plain, found.names))

    def repeats(text_list: TextList) -> bool:
        keys = set(text_list.keys_among(values))
        return keys <= values and len(keys) == len(text_list.items) >= len(values) / 2

    same = [each for each in in_prompt if each.text_list and repeats(each.text_list)]
    is_sequence = any(each.kind == "other" and not each.may_be_menu for each in same)
    joined = replace(
        found,
        kind="other" if is_sequence else found.kind,
        written=found.written + tuple(each.written[0] for each in same),
        is_scale=found.is_scale or any(each.is_scale for each in same),
        may_be_menu=found.may_be_menu and not is_sequence,
    )
    return joined, same


def lists_in(fields: Fields) -> list[Found]:
    """All but the tools. `fields` are `messages`, `tools` and `response_format`, as in Chat Completions."""
    in_prompt = [
        Found(
            each.kind,
            f"{part}: {each.form}",
            each.names,
            (),
            ((path, each),),
            each.is_scale or (each.may_be_menu and cues.names_a_scale(each.lead)),
            each.may_be_menu,
        )
        for part, path, text in texts_of(fields["messages"])
        for each in _lists_at(fields, path, text)
        if part != RESULT or each.kind == "documents"
    ]
    lists, repeats = [*_enums(fields), *in_prompt], list[Found]()
    for at, each in enumerate(lists):
        if each.is_enum or (each.may_be_menu and each not in repeats):
            # A menu may be named again in a line. Two with labels are two questions.
            others = [other for other in lists[at + 1 :] if each.is_enum or other.where.endswith(IN_A_LINE)]
            lists[at], same = _joined(each, others)
            repeats += same
    return [*(each for each in lists if each not in repeats), *_turns(fields["messages"])]
