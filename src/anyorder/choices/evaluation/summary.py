"""The content of `evaluation.json` and `rows.jsonl`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anyorder import orders, stats
from anyorder.choices.constraints.counts import ConstraintCounts
from anyorder.choices.decisions import SharedMenu
from anyorder.choices.evaluation import position_bias
from anyorder.choices.evaluation.advice import FEW_ROWS
from anyorder.choices.evaluation.measures import Measures, differences
from anyorder.choices.evaluation.trials import Trial, Trials
from anyorder.choices.inspection.leaks import Leaks, padding_note
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.priors import COUPLED
from anyorder.choices.readers.base import Reader
from anyorder.choices.readers.model import provenance
from anyorder.errors import brief
from anyorder.files import results


def _method(trial: Trial, measures: Measures, work: Trials, reader: Reader) -> dict[str, Any]:
    takes_layout = trial.method.averages and not all(answer.shortlist for answer in trial.answers)
    layout = (reader if takes_layout else reader.in_layout("text_first")).layout
    saved = measures.to_dict() | {"layout": layout}
    if trial.method.is_plain:
        by_position = position_bias.by_position(trial, work.rows)
        saved |= {"rstd": by_position[0]["rstd"], "by_place": by_position}
    return saved


def _caveats(summary: dict[str, Any], constraints: ConstraintCounts) -> list[str]:
    """What a reader of the numbers should know, though nothing went wrong."""
    caveats = []
    if summary["settings"]["prior"] == "batch":
        caveats.append(COUPLED)
    if not summary["fresh_questions"] and not summary["device"]:  # a local model is greedy
        caveats.append(
            "Nothing was run twice, so noise was not measured, and may pass for an effect of order."
        )
    if (summary["labelled"] or summary["questions"]) < FEW_ROWS:
        caveats.append(f"Intervals from under {FEW_ROWS} rows are too narrow.")
    if constraints.counts["immovable"]:
        caveats.append(f"{constraints.sentence()} Rows that cannot move count in no flip rate.")
    elif constraints.counts["rows"]:
        caveats.append(constraints.sentence())
    if tied := [f"{each['tied']:,} by `{name}`" for name, each in summary["methods"].items() if each["tied"]]:
        caveats.append(f"Some answers are ties, settled by a hash of the content: {', '.join(tied)}.")
    if summary["leaks"]["white_space"]["flagged"]:
        caveats.append(padding_note(summary["leaks"]["white_space"]))
    return caveats


def _one_class(rows: Sequence[CanonicalRow]) -> list[str]:
    """The first rows of a file that is sorted by class."""
    labelled = [row.decision for row in rows if row.answer is not None]
    classes = {
        decision.answer_id for decision in labelled if isinstance(decision.criterion.options, SharedMenu)
    }
    if len(classes) != 1 or len(labelled) < 2:
        return []
    return [
        f"Every labelled row is of the class {brief(classes.pop())}, so the accuracy says little. "
        "Take a sample of the whole file, and not its first rows."
    ]


def summarise(work: Trials, measures: dict[str, Measures], reader: Reader) -> dict[str, Any]:
    leaks, constraints = Leaks(), ConstraintCounts()
    for row in work.rows:
        leaks.add(row)
        constraints.add(row.decision, row.anchors)
    guesses = [
        np.mean(row.first_with_text == row.first_with_text[row.answer])
        for row in work.rows
        if row.answer is not None
    ]
    fresh = work.trials[0].fresh
    methods = {t.method.name: _method(t, measures[t.method.name], work, reader) for t in work.trials}
    is_layout_used = any(each["layout"] == reader.layout for each in methods.values())
    summary = {
        **results.envelope("evaluation"),
        "seed": int(work.settings.seed),
        **provenance(reader if is_layout_used else reader.in_layout("text_first")),
        "prompt": next(iter(reader.prompts_used), None),
        "other_prompts": reader.prompts_used[1:],
        "settings": work.settings.to_dict() | {"shuffles": len(work.variants.shuffles)},
        "questions": len(work.rows),
        "labelled": len(guesses),
        "chance": float(np.mean(guesses)) if guesses else None,
        "fresh_questions": len(fresh.indices) if fresh else 0,
        "ece_binning": f"{stats.ECE_BINS} equal-width bins of the top choice's probability",
        "label_mass": work.counts.label_mass,
        "votes": bool(work.counts.votes),
        "reads": work.shared_reads,
        "reads_with_missing_labels": work.shared_reads_with_missing_labels,
        "failed_reads": work.counts.failed,
        "place_prior": position_bias.mean_bias(work.trials),
        "methods": methods,
        "differences": differences(measures),
        "leaks": leaks.to_dict(),
        "place_dependent": constraints.counts,
    }
    return summary | {"caveats": _one_class(work.rows) + _caveats(summary, constraints)}


def row_lines(work: Trials, measures: dict[str, Measures]) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = []
    for row, shuffles in zip(work.rows, work.variants.shuffled_orders, strict=True):
        decision = row.decision
        ids = [list(orders.apply(order, decision.criterion.option_ids)) for order in shuffles]
        lines.append({"id": decision.id, "answer_id": decision.answer_id, "shuffles": ids, "methods": {}})
    for trial in work.trials:
        name, shuffled = trial.method.name, trial.runs("shuffle")
        failed = measures[name].failed_rows()
        for index, (row, answer) in enumerate(zip(work.rows, trial.answers, strict=True)):
            line = answer.to_dict()
            del line["id"]
            line["right"] = None if row.answer is None else trial.given[index].right
            choices = (run[index].choice for run in shuffled)
            line["shuffled_choices"] = [None if k is None else row.options[k].id for k in choices]
            line["failed"] = index in failed
            lines[index]["methods"][name] = line
    return lines
