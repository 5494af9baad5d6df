"""From the user's files to the requests that a study sends."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.fields import flatten, missing_field, paths_in, snake_case
from anyorder.files.inputs import Input, PathLike, ending, source_name
from anyorder.files.records import Form, Header, Located, Part, Record, skip_or_raise, whole
from anyorder.files.schema import Schema
from anyorder.files.sniffing import Head, json_records
from anyorder.files.sources import open_source
from anyorder.files.text import Text
from anyorder.formatting import counted
from anyorder.requests.cases import ToolCase, parse_case
from anyorder.requests.logs import CONVERSATION_KEYS, WRAPPERS
from anyorder.requests.schemas import ToolList, parse_tools

ROLES = ("id", "request", "messages", "query", "tools", "expected", "group")
_OPTIONAL_ROLES = ("expected", "group")  # some records may lack these
_TOOLS_FIX = "give a JSON list of tools, or an object that holds one under `tools`, such as an MCP reply."


class _RequestSchema(Schema):
    roles = dict.fromkeys(ROLES, ())
    inner = ROLES

    def header(self, names: list[str], below: Iterable[list[str]]) -> Header | None:
        return Header(tuple(names)) if _is_header(names, self.fields) else None

    def text_part(self, text: Text, head: Head) -> Part | None:
        """A .txt file holds a query a line, unless its first line is the header of a table."""
        cells = re.split(r"[\t,;|]", next(head.filled(), (0, ""))[1].replace('"', ""))
        if ending(text.name) != "txt" or self.header(cells, ()):
            return None

        def records() -> Iterator[Located]:
            lines = enumerate(text, start=1)
            return (
                (f"{text.name}, line {number}", {"query": line}) for number, line in lines if line.strip()
            )

        return Part(text.name, Form("lines"), records, text)

    def unknown(self, names: list[str]) -> DataError:
        return DataError(
            f"none of the columns {brief(names, 300)} holds a query.",
            "name the column `query`, or give its name with --field query=NAME.",
        )


def _is_header(names: Sequence[str], fields: Mapping[str, str]) -> bool:
    named = [fields[role] for role in ("request", "messages", "query") if role in fields]
    known = {snake_case(name) for name in named or (*CONVERSATION_KEYS, *WRAPPERS)}
    return any(snake_case(name) in known for name in names)


def _without_nulls(value: Any) -> Any:
    """Parquet gives every object the keys of all the others in its column."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _with_fields(record: Record, fields: Mapping[str, str]) -> Record:
    """The fields that the user named take the place of any that would be found without their help."""
    flat = flatten(record, list(fields.values()))
    for role, path in fields.items():
        if path not in flat and role not in _OPTIONAL_ROLES:
            raise missing_field(role, path, paths_in(record))
    replaced = CONVERSATION_KEYS if fields.keys() & {"request", "messages", "query"} else ()
    kept = {key: value for key, value in record.items() if snake_case(key) not in (*replaced, *fields)}
    if "request" in fields:
        kept = {key: value for key, value in kept.items() if snake_case(key) not in WRAPPERS}
    return kept | {"group_id" if role == "group" else role: flat.get(path) for role, path in fields.items()}


def _listed_tools(record: Record) -> Iterable[Any]:
    """A record is one tool, or holds a list of them."""
    listed = record.get("tools", record.get("functions"))
    return listed if isinstance(listed, list) and record.get("type") != "namespace" else [record]


def load_tools(path: PathLike, encoding: str | None = None) -> ToolList:
    text = Text(Input(path), encoding)
    if (as_json := json_records(text, Head(text))) is None:
        raise DataError(f"{text.name} is not JSON.", _TOOLS_FIX)
    listed: list[Any] = []
    page: Record = {}
    for where, record in as_json[1]():
        if isinstance(record, DataError):
            raise DataError(f"{where}: {record.cause}", _TOOLS_FIX)
        page = record["result"] if isinstance(record.get("result"), dict) else record  # of JSON-RPC
        listed += _listed_tools(page)
    if page.get("nextCursor"):
        raise DataError(
            f"{text.name} ends with a `nextCursor`, so the server has more tools.",
            "add the later pages, one a line, or remove `nextCursor` if the agent sees only these.",
        )
    try:
        tools = parse_tools(listed)
    except DataError as error:
        raise error._within(text.name) from None
    if len(tools.names) < 2:
        raise DataError(
            f"{text.name} lists {counted(len(tools.names), 'function tool')}.", "list at least two."
        )
    return tools


@dataclass(frozen=True)
class RequestFile:
    source: PathLike
    tools: ToolList | None = None  # in place of each request's own
    fields: Mapping[str, str] | None = None
    encoding: str | None = None
    skip_bad: bool = False

    def _cases(self) -> Iterator[ToolCase]:
        fields = self.fields or {}
        group, lacks_group = fields.get("group", ""), None
        source = open_source(
            self.source, _RequestSchema(fields), encoding=self.encoding, skip_bad=self.skip_bad
        )
        rows = ((part, *located) for part in source.parts for located in part.records())
        for number, (part, where, record) in enumerate(rows, start=1):
            try:
                record = whole(record)
                if group in flatten(record, [group]):
                    group, lacks_group = "", None
                elif group:
                    lacks_group = missing_field("group", group, paths_in(record))
                record = _without_nulls(record) if part.form.kind == "parquet" else record
                yield parse_case(_with_fields(record, fields), number, self.tools)
            except DataError as error:
                skip_or_raise(where, error, skip_bad=self.skip_bad)
        if lacks_group:
            raise lacks_group

    def load(self, limit: int | None = None) -> tuple[list[ToolCase], list[str]]:
        """The distinct requests that leave the model a choice of tools, and notes on what was changed."""
        cases: dict[bytes, ToolCase] = {}
        left_out: Counter[str] = Counter()
        for case in self._cases():
            if not case.has_choice:
                left_out["with no choice between two function tools"] += 1
            elif cases.setdefault(case.digest, case) is not case:
                # Copies would share their replies, and so count the same evidence twice.
                left_out["equal to an earlier one"] += 1
            if len(cases) == limit:
                break
        if not cases and not left_out:
            raise DataError(f"{source_name(self.source)} holds no requests.", "give a file with requests.")
        if not cases:
            raise DataError(
                f"No request in {source_name(self.source)} offers a choice between two function tools.",
                "give requests with their `tools`, or list the tools for all of them with --tools FILE.",
            )
        if (name := (self.fields or {}).get("expected")) and all(c.expected is None for c in cases.values()):
            raise DataError(f"No request has a value under {brief(name)}.", "check --field expected=NAME.")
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
