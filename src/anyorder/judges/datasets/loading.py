"""Pairs from files, folders, pipes and Python objects."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, brief, warn
from anyorder.files.fields import check_fields, field_option, flatten, missing_field, paths_in
from anyorder.files.records import Record, skip_or_raise, whole
from anyorder.files.sources import Opener, Part
from anyorder.judges.datasets import systems
from anyorder.judges.datasets.conversations import as_text, conversation, first_turns, split_shared
from anyorder.judges.datasets.labels import read_label, uses_two
from anyorder.judges.datasets.layouts import ROLES, PairLayout, find_layout, is_header
from anyorder.judges.datasets.systems import SystemAnswer
from anyorder.judges.pairs import Messages, Pair
from anyorder.judges.prompts import WITH_REASONS, JudgePrompt

_LONG_TEXT = 200  # characters


def _no_pairs(names: Sequence[str]) -> DataError:
    return DataError(
        f"The fields {brief(list(names), 1000)} hold no pair of answers.",
        f"name them with {field_option(question='NAME', answer_a='NAME', answer_b='NAME')}; "
        "or give a file of answers for each of two or more systems.",
    )


class _PairOpener(Opener):
    def unknown(self, names: list[str]) -> DataError:
        return _no_pairs(names)


@dataclass(frozen=True)
class _SourceRow:
    where: str
    record: Record
    layout: PairLayout

    def name(self, field: str | None) -> str | None:
        value = self.record.get(field or "")
        return None if value is None else as_text(value).strip() or None

    @property
    def question_parts(self) -> list[Any]:
        values = (self.record[name] for name in self.layout.question)
        return [value for value in values if value not in (None, []) and str(value).strip()]


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def system_named_by(path: Any) -> str:
    return Path(os.fspath(path).removesuffix(".gz")).stem


class _PairParser:
    def __init__(self, fields: Mapping[str, str], prompt: JudgePrompt, skip_bad: bool) -> None:
        self._fields, self._prompt, self._skip_bad = fields, prompt, skip_bad
        self._paths = [path for names in fields.values() for path in names.split(",")]
        self._layouts: dict[tuple[str, ...], PairLayout] = {}

    @contextmanager
    def _row(self, where: str) -> Iterator[None]:
        """Stops at a bad row, or lists it and goes on."""
        try:
            yield
        except DataError as error:
            skip_or_raise(where, error, skip_bad=self._skip_bad)

    def entries(self, part: Part) -> list[_SourceRow]:
        entries = []
        for where, record in part.records():
            with self._row(where):
                flat = flatten(whole(record), self._paths)
                if (names := tuple(flat)) not in self._layouts:
                    self._layouts[names] = find_layout(names, self._fields)
                entries.append(_SourceRow(where, flat, self._layouts[names]))
        return entries

    def _is_field(self, name: str) -> bool:
        return any(name in names for names in self._layouts)

    def _extras(self, record: Record) -> dict[str, str]:
        """The row's other fields that the prompt shows."""
        shown = list(filter(self._is_field, self._prompt.extra_fields))
        for name in shown:
            if record.get(name) is None:
                raise DataError(f"the prompt shows {{{name}}}, and the row lacks it.", "add that field.")
        return {name: as_text(record[name]) for name in shown}

    def warn_of_unfilled_fields(self) -> None:
        for name in self._prompt.extra_fields:
            if not self._is_field(name):
                warn(
                    f"The prompt has {{{name}}}, and no row has such a field, so the judge sees it as it is. "
                    f"If that is meant, write {{{{{name}}}}}."
                )

    def _conversation(self, entry: _SourceRow, field: str) -> tuple[Messages, bool]:
        if entry.record[field] is None:
            raise DataError(f"{brief(field)} has no value.", 'give the answer, or "" for an empty one.')
        messages, conversational = conversation(entry.question_parts, entry.record[field])
        if "question" in self._prompt.fields and all(role != "user" for role, _ in messages):
            raise DataError(
                "the row has no question.",
                f"name its field with {field_option(question='NAME')}, or use a prompt without {{question}}.",
            )
        if (system := entry.name(entry.layout.system_prompt)) and messages[0][0] != "system":
            messages, conversational = (("system", system), *messages), True
        turn = (entry.name(entry.layout.turn) or "").removesuffix(".0")
        return first_turns(messages, int(turn)) if turn.isdecimal() else messages, conversational

    def check_labels_field(self, entries: Sequence[_SourceRow]) -> None:
        """A row may lack its label, but a field that no row has is a slip."""
        if (name := self._fields.get("winner")) and not any(entry.layout.winner for entry in entries):
            raise missing_field("winner", name, list(entries[0].record))._within(entries[0].where)

    def _pair(self, entry: _SourceRow, number: int, from_one: bool) -> Pair:
        layout = entry.layout
        if not layout.sides:
            raise DataError("the row lacks an answer that the other rows have.", "give it both answers.")
        (a, a_is_chat), (b, b_is_chat) = (self._conversation(entry, side) for side in layout.sides)
        named = entry.name(layout.systems[0]), entry.name(layout.systems[1])
        return Pair(
            entry.name(layout.id) or str(number),
            *split_shared(a, b),
            *named,
            label=read_label(entry.record, layout, named, from_one=from_one),
            conversational=a_is_chat or b_is_chat,
            extras=self._extras(entry.record),
        )

    def pairs(self, entries: Sequence[_SourceRow]) -> list[Pair]:
        pairs = []
        from_one = uses_two(entry.record[name] for entry in entries for name in entry.layout.winner)
        for number, entry in enumerate(entries, start=1):
            with self._row(entry.where):
                pairs.append(self._pair(entry, number, from_one))
        return pairs

    def answers(
        self, entries: Sequence[_SourceRow], questions: Mapping[str, _SourceRow]
    ) -> list[SystemAnswer]:
        """`questions` come from a file of their own, by id, for answers that lack theirs."""
        answers = []
        for entry in entries:
            with self._row(entry.where):
                if not entry.layout.answer:
                    raise DataError("the row has no answer.", "give it one, as the other rows have.")
                question_id, with_question = entry.name(entry.layout.id), entry
                if not entry.question_parts and (asked := questions.get(question_id or "")):
                    layout = replace(entry.layout, question=asked.layout.question)
                    own = {name: value for name, value in entry.record.items() if name not in layout.question}
                    with_question = _SourceRow(entry.where, asked.record | own, layout)
                said = self._conversation(with_question, entry.layout.answer)
                answers.append(
                    SystemAnswer(entry.where, question_id, *said, self._extras(with_question.record))
                )
        return answers

    def warn_of_unshown_text(self, entries: Sequence[_SourceRow]) -> None:
        """It may be a passage or a reference answer, without which the pair cannot be judged."""
        long_texts = Counter(
            name
            for entry in entries
            for name, value in entry.record.items()
            if isinstance(value, str) and len(value) > _LONG_TEXT and name not in entry.layout.shown
        )
        for name, count in long_texts.items():
            if 2 * count >= len(entries) and name not in self._prompt.fields:
                warn(
                    f"The judge does not see the field {brief(name)}. To show it, list it with the "
                    f"question's fields, as in {field_option(question=f'{name},NAME')}, or put it in a "
                    "prompt of your own."
                )


