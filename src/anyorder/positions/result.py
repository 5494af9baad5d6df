"""The result of `measure_positions`, and loading it again."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files import jsons, results
from anyorder.files.inputs import PathLike, check_path, one_or_several
from anyorder.files.records import Form
from anyorder.files.writers import write_records
from anyorder.masking import masked
from anyorder.positions import charts, report
from anyorder.positions.analysis import comparison
from anyorder.positions.analysis.grids import GradedReply, Saved
from anyorder.positions.models import file_stem
from anyorder.reports.report import Report

_FIX = "give the taxonomy_*.json or positions.json that `anyorder positions` wrote, or their folder."


def files_of(model: str) -> tuple[str, str]:
    return f"replies_{file_stem(model)}.jsonl", f"taxonomy_{file_stem(model)}.json"


def _curves_csv(taxonomies: Iterable[Saved]) -> str:
    """A row for each model, task, length and position."""
    rows = (
        {
            "model": taxonomy["model"],
            "task": name,
            "length": run["length"],
            "tokens": round(run["tokens"]),
            "position": position,
            "depth": run["depths"][index],
            "accuracy": run["accuracies"][index],
            "low": run["intervals"]["accuracies"][index][0],
            "high": run["intervals"]["accuracies"][index][1],
            "answered": sum(scores[index] is not None for scores in run["scores"]),
            "piece_alone": run["controls"]["piece_alone"],
        }
        for taxonomy in taxonomies
        for name, task in taxonomy["tasks"].items()
        for run in task["by_length"]
        for index, position in enumerate(run["positions"])
    )
    file = io.BytesIO()
    write_records(rows, Form("csv"), file)
    return file.getvalue().decode()


@dataclass(frozen=True, repr=False, eq=False)
class PositionsReport(Report):
    """Printing it shows the tables and the verdicts. `save` also writes the curves as CSV and SVG.

    `replies` holds, by model, every prompt with its reply and score. A loaded report has none.
    `to_dict()` has the content of each taxonomy file under "models".
    """

    _SUMMARY = "positions.json"

    replies: dict[str, list[GradedReply]]

    @property
    def verdicts(self) -> dict[str, dict[str, str]]:
        """By model, then by task."""
        return {
            model: {name: task["verdict"] for name, task in taxonomy["tasks"].items()}
            for model, taxonomy in self._data["models"].items()
        }


def report_of(taxonomies: Sequence[Saved], replies: Mapping[str, list[GradedReply]]) -> PositionsReport:
    """`replies` are by model. Only a model that has them gets files of its own."""
    models = {taxonomy["model"]: taxonomy for taxonomy in taxonomies}
    saved = {
        **results.envelope("positions"),
        "models": models,
        "by_length": comparison.by_length(taxonomies),
        "across_models": comparison.across_models(taxonomies),
        "caveats": comparison.caveats(taxonomies),
    }
    scores = [charts.scores(taxonomies, name) for name in comparison.task_names(taxonomies)]
    files: dict[str, Sequence[Any]] = {"curves.csv": [_curves_csv(taxonomies)]}
    files |= {name: [chart] for of_task in scores for name, chart in of_task.items()}
    for model, lines in replies.items():
        replies_file, taxonomy_file = files_of(model)
        files |= {replies_file: lines, taxonomy_file: [jsons.dumps(masked(models[model]), indent=2)]}
    summary, details = report.blocks(saved, [list(of_task.values()) for of_task in scores])
    whose = taxonomies[0]["model"] if len(taxonomies) == 1 else f"{len(taxonomies)} models"
    return PositionsReport(f"Position bias: {whose}", saved, summary, details, files, dict(replies))


@contextmanager
def _maybe_corrupt(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise DataError(f"{name} is not a whole taxonomy ({brief(error, 100)}).", _FIX) from error


def _load(path: Path) -> list[Saved]:
    saved = results.load(path, "taxonomy", _FIX, or_kind="positions")
    with _maybe_corrupt(str(path)):
        taxonomies = list(saved["models"].values()) if saved["kind"] == "positions" else [saved]
        repr(report_of(taxonomies, {}))
    return taxonomies


def load_positions(paths: PathLike | Iterable[PathLike]) -> PositionsReport:
    """Load saved results, to compare them without running a model. Give files, or their folders."""
    files: list[Path] = []
    for path in one_or_several(paths):
        check_path(path)
        inside = sorted(Path(path).glob("taxonomy_*.json")) if Path(path).is_dir() else [Path(path)]
        inside = inside or sorted(Path(path).glob(PositionsReport._SUMMARY))
        if not inside:
            raise DataError(f"{os.fspath(path)} holds no saved taxonomy.", _FIX)
        files += inside
    taxonomies = [taxonomy for file in files for taxonomy in _load(file)]
    names = [taxonomy["model"] for taxonomy in taxonomies]
    if not names or len(set(names)) < len(names):
        raise DataError(
            f"The saved results are of the models {names}.", "give at least one, and each model once."
        )
    with _maybe_corrupt("One of the files"):
        return report_of(taxonomies, {})
