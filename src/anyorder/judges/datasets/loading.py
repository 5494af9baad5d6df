"""Pairs from files, folders, pipes and Python objects."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, brief, warn
from anyorder.files.fields import field_option, flatten, missing_field, paths_in, squeezed
from anyorder.files.records import Header, Part, skip_or_raise, whole
from anyorder.files.schema import Schema
from anyorder.files.sources import open_source
from anyorder.judges.datasets import conversations, references, shown, systems
from anyorder.judges.datasets.labels import read_label, uses_two
from anyorder.judges.datasets.layouts import OPTIONAL_ROLES, ROLES, PairLayout, find_layout, is_header
from anyorder.judges.datasets.prompt_fields import check_prompt_fields
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.datasets.systems import SystemAnswer
from anyorder.judges.pairs import Messages, Pair, systems_in
from anyorder.judges.prompts import WITH_REASONS, JudgePrompt


def _no_pairs(names: Sequence[str]) -> DataError:
    return DataError(
        f"The fields {brief(list(names), 1000)} hold no pair of answers.",
        f"name them with {field_option(question='NAME', answer_a='NAME', answer_b='NAME')}; "
        "or give a file of answers for each of two or more systems.",
    )


class _PairSchema(Schema):
    roles = dict.fromkeys(ROLES, ())
    inner = ROLES

    def header(self, names: list[str], below: Iterable[list[str]]) -> Header | None:
        return Header(tuple(names)) if is_header(names, self.fields) else None

    def unknown(self, names: list[str]) -> DataError:
        return _no_pairs(names)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def system_named_by(path: Any) -> str:
    return Path(os.fspath(path).removesuffix(".gz")).stem


class _PairParser:
    def __init__(self, fields: Mapping[str, str], prompt: JudgePrompt, skip_bad: bool) -> None:
        self._fields, self._prompt, self._skip_bad = fields, prompt, skip_bad
        self._paths = [path for names in fields.values() for path in names.split(",")]
        self._layouts: dict[tuple[str, ...], PairLayout] = {}
        self._filled: list[str] = []  # the prompt's other fields, without those that are just text

    @contextmanager
    def _row(self, where: str) -> Iterator[None]:
        """Stops at a bad row, or lists it and goes on."""
        try:
            yield
        except DataError as error:
            skip_or_raise(where, error, skip_bad=self._skip_bad)

    def entries(self, part: Part) -> list[SourceRow]:
        entries = []
        for where, record in part.records():
            with self._row(where):
                flat = flatten(whole(record), self._paths)
                if (names := tuple(flat)) not in self._layouts:
                    self._layouts[names] = find_layout(names, self._fields)
                entries.append(SourceRow(where, flat, self._layouts[names]))
        return entries

    def check(self, entries: Sequence[SourceRow]) -> None:
        """What can be told from the fields' names."""
        typical = list({tuple(entry.record): entry for entry in entries}.values())
        names = list(dict.fromkeys(name for entry in typical for name in entry.record))
        for role in OPTIONAL_ROLES:  # a row may lack such a field, but one that no row has is a slip
            text = self._fields.get(role, "")
            for name in filter(None, [text] if text in names else text.split(",")):
                if squeezed(name) not in map(squeezed, names):
                    raise missing_field(role, name, names)._within(entries[0].where)
        check_prompt_fields(typical, self._prompt)
        self._filled = [name for name in self._prompt.extra_fields if any(e.field_for(name) for e in typical)]

    def _extras(self, entry: SourceRow) -> dict[str, str]:
        """The row's other fields that the prompt shows."""
        if self._prompt.is_ours:
            return {"reference": text} if (text := entry.passage(entry.layout.reference)) else {}
        values = {name: entry.record.get(entry.field_for(name) or "") for name in self._filled}
        for name, value in values.items():
            if value is None:
                raise DataError(f"the prompt shows {{{name}}}, and the row lacks it.", "add that field.")
        return {
            name: value if isinstance(value, str) else conversations.as_passage(value)
            for name, value in values.items()
        }

    def _passages(self, entry: SourceRow) -> dict[str, str]:
        """Those that have no place of their own in the prompt."""
        placed = set(map(entry.field_for, self._filled))
        return {
            name: text
            for name in entry.layout.context
            if name not in placed and (text := entry.passage(name))
        }

    def _conversation(self, entry: SourceRow, field: str) -> tuple[Messages, bool]:
        parts, answers = entry.question_parts, [entry.record[name] for name in entry.layout.sides or [field]]
        messages, conversational = conversations.conversation(
            parts,
            "" if entry.record[field] is None else entry.record[field],
            as_written=conversations.are_as_written(parts, [each for each in answers if each]),
        )
        if entry.layout.context:
            messages = conversations.with_passages(messages, list(self._passages(entry).values()))
        if "question" in self._prompt.fields and all(role != "user" for role, _ in messages):
            raise DataError(
                "the row has no question.",
                f"name its field with {field_option(question='NAME')}, or use a prompt without {{question}}.",
            )
        if (system := entry.name(entry.layout.system_prompt)) and messages[0][0] != "system":
            messages = (("system", system), *messages)
        turn = (entry.name(entry.layout.turn) or "").removesuffix(".0")
        messages = conversations.first_turns(messages, int(turn)) if turn.isdecimal() else messages
        return conversations.without_thinking(messages), conversational

    def _pair(self, entry: SourceRow, number: int, from_one: bool) -> Pair:
        layout = entry.layout
        if not layout.sides:
            raise DataError("the row lacks an answer that the other rows have.", "give it both answers.")
        (a, a_is_chat), (b, b_is_chat) = (self._conversation(entry, side) for side in layout.sides)
        named = entry.name(layout.systems[0]), entry.name(layout.systems[1])
        return Pair(
            entry.name(layout.id) or str(number),
            *conversations.split_shared(a, b),
            *named,
            label=read_label(entry.record, layout, named, from_one=from_one),
            conversational=a_is_chat or b_is_chat,
            extras=self._extras(entry),
            group=entry.group,
        )

    def pairs(self, entries: Sequence[SourceRow]) -> list[Pair]:
        pairs = []
        from_one = uses_two(entry.record[name] for entry in entries for name in entry.layout.winner)
        for number, entry in enumerate(entries, start=1):
            with self._row(entry.where):
                pairs.append(self._pair(entry, number, from_one))
        spelled = systems.spellings(name for pair in pairs for name in (pair.model_a, pair.model_b) if name)
        if all(name == usual for name, usual in spelled.items()):
            return pairs
        return [
            replace(pair, model_a=spelled.get(pair.model_a or ""), model_b=spelled.get(pair.model_b or ""))
            for pair in pairs
        ]

    def answers(self, entries: Sequence[SourceRow], questions: Mapping[str, SourceRow]) -> list[SystemAnswer]:
        """`questions` come from a file of their own, by id, for answers that lack theirs."""
        answers = []
        for entry in entries:
            with self._row(entry.where):
                if not entry.layout.answer:
                    raise DataError("the row has no answer.", "give it one, as the other rows have.")
                question_id, row = entry.name(entry.layout.id), entry
                if not entry.question_parts and (asked := questions.get(question_id or "")):
                    row = entry.with_question(asked)
                said = self._conversation(row, entry.layout.answer)
                passages = self._passages(row)
                passages |= {
                    name: row.passage(name) for name in row.layout.question if squeezed(name) == "context"
                }
                answers.append(
                    SystemAnswer(entry.where, question_id, *said, self._extras(row), passages, row.group)
                )
        return answers


