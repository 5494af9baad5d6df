"""The result of `evaluate`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from anyorder.choices.answers import Answer
from anyorder.choices.evaluation import tables
from anyorder.choices.evaluation.examples import UnstableRow
from anyorder.choices.evaluation.measures import Graded
from anyorder.reports.result import Report, json_lines
from anyorder.reports.tables import Block


@dataclass(frozen=True, repr=False, eq=False)
class EvaluationReport(Report):
    """Printing it shows the verdict and one table. `answers` holds each method's answers, one per row."""

    _SUMMARY = "evaluation.json"

    answers: dict[str, list[Answer]]
    _summary: dict[str, Any]
    _rows: list[dict[str, Any]]
    _graded: dict[str, Graded]
    _examples: list[UnstableRow]

    @property
    def verdict(self) -> str:
        """What was found and what to do, on the first line; then a line for each further point."""
        return str(self._summary["verdict"])

    def _content(self) -> dict[str, Any]:
        return self._summary

    def to_html(self) -> str:
        from anyorder.choices.evaluation.report import render  # Matplotlib is slow to import

        return render(self._summary, self._rows, self._graded, self._examples)

    def _other_files(self) -> Iterable[tuple[str, Iterable[str]]]:
        return [("rows.jsonl", json_lines(self._rows))]

    def _blocks(self) -> list[Block]:
        return tables.overview(self._summary)
