"""A task from the user's own retrieval data: questions with their passages, or keys with their values."""

import itertools
import random
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, brief, warn
from anyorder.files.fields import field_option
from anyorder.files.inputs import is_path
from anyorder.files.names import is_placeholder
from anyorder.files.records import Record
from anyorder.files.sources import Row, open_source
from anyorder.formatting import counted
from anyorder.positions.examples import Example, RetrievedExample, Task, are_texts
from anyorder.positions.tasks import built_in, grading, retrieval_layouts, sources
from anyorder.positions.tasks.retrieval_layouts import PAIRS, Passage, RetrievalRow, RetrievalSchema

_LONGEST_SPAN = 8  # words; a longer answer, or one with a full stop and over three words, is a sentence
_HOLDS = 0.8  # the share of a sentence's key words that a passage needs, to hold that answer


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and are_texts(item)


def _key_value(record: Record) -> Example:
    fix = f'give "{PAIRS}" as a list of [key, value] texts, with one of them as "key" and "value".'
    pairs, key, value = (record.get(name) for name in (PAIRS, "key", "value"))
    if not isinstance(pairs, list) or not all(map(_is_pair, pairs)):
        raise DataError(f'"{PAIRS}" is not a list of [key, value] texts.', fix)
    if not isinstance(key, str) or not isinstance(value, str) or [v for k, v in pairs if k == key] != [value]:
        raise DataError(f"the key {brief(key)} must occur once, with the value {brief(value)}.", fix)
    others = [(k, v) for k, v in pairs if k != key]
    values = "|".join(re.escape(v) for _, v in others) or "(?!)"
    cap = 24 + len(f"{key}{value}".encode())
    example = built_in.lookup(key, value, others, lookalike=values, max_tokens=cap)
    return replace(example, filler=list(example.filler))


def _word_recall(row: RetrievalRow) -> Callable[[str], float] | None:
    """The score of a text where the right answer is a sentence, which no reply would repeat word for word."""

    def is_sentence(answer: str) -> bool:
        words = len(answer.split())
        return words > _LONGEST_SPAN or (words > 3 and answer.rstrip().endswith((".", "!")))

    if row.short_answers or not all(map(is_sentence, row.answers)):
        return None
    key_words = [grading.key_words(answer, row.question) for answer in row.answers]
    return lambda text: max(grading.word_recall(text, words) for words in key_words)


def _holds_answer(row: RetrievalRow) -> Callable[[Passage], bool]:
    if recall := _word_recall(row):
        return lambda passage: recall(f"{passage.title} {passage.text}") >= _HOLDS
    return lambda passage: grading.states(f"{passage.title}\n{passage.text}", row.answers, passage.text)


def _with_gold(row: RetrievalRow) -> RetrievalRow:
    """Where the row marks nothing, the passages that hold the answer are gold. None answers `N/A`."""
    holds = _holds_answer(row)
    is_quoted = any(row.answers[0] in passage.text for passage in row.passages)
    if all(map(is_placeholder, row.answers)) and not is_quoted:
        return replace(row, passages=[replace(passage, gold=False) for passage in row.passages])
    if any(passage.gold is not None for passage in row.passages):
        return row
    return replace(row, passages=[replace(passage, gold=holds(passage)) for passage in row.passages])


def _shown(passage: Passage, *, own_prompt: bool) -> str:
    if own_prompt:
        return f"{passage.title}\n{passage.text}".strip()
    title = f" ({passage.title})" if passage.title else ""
    return " ".join(f"Document{title}: {passage.text}".split())


