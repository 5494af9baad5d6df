"""`anyorder judge`."""

import sys
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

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
from anyorder.errors import DataError, check_share
from anyorder.files import jsons
from anyorder.formatting import counted
from anyorder.models.usage import Usage
from anyorder.reports.progress import say

if TYPE_CHECKING:
    from anyorder.judges.result import JudgeReport

PREFERENCES = "preferences.jsonl"


def judge(
    file: InputFile,
    /,
    *more_files: str,
    model: ModelName,
    prompt: Path | None = None,
    answer_pattern: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    rule: Literal["both", "net"] = "both",
    repeats: int = 1,
    baseline: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    fail_above: float | None = None,
    format: Literal["preference"] | None = None,
    out: Path | None = None,
    json: bool = False,
    dry_run: DryRun = False,
    field: Annotated[list[str] | None, READING] = None,
    encoding: Annotated[Encoding, READING] = None,
    skip_bad: Annotated[SkipBad, READING] = False,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> int:
    """Judge pairs of answers in both orders, measure the judge's position bias, and rank the systems.

    Args:
        file: A file or folder of pairs, or of systems' answers; - reads standard input.
        more_files: Such as one file of answers for each system. They are joined by question.
        prompt: A file with your own prompt, which holds {question}, {answer_a} and {answer_b}.
        answer_pattern: For a reply without [[A]] or [[A>B]]: a regular expression whose group is A, B or tie.
        rule: Under both, a win needs both orders. Under net, a win and a tie is a win.
        repeats: Votes in each order.
        baseline: Judge every system against this one only. Default: all against all.
        limit: Take the first N pairs.
        sample: Take a random sample of N pairs, the same one on every run.
        fail_above: Exit 1 if the order effect is higher. A failed pair counts as one that flipped.
        format: Write the consistent wins as prompt, chosen and rejected: under --out, or to standard output.
        out: A folder for judge.json, verdicts.jsonl and report.html.
        json: Print judge.json in place of the tables.
        field: ROLE=NAME, for id, question, context, reference, answer_a, answer_b, model_a, model_b,
            winner, answer or model.
    """
    from anyorder.core.canonical import sample_by_content
    from anyorder.judges import run
    from anyorder.judges.datasets.loading import load_pairs
    from anyorder.judges.result import JudgeReport

    check_limit(limit, sample)
    if fail_above is not None:
        check_share("fail_above", fail_above)
    if format and json and not out:
        raise DataError("--json and --format would both write to standard output.", "add --out FOLDER.")
    spec = model_flags.spec(model)
    settings = run.JudgeSettings.checked(prompt, answer_pattern, rule, repeats, baseline)

    files = [file, *more_files]
    pairs = load_pairs(
        files,
        prompt=settings.prompt,
        baseline=baseline,
        fields=field_names(field),
        encoding=encoding,
        skip_bad=skip_bad,
    )
    pairs = sample_by_content(pairs, sample, attrgetter("digest"), "sample") if sample else pairs[:limit]
    if dry_run:
        scored = spec.is_local and settings.can_score and not spec.generated_labels
        max_tokens = None if scored else spec.reply_cap
        show_cost_estimate(run.estimate_cost(pairs, settings, max_tokens), spec, json=json)
        return 0
    prepare_out(JudgeReport, out, *files, prompt)

    loaded = model_flags.load_chat(model, run.PURPOSE)
    report = run.judge_pairs(pairs, loaded, settings, spent_before=Usage(), progress=True)
    if error := run.total_failure(report):
        if not format:
            show_report(report, None, json=json)
        raise error
    if format:
        _show_with_preferences(report, out, json=json)
    else:
        show_report(report, out, json=json)
    return 0 if fail_above is None else _gate(report, fail_above)


def _show_with_preferences(report: "JudgeReport", out: Path | None, *, json: bool) -> None:
    lines = [jsons.dumps(row) for row in report.preferences()]
    if out:
        show_report(report, out, json=json, more_files={PREFERENCES: lines})
    else:
        sys.stdout.writelines(lines)
        say("\n".join([report.verdict, *report.to_dict()["caveats"]]))
    where = f" to {out / PREFERENCES}" if out else ""
    say(f"Wrote {counted(len(lines), 'consistent win')} of {counted(len(report.verdicts), 'pair')}{where}.")


def _gate(report: "JudgeReport", limit: float) -> int:
    from anyorder.judges.summary import gated_order_effect

    summary = report.to_dict()
    effect = gated_order_effect(summary)
    if effect <= limit:
        if (most := summary["intervals"].get("order_effect", (0, 1))[1]) > limit:
            say(f"Passed with an order effect of {effect:.4g}, but these pairs cannot rule out {most:.4g}.")
        return 0
    failed = f", with a flip for {counted(summary['failed'], 'failed pair')}," if summary["failed"] else ""
    say(f"Failed: the order effect{failed} is {effect:.4g}, which is above {limit:g}.")
    return 1
