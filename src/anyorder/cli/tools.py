"""`anyorder tools`."""

from operator import attrgetter
from pathlib import Path
from typing import Annotated

from anyorder.cli.flags import (
    MODEL_DEFAULTS,
    READING,
    DryRun,
    Encoding,
    InputFile,
    ModelFlags,
    ModelName,
    SkipBad,
    check_limit,
    field_names,
)
from anyorder.cli.output import prepare_out, show_cost_estimate, show_report
from anyorder.errors import check_count
from anyorder.reports.progress import showing


def tools(
    file: InputFile,
    /,
    *,
    model: ModelName,
    tools: Path | None = None,
    orders: int = 4,
    repeats: int = 2,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    out: Path | None = None,
    json: bool = False,
    dry_run: DryRun = False,
    field: Annotated[list[str] | None, READING] = None,
    encoding: Annotated[Encoding, READING] = None,
    skip_bad: Annotated[SkipBad, READING] = False,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> None:
    """Measure whether the order of an agent's tools decides its call. No tool is run.

    Args:
        file: A file or folder of logged requests, or of queries for --tools; - reads standard input.
        tools: A JSON file with the tools for every request, such as an MCP server's reply to tools/list.
        orders: Balanced orders to send, beside the given one. The vote is that of `proxy --orders N`.
        repeats: Calls in each order. With 1, one order of each request is still repeated, to measure noise.
        limit: Take the first N requests.
        sample: Take a seeded sample of N requests.
        seed: Seeds the sample and the intervals.
        out: A folder for tools.json, calls.jsonl and report.html.
        json: Print tools.json in place of the tables.
        field: ROLE=NAME, for id, request, messages, query, tools, expected or group. NAME may be a
            dotted path.
    """
    from anyorder.core.canonical import sample_by_content
    from anyorder.requests import loading, study
    from anyorder.requests.report import ToolsReport

    check_count("orders", orders, least=2)
    check_count("repeats", repeats, least=1)
    check_limit(limit, sample)
    check_count("seed", seed, least=0)
    spec = model_flags.spec(model)

    cases, notes = loading.load_cases(
        file, tools=tools, fields=field_names(field), encoding=encoding, skip_bad=skip_bad, limit=limit
    )
    cases = sample_by_content(cases, sample, attrgetter("digest"), str(seed)) if sample else cases
    trials = study.plan_trials(cases, order_count=orders, repeats=repeats)
    if dry_run:
        show_cost_estimate(study.estimate_cost(trials, spec.reply_cap), spec, json=json)
        return
    prepare_out(ToolsReport, out, file, tools)

    loaded = model_flags.load_chat(model, "call tools")
    with showing("calls", visible=True) as progress:
        study.run_trials(trials, loaded, progress)
    report = ToolsReport(
        trials,
        loaded.info,
        loaded.usage,
        settings={"orders": orders, "repeats": repeats, "temperature": spec.temperature},
        seed=seed,
        notes=[*notes, *loading.notes_on_changes(cases)],
    )
    if error := report.total_failure():
        raise error
    show_report(report, out, json=json)
