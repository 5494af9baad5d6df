"""`anyorder decide`."""

import itertools
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from anyorder.cli import batches
from anyorder.cli.dry_run import show_cost_estimate
from anyorder.cli.flags import (
    FILE_DEFAULTS,
    METHOD_DEFAULTS,
    MODEL_DEFAULTS,
    DryRun,
    FileFlags,
    FreeText,
    InputFile,
    MethodFlags,
    ModelFlags,
    ModelName,
    Multiple,
    OutputFile,
    Scale,
    check_limit,
)
from anyorder.cli.output import checked_output, data_output, refuse_table
from anyorder.cli.policies import PolicyFile, Setup
from anyorder.errors import DataError
from anyorder.files import atomic, jsons
from anyorder.files.inputs import PathLike
from anyorder.reports.progress import say, showing

if TYPE_CHECKING:
    from anyorder.choices.decisions import Decision
    from anyorder.choices.policy import Rules


def _one_question(
    rules: "Rules", flags: FileFlags, options: list[str] | None, state: str, shape: str
) -> "Decision":
    from anyorder.choices.datasets import levels, menus
    from anyorder.choices.decider import one_row
    from anyorder.choices.decisions import SharedMenu

    if (options and flags.labels) or not (options or flags.labels or rules.menu):
        raise DataError(
            "Both --options and --labels were given." if options else "No options were given.",
            'give a FILE, or --question "Which queue?" --options billing delivery.',
        )
    labels = menus.load_labels(flags.labels) if flags.labels else ()
    menu = SharedMenu(levels.in_order(labels) if shape == "scale" else labels)
    return one_row(rules, flags.question, menu or options or None, state, shape)


def _spare_files_of(model: object, *outputs: PathLike | None) -> None:
    """Some of the files that a function reads are known only once it has been called."""
    from anyorder.models.model import Model

    files = model.identity.files() if isinstance(model, Model) else []
    for output in filter(None, outputs):
        atomic.refuse_overwrite(output, *filter(os.path.isfile, files))


def decide(
    file: InputFile | None = None,
    /,
    *,
    policy: PolicyFile = None,
    model: ModelName | None = None,
    method: str | None = None,
    options: Annotated[list[str] | None, Parameter(alias="--option", consume_multiple=True)] = None,
    state: FreeText = "",
    multiple: Multiple = False,
    scale: Scale = False,
    limit: int | None = None,
    output: OutputFile = None,
    save_prior: Path | None = None,
    dry_run: DryRun = False,
    file_flags: FileFlags = FILE_DEFAULTS,
    method_flags: MethodFlags = METHOD_DEFAULTS,
    model_flags: ModelFlags = MODEL_DEFAULTS,
) -> None:
    """Give order-proof answers, one line of JSON for each row.

    Args:
        file: A file or folder of questions; - reads standard input.
        method: fast (the default), ijev, sorted or permutations; or the order-dependent raw, pride or cyclic.
        options: With --question, one question in place of a file.
        state: The text that it asks about.
        limit: Take the first N rows.
        output: Write here, once every row is answered, in place of standard output.
        save_prior: With --prior batch, save the prior to this file.
    """
    from anyorder.choices.answer_shapes import shape_of
    from anyorder.choices.decider import decide_batches, decider_of
    from anyorder.choices.evaluation import costs
    from anyorder.choices.methods.priors import COUPLED, MIN_ROWS
    from anyorder.choices.runner import check_rows

    setup = Setup.of(policy, model, method, method_flags, model_flags)
    rules = setup.rules.changed(skip_bad=file_flags.skip_bad)
    chosen, settings = rules.method, rules.settings
    shape = shape_of(multiple=multiple, scale=scale) if multiple or scale else rules.shape
    check_limit(limit)
    if save_prior and not (chosen.averages and settings.prior == "batch"):
        raise DataError("There is no prior to save.", "add --prior batch, with a method such as fast.")
    prior = method_flags.prior if settings.prior_origin else None
    inputs = (file, policy, model, file_flags.labels, method_flags.prompt, method_flags.examples, prior)
    output = checked_output(output, *inputs, save_prior)
    refuse_table(output, "JSON Lines")
    if output and not dry_run:
        atomic.check_room(output)
    if save_prior:
        checked_output(str(save_prior), *inputs)
        atomic.refuse_folder(save_prior)
        atomic.prepare_folder(save_prior.parent)

    if file is not None and (options or state):
        raise DataError(
            "Both a file and a single question were given.", "drop --options and --state, or the file."
        )
    source = None if file is None else file_flags.open(file, rules, shape)
    rows = source or [_one_question(rules, file_flags, options, state, shape)]
    rules = rules.with_examples(method_flags.load_examples(file_flags, rows))
    wording = rules.wording
    piped = source is not None and source.piped
    if dry_run:
        asked, spec = (rules.applied(row)[0] for row in itertools.islice(rows, limit)), setup.spec
        show_cost_estimate(costs.of_deciding(asked, chosen, settings, wording, spec), spec, json=False)
        return
    work, count = 0.0, 0
    # A file is checked whole before the model loads. A pipe is answered as it comes.
    for row in () if piped else itertools.islice(rows, limit):
        check_rows([rules.applied(row)[0]], [chosen], settings, wording)
        work += chosen.typical_reads(len(row.criterion.options))
        count += 1
    if save_prior and not piped and count < MIN_ROWS:
        raise DataError(
            f"A prior needs at least {MIN_ROWS} rows, and there are {count}.", "give it more rows."
        )

    coupled = chosen.couples_rows(settings)
    if coupled:
        say(f"Note: {COUPLED} All rows are read as one batch, so the answers come at the end.")
    with data_output(output) as sink:
        loaded = setup.load_model()
        _spare_files_of(loaded, output, save_prior)
        decider = decider_of(loaded, rules)
        stream = itertools.islice(rows, limit)
        parts = [list(stream)] if coupled else (batches.of_pipe if piped else batches.of_file)(stream)
        # On a terminal the answers are their own progress, and a bar would be drawn over them.
        with showing("reads", visible=not sink.isatty()) as progress:
            progress.stage("Deciding", work=work)
            has_answer: Counter[bool] = Counter()
            for answers in decide_batches(decider, parts, progress, needs_an_answer=True):
                _spare_files_of(loaded, output, save_prior)
                sink.writelines(jsons.dumps(answer.to_dict()) for answer in answers)
                sink.flush()
                has_answer.update(answer.error is None for answer in answers)
    if has_answer[False]:
        say(f"Warning: {has_answer[False]:,} of {has_answer.total():,} rows got no answer: see `error`.")
    if save_prior:
        decider.save_prior(save_prior)
