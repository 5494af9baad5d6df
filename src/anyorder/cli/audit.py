"""`anyorder audit`."""

import contextlib
import functools
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from anyorder.cli.flags import Encoding, InputFile, first_typed
from anyorder.cli.output import prepare_out, show_report
from anyorder.errors import DataError, brief
from anyorder.files import scripts

if TYPE_CHECKING:
    from anyorder.audits.report import AuditReport

_DECLARE = "make it a dict of ao.audit's arguments, or a function that returns ao.audit(...)."


def _run_declared(target: str, options: dict[str, Any]) -> "AuditReport":
    from anyorder.audits.audit import audit as run
    from anyorder.audits.report import AuditReport

    if ":" not in target:
        raise DataError(f"{brief(target)} is not FILE.py:NAME.", "name a declared audit, or add --command.")
    declared = scripts.named_in_file(target, f"define it: {_DECLARE}")
    try:
        if isinstance(declared, functools.partial) and declared.func is run:
            return run(*declared.args, **declared.keywords | options, progress=True)
        declared = declared() if callable(declared) else declared
        if isinstance(declared, Mapping):
            return run(**{"progress": True, **declared, **options})
    except DataError:
        raise
    except (Exception, SystemExit) as error:
        raise DataError(f"{target} raised {error!r}.", f"{_DECLARE} --debug shows where.") from error
    if not isinstance(declared, AuditReport):
        raise DataError(f"{target} is {brief(declared)}, not an audit.", _DECLARE)
    if options:
        raise DataError(
            f"{target} has run already, so --{min(options)} cannot apply.", "declare it as a dict."
        )
    return declared


def audit(
    target: InputFile,
    /,
    *,
    sampling: Literal["auto", "random", "exhaustive", "adversarial"] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    strict: bool = False,
    out: Path | None = None,
    json: bool = False,
    command: Annotated[str | None, Parameter(group="A program")] = None,
    role: Annotated[Literal["auto", "invariant", "equivariant"], Parameter(group="A program")] = "auto",
    no_header: Annotated[bool, Parameter(group="A program")] = False,
    encoding: Annotated[Encoding, Parameter(group="A program")] = None,
    atol: Annotated[float | None, Parameter(group="A program")] = None,
    rtol: Annotated[float | None, Parameter(group="A program")] = None,
    timeout: Annotated[float, Parameter(group="A program")] = 600,
) -> int:
    """Check that a function or a program ignores the order of its input. Exits 1 on a finding.

    Args:
        target: FILE.py:NAME of a declared audit; or, with --command, a file of rows.
        sampling: Which orders to try.
        trials: How many orders to try, at most. Default: 120.
        seed: The random seed for the orders.
        strict: Fail on rounding differences too.
        out: A folder for audit.json and report.html.
        json: Print audit.json in place of the text.
        command: The program to run, without a shell. {} stands for the file; else that is its standard input.
        role: What its output should do: stay the same, or have one line that moves with each row.
        no_header: Reorder the first row too, since it is no header. JSON Lines never has a header.
        atol: The absolute tolerance for numbers in its output.
        rtol: The relative tolerance for numbers in its output.
        timeout: The most seconds that one run of the program may take.
    """
    from anyorder.audits.programs.program import Program, RowFile
    from anyorder.audits.programs.program_audit import audit_program
    from anyorder.audits.report import AuditReport

    given = {"sampling": sampling, "trials": trials, "seed": seed, "strict": strict or None}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if command is None and (flag := first_typed("role", "no_header", "encoding", "atol", "rtol", "timeout")):
        raise DataError(f"{flag} is for programs.", "add --command, or drop it.")
    prepare_out(AuditReport, out, target)
    if command is None:
        with contextlib.redirect_stdout(sys.stderr):  # what the function prints is no part of the result
            report = _run_declared(target, options)
    else:
        program = Program(command, RowFile(target, header=not no_header, encoding=encoding), timeout)
        report = audit_program(program, role, {"atol": atol, "rtol": rtol}, progress=True, **options)
    show_report(report, out, json=json)
    return 0 if report.passed else 1
