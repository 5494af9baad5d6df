"""The result of `anyorder tools`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from anyorder import orders, stats
from anyorder.core import report, wording
from anyorder.core.cases import Observation, Trial
from anyorder.core.study import Study
from anyorder.core.verdict import OrderEffect
from anyorder.files import results
from anyorder.formatting import counted, percent, shortened
from anyorder.models.protocol import ModelInfo
from anyorder.models.usage import Usage
from anyorder.reports.blocks import Block, Example, Note, provenance, section
from anyorder.reports.tables import Table
from anyorder.requests.advice import advice, judged_effects
from anyorder.requests.cases import ToolCase
from anyorder.requests.trades import Trade, find_trades
from anyorder.requests.voting import latest_query

_NO_CALL = "no call"
_TRADES_SHOWN = 8
_TEXT_SHOWN = 400  # characters


class ToolsReport(report.StudyReport):
    _SUMMARY = "tools.json"


def _pair_name(trade: Trade) -> str:
    return f"{trade.tools[0]} / {trade.tools[1] or _NO_CALL}"


def _trades_table(trades: Sequence[Trade], effect: OrderEffect) -> Table:
    rows = [
        [
            _pair_name(trade),
            f"{trade.cases_traded:,} of {trade.cases:,}",
            percent(trade.flip_rate),
            percent(trade.noise_floor),
        ]
        for trade in trades[:_TRADES_SHOWN]
    ]
    note = "Over the requests that list both."
    if len(trades) > _TRADES_SHOWN:
        note += f" tools.json has all {len(trades):,} pairs."
    if effect.verdict != "dependent" and effect.noise_floor:
        note += " With no clear order effect, these may be noise."
    return Table(["tools that trade places", "requests", "flip rate", "noise floor"], rows, note)


def _descriptions(trade: Trade) -> Example:
    texts = zip(filter(None, trade.tools), trade.descriptions, strict=True)
    return Example(_pair_name(trade), {name: text or "(no description)" for name, text in texts})


def _said(answer: Observation) -> str:
    calls = (f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in answer.detail.calls)
    return shortened("\n".join(calls), _TEXT_SHOWN) or _NO_CALL


def _worst_case(
    study: Study[ToolCase], trial: Trial[ToolCase], output: str, effect: float
) -> tuple[Example, dict[str, Any]]:
    """For the page, and for the JSON."""
    case = trial.case.input
    expected = None if case.expected is None else [call.name for call in case.expected]
    texts = {"query": shortened(latest_query(case.messages), _TEXT_SHOWN)}
    if expected is not None:
        texts["right"] = ", ".join(expected) or _NO_CALL
    example = report.side_by_side(
        study, trial, "tool", texts, lambda order: [(k, case.tools.names[k]) for k in order], _said
    )
    listings = [
        {
            "title": listing.title,
            "tools": [name for name, _ in listing.elements],
            "picked": [name for name, mark in listing.elements if mark],
            "outputs": list(listing.texts.values()),
        }
        for listing in example.listings
    ]
    saved = {"case": case.id, "output": output, "order_effect": effect, "query": texts["query"]}
    title = f"Request {case.id}: other {'tools' if output == 'tool' else output}"
    return replace(example, title=title), saved | {"expected": expected, "orders": listings}


def _notes(study: Study[ToolCase]) -> Iterator[str]:
    called = (
        (case.input, name) for case, each in study.observations for name in each.outputs.get("tool", ())
    )
    if unlisted := Counter(name for case, name in called if name not in case.tools.names):
        yield (
            f"A tool that was not listed was called {counted(unlisted.total(), 'time')}, most often "
            f"{unlisted.most_common(1)[0][0]}. That counts as an outcome of its own."
        )
    cases = [trial.case.input for trial in study.trials]
    single = [case for case in cases if len({call.name for call in case.expected or ()}) == 1]
    first = sum(call.name == case.tools.names[0] for case in single for call in (case.expected or ())[:1])
    chance = fmean(1 / len(case.tools.names) for case in single) if single else 1.0
    if first > chance * len(single) and stats.binomial_test(first, len(single), chance) <= 0.01:
        yield (
            f"The right tool is listed first in {first / len(single):.0%} of the requests, against "
            f"{chance:.0%} by chance. Unless that holds in real use too, it flatters the given order."
        )
    if not study.effects["arguments"].cases:
        yield "Arguments were not compared: no tool was called in two orders."


def _notes_on_changes(cases: Sequence[ToolCase]) -> Iterator[str]:
    if names := sorted({name for case in cases for name in case.tools.left_out}):
        yield f"Not sent, since they are not functions and might be run: {', '.join(names)}."
    if removed := sum(case.reply_removed for case in cases):
        yield f"{counted(removed, 'request')} ended with the assistant's reply, which was not sent."
    if once := sum(case.sent_once and case.expected is not None for case in cases):
        yield f"The proxy would hold no vote on {counted(once, 'request')}, so the sorted order counts."


def _records(trial: Trial[ToolCase]) -> Iterator[dict[str, Any]]:
    for (order, repeat), each in trial.every_call.items():
        yield {
            "case": trial.case.id,
            "orders": {"tools": list(order)},
            "repeat": repeat,
            "follow_up": (order, repeat) in trial.follow_ups,
            "tools": orders.apply(order, trial.case.input.tools.names),
            "calls": None if each.failure else [vars(call) for call in each.detail.calls],
            "error": each.failure and each.failure.cause,
        }


def _summary(study: Study[ToolCase], data: Mapping[str, Any], trades: Sequence[Trade]) -> list[Block]:
    tool, qualities = study.effects["tool"], list(filter(None, study.qualities))
    return [
        f"Order of the tools for {data['model']}: {counted(data['cases'], 'request')}, {data['calls']:,} "
        f"calls of the model; {data['no_call']:,} called no tool, and {data['failed']:,} failed.",
        report.verdicts(study, judged_effects(study)),
        wording.effects_table(study.effects),
        wording.picks_table(tool.picks),
        _trades_table(trades, tool),
        *(wording.quality_table(each, "request", qualities[1:]) for each in qualities[:1]),
        *map(Note, data["notes"]),
        data["advice"],
    ]


def tools_report(
    study: Study[ToolCase], model: ModelInfo, usage: Usage, settings: Mapping[str, Any], notes: Sequence[str]
) -> ToolsReport:
    """`notes` are the loader's."""
    trades = find_trades(study.trials)
    worst = [_worst_case(study, *each) for each in report.worst_trials(study)]
    tool, call = study.qualities or (None, None)
    changes = _notes_on_changes([case.input for case in study.cases])
    data = {
        **results.envelope("tools"),
        **model.saved(),
        "seed": study.options.seed,
        "settings": {**settings, "margin": study.task.margin},
        "usage": usage.to_dict(),
        "cases": len(study.trials),
        "calls": len(study.observations),
        "failed": len(study.failures),
        "no_call": sum(each.outputs.get("tool") == () for _, each in study.observations),
        "trades": [trade.to_dict() for trade in trades],
        "quality": tool and tool.to_dict() | {"with_arguments": call and call.to_dict()},
        "advice": advice(study, trades, settings["orders"]),
        "notes": [*report.notes(study), *_notes(study), *notes, *changes],
        "worst_cases": [saved for _, saved in worst],
    }
    details = [
        *section(
            "The descriptions of the tools that trade places",
            "If both fit one request, say in each when the other is the one to use." if trades else None,
            *map(_descriptions, trades[:_TRADES_SHOWN]),
        ),
        *section("The requests that order changes most", *(example for example, _ in worst)),
        *provenance(data),
    ]
    title, summary = "Does the order of the tools decide the call?", _summary(study, data, trades)
    files = {"calls.jsonl": [record for trial in study.trials for record in _records(trial)]}
    picked = {answer.outputs["tool"] for trial in study.trials for answer in trial.answers}
    grades = [quality.grade.if_constant(picked) for quality in study.qualities[:1] if quality]
    effects = judged_effects(study)
    return ToolsReport._of(study, title, data, summary, details, files, effects=effects, grades=grades)
