"""Rows as items: lists of answers with the best one, and single answers with their rubrics and scores."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from anyorder.errors import DataError, brief, option
from anyorder.files.fields import field_option, is_empty, squeezed
from anyorder.files.records import AmbiguousFile
from anyorder.judges.datasets.conversations import from_cell, listed_answers
from anyorder.judges.datasets.labels import as_number, is_no_label
from anyorder.judges.datasets.parser import PairParser
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.datasets.rubrics import plain, read_criteria, read_rubric
from anyorder.judges.items import Item
from anyorder.judges.rubrics import LETTERS, Levels
from anyorder.judges.setup import Setup


def _label(row: SourceRow, fields: Sequence[str | None]) -> Any:
    value = row.record.get(next(iter(fields), None) or "")
    return None if is_empty(value) or is_no_label(value) else value


def _level(value: Any, levels: Levels) -> float:
    """A mean of several people's scores may lie between two levels."""
    number, values = as_number(value), levels.values
    if levels.numbers and number is not None and values[0] <= number <= values[-1]:
        return float(np.interp(number, values, range(len(values))))
    spellings = [(squeezed(text), squeezed(text.split(":")[0])) for text in levels.texts]
    named = [k for k, own in enumerate(spellings) if squeezed(str(value)) in own]
    if len(named) != 1:
        fix = "give a level's text or its own number"
        if not levels.numbers:
            fix = "give a level's text, or number the rubric's levels, as in `1: It is wrong.`"
        raise DataError(
            f"the score {brief(value)} is none of the rubric's levels.",
            f"{fix}; or leave the score out with {field_option(score='')}.",
        )
    return named[0]


class ItemReader:
    def __init__(self, parser: PairParser, setup: Setup, rows: Sequence[SourceRow]) -> None:
        self._parser, self._setup, self._rows = parser, setup, rows
        self._rubric = cache(lambda saved: read_rubric(*json.loads(saved)))
        self._first_number = cache(self._counts_from)

    def _counts_from(self) -> int:
        """Only a 0, or a list's own length, shows how a file numbers its answers."""
        starts = set()
        for row in self._rows:
            several, number = row.layout.several, as_number(_label(row, row.layout.winner))
            if len(several) == 1 and number is not None:
                starts.add({0: 0, len(listed_answers(row.record[several[0]])): 1}.get(int(number)))
        if len(starts - {None}) != 1:
            fix = f"give each one's letter or text; or leave the labels out with {field_option(winner='')}."
            raise AmbiguousFile("the numbers of the best answers could count from 0 or from 1.", fix)
        return int(1 in starts)

    def ranked(self, row: SourceRow) -> Item:
        item, fields = self._parser.item(row), row.layout.several
        if (value := _label(row, row.layout.winner)) is None:
            return item
        if isinstance(value, str) and value in item.answers:
            return replace(item, label=(item.answers.index(value),))
        number, size = as_number(value), len(item.answers)
        names = [squeezed(name) for name in fields] if fields[1:] else []
        marks = list(LETTERS[:size].lower())
        if number is not None:
            start = {"0": 0, "1": 1}.get(names[0][-1]) if names else None
            start = (1 if names else self._first_number()) if start is None else start
            marks, value = [str(start + k) for k in range(size)], f"{number:g}"
        for spellings in (marks, names):
            if (name := str(value) if number is not None else squeezed(str(value))) in spellings:
                return replace(item, label=(spellings.index(name),))
        raise DataError(
            f"the winner {brief(value)} names none of the answers.",
            f"give its letter or its text; or leave the labels out with {field_option(winner='')}.",
        )

    def graded(self, row: SourceRow) -> Item:
        """The user's rubric comes before the row's own."""
        layout, given = row.layout, self._setup.rubric
        own = {name: row.record[name] for name in layout.rubric if not is_empty(row.record[name])}
        if given is None and not own:
            raise DataError("the row has no rubric.", f"give it one, or one for all with {option('rubric')}.")
        levels = given if given is not None else own if layout.rubric[1:] else own[layout.rubric[0]]
        criteria = read_criteria(from_cell(row.record.get(layout.criteria or "")))
        rubric = self._rubric(json.dumps([plain(levels), [*criteria, *self._setup.criteria]]))
        item = replace(self._parser.item(row), rubric=rubric)
        if (value := from_cell(_label(row, [layout.score]))) is None:
            return item
        if rubric.is_overall:
            return replace(item, label=(_level(value, rubric.scales[0]),))
        if not isinstance(value, dict):  # one score for all the criteria says nothing of each
            return item
        by_name = {squeezed(name): each for name, each in value.items()}
        scores = (by_name.get(squeezed(name)) for name in rubric.names)
        return replace(item, label=tuple(map(_level, scores, rubric.scales)))
