"""The result of `measure_positions`, and loading it again."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import UndefinedError

from anyorder.errors import DataError, brief
from anyorder.files import jsons, results
from anyorder.files.inputs import PathLike, check_path
from anyorder.files.records import Form
from anyorder.files.writers import write_records
from anyorder.masking import masked
from anyorder.positions.analysis import comparison, sentences, tables
from anyorder.positions.models import file_stem
from anyorder.reports.result import Report, json_lines
from anyorder.reports.tables import Block

if TYPE_CHECKING:
    from anyorder.positions.figures import Plot

CURVES = "curves.csv"
_FIX = "give the taxonomy_*.json or positions.json that `anyorder positions` wrote, or their folder."


def files_of(model: str) -> tuple[str, str]:
    return f"replies_{file_stem(model)}.jsonl", f"taxonomy_{file_stem(model)}.json"


@contextmanager
def _maybe_corrupt(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, UndefinedError) as error:
        raise DataError(f"{name} is not a whole taxonomy ({brief(error, 100)}).", _FIX) from error


def _curves_csv(taxonomies: Iterable[dict[str, Any]]) -> str:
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

    _taxonomies: list[dict[str, Any]]
    replies: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    @property
    def verdicts(self) -> dict[str, dict[str, str]]:
        """By model, then by task."""
        return {
            t["model"]: {name: task["verdict"] for name, task in t["tasks"].items()} for t in self._taxonomies
        }

    def _caveats(self) -> list[str]:
        setups: dict[str, set[object]] = {}
        for taxonomy in self._taxonomies:
            settings = tuple(taxonomy["settings"].get(key) for key in ("margin", "max_tokens", "prompt"))
            for name, task in taxonomy["tasks"].items():
                sizes = (task["length"], task["examples"], len(task["positions"]))
                setups.setdefault(name, set()).add((settings, sizes, task["examples_hash"]))
        if differing := ", ".join(name for name, each in setups.items() if len(each) > 1):
            return [f"The models ran {differing} with different lengths, examples, positions or settings."]
        return []

    def _content(self) -> dict[str, Any]:
        return {
            **results.envelope("positions"),
            "models": {taxonomy["model"]: taxonomy for taxonomy in self._taxonomies},
            "by_length": comparison.by_length(self._taxonomies),
            "across_models": comparison.across_models(self._taxonomies),
            "caveats": self._caveats(),
        }

    def _comparison(self) -> list[Block]:
        if len(self._taxonomies) < 2:
            return []
        return [
            tables.side_by_side(self._taxonomies),
            tables.effective_lengths(self._taxonomies),
            *self._caveats(),
            *tables.across_models(comparison.across_models(self._taxonomies)),
        ]

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        advice = []
        for taxonomy in self._taxonomies:
            blocks += [f"{taxonomy['model']}\n{sentences.heading(taxonomy)}", *tables.of_model(taxonomy)]
            blocks += taxonomy["caveats"]
            if len(taxonomy["tasks"]) > 1:
                blocks.append(sentences.across_tasks(taxonomy))
            blocks.append("\n".join(sentences.verdicts(taxonomy) + sentences.effective_lengths(taxonomy)))
            whose = f"{taxonomy['model']}: " if len(self._taxonomies) > 1 else ""
            advice += [whose + line for line in sentences.advice(taxonomy)]
        return [*blocks, *self._comparison(), *(["\n".join(advice)] if advice else [])]

    def _reading(self) -> AbstractContextManager[None]:
        return nullcontext() if self.replies else _maybe_corrupt("A loaded file")

    @cached_property
    def _plots(self) -> "dict[str, list[Plot]]":
        from anyorder.positions import figures  # Matplotlib is slow to import

        names = dict.fromkeys(name for taxonomy in self._taxonomies for name in taxonomy["tasks"])
        with self._reading():
            return {name: figures.of_task(self._taxonomies, name) for name in names}

    def to_html(self) -> str:
        from anyorder.positions.report import render

        with self._reading():
            return render(self._taxonomies, self._plots, self._comparison())

    def _other_files(self) -> Iterator[tuple[str, Iterable[str]]]:
        for taxonomy in self._taxonomies:
            if (replies := self.replies.get(taxonomy["model"])) is not None:
                texts = json_lines(replies), [jsons.dumps(masked(taxonomy), indent=2)]
                yield from zip(files_of(taxonomy["model"]), texts, strict=True)
        with self._reading():
            curves = _curves_csv(self._taxonomies)
        yield CURVES, [curves]
        for plots in self._plots.values():
            yield from ((plot.file_name, [plot.svg]) for plot in plots)


def _load(path: Path) -> list[dict[str, Any]]:
    saved = results.load(path, "taxonomy", _FIX, or_kind="positions")
    with _maybe_corrupt(str(path)):
        taxonomies = list(saved["models"].values()) if saved["kind"] == "positions" else [saved]
        repr(PositionsReport(2 * taxonomies))
    return taxonomies


def load_positions(paths: PathLike | Iterable[PathLike]) -> PositionsReport:
    """Load saved results, to compare them without running a model. Give files, or their folders."""
    files: list[Path] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable) else paths:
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
    return PositionsReport(taxonomies)
