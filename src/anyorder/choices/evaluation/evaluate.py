"""`evaluate`: run the trials, and gather their numbers into a result."""

import re
from collections.abc import Iterable

from anyorder.choices.decisions import Decision, checked_rows, row_name
from anyorder.choices.evaluation.measures import Measures
from anyorder.choices.evaluation.result import EvaluationReport
from anyorder.choices.evaluation.summary import row_lines, summarise
from anyorder.choices.evaluation.trials import Trials
from anyorder.choices.evaluation.verdict import verdict
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.registry import default_methods, find_methods
from anyorder.choices.methods.settings import LARGE_MENU, MAX_REPEATS, Settings
from anyorder.choices.readers.model import ModelLike
from anyorder.choices.readers.wording import Wording
from anyorder.choices.runner import Runner, check_rows
from anyorder.errors import DataError, check_count, option, warn
from anyorder.files.inputs import PathLike
from anyorder.formatting import counted
from anyorder.models.usage import Usage, usage_of
from anyorder.reports.progress import showing


def evaluate(
    decisions: Iterable[Decision],
    model: ModelLike,
    methods: Iterable[str] | None = None,
    *,
    shuffles: int = 3,
    fresh: int = 20,
    rounds: int = 20,
    start: str = "text",
    average: str = "geometric",
    prior: PathLike = "none",
    layout: str = "text_first",
    prompt: PathLike | None = None,
    shortlist: str = "auto",
    abstain_below: float | None = None,
    seed: int = 0,
    detect: bool = True,
    progress: bool = False,
    answer_pattern: str | re.Pattern[str] | None = None,
    skip_bad: bool = False,
) -> EvaluationReport:
    """Measure each method's order dependence, quality and cost. Rows without a label still get flip rates.

    - `methods`: by default all but `permutations`, and for a large menu not `pride` or `cyclic` either.
    - `shuffles`: how many seeded shuffles of each row every method runs on. Methods share their reads.
    - `fresh`: how many sampled rows are then run twice more with nothing shared or cached, to measure time
      and noise. Where flips might be noise, every row is also repeated up to three times as given.
      0 skips both, and `order_effect` may then be None.
    - `skip_bad`: go on past a row that gets no answer in any order, which otherwise raises `ModelError`.
      A run without an answer is never right, counts in no flip rate, and is counted under `failed`.

    The other options are those of `Decider`. A reader function is called with a bounded batch of rows at a
    time, but for `pride` and `prior="batch"`, which estimate their prior over all the rows.
    """
    decisions = list(checked_rows(decisions))
    chosen = default_methods(decisions) if methods is None else find_methods(methods)
    if not decisions:
        raise DataError("There are no rows to evaluate.", "give at least one Decision.")
    check_count("shuffles", shuffles, least=1, most=MAX_REPEATS)
    check_count("fresh", fresh, least=0)
    settings = Settings(
        rounds=rounds,
        start=start,
        average=average,
        prior=prior,
        shortlist=shortlist,
        abstain_below=abstain_below,
        seed=seed,
        detect=detect,
        skip_bad=skip_bad,
    )
    wording = Wording(layout, prompt, answer_pattern)
    check_rows(decisions, chosen, settings, wording)
    check_movable(CanonicalRow(decision, detect=detect) for decision in decisions)
    spent_before = usage_of(model)
    runner = Runner(model, chosen, settings, wording)
    reader = runner.reader
    rows = runner.rows(decisions)
    for note in (row_notes := list(runner.row_notes(rows).values())):
        warn(note)
    with showing("reads", visible=progress) as shown:
        work = Trials(rows, runner, shuffles, shown)
        work.run(fresh)

    measures = {trial.method.name: Measures(trial, rows, seed) for trial in work.trials}
    notes = [
        *runner.setup_notes().values(),
        *work.counts.notes().values(),
        *work.notes,
        *_unanswered_notes(work),
    ]
    for note in notes:
        warn(note)
    usage = reader.usage - spent_before if reader.usage else Usage(calls=work.counts.reads)
    summary = summarise(work, measures, reader)
    summary |= {"usage": usage.to_dict(), "warnings": row_notes + notes}
    if methods is None and (left_out := [f"`{m.name}`" for m in default_methods(()) if m not in chosen]):
        summary["caveats"].append(
            f"{' and '.join(left_out)} were left out, since they would rotate a menu of over {LARGE_MENU} "
            "options."
        )
    summary["verdict"] = verdict(summary)
    return EvaluationReport(
        {trial.method.name: trial.answers for trial in work.trials},
        summary,
        row_lines(work, measures),
        {name: each.graded for name, each in measures.items() if each.graded},
        work.examples,
    )


def check_movable(rows: Iterable[CanonicalRow]) -> None:
    if not any(row.can_move for row in rows):
        raise DataError(
            "No row has two options that can move, so there is no other order to try.",
            f"remove the `fixed` marks, or turn detection off with {option('detect', False)}.",
        )


def _unanswered_notes(work: Trials) -> list[str]:
    errors = {i: a.error for trial in work.trials for i, a in enumerate(trial.answers) if a.error}
    if not errors:
        return []
    first = min(errors)
    return [
        f"{counted(len(errors), 'row')} got no answer from some method in the order given. The first is "
        f"{row_name(work.rows[first].decision)}: {errors[first]} "
        "Once the result is saved, rows.jsonl has each one's `error`."
    ]
