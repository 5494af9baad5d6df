"""From the user's files or records to the requests that a study sends."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from anyorder.chats.logs import CONVERSATION_KEYS, QUERY_KEYS, WRAPPERS
from anyorder.errors import DataError, option
from anyorder.files.fields import Fields, missing_field, paths_in, snake_case
from anyorder.files.inputs import Input, ending, is_path
from anyorder.files.records import Form, Located, Part, Record
from anyorder.files.schema import Schema
from anyorder.files.sniffing import Head, json_records
from anyorder.files.sources import Row, open_source
from anyorder.files.text import Text
from anyorder.formatting import counted
from anyorder.requests.cases import ToolCase, parse_case
from anyorder.requests.schemas import ToolList, parse_tools

_TOOLS_FIX = "give a JSON list of tools, or an object that holds one under `tools`, such as an MCP reply."


class _RequestSchema(Schema):
    roles: ClassVar = {
        "query": QUERY_KEYS,
        "messages": CONVERSATION_KEYS,
        "request": WRAPPERS,
        **dict.fromkeys(("id", "tools", "expected", "group"), ()),
    }
    main = ("query", "messages", "request")

    def text_part(self, text: Text, head: Head) -> Part | None:
        """A .txt file holds a query a line, unless its first line is the header of a table."""
        cells = re.split(r"[\t,;|]", next(head.filled(), (0, ""))[1].replace('"', ""))
        if ending(text.name) != "txt" or self.header(cells, ()):
            return None

        def records() -> Iterator[Located]:
            lines = enumerate(text, start=1)
            return ((f"{text.name}, line {at}", {"query": line}) for at, line in lines if line.strip())

        return Part(text.name, Form("lines"), records, text)

    def with_roles(self, row: Row) -> Record:
        """The fields that the user named take the place of any that would be found without their help."""
        for role, name in self.missing(row.record):
            if role not in ("expected", "group"):  # some records may lack these
                raise missing_field(role, name, paths_in(row.original))
        replaced = set(self.fields)
        replaced |= set(QUERY_KEYS) if replaced & set(self.main) else set()
        replaced |= set(WRAPPERS) if "request" in replaced else set()
        kept = {key: value for key, value in row.original.items() if snake_case(key) not in replaced}
        for role in self.fields:
            named = next((row.record[key] for key in self.keys_for(role, row.record)), None)
            kept["group_id" if role == "group" else role] = named
        return kept


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _pages(tools: Any, encoding: str | None) -> Iterator[Any]:
    if not is_path(tools):
        yield from tools if isinstance(tools, list | tuple) else [tools]
        return
    text = Text(Input(tools), encoding)
    if (as_json := json_records(text, Head(text))) is None:
        raise DataError("it is not JSON.", _TOOLS_FIX)
    for where, record in as_json[1]():
        if isinstance(record, DataError):
            raise DataError(f"{where.rpartition(', ')[2]}: {record.cause}", _TOOLS_FIX)
        yield record


def _parse_pages(pages: Iterator[Any]) -> ToolList:
    """A page is one tool, or holds a list of them."""
    listed: list[Any] = []
    page: Record = {}
    for given in pages:
        page = given if isinstance(given, dict) else {"tools": [given]}
        page = page["result"] if isinstance(page.get("result"), dict) else page  # of JSON-RPC
        inner = page.get("tools", page.get("functions"))
        listed += inner if isinstance(inner, list) and page.get("type") != "namespace" else [page]
    if page.get("nextCursor"):
        raise DataError(
            "it ends with a `nextCursor`, so the server has more tools.",
            "add the later pages, one a line, or remove `nextCursor` if the agent sees only these.",
        )
    if len((tools := parse_tools(listed)).names) < 2:
        raise DataError(f"it lists {counted(len(tools.names), 'function tool')}.", "list at least two.")
    return tools


def load_tools(tools: Any, encoding: str | None = None) -> ToolList:
    """From a JSON file, or from what such a file would hold."""
    try:
        return _parse_pages(_pages(tools, encoding))
    except DataError as error:
        raise error._within(str(tools) if is_path(tools) else option("tools")) from None


def load_cases(
    data: Any,
    *,
    tools: Any = None,
    fields: Fields | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    limit: int | None = None,
) -> tuple[list[ToolCase], list[str]]:
    """The distinct requests that leave the model a choice of tools, and notes on those left out.

    `tools`, as for `load_tools`, replaces each request's own.
    """
    schema, shared_tools = _RequestSchema(fields), None if tools is None else load_tools(tools, encoding)
    source = open_source(data, schema, encoding=encoding, skip_bad=skip_bad)
    is_frame = hasattr(data, "shape")

    def parse(row: Row) -> ToolCase:
        record = schema.with_roles(row)
        # Parquet, and a frame that was read from it, give every object the keys of all the others.
        is_padded = is_frame or row.part.form.kind == "parquet"
        return parse_case(_without_nulls(record) if is_padded else record, row.number, shared_tools)

    cases: dict[bytes, ToolCase] = {}
    left_out: Counter[str] = Counter()
    for case in source.parsed(parse):
        if not case.has_choice:
            left_out["with no choice between two function tools"] += 1
        elif cases.setdefault(case.digest, case) is not case:
            # Copies would share their replies, and so count the same evidence twice.
            left_out["equal to an earlier one"] += 1
        if len(cases) == limit:
            break
    if not cases:
        raise DataError(
            f"{source.name} has no request that offers a choice between two function tools.",
            f"give requests with their `tools`, or list the tools for all of them with "
            f"{option('tools', flag='--tools FILE')}.",
        )
    notes = [f"Left out {counted(count, 'request')} {why}." for why, count in left_out.items()]
    return list(cases.values()), notes


def notes_on_changes(cases: Sequence[ToolCase]) -> list[str]:
    notes = []
    if names := sorted({name for case in cases for name in case.tools.left_out}):
        notes.append(f"Not sent, since they are not functions and might be run: {', '.join(names)}.")
    if removed := sum(case.reply_removed for case in cases):
        notes.append(f"{counted(removed, 'request')} ended with the assistant's reply, which was not sent.")
    if once := sum(case.sent_once and case.expected is not None for case in cases):
        notes.append(
            f"The proxy would hold no vote on {counted(once, 'request')}, so the sorted order counts."
        )
    return notes
