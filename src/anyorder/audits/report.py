"""The result of `audit`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from anyorder.audits import wording
from anyorder.audits.findings import Coverage, Finding
from anyorder.files import results
from anyorder.reports.blocks import Block, Code, Example, Verdict, provenance
from anyorder.reports.report import Report

_CURE = "This makes it order-proof. It was run, and gave the results of the given order:"
_NO_CURE = (
    "No cure is advised: one fixed order could change its results, and an audit cannot tell whether for the "
    "worse. ao.sensitivity measures that with score=, and advises a cure that does no harm."
)


@dataclass(frozen=True)
class AuditResult:
    """`cure` is the line of code that makes the function order-proof."""

    function: str
    outputs: Mapping[str, Finding]
    cases: Mapping[str, Mapping[str, Finding]]
    coverages: Sequence[Coverage]
    seed: int
    settings: Mapping[str, Any]
    cure: str | None
    sought_cure: bool


def _saved(findings: Mapping[str, Finding]) -> dict[str, Any]:
    return {name: finding.to_dict() for name, finding in findings.items()}


def _data(result: AuditResult) -> dict[str, Any]:
    return {
        **results.envelope("audit"),
        "function": result.function,
        "seed": result.seed,
        "settings": result.settings,
        "passed": all(finding.passed for finding in result.outputs.values()),
        "outputs": _saved(result.outputs),
        "cases": {key: _saved(findings) for key, findings in result.cases.items()},
        "covers": wording.covered(result.coverages),
        "cure": result.cure,
        "coverage": [asdict(each) | {"bound": each.bound} for each in result.coverages],
    }


def _summary(result: AuditResult) -> Iterator[Block]:
    findings = result.outputs.values()
    if failed := [f"{each.name} is {each.verdict}" for each in findings if not each.passed]:
        yield Verdict(f"The audit of {result.function} failed: {', '.join(failed)}.", "dependent")
    else:
        yield Verdict(f"The audit of {result.function} passed.", "stable")
    yield wording.outputs_table(result.outputs)
    if result.cases:
        yield wording.cases_table(result.cases, "size" if result.settings["sizes"] else "case")
    for finding in findings:
        if lines := wording.evidence(finding):
            yield Example(f"{finding.name}: {finding.verdict}", {"": "\n".join(lines)})
        if finding.replay:
            yield from ("To replay it:", Code(finding.replay))
    if result.cure:
        yield from (_CURE, Code(result.cure))
    elif result.sought_cure:
        yield _NO_CURE
    has_pass = any(each.passed and each.verdict in ("exact", "rounding") for each in findings)
    covers = wording.covered(result.coverages) if has_pass else ""
    yield f"{wording.reordered(result.coverages)} {covers}".strip()


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport(Report):
    """Printing it shows the verdicts and their evidence.

    - `outputs`: a `Finding` for each output and consumer. A single output is named "output". With `sizes`
      or `cases` it holds the worst of each, and `cases` has the findings of every one.
    - `covers`: one sentence on what a pass does and does not say.
    """

    _SUMMARY = "audit.json"

    _result: AuditResult
    function: str
    outputs: Mapping[str, Finding]
    cases: Mapping[str, Mapping[str, Finding]]
    passed: bool
    covers: str

    @classmethod
    def _of(cls, result: AuditResult) -> Self:
        data = _data(result)
        return cls(
            f"Order audit: {result.function}",
            data,
            list(_summary(result)),
            provenance(data),
            {},
            result,
            result.function,
            result.outputs,
            result.cases,
            data["passed"],
            data["covers"],
        )

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))
