"""One model's results as they are saved: every task at every length, and what weakens them."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from anyorder.errors import ModelError, option
from anyorder.files import results
from anyorder.formatting import counted
from anyorder.models.protocol import ModelInfo
from anyorder.models.reply import explain
from anyorder.models.usage import Usage
from anyorder.positions.analysis import comparison, lengths, significance, summary
from anyorder.positions.analysis.grids import GradedReply, Saved
from anyorder.positions.conditions import ALONE, REORDERINGS
from anyorder.positions.examples import RetrievedExample
from anyorder.positions.plan import Cell

_CUT_SHARE = 0.1
CellReplies = tuple[Cell, Sequence[GradedReply]]


def no_answers(name: str, replies: Sequence[GradedReply]) -> ModelError:
    """For a run with too few answers to measure anything, with the fix for its commonest failure."""
    counts = summary.failure_counts(replies)
    reason = next(iter(counts["failed_by_reason"]))
    error = explain(reason, next(reply["detail"] for reply in replies if reply["failure"] == reason))
    return ModelError(
        f"{name}: {counts['failed']:,} of {len(replies):,} replies failed, which leaves too few to measure. "
        f"Most often {error.cause}",
        error.fix,
    )


def _run(cell: Cell, replies: Sequence[GradedReply], level: float) -> dict[str, Any]:
    settings = cell.settings
    run = summary.summarise(
        replies, metric=cell.task.metric, margin=settings.margin, level=level, seed=settings.seed
    )
    examples = repr([(context.example.piece, context.filler[0]) for context in cell.contexts])
    return run | {"length": cell.length, "examples_hash": hashlib.sha256(examples.encode()).hexdigest()[:16]}


def _task(graded: Sequence[CellReplies], level: float) -> dict[str, Any] | None:
    """The greatest length that could be measured stands for the task."""
    runs = {
        cell.length: _run(cell, replies, level) if summary.is_measurable(replies) else None
        for cell, replies in graded
    }
    if not (measured := [run for run in runs.values() if run]):
        return None
    length, interval = lengths.effective_length({key: run for key, run in runs.items() if key})
    cell, replies = graded[-1]
    return {
        **measured[-1],
        "effective_length": length,
        "intervals": measured[-1]["intervals"] | {"effective_length": interval},
        "material": cell.task.material,
        "prompt": next(reply["prompt"] for reply in replies if reply["condition"] == ALONE),
        "by_length": measured,
    }


def _failure_caveats(taxonomy: Saved) -> Iterator[str]:
    def reasons(counts: Saved) -> str:
        return ", ".join(f"{reason} {count:,}" for reason, count in counts["failed_by_reason"].items())

    if taxonomy["failed"]:
        yield (
            f"{taxonomy['failed']:,} of {taxonomy['prompts']:,} replies failed ({reasons(taxonomy)}). They "
            "count as neither right nor wrong, so the scores are too high if the model fails on hard prompts."
        )
    for run in taxonomy["unmeasured"]:
        where = f" at {run['length']:,} tokens" if run["length"] else ""
        yield f"{run['task']}{where} has no curve: too many of its replies failed ({reasons(run)})."


def _ranking_caveats(cell: Cell) -> Iterator[str]:
    examples = [context.example for context in cell.contexts]
    ranks = [example.ranks for example in examples if isinstance(example, RetrievedExample)]
    if len(set(map(tuple, ranks))) == 1:
        yield (
            "The gold passages have the same rank in every row. If the file was built that way and not by "
            "your retriever, the gains of the reorderings will not carry over."
        )
    if missed := sum(all(rank is None for rank in row) for row in ranks):
        yield f"In {counted(missed, 'row')} the retriever returned no gold passage. No reordering can help."


def _caveats(taxonomy: Saved, cells: Sequence[Cell], counting: str | None) -> Iterator[str]:
    settings, tasks = cells[0].settings, taxonomy["tasks"]
    yield from _failure_caveats(taxonomy)
    cut = [
        f"{name} {sum(task['cut_and_wrong'])}"
        for name, task in tasks.items()
        if sum(task["cut_and_wrong"]) > _CUT_SHARE * settings.num_examples * len(task["positions"])
    ]
    if cut:
        yield (
            f"Many wrong replies were cut at the token cap ({', '.join(cut)}). "
            f"A higher {option('max_tokens')} shows whether that is why."
        )
    if settings.num_examples < significance.FEW_EXAMPLES:
        yield f"Intervals from under {significance.FEW_EXAMPLES} examples are too narrow."
    for name, task in tasks.items():
        if (positions := len(task["positions"])) < settings.positions:
            yield f"{name} has short lists, and so {positions} positions. {option('lengths')} pads them."
        if task["as_ranked"].keys() & REORDERINGS.keys():
            yield from _ranking_caveats(next(cell for cell in cells if cell.task.name == name))
    if any(len(task["positions"]) == 3 for task in tasks.values()):
        yield "Three positions cannot tell `middle_sag` from `u_shaped`."
    if counting:
        yield counting


def build(
    graded: Sequence[CellReplies], info: ModelInfo, usage: Usage, counting: str | None
) -> dict[str, Any]:
    """`counting` says how the lengths were counted, where that was not by the model's own tokenizer."""
    cells = [cell for cell, _ in graded]
    settings, level = cells[0].settings, significance.alarm_level(len(cells))
    by_task = itertools.groupby(graded, key=lambda pair: pair[0].task.name)
    tasks = {name: task for name, group in by_task if (task := _task(list(group), level))}
    every_reply = [reply for _, replies in graded for reply in replies]
    if not tasks:
        raise no_answers(info.name, every_reply)
    taxonomy = {
        **results.envelope("taxonomy"),
        **info.saved(),
        "seed": int(settings.seed),
        "settings": {key: value for key, value in asdict(settings).items() if key != "seed"},
        "alarm_level": level,
        "usage": usage.to_dict(),
        **summary.failure_counts(every_reply),
        "tasks": tasks,
        "unmeasured": [
            {"task": cell.task.name, "length": cell.length, **summary.failure_counts(replies)}
            for cell, replies in graded
            if not summary.is_measurable(replies)
        ],
        "cross_task": comparison.across_tasks(tasks, settings.seed),
    }
    return taxonomy | {"caveats": list(_caveats(taxonomy, cells, counting))}