def _by_system(files: Sequence[tuple[str, bool, list[_SourceRow]]]) -> dict[str, list[_SourceRow]]:
    """Each file comes with its name, and whether the user chose that name for its system."""
    owners = [{entry.name(entry.layout.model) for entry in entries} for *_, entries in files]
    # Runs of one model with different prompts are told apart by their files.
    alike = all(len(names) == 1 for names in owners) and len(set(map(frozenset, owners))) < len(files)
    by_system: dict[str, list[_SourceRow]] = {}
    for name, chosen, entries in files:
        for entry in entries:
            system = name if chosen or alike else entry.name(entry.layout.model) or name
            by_system.setdefault(system, []).append(entry)
    return by_system


def _parts(source: Any, opener: Opener) -> list[tuple[str, bool, Part]]:
    if isinstance(source, Mapping) and source and all(isinstance(name, str) for name in source):
        if {"question", "prompt", "input"} & set(source):  # no system is called that
            raise DataError("The pairs are one dict.", "give a list of dicts, one for each pair.")
        return [(name, True, part) for name, own in source.items() for part in opener.parts(own)]
    several = isinstance(source, list | tuple) and source and all(map(_is_path, source))
    parts = [part for each in (source if several else [source]) for part in opener.parts(each)]
    stems = [system_named_by(part.name) for part in parts]
    names = stems if len(set(stems)) == len(stems) else [part.name for part in parts]
    return [(name, False, part) for name, part in zip(names, parts, strict=True)]


def _against(pairs: list[Pair], baseline: str) -> list[Pair]:
    systems.check_baseline(baseline, list({name for p in pairs for name in (p.model_a, p.model_b) if name}))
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
    check_fields(fields := {} if fields is None else fields, ROLES)
    parser = _PairParser(fields, prompt or WITH_REASONS, skip_bad)
    parts = _parts(source, _PairOpener(partial(is_header, fields=fields), encoding, skip_bad))
    files = [(name, chosen, parser.entries(part)) for name, chosen, part in parts]
    everything = [entry for *_, entries in files for entry in entries]
    if not everything:
        raise DataError(f"{parts[0][2].name} holds no rows that can be read.", "give at least one pair.")

    if any(entry.layout.sides for entry in everything):
        parser.check_labels_field(everything)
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
    if not pairs:
        raise DataError("Every row is bad.", "fix the first of them, as its warning says.")
    parser.warn_of_unshown_text(everything)
    parser.warn_of_unfilled_fields()
    systems.warn_of_similar_names(pairs)
    if empty := sum(not pair.answer_a.strip() or not pair.answer_b.strip() for pair in pairs):
        warn(f"{empty:,} of the {len(pairs):,} pairs have an empty answer. They are judged as they are.")
    if 2 * (same := sum(pair.a == pair.b for pair in pairs)) > len(pairs) > 1:
        warn(
            f"{same:,} of the {len(pairs):,} pairs have the same answer on both sides, and can only tie. "
            f"If a reference answer was read in place of each system's, use {field_option(answer='NAME')}."
        )
    return pairs