def _example(row: RetrievalRow, padding: Iterator[Passage], *, own_prompt: bool) -> RetrievedExample:
    gold, ranks, distractors = [], list[int | None](), list[Passage]()
    for passage in row.passages:
        if passage.gold:
            gold.append(_shown(passage, own_prompt=own_prompt))
            ranks.append(len(distractors) if passage.retrieved else None)
        else:
            distractors.append(passage)
    holds, own = _holds_answer(row), {passage.text for passage in row.passages}
    harmless = (passage for passage in padding if passage.text not in own and not holds(passage))
    recall = _word_recall(row)
    how = "Reply in a sentence or two." if recall else "Reply with a short answer only."
    return RetrievedExample(
        gold[0] if len(gold) == 1 else gold,
        (_shown(passage, own_prompt=own_prompt) for passage in itertools.chain(distractors, harmless)),
        row.question if own_prompt else f"Question: {row.question}\n{how}",
        row.answers,
        instruction="Answer the question from the documents below. Some of them are irrelevant.",
        separator="\n\n" if own_prompt else "\n",
        score=recall,
        # The user's prompt need not ask for a short answer.
        max_tokens=(128 if own_prompt else 48) + (len(row.answers[0].encode()) // 2 if recall else 0),
        distractors=len(distractors),
        ranks=ranks,
    )


def _leaks(row: RetrievalRow) -> bool:
    others = [Passage(row.question), *(each for each in row.passages if not each.gold)]
    return any(map(_holds_answer(row), others))


def _usable(rows: Sequence[tuple[str, RetrievalRow]], name: str) -> list[RetrievalRow]:
    """The rows that have a gold passage. Each comes with where it is."""
    marked = [(where, _with_gold(row)) for where, row in rows]
    usable = [row for _, row in marked if row.has_gold]
    goldless = [where for where, row in marked if not row.has_gold]
    if not usable:
        raise DataError(
            f"{goldless[0]}: 0 documents are marked as gold or hold the answer. Every row is like that.",
            f'mark them with "isgold": true, or name the field of them with {field_option(gold="NAME")}. '
            "An id or a title there must be one that a passage has.",
        )
    if goldless:
        warn(
            f"Left out {len(goldless):,} of {len(rows):,} rows, in which no passage is marked as gold or "
            f"holds the answer. The first is {goldless[0]}."
        )
    if leaks := sum(map(_leaks, usable)):
        warn(f"{name}: in {counted(leaks, 'row')}, an answer also occurs outside the gold passages.")
    return usable


def _documents_task(rows: Sequence[RetrievalRow], name: str, seed: int, *, own_prompt: bool) -> Task:
    pool = list({passage.text: passage for row in rows for passage in row.passages}.values())
    random.Random(seed).shuffle(pool)

    def make(rng: random.Random, number: int) -> Example:
        padding = sources.starting_at(pool, rng.randrange(len(pool)))
        return _example(rows[number], padding, own_prompt=own_prompt)

    return Task(
        "document_qa",
        make,
        "word recall" if any(map(_word_recall, rows)) else "accuracy",
        name,
        whole=True,
        available=len(rows),
        ranked=True,
        distractors=statistics.median_low(sum(not each.gold for each in row.passages) for row in rows),
    )


def load_task(
    source: Any, fields: Mapping[str, str], encoding: str | None, seed: int, *, own_prompt: bool
) -> Task:
    """`source` is a file, or the rows themselves."""
    name = Path(source).name if is_path(source) else "The data"
    opened = open_source(source, RetrievalSchema(fields), encoding=encoding, skip_bad=None)
    pairs: list[Example] = []
    rows: list[tuple[str, RetrievalRow]] = []

    def add(row: Row) -> None:
        if PAIRS in row.record:
            pairs.append(_key_value(row.record))
        else:
            rows.append((row.where, retrieval_layouts.parse(row.record, opened.schema)))
        if pairs and rows:
            raise DataError("key-value rows and document rows are mixed.", "give each kind its own file.")

    list(opened.parsed(add))
    if pairs:
        outside = ((each.answers, "\n".join([*each.filler, each.question])) for each in pairs)
        if leaks := sum(grading.states(text, answers) for answers, text in outside):
            warn(f"{name}: in {counted(leaks, 'row')}, the value also occurs outside its pair.")
        return Task("kv_retrieval", lambda _, k: pairs[k], material=name, whole=True, available=len(pairs))
    return _documents_task(_usable(rows, name), name, seed, own_prompt=own_prompt)
