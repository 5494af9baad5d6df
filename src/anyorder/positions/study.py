"""Running the planned prompts, model by model."""

import gc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from anyorder.errors import DataError, option, warn
from anyorder.files.inputs import PathLike, one_or_several
from anyorder.models.spec import ModelSpec
from anyorder.positions import costs, plan, shapes
from anyorder.positions.analysis import taxonomy
from anyorder.positions.analysis.grids import GradedReply, Saved
from anyorder.positions.analysis.taxonomy import CellReplies
from anyorder.positions.conditions import PLAIN
from anyorder.positions.examples import Task
from anyorder.positions.models import (
    NamedTokenizer,
    StudyModel,
    StudyModelLike,
    check_tokenizer_is_used,
    file_stem,
    study_model,
)
from anyorder.positions.plan import Cell, StudySettings
from anyorder.positions.replies import Asker
from anyorder.positions.result import PositionsReport, report_of
from anyorder.positions.tasks.prompts import load_template
from anyorder.positions.tasks.registry import Material, TaskNames, find_tasks
from anyorder.reports.progress import say, showing

_OTHER_COUNT = 0.1  # by which a server's count may differ from a named tokenizer's without a note


def _counting_note(model: StudyModel, graded: Sequence[CellReplies]) -> str | None:
    if isinstance(model.counter, NamedTokenizer):
        ratio = np.mean(
            [
                reply["tokens"] / cell.contexts[reply["example"]].tokens
                for cell, replies in graded
                for reply in replies
                if reply["condition"] == PLAIN
            ]
        )
        if abs(ratio - 1) > _OTHER_COUNT:
            cuts = " Either the tokenizers differ, or the server cuts prompts." if ratio < 1 else ""
            return f"The server counted {ratio:.0%} of the named tokenizer's lengths.{cuts}"
    elif model.is_function:
        return f"A function has no tokenizer, so its lengths count words. {option('tokenizer')} names one."
    elif not model.counter.limits.has_tokenizer:
        return f"This server has no tokenizer, so depths count characters. {option('tokenizer')} names one."
    return None


def _planned(model: StudyModel, tasks: Sequence[Task], settings: StudySettings, progress: bool) -> list[Cell]:
    if progress and not model.counter.limits.has_tokenizer:
        say(
            f"{model.name}: sizing the prompts takes paid requests that only count tokens. "
            f"{option('tokenizer', 'ID')} counts on this machine instead."
        )
    return plan.make_cells(model.name, model.counter, tasks, settings)


def _measured(model: StudyModel, cells: Sequence[Cell], progress: bool) -> tuple[Saved, list[GradedReply]]:
    loaded = model.load()
    if progress:
        say(costs.announcement(cells, loaded, loaded.usage - model.usage_before))
    sizes = [len(cell.prompts) for cell in cells]
    graded: list[CellReplies] = []
    with showing("prompts", visible=progress) as shown:
        asker = Asker(model, loaded, shown)
        for index, cell in enumerate(cells):
            shown.stage(cell.task.name, work=sizes[index], later=sum(sizes[index + 1 :]))
            graded.append((cell, asker.run(cell)))
    usage, counting = loaded.usage - model.usage_before, _counting_note(model, graded)
    replies = [reply for _, of_cell in graded for reply in of_cell]
    return taxonomy.build(graded, loaded.info, usage, counting), replies


def run_study(
    given: Iterable[StudyModelLike | ModelSpec],
    tasks: Sequence[Task],
    settings: StudySettings,
    *,
    progress: bool,
    out: PathLike | None = None,
) -> PositionsReport:
    """Whatever any model could not run is refused first. Between models, the results so far go to `out`."""
    models = [study_model(each, settings.tokenizer) for each in given]
    names = [model.name for model in models]
    if not names or len({file_stem(name).lower() for name in names}) < len(names):
        raise DataError(f"The models are {names}.", "give at least one, and each under a name of its own.")
    check_tokenizer_is_used(settings.tokenizer, (isinstance(each.counter, NamedTokenizer) for each in models))
    plans = [_planned(model, tasks, settings, progress) for model in models]
    taxonomies, replies = [], {}
    for model in models:
        saved, graded = _measured(model, plans.pop(0), progress)
        taxonomies.append(saved)
        replies[saved["model"]] = graded
        if plans and out is not None:
            try:
                report_of(taxonomies, replies)._save(out, {}, so_far=True)
            except DataError as error:  # the tables can still be printed at the end
                warn(error.cause)
        if plans and not model.is_function:
            gc.collect()  # a model holds cycles, and the next one needs its memory
    return report_of(taxonomies, replies)


def measure_positions(
    models: StudyModelLike | Iterable[StudyModelLike],
    tasks: TaskNames | None = None,
    *,
    num_examples: int = plan.EXAMPLES,
    positions: int = plan.POSITIONS,
    lengths: int | str | Iterable[int | str] | None = None,
    remedy: str | Iterable[str] | None = None,
    filler: PathLike | None = None,
    corpus: Sequence[PathLike] | None = None,
    language: str | None = None,
    retrieval: PathLike | Iterable[Mapping[str, Any]] | None = None,
    encoding: str | None = None,
    max_tokens: int | None = None,
    margin: float = shapes.MARGIN,
    seed: int = 0,
    progress: bool = False,
    fields: Mapping[str, str] | None = None,
    prompt: PathLike | None = None,
    tokenizer: PathLike | None = None,
) -> PositionsReport:
    """Move a needed piece of text through a long prompt, and measure where each model fails to use it.

    A model is a name, the result of `load_model` or `chat_model`, or a function from a list of prompts to
    their replies. A task is a built-in one's name, or a function from a `random.Random` to an `Example`.
    Only a reply's answer is graded, never its thinking. A reply that fails has no score, and is counted.

    - `lengths`: of the whole prompt in tokens, such as `[500, "4k"]`. Several give an effective length.
      The default is 400, and for `retrieval` each list as it is.
    - `remedy`: any of "question_first" (state the question before the context too), "best_last" and
      "best_at_ends" (reorder a retriever's list). Each is measured against the plain prompt.
    - `filler`: a file of prose to hide the needles and the news in.
    - `corpus`, `language`: for `translation`, two aligned files, and the language of the second.
    - `retrieval`: a file, or rows, with a question, its answer and the retrieved passages, best first.
    - `fields`: their names, where those are unusual: `{"question": "q", "passages": "hits"}`. The other
      roles are "answer" and "gold".
    - `prompt`: your own template with `{context}` and `{question}`, or a file that holds it.
    - `tokenizer`: a Hugging Face id or folder, to count tokens for a hosted model or a function.
    - `encoding`: of your files, in place of the one that is detected.
    - `max_tokens`: the cap on answers, instead of each task's own. Thinking gets room on top.
    - `margin`: how far from level a `flat` curve may be.
    """
    settings = StudySettings(
        num_examples=num_examples,
        positions=positions,
        lengths=one_or_several(lengths),
        remedies=one_or_several(remedy),
        max_tokens=max_tokens,
        margin=margin,
        seed=seed,
        prompt=None if prompt is None else load_template(prompt, encoding),
        tokenizer=None if tokenizer is None else str(tokenizer),
    )
    material = Material(
        filler=filler,
        corpus=corpus,
        language=language,
        retrieval=retrieval,
        fields=fields,
        encoding=encoding,
        own_prompt=prompt is not None,
    )
    chosen = find_tasks(tasks, material, seed)
    settings.check_tasks(chosen)
    return run_study(one_or_several(models), chosen, settings, progress=progress)
