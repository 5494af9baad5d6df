"""`anyorder evaluate` and `anyorder demo`."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from anyorder.cli.flags import (
    FILE_DEFAULTS,
    METHOD_DEFAULTS,
    MODEL_DEFAULTS,
    DryRun,
    FileFlags,
    InputFile,
    MethodFlags,
    ModelFlags,
    ModelName,
    check_limit,
)
from anyorder.cli.output import prepare_out, show_cost_estimate, show_report
from anyorder.errors import DataError, check_count, check_share
from anyorder.models.cost_estimate import LABEL_TOKENS
from anyorder.reports.progress import say

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def evaluate(
    file: InputFile,
    /,
    *,
    model: ModelName,
    methods: list[str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    shuffles: int = 3,
    fresh: int = 20,
    fail_above: float | None = None,
    out: Path | None = None,
    json: bool = False,
    dry_run: DryRun = False,
    file_flags: FileFlags = FILE_DEFAULTS,
    method_flags: MethodFlags = METHOD_DEFAULTS,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> int:
    """Measure how much a model's answers depend on the order of the options.

    Args:
        file: A file or folder of questions; - reads standard input.
        methods: Joined by commas: raw, sorted, pride, cyclic, fast, ijev and (not by default) permutations.
        limit: Take the first N rows.
        sample: Take a seeded sample of N rows.
        shuffles: Shuffles of each row.
        fresh: Rows to run again with nothing cached, to measure time and noise. With 0 nothing is run twice.
        fail_above: Exit 1 if any of the methods has a higher flip rate. Failing or abstaining counts as one.
        out: A folder for evaluation.json, rows.jsonl and report.html.
        json: Print evaluation.json in place of the verdict and the table.
    """
    from anyorder.choices.decisions import Decision
    from anyorder.choices.evaluation import costs
    from anyorder.choices.evaluation.evaluate import check_movable
    from anyorder.choices.evaluation.evaluate import evaluate as run
    from anyorder.choices.evaluation.result import EvaluationReport
    from anyorder.choices.evaluation.variants import sample_indices
    from anyorder.choices.methods.canonical import CanonicalRow
    from anyorder.choices.methods.registry import default_methods, find_methods
    from anyorder.choices.methods.settings import MAX_REPEATS
    from anyorder.choices.runner import check_rows

    chosen = default_methods(()) if methods is None else find_methods(methods)
    settings, wording = method_flags.checked
    check_limit(limit, sample)
    check_count("shuffles", shuffles, least=1, most=MAX_REPEATS)
    check_count("fresh", fresh, least=0)
    if fail_above is not None:
        check_share("fail_above", fail_above)
        if not fresh:
            raise DataError("With --fresh 0 the gate could not see a noisy model.", "use --fresh 1 or more.")

    stream: Iterable[Decision] = itertools.islice(file_flags.open(file), limit)
    if sample:
        whole = list(stream)
        stream = [whole[index] for index in sample_indices(whole, sample, method_flags.seed, "sample")]
    rows = []
    for row in stream:  # a row that cannot be used is refused before the rest is read
        check_rows([row], chosen, settings, wording)
        rows.append(row)
    check_movable(CanonicalRow(row, detect=settings.detect) for row in rows)
    if dry_run:
        chosen = default_methods(rows) if methods is None else chosen
        spec = model_flags.spec(model)
        estimate = costs.of_evaluating(rows, chosen, settings, wording, spec, shuffles=shuffles, fresh=fresh)
        show_cost_estimate(estimate, spec, json=json)
        if (cap := costs.reply_cap(spec, wording)) > LABEL_TOKENS:
            say(
                f"The generated tokens allow for {cap:,} in each written reply (--max-tokens; a function "
                f"sets its own cap). A model that gives probabilities generates at most {LABEL_TOKENS}."
            )
        return 0
    prepare_out(EvaluationReport, out, file, file_flags.labels, method_flags.prompt)

    loaded = model_flags.load(model)
    result = run(
        rows,
        loaded,
        methods,
        shuffles=shuffles,
        fresh=fresh,
        progress=True,
        skip_bad=file_flags.skip_bad,
        **method_flags.keywords(),
    )
    if usage := getattr(loaded, "usage", None):  # with the calls that loading it took
        result = replace(result, _summary=result.to_dict() | {"usage": usage.to_dict()})
    show_report(result, out, json=json)
    return 0 if fail_above is None else _gate(result.to_dict(), fail_above)


def _gate(summary: dict[str, Any], limit: float) -> int:
    from anyorder.choices.evaluation.gate import gate_failures

    if reasons := gate_failures(summary, limit):
        say(f"Failed: flip rates above {limit:g}: {', '.join(reasons)}.")
    return 1 if reasons else 0


def demo(
    *,
    model: str = DEFAULT_MODEL,
    limit: int | None = None,
    out: Path = Path("anyorder-demo"),
    json: bool = False,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> int:
    """Evaluate 24 packaged, model-labelled questions.

    Args:
        model: A Hugging Face id or folder. The default is a download of 3.4 GB.
        limit: Take the first N questions.
        out: A folder for evaluation.json, rows.jsonl and report.html.
        json: Print evaluation.json in place of the verdict and the table.
    """
    say("The demo's questions are model-written and model-labelled: an illustration, not a benchmark.")
    with resources.as_file(resources.files("anyorder.cli") / "demo.jsonl") as path:
        return evaluate(
            str(path),
            model=model,
            limit=limit,
            shuffles=2,
            fresh=4,
            out=out,
            json=json,
            model_flags=model_flags,
        )