def _by_system(files: Sequence[tuple[str, bool, list[SourceRow]]]) -> dict[str, list[SourceRow]]:
    """Each file comes with its name, and whether the user chose that name for its system."""
    owners = [{systems.system_key(e.name(e.layout.model) or "") for e in entries} for *_, entries in files]
    # Runs of one model with different prompts are told apart by their files.
    alike = all(len(names) == 1 for names in owners) and len(set(map(frozenset, owners))) < len(files)
    named = [
        (name if chosen or alike else entry.name(entry.layout.model) or name, entry)
        for name, chosen, entries in files
        for entry in entries
    ]
    spelled = systems.spellings(name for name, _ in named)
    by_system: dict[str, list[SourceRow]] = {}
    for name, entry in named:
        by_system.setdefault(spelled[name], []).append(entry)
    return by_system


def _parts(source: Any, parts_of: Callable[[Any], list[Part]]) -> list[tuple[str, bool, Part]]:
    if isinstance(source, Mapping) and source and all(isinstance(name, str) for name in source):
        if {"question", "prompt", "input"} & set(source):  # no system is called that
            raise DataError("The pairs are one dict.", "give a list of dicts, one for each pair.")
        return [(name, True, part) for name, own in source.items() for part in parts_of(own)]
    several = isinstance(source, list | tuple) and source and all(map(_is_path, source))
    parts = [part for each in (source if several else [source]) for part in parts_of(each)]
    stems = [system_named_by(part.name) for part in parts]
    names = stems if len(set(stems)) == len(stems) else [part.name for part in parts]
    return [(name, False, part) for name, part in zip(names, parts, strict=True)]


def _against(pairs: list[Pair], baseline: str) -> list[Pair]:
    baseline = systems.find_baseline(baseline, systems_in(pairs))
    kept = [pair for pair in pairs if baseline in (pair.model_a, pair.model_b)]
    if len(kept) < len(pairs):
        warn(f"Left out {len(pairs) - len(kept):,} of {len(pairs):,} pairs, which lack the baseline.")
    return kept


def load_pairs(
    source: Any,
    *,
    prompt: JudgePrompt | None = None,
    baseline: str | None = None,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> list[Pair]:
    """Records that each hold a pair, or else each system's answers, which are joined by question."""
    schema = _PairSchema(fields)
    fields = schema.fields
    parser = _PairParser(fields, prompt or WITH_REASONS, skip_bad)
    parts = _parts(source, lambda data: open_source(data, schema, encoding=encoding, skip_bad=skip_bad).parts)
    files = [(name, chosen, parser.entries(part)) for name, chosen, part in parts]
    everything = [entry for *_, entries in files for entry in entries]
    if not everything:
        raise DataError(f"{parts[0][2].name} holds no rows that can be read.", "give at least one pair.")

    parser.check(everything)
    if any(entry.layout.sides for entry in everything):
        if "reference" not in fields:
            references.check_is_no_label(everything)
        pairs = parser.pairs(everything)
        pairs = _against(pairs, baseline) if pairs and baseline is not None else pairs
    else:
        answered = [file for file in files if any(entry.layout.answer for entry in file[2])]
        by_system = _by_system(answered)
        if len(by_system) < 2:
            raise _no_pairs(list(paths_in(everything[0].record)))._within(everything[0].where)
        questions = {e.name(e.layout.id) or "": e for e in everything if e.layout.id and e.question_parts}
        answers = {system: parser.answers(entries, questions) for system, entries in by_system.items()}
        pairs = systems.join(answers, baseline)
        if "answer" not in fields:
            references.check_answers_are_own(by_system, pairs)
    if not pairs:
        raise DataError("Every row is bad.", "fix the first of them, as its warning says.")
    shown.check_all_is_shown(everything, prompt or WITH_REASONS, context_named="context" in fields)
    return pairs
