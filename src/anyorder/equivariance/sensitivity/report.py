"""The result of `sensitivity`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder.equivariance.sensitivity import wording
from anyorder.equivariance.sensitivity.outputs import OutputSensitivity
from anyorder.equivariance.sensitivity.picks import picks_table
from anyorder.files import results
from anyorder.formatting import counted
from anyorder.reports import page
from anyorder.reports.result import Report, json_lines
from anyorder.reports.tables import Block, Table


@dataclass(frozen=True, repr=False, eq=False)
class SensitivityReport(Report):
    """Printing it shows each output's flip rate, noise floor, order effect and verdict, and what to do.

    - `outputs`: by name, each with those four and their `intervals`. A single output is named "output".
    - `calls` counts all of them, of which `cached` cost nothing and `failed` gave no answer.
    - `quality`: with `score`, the mean in the "given", "sorted", "worst" and "best" order, and for the
      "consensus". Otherwise None.
    - `advice`: what to do about a dependence, or "".
    """

    _SUMMARY = "sensitivity.json"

    function: str
    outputs: Mapping[str, OutputSensitivity]
    cases: int
    calls: int
    cached: int
    failed: int
    quality: Mapping[str, Any] | None
    advice: str
    notes: Sequence[str]
    _settings: Mapping[str, Any]
    _worst_cases: Sequence[dict[str, Any]]
    _call_records: Sequence[dict[str, Any]]

    @property
    def passed(self) -> bool:
        """Whether every output is stable. An undecided one does not pass."""
        return all(output.verdict == "stable" for output in self.outputs.values())

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))

    def _spent(self) -> str:
        cached = f" ({self.cached:,} from the cache)" if self.cached else ""
        return f"{counted(self.cases, 'case')}, {self.calls:,} calls{cached}, {self.failed:,} failed."

    def _verdict(self) -> str:
        margin = self._settings["margin"]
        return " ".join(wording.output_sentence(name, each, margin) for name, each in self.outputs.items())

    def _tables(self) -> list[Table]:
        effects = {
            label: effect
            for name, output in self.outputs.items()
            for label, effect in wording.by_measure(name, output).items()
        }
        tables = [wording.effects_table(effects)]
        for name, output in self.outputs.items():
            if output.picks:
                tables.append(
                    picks_table(output.picks, "position" if len(self.outputs) == 1 else f"{name}: position")
                )
        return tables if self.quality is None else [*tables, wording.quality_table(self.quality)]

    def _remarks(self) -> list[str]:
        return [line for name, output in self.outputs.items() for line in wording.in_own_units(name, output)]

    def _all_notes(self) -> list[str]:
        return [*(note for output in self.outputs.values() for note in output.notes), *self.notes]

    def _blocks(self) -> list[Block]:
        lines = "\n".join([*self._remarks(), *self._all_notes()])
        closing = "\n".join(filter(None, [self._verdict(), self.advice]))
        heading = f"Order sensitivity of {self.function}: {self._spent()}"
        return [heading, *self._tables(), *filter(None, [lines]), closing]

    def _content(self) -> dict[str, Any]:
        return {
            **results.envelope("sensitivity"),
            "function": self.function,
            "seed": self._settings["seed"],
            "settings": {key: value for key, value in self._settings.items() if key != "seed"},
            "passed": self.passed,
            "cases": self.cases,
            "calls": self.calls,
            "cached": self.cached,
            "failed": self.failed,
            "outputs": {name: output.to_dict() for name, output in self.outputs.items()},
            "quality": self.quality,
            "advice": self.advice,
            "notes": list(self.notes),
            "worst_cases": list(self._worst_cases),
        }

    def _other_files(self) -> Iterable[tuple[str, Iterable[str]]]:
        return [("calls.jsonl", json_lines(self._call_records))]

    def to_html(self) -> str:
        return self._render("sensitivity.html")

    def _repr_html_(self) -> str:
        # Without the page's own style, which would spread over the notebook.
        return self._render("sensitivity_summary.html")

    def _render(self, template: str) -> str:
        dependent = any(output.verdict == "dependent" for output in self.outputs.values())
        return page.render(
            "anyorder.equivariance",
            template,
            title=f"Order sensitivity: {self.function}",
            headline=self._verdict(),
            state="pass" if self.passed else "fail" if dependent else "undecided",
            advice=self.advice,
            spent=self._spent(),
            tables=self._tables(),
            remarks=self._remarks(),
            notes=self._all_notes(),
            worst_cases=self._worst_cases,
            settings=self._settings,
        )
