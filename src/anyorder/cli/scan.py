"""`anyorder scan`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from anyorder.cli.dry_run import show_cost_estimate
from anyorder.cli.flags import (
    MODEL_DEFAULTS,
    READING,
    Encoding,
    InputFile,
    ModelFlags,
    ModelName,
    field_names,
)
from anyorder.cli.output import prepare_out, show_report
from anyorder.cli.studies import STUDY_DEFAULTS, StudyFlags, finish
from anyorder.errors import DataError
from anyorder.models.spec import kind_of
from anyorder.models.usage import Usage


def _judge_flags(flags: ModelFlags, model: str, judge: str) -> ModelFlags:
    """It shares the model's server only if it is of the same kind, and never its settings."""
    if kind_of(judge) == kind_of(model):
        return replace(flags, temperature=None, max_tokens=None, extra_body=None)
    price = "0,0" if kind_of(judge) == "local" else None  # no flag could give it one
    return ModelFlags(no_cache=flags.no_cache, max_cost=flags.max_cost, price=price)


def scan(
    file: InputFile,
    /,
    *,
    model: ModelName | None = None,
    ids: Annotated[list[str] | None, Parameter(name="--list")] = None,
    by: str | None = None,
    judge: str | None = None,
    orders: int = 4,
    repeats: int = 2,
    tools: Annotated[Path | None, READING] = None,
    field: Annotated[list[str] | None, READING] = None,
    encoding: Annotated[Encoding, READING] = None,
    study_flags: StudyFlags = STUDY_DEFAULTS,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> int:
    """Find the lists in an application's logs, and measure which decide the answer by their order.

    With no --model it lists what it found, and calls nothing. No tool is ever run.
    --sample is for each list, and is 200 by default.

    Args:
        file: A file or folder of logged requests; - reads standard input.
        ids: The id of a list to measure; repeat it for more. Default: all but those of kind `other`.
        by: FILE.py:NAME, a function of a reply's text. Replies with equal results are the same answer.
        judge: A model that says whether two replies in free text are the same answer.
        orders: Balanced orders to send, beside the given one. A vote asks at most as many.
        repeats: Calls in each order. With 1, one order of each request is still repeated, to measure noise.
        tools: A JSON file with the tools for every request, where the logs have only their names.
        field: ROLE=NAME, for id, request, messages, query, tools, expected or group. NAME may be a dotted
            path.
    """
    from anyorder.requests.loading import Logs
    from anyorder.requests.sameness import ByFunction, ByJudge
    from anyorder.requests.scan_report import ScanReport
    from anyorder.requests.scanning import PURPOSE, Scan, check_sameness

    check_sameness(by, judge)
    is_gated = study_flags.fail_above is not None or study_flags.fail_below is not None
    if model is None and (is_gated or by or judge):
        raise DataError(
            "A gate, --by or --judge needs replies, and there is no --model.", "add --model NAME."
        )
    spec, run = model and model_flags.spec(model), study_flags.options(model_flags)
    same: ByFunction | ByJudge | None = None if by is None else ByFunction(by)
    logs = Logs(file, tools=tools, fields=field_names(field), encoding=encoding, skip_bad=run.skip_bad)
    wanted = [name.strip() for each in ids or () for name in each.split(",")]
    found = Scan(logs, run, wanted, orders, repeats, will_measure=model is not None)
    study_flags.require_labels(
        has_labels=bool(found.task().scores), fix="add right answers under `expected`."
    )
    if spec and study_flags.dry_run:
        of_judge = _judge_flags(model_flags, spec.name, judge).spec(judge) if judge else None
        first, *others = found.estimates(spec, of_judge)
        show_cost_estimate(*first, *others, json=study_flags.json)
        return 0
    prepare_out(ScanReport, study_flags.out, file, tools)
    if not model:
        show_report(found.listing(), study_flags.out, json=study_flags.json)
        return 0

    loaded = model_flags.load_chat(model, PURPOSE, batch=run.batch)
    if judge:
        same = ByJudge(_judge_flags(model_flags, model, judge).load_chat(judge, "compare replies"), Usage())
    done, report = found.measure(loaded, Usage(), study_flags, same)
    return finish(done, report, study_flags)
