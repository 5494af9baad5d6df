"""The result of `judge`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from anyorder.judges import tables
from anyorder.judges.verdicts import PairVerdict, preferences
from anyorder.reports.result import Report, json_lines
from anyorder.reports.tables import Block


@dataclass(frozen=True, repr=False, eq=False)
class JudgeReport(Report):
    """Printing it shows the verdict and the tables. `verdicts` has one for each pair, in the order given."""

    _SUMMARY = "judge.json"

    verdicts: list[PairVerdict]
    _summary: dict[str, Any]

    @property
    def verdict(self) -> str:
        """One sentence: whether the judge can be trusted on these pairs, and which position it favours."""
        return str(self._summary["verdict"])

    def preferences(self) -> list[dict[str, Any]]:
        """The consistent wins as `prompt`, `chosen` and `rejected`: texts, or messages for conversations."""
        return preferences(self.verdicts)

    def _content(self) -> dict[str, Any]:
        return self._summary

    def to_html(self) -> str:
        from anyorder.judges.report import render  # Matplotlib is slow to import

        return render(self._summary, self.verdicts)

    def _other_files(self) -> Iterable[tuple[str, Iterable[str]]]:
        return [("verdicts.jsonl", json_lines(verdict.to_dict() for verdict in self.verdicts))]

    def _blocks(self) -> list[Block]:
        return tables.overview(self._summary)
