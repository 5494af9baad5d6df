"""The audit of a program's standard output."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from anyorder.audits.audit import audit
from anyorder.audits.programs.program import OutputLine, Program
from anyorder.audits.report import AuditReport
from anyorder.equivariance.calling import ByName, attempt
from anyorder.equivariance.roles import Equivariant, Invariant, Role
from anyorder.errors import DataError
from anyorder.formatting import counted


def _audit(
    program: Program,
    run: Callable[[list[str]], list[OutputLine]],
    heading: int | None,
    tolerance: dict[str, Any],
    **options: Any,
) -> AuditReport:
    """With a `heading` of that many lines, each further line belongs to one row."""
    outputs: dict[str, Role] = {"output": Invariant(why="the same for any order of the rows", **tolerance)}
    if heading is not None:
        outputs = {"heading": Invariant(**tolerance)} if heading else {}
        outputs["output"] = Equivariant(why="one line for each row", **tolerance)

    def split(rows: list[str]) -> dict[str, list[OutputLine]]:
        lines = run(rows)
        return {name: lines[:heading] if name == "heading" else lines[heading or 0 :] for name in outputs}

    report = audit(split, program.file.rows, outputs=outputs, key=program.file.cells(), **options)
    how = "Rows count from 0, below any header. To replay it, reorder them so in a copy of the file."
    findings = ByName(
        (name, replace(f, replay=None, notes=(*f.notes, how)) if f.replay else f)
        for name, f in report.outputs.items()
    )
    name = f"`{program.command}`"
    return AuditReport._of(
        replace(report._result, function=name, outputs=findings, cure=None, sought_cure=False)
    )


def audit_program(program: Program, role: str, tolerance: dict[str, Any], **options: Any) -> AuditReport:
    """With the role "auto", an output with a line for each row may follow the rows or ignore their order."""
    n = len(program.file.rows)
    if n < 2:
        raise DataError(
            f"The file has {counted(n, 'row')} to reorder.", "give more rows, or --no-header if it has none."
        )
    with program.running() as run:
        lines = attempt(run, program.file.rows)
        if lines == []:
            raise DataError("The program printed nothing.", "make it print its result on standard output.")
        heading = len(lines) - n if isinstance(lines, list) else 0
        if role == "invariant" or (role == "auto" and not (isinstance(lines, list) and heading in (0, 1))):
            return _audit(program, run, None, tolerance, **options)
        report = _audit(program, run, max(0, heading), tolerance, **options)
        if role == "auto" and not report.passed:
            other = _audit(program, run, None, tolerance, **options)
            return other if other.passed else report
        return report
