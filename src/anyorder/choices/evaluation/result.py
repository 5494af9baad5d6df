"""The result of `evaluate`."""

import copy
from dataclasses import dataclass
from typing import Any

from anyorder.choices.answers import Answer
from anyorder.choices.evaluation import tables
from anyorder.choices.evaluation.examples import Example
from anyorder.choices.evaluation.measures import Graded
from anyorder.files import atomic, jsons
from anyorder.files.inputs import PathLike
from anyorder.reports.tables import as_text

FILES = ("evaluation.json", "rows.jsonl", "report.html")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Printing it shows the table and the verdict. `answers` holds each method's answers, one per row."""

    answers: dict[str, list[Answer]]
    _summary: dict[str, Any]
    _rows: list[dict[str, Any]]
    _graded: dict[str, Graded]
    _examples: list[Example]

    @property
    def verdict(self) -> str:
        """One sentence on what to do."""
        return str(self._summary["verdict"])

    def to_dict(self) -> dict[str, Any]:
        """The content of `evaluation.json`."""
        return copy.deepcopy(self._summary)

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from anyorder.choices.evaluation.report import render  # Matplotlib is slow to import

        return render(self._summary, self._rows, self._graded, self._examples)

    def save(self, folder: PathLike) -> None:
        """Write `evaluation.json`, `rows.jsonl` and `report.html` into `folder`."""
        summary, rows, report = (atomic.prepare_folder(folder) / name for name in FILES)
        atomic.write_text(summary, jsons.dumps(self._summary, indent=2))
        with atomic.writing(rows) as file:
            file.writelines(map(jsons.dumps, self._rows))
        atomic.write_text(report, self.to_html())

    def __repr__(self) -> str:
        return as_text(tables.overview(self._summary))
