"""`anyorder decide`."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from anyorder.cli import batches
from anyorder.cli.flags import InputFile, MethodFlags, ModelFlags, Text
from anyorder.cli.output import data_output, say
from anyorder.errors import DataError, check_count
from anyorder.files import atomic, jsons
from anyorder.reports.progress import showing

if TYPE_CHECKING:
    from anyorder.choices.decisions import Decision

_MODEL_FLAGS, _METHOD_FLAGS = ModelFlags(), MethodFlags()


def _source(
    file: str | None, limit: int | None, question: str, options: list[str] | None, state: str
) -> "Callable[[], Iterator[Decision]]":
    from anyorder.choices.decisions import DEFAULT_KEY, Criterion, Decision, as_options
    from anyorder.choices.loading import iter_decisions

    if file is not None and not (question or options or state):
        return lambda: itertools.islice(iter_decisions(file), limit)
    if file is None and options:
        row = Decision("question", state, Criterion(DEFAULT_KEY, question, as_options(options)))
        return lambda: iter([row])
    raise DataError(
        "No options were given." if file is None else "Both a file and a question were given.",
        'give either a FILE, or --question "Which queue?" --options billing delivery.',
    )


def decide(
    file: InputFile | None = None,
    /,
    *,
    model: str,
    method: str = "ijev",
    question: Text = "",
    options: Annotated[list[str] | None, Parameter(alias="--option", consume_multiple=True)] = None,
    state: Text = "",
    limit: int | None = None,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    save_prior: Path | None = None,
    method_flags: MethodFlags = _METHOD_FLAGS,
    model_flags: ModelFlags = _MODEL_FLAGS,
) -> None:
    """Give order-proof answers, one line of JSON for each row.

    Args:
        file: Questions; - reads standard input.
        model: A Hugging Face id or folder.
        method: ijev, fast, sorted or permutations; or the order-dependent raw, pride or cyclic.
        question: One question, in place of a file.
        options: That question's options.
        state: The text that it asks about.
        limit: Take the first N rows.
        output: Write here, once every row is answered, in place of standard output.
        save_prior: With --prior batch, save the prior to this file.
    """
    from anyorder.choices.catalogue import find_method
    from anyorder.choices.decider import Decider, decide_batch

    chosen = find_method(method)
    settings, wording = method_flags.checked()
    if limit is not None:
        check_count("--limit", limit, least=1)
    if save_prior and not (chosen.averages and settings.prior == "batch"):
        raise DataError("There is no prior to save.", "add --prior batch, with a method such as ijev.")
    atomic.refuse_overwrite(output or "", file or "")
    if save_prior:
        atomic.refuse_overwrite(save_prior, file or "")
        atomic.prepare_folder(save_prior.parent)

    rows = _source(file, limit, question, options, state)
    # A pipe can be read only once. A file is checked whole before the model loads.
    piped = file is not None and (file == "-" or Path(file).is_fifo() or Path(file).is_char_device())
    work = 0.0
    for row in () if piped else rows():
        chosen.check(row)
        wording.check(row)
        work += chosen.typical_reads(len(row.criterion.options))

    coupled = chosen.couples_rows(settings)
    if coupled:
        method_flags.say_if_coupled()
        say("All rows are read as one batch, so the answers come at the end.")
    with data_output(output) as sink:
        decider = Decider(model_flags.load(model), method, **method_flags.keywords())
        parts = [list(rows())] if coupled else (batches.of_pipe if piped else batches.of_file)(rows())
        # On a terminal the answers are their own progress, and a bar would be drawn over them.
        with showing("reads", visible=not sink.isatty()) as progress:
            progress.stage("Deciding", work=work)
            for part in parts:
                sink.writelines(
                    jsons.dumps(found.to_dict()) for found in decide_batch(decider, part, progress)
                )
                sink.flush()
    if save_prior:
        decider.save_prior(save_prior)
