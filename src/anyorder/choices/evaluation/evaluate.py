"""`evaluate`: one study whose outputs are the methods, and then a small one on fresh calls."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from anyorder.choices.datasets.examples import load_examples
from anyorder.choices.datasets.loading import DecisionSource, load_decisions
from anyorder.choices.datasets.menus import Labels
from anyorder.choices.evaluation import costs
from anyorder.choices.evaluation.baseline import fair_baselines
from anyorder.choices.evaluation.design import Design, Row
from anyorder.choices.evaluation.examples import FewShotSender, FewShotTask
from anyorder.choices.evaluation.report import EvaluationReport, make_report
from anyorder.choices.evaluation.sender import FreshSender, MethodSender
from anyorder.choices.evaluation.summary import Evaluation
from anyorder.choices.evaluation.task import EvaluationTask, FreshTask
from anyorder.choices.methods.settings import Settings
from anyorder.choices.readers.model import ModelLike
from anyorder.choices.readers.wording import Wording
from anyorder.choices.runner import Runner
from anyorder.core.gate import Evidence
from anyorder.core.options import Gate, RunOptions, takes_run_options
from anyorder.core.policy_model import MeasuredModel
from anyorder.core.report import total_failure
from anyorder.core.study import Study, study
from anyorder.errors import option, warn
from anyorder.files.inputs import PathLike, is_path
from anyorder.formatting import counted
from anyorder.models.loading import as_model
from anyorder.models.usage import CallLimitReached, Usage, usage_of

_FRESH_SHARE = 0.75  # of the calls to spare, where the baseline needs some too


@takes_run_options
def evaluate(
    decisions: Any,
    model: ModelLike,
    methods: Iterable[str] | None = None,
    *,
    multiple: bool = False,
    scale: bool = False,
    shuffles: int | None = None,
    fresh: int | None = None,
    tolerance: float | None = None,
    target_accuracy: float | None = None,
    rounds: int = 20,
    start: str = "text",
    average: str = "geometric",
    prior: PathLike = "none",
    layout: str = "text_first",
    prompt: PathLike | None = None,
    examples: Any = None,
    shortlist: str = "auto",
    abstain_below: float | None = None,
    detect: bool = True,
    answer_pattern: str | re.Pattern[str] | None = None,
    labels: Labels | None = None,
    question: str | None = None,
    fields: Mapping[str, str] | None = None,
    answers: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> EvaluationReport:
    """Measure each method's order dependence, quality and cost. Rows without a label still get flip rates.

    - `decisions`: `Decision`s, or whatever `load_decisions` reads. `labels` to `encoding` are its options.
    - `methods`: by default `raw`, `sorted` and `fast`, in at most 1,200 calls for 100 rows of four options.
      Methods that are named are also run on rotations, or from another start.
    - `multiple`, `scale`: the answers are sets of labels, or levels. Both take only the default methods.
      Sets also get F1. A scale's one other order is its reverse, and it gets the shift in the mean score.
    - `shuffles`: how many random shuffles of each row every method runs on. By default there are 3, or for
      four options the 4 balanced orders that `fast` reads anyway. Methods share their reads.
    - `fresh`: how many sampled rows are then run twice more with nothing shared or cached, to measure time
      and noise; by default up to 20. An order-proof method is gated on those. With 0 nothing is run twice,
      and `order_effect` may be None.
    - `examples`: solved rows to show first, which are read as `decisions` are. Their order is one more
      output, "examples". A row that is also an example is left out.
    - `tolerance`: finds the cheapest stopping rule that changes at most this share of the method's answers.
    - `target_accuracy`: finds the threshold to abstain under, so that this share of the answers are right.
      Both hold with 95% confidence, and go into the policy.

    A run without an answer is never right, counts in no flip rate, and is counted under `failed`.
    The other options are those of `Decider`, and those of every study. A reader function is called with a
    bounded batch of rows at a time, but for `prior="batch"`, which estimates its prior over all the rows.
    """
    run = RunOptions.of(options)
    settings = Settings(
        rounds=rounds,
        start=start,
        average=average,
        prior=prior,
        shortlist=shortlist,
        abstain_below=abstain_below,
        seed=run.seed,
        detect=detect,
        skip_bad=run.skip_bad,
    )
    wording = Wording(layout, prompt, answer_pattern)
    load = DecisionSource if is_path(decisions) else load_decisions  # a file is read only up to the limit
    how: dict[str, Any] = {
        "labels": labels,
        "question": question,
        "fields": fields,
        "answers": answers,
        "encoding": encoding,
        "skip_bad": run.skip_bad,
        "multiple": multiple,
        "scale": scale,
    }
    rows = load(decisions, **how)
    wording = wording.with_examples(load_examples(examples, rows, detect=detect, **how))
    design = Design.of(
        rows,
        methods,
        settings,
        wording,
        run,
        shuffles=shuffles,
        fresh=fresh,
        tolerance=tolerance,
        target_accuracy=target_accuracy,
        fields=fields,
    )
    before = usage_of(model)
    loaded = as_model(model, **run.of_model) if is_path(model) else model
    return run_evaluation(design, loaded, before, Gate())[1]


def run_evaluation(
    design: Design, model: ModelLike, before: Usage, gate: Gate
) -> tuple[Study[Row], EvaluationReport]:
    """`before` is what the model had spent before this run."""
    runner = Runner(model, design.methods, design.settings, design.wording)
    measured = MeasuredModel.of(runner.reader.model or model)
    rows = [case.input.canonical for case in design.cases]
    runner.check([row.decision for row in rows])
    early = list(runner.row_notes(rows).values())
    for note in early:
        warn(note)
    sender = (FewShotSender if design.example_method else MethodSender)(design, runner, before)
    evaluation = _run(design, sender, gate)
    late = [*runner.setup_notes().values(), *sender.counts.notes().values(), *sender.notes]
    for note in late:
        warn(note)
    report = make_report(evaluation, early + late, measured.after(runner.reader.model or model))
    return evaluation.study, report


def _is_noisy(done: Study[Row]) -> bool:
    return any(effect.noise_floor for effect in done.effects.values())


def _run(design: Design, sender: MethodSender, gate: Gate) -> Evaluation:
    is_local = bool(sender.runner.reader.info.device)

    def evidence(so_far: Study[Row]) -> Evidence:
        found = Evaluation(design, sender, so_far, FreshSender(sender))
        return replace(so_far.evidence(), grades=found.grades(found.summary()))

    main = (FewShotTask if design.example_method else EvaluationTask)(design, is_deterministic=is_local)
    done = study(main, design.cases, sender, design.options, gate, evidence)
    if error := total_failure(done):
        raise error
    if done.complete and len(done.trials) < len(design.cases):
        design = design.cut_to([trial.case for trial in done.trials])
    found = Evaluation(design, sender, done, FreshSender(sender))
    calls = sender.spare * (_FRESH_SHARE if _is_noisy(done) else 1)
    sample = costs.affordable(design.fresh, lambda row: costs.most_if_fresh(row, design), calls)
    if not (done.complete and sample):
        return found
    spent_before = sender.budget.usage.calls
    try:
        task = FreshTask(design, is_deterministic=is_local)
        fresh = study(task, sample, found.fresh_sender, replace(design.options, until_decided=False), Gate())
        if fresh.stopped_by:
            raise fresh.stopped_by
        found = found.with_fresh(fresh)
        if sender.counts.votes and (_is_noisy(done) or _is_noisy(fresh)):
            with sender.budget.enforced():
                found = replace(found, baselines=fair_baselines(design, sender, done.trials))
    except CallLimitReached as reached:
        error = reached
        # Fresh calls are never cached, so a second run gains only what this one paid besides.
        if not (found.fresh or (spent_before and sender.budget.is_limited)):
            limit = option("max_cost" if design.options.max_cost else "max_calls")
            error = CallLimitReached(
                f"{reached.cause} It was rerunning {counted(len(sample), 'row')} to measure noise, "
                "which every run pays for again, so running it again may not get further.",
                f"raise {limit}, or lower {option('fresh')}.",
            )
        if not sender.budget.is_limited:
            raise error from None
        return found.stopped(error)
    return found
