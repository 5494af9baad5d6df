"""`anyorder positions`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from anyorder.cli.dry_run import show_cost_estimate
from anyorder.cli.flags import MODEL_DEFAULTS, DryRun, Encoding, ModelFlags, field_names
from anyorder.cli.output import prepare_out, show_report
from anyorder.errors import DataError
from anyorder.files import scripts

if TYPE_CHECKING:
    from anyorder.positions.examples import TaskFunction

Several = Parameter(consume_multiple=True)


def _task(name: str) -> "str | TaskFunction":
    if not name.rpartition(":")[0].endswith(".py"):
        return name
    fix = "write the task as FILE.py:FUNCTION."
    task: TaskFunction = scripts.named_in_file(name, fix)
    if not callable(task):
        raise DataError(f"{name} is not a function.", fix)
    return task


def positions(
    *,
    models: Annotated[list[str] | None, Several, Parameter(alias="--model")] = None,
    tasks: Annotated[list[str] | None, Several] = None,
    num_examples: int = 10,
    positions: int = 9,
    lengths: Annotated[list[str] | None, Several] = None,
    remedy: Annotated[list[str] | None, Several] = None,
    filler: Path | None = None,
    corpus: tuple[Path, Path] | None = None,
    language: str | None = None,
    retrieval: Path | None = None,
    field: list[str] | None = None,
    prompt: Path | None = None,
    encoding: Encoding = None,
    tokenizer: str | None = None,
    margin: float = 0.05,
    seed: int = 0,
    compare: Annotated[list[Path] | None, Several] = None,
    out: Path = Path("results"),
    json: bool = False,
    dry_run: DryRun = False,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> None:
    """Find where in a long prompt a model is blind, and how long a prompt it can use.

    Args:
        models: Hugging Face ids or folders, hosted models such as openai:NAME, or FILE.py:FUNCTION.
        tasks: kv_retrieval, needle, reasoning, summarization, translation, multi_needle, multi_hop,
            latent_needle, or FILE.py:FUNCTION. Default: those that your files are for, or the first five.
        num_examples: Examples of each task. Each is run at every position.
        positions: An odd number of evenly spaced depths.
        lengths: Of the whole prompt in tokens, such as 500 4k 32k. Several give an effective length.
            Default: 400, and for --retrieval each list as it is.
        remedy: Also measure question_first (the default: state the question before the context too), or
            for --retrieval best_last and best_at_ends, which reorder the retriever's list.
        retrieval: Your own questions, answers and retrieved passages (best first), or key-value data.
        field: ROLE=NAME, where that file's names are unusual. Roles: question, answer, passages, gold.
        prompt: A file with your own prompt, holding {context} and {question}.
        filler: Your own prose, to hide the needles and the news in.
        corpus: Two aligned files for translation: the source, then its translation.
        language: The language of that translation, such as German.
        tokenizer: A Hugging Face id or folder that counts tokens on this machine, for a hosted model or a
            function. Without it, a hosted model is sent extra requests only to count.
        margin: How far from level a flat curve may be.
        seed: Seeds the examples and the intervals.
        compare: Saved taxonomy files or their folders, instead of --models. Runs no model.
        out: A folder for the results, the replies, the curves as CSV and SVG, and report.html.
        json: Print positions.json instead of the tables.
    """
    from anyorder.positions import costs, plan
    from anyorder.positions.conditions import QUESTION_FIRST
    from anyorder.positions.result import PositionsReport, files_of, load_positions
    from anyorder.positions.study import run_study
    from anyorder.positions.tasks.prompts import load_template
    from anyorder.positions.tasks.registry import Material, find_tasks

    if bool(models) == bool(compare):
        cause = "Both --models and --compare were given." if models else "No model was given."
        raise DataError(cause, "give --models to measure, or --compare with saved results.")
    settings = plan.StudySettings(
        num_examples=num_examples,
        positions=positions,
        lengths=lengths or (),
        remedies=() if remedy is None else remedy or [QUESTION_FIRST],
        max_tokens=model_flags.max_tokens,
        margin=margin,
        seed=seed,
        prompt=None if prompt is None else load_template(prompt, encoding),
        tokenizer=tokenizer,
    )
    material = Material(
        filler=filler,
        corpus=corpus,
        language=language,
        retrieval=retrieval,
        fields=field_names(field) or None,
        encoding=encoding,
        own_prompt=prompt is not None,
    )
    if compare:
        if tasks or dry_run or (settings, material) != (plan.StudySettings(), Material()):
            raise DataError("--compare shows results as they were saved.", "give it only --out and --json.")
        report = load_positions(compare)
        prepare_out(PositionsReport, out, *filter(Path.is_file, compare))
    else:
        chosen = find_tasks(None if tasks is None else [_task(name) for name in tasks], material, seed)
        settings.check_tasks(chosen)
        specs = [model_flags.spec(name, models or ()) for name in models or ()]
        if dry_run:
            first, *others = costs.estimates(specs, chosen, settings)
            show_cost_estimate(*first, *others, json=json)
            return
        names = [name for spec in specs for name in files_of(spec.name)]
        prepare_out(PositionsReport, out, filler, retrieval, prompt, *corpus or (), names=names)
        report = run_study(specs, chosen, settings, progress=True, out=out)
    show_report(report, out, json=json)
