"""`anyorder lm-eval`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from anyorder.cli.flags import check_limit
from anyorder.cli.output import prepare_out, show_report
from anyorder.errors import DataError, check_count, require
from anyorder.files import jsons, results
from anyorder.reports.progress import say


def lm_eval(
    *,
    tasks: Annotated[list[str], Parameter(consume_multiple=True)],
    model: str = "hf",
    model_args: Annotated[str, Parameter(alias="--model_args")] = "",
    num_fewshot: Annotated[int | None, Parameter(alias="--num_fewshot")] = None,
    limit: int | None = None,
    batch_size: Annotated[str, Parameter(alias="--batch_size")] = "1",
    device: str | None = None,
    include_path: Annotated[Path | None, Parameter(alias="--include_path")] = None,
    apply_chat_template: Annotated[bool, Parameter(alias="--apply_chat_template")] = False,
    system_instruction: Annotated[str | None, Parameter(alias="--system_instruction")] = None,
    methods: list[str] | None = None,
    shuffles: int = 3,
    fresh: int = 20,
    seed: int = 0,
    skip_bad: bool = False,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Run multiple-choice tasks of lm-evaluation-harness in several orders, and report as evaluate does.

    Args:
        tasks: The harness's tasks or groups, joined by commas. They give one report together.
        model: A kind of model of the harness, such as hf or vllm.
        model_args: Its arguments, such as pretrained=ID.
        num_fewshot: Examples before each question. They keep their own order.
        limit: Take the first N documents of each task.
        batch_size: The harness's.
        device: The harness's, such as cpu or cuda:0.
        include_path: A folder with tasks of your own.
        apply_chat_template: Put the prompt in the model's chat template.
        system_instruction: Text to put before each prompt.
        methods: As in evaluate, joined by commas.
        shuffles: Shuffles of each question.
        fresh: Questions to run again, to measure time and noise.
        seed: Seeds shuffles, samples and intervals.
        skip_bad: Leave out the documents that cannot be reordered safely.
        out: A folder for evaluation.json, rows.jsonl and report.html.
        json: Print evaluation.json in place of the verdict and the table.
    """
    require("anyorder lm-eval", "lm-eval", "lm_eval")
    from anyorder.choices.evaluation.evaluate import evaluate
    from anyorder.choices.evaluation.report import EvaluationReport
    from anyorder.choices.methods.registry import find_methods
    from anyorder.choices.methods.settings import MAX_REPEATS
    from anyorder.integrations.lm_eval import Harness

    if methods is not None:
        find_methods(methods)
    check_limit(limit)
    check_count("num_fewshot", num_fewshot, least=0, optional=True)
    check_count("shuffles", shuffles, least=1, most=MAX_REPEATS)
    check_count("fresh", fresh, least=0)
    check_count("seed", seed, least=0)
    if not (names := [name for each in tasks for name in each.replace(",", " ").split()]):
        raise DataError("No task was named.", "give one to --tasks, such as mmlu_astronomy.")
    prepare_out(EvaluationReport, out)
    harness = Harness(
        model,
        model_args,
        num_fewshot=num_fewshot,
        limit=limit,
        batch_size=batch_size,
        device=device,
        apply_chat_template=apply_chat_template,
        system_instruction=system_instruction,
        skip_bad=skip_bad,
    )
    by_task = {
        name: harness.rows(name, task) for name, task in harness.load_tasks(names, include_path).items()
    }
    rows = [row for each in by_task.values() for row in each]
    order_free = [name for name, each in by_task.items() if not each]
    for name in order_free:
        (say if rows or json else print)(
            f"{name} lists no options in its prompt, so it is free of option order."
        )
    if rows:
        reader = harness.reader()
        report = evaluate(rows, reader, methods, shuffles=shuffles, fresh=fresh, seed=seed, progress=True)
        show_report(report, out, json=json)
    elif json:
        print(jsons.dumps(results.envelope("order_free") | {"tasks": order_free}, indent=2), end="")
