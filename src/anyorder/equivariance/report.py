"""The result of `audit`."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from anyorder.equivariance import wording
from anyorder.equivariance.findings import Coverage, Finding
from anyorder.files import results
from anyorder.reports import page
from anyorder.reports.result import Report
from anyorder.reports.tables import Block, Table

_CURE = "This makes it order-proof. It was run, and gave the results of the given order:"
_NO_CURE = (
    "No cure is advised: one fixed order could change its results, and an audit cannot tell whether for the "
    "worse. ao.sensitivity measures that with score=, and advises a cure that does no harm."
)


class ByName(dict[str, Any]):
    """Takes a tuple's index or a size for its name, too."""

    def __missing__(self, key: object) -> Any:
        if isinstance(key, int) and str(key) in self:
            return self[str(key)]
        raise KeyError(f"{key!r} is not among {list(self)}")


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport(Report):
    """Printing it shows the verdicts and their evidence.

    `outputs` holds a `Finding` for each output and consumer; a single output is named "output". With `sizes`
    or `cases` it holds the worst of each, and `cases` has the findings of every one.
    """

    _SUMMARY = "audit.json"

    function: str
    outputs: Mapping[str, Finding]
    cases: Mapping[str, Mapping[str, Finding]] = field(default_factory=dict)
    _coverages: list[Coverage] = field(default_factory=list)
    _settings: dict[str, Any] = field(default_factory=dict)
    _cure: str | None = None  # the line of code that makes the function order-proof
    _sought_cure: bool = False

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.outputs.values())

    @property
    def covers(self) -> str:
        """One sentence on what a pass does and does not say."""
        return wording.covered(self._coverages)

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))

    def _headline(self) -> str:
        failed = [f"{f.name} is {f.verdict}" for f in self.outputs.values() if not f.passed]
        return f"The audit of {self.function} {'failed: ' + ', '.join(failed) if failed else 'passed'}."

    def _tables(self) -> list[Table]:
        tables = [wording.outputs_table(self.outputs)]
        if self.cases:
            tables.append(wording.cases_table(self.cases, "size" if self._settings["sizes"] else "case"))
        return tables

    def _evidence(self) -> list[tuple[Finding, list[str]]]:
        return [(finding, lines) for finding in self.outputs.values() if (lines := wording.evidence(finding))]

    def _footer(self) -> str:
        audited = [finding for finding in self.outputs.values() if finding.verdict in ("exact", "rounding")]
        covers = self.covers if any(finding.passed for finding in audited) else ""
        return " ".join(filter(None, [wording.reordered(self._coverages), covers]))

    def _advice(self) -> tuple[str, ...]:
        """A sentence, and perhaps its line of code."""
        return (_CURE, self._cure) if self._cure else (_NO_CURE,) if self._sought_cure else ()

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self._headline(), *self._tables()]
        for finding, lines in self._evidence():
            if finding.replay:
                lines = [*lines, "To replay it:", textwrap.indent(finding.replay, "  ")]
            blocks.append(f"{finding.name}: {finding.verdict}\n" + textwrap.indent("\n".join(lines), "  "))
        return [*blocks, *filter(None, ["\n  ".join(self._advice()), self._footer()])]

    def _content(self) -> dict[str, Any]:
        return {
            **results.envelope("audit"),
            "function": self.function,
            "seed": self._settings["seed"],
            "settings": {key: self._settings[key] for key in ("strict", "sizes")},
            "passed": self.passed,
            "outputs": {name: finding.to_dict() for name, finding in self.outputs.items()},
            "cases": {
                key: {name: f.to_dict() for name, f in findings.items()}
                for key, findings in self.cases.items()
            },
            "covers": self.covers,
            "cure": self._cure,
            "coverage": [asdict(each) | {"bound": each.bound} for each in self._coverages],
        }

    def to_html(self) -> str:
        return self._render("audit.html")

    def _render(self, template: str) -> str:
        return page.render(
            "anyorder.equivariance",
            template,
            title=f"Order audit: {self.function}",
            headline=self._headline(),
            tables=self._tables(),
            evidence=self._evidence(),
            passed=self.passed,
            advice=self._advice(),
            footer=self._footer(),
            seed=self._settings["seed"],
        )

    def _repr_html_(self) -> str:
        # Without the page's own style, which would spread over the notebook.
        return self._render("findings.html")
