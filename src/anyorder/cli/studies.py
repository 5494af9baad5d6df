"""What the commands that run a study share: their flags, and how they end."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from anyorder.cli.flags import DryRun, ModelFlags
from anyorder.cli.output import show_report
from anyorder.core.options import Gate, RunOptions
from anyorder.errors import check_share
from anyorder.reports.progress import say

if TYPE_CHECKING:
    from anyorder.core.report import StudyReport
    from anyorder.core.study import Study

_OF_THE_MODEL = Parameter(parse=False)


@Parameter(name="*", group="The study")
@dataclass(frozen=True, kw_only=True)
class StudyFlags(Gate, RunOptions):
    max_calls: Annotated[int | None, _OF_THE_MODEL] = None
    max_cost: Annotated[float | None, _OF_THE_MODEL] = None
    price: Annotated[Sequence[float] | None, _OF_THE_MODEL] = None
    concurrency: Annotated[int, _OF_THE_MODEL] = RunOptions.concurrency
    progress: Annotated[bool, Parameter(parse=False)] = True
    out: Path | None = None
    """A folder for the result as JSON, the rows or calls behind it, and report.html."""
    json: bool = False
    """Print the result as JSON, in place of the verdict and the tables."""
    dry_run: DryRun = False

    def __post_init__(self) -> None:
        if self.fail_below is not None:
            check_share("fail_below", self.fail_below)
        Gate.__post_init__(self)
        RunOptions.__post_init__(self)

    def options(self, model: ModelFlags) -> RunOptions:
        given = {each.name: getattr(self, each.name) for each in fields(RunOptions)}
        of_model = {name: getattr(model, name) for name in ("max_calls", "max_cost", "concurrency")}
        return RunOptions.of(given | of_model)


STUDY_DEFAULTS = StudyFlags()


def exit_code(study: "Study[Any] | None", report: "StudyReport", flags: StudyFlags) -> int:
    """A study that its cap ended exits as a stopped run does, so that a script knows to run it again."""
    from anyorder.core.gate import reasons_to_fail

    if study and study.stopped_by:
        if study.failures:
            say("Failed calls are not cached, so each run spends part of its cap on them again.")
        raise study.stopped_by
    reasons = reasons_to_fail(flags, report._evidence)
    for reason in reasons:
        say(f"Failed: {reason}")
    return 1 if reasons else 0


def finish(study: "Study[Any] | None", report: "StudyReport", flags: StudyFlags) -> int:
    """A scan that can measure no list has a report, and no `study`."""
    from anyorder.core.report import total_failure

    if study and (error := total_failure(study)):
        raise error
    show_report(report, flags.out, json=flags.json)
    return exit_code(study, report, flags)
