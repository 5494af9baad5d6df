"""The result of `anyorder tools`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from anyorder import stats
from anyorder.core import report, wording
from anyorder.core.gate import Evidence
from anyorder.core.study import Study
from anyorder.files import results
from anyorder.formatting import counted
from anyorder.models.protocol import ModelInfo
from anyorder.models.usage import Usage
from anyorder.reports.blocks import Block, Note, provenance, section
from anyorder.requests import findings
from anyorder.requests.advice import advice, judged_effects
from anyorder.requests.moving import ListCase
from anyorder.requests.ordering import tool_name
from anyorder.requests.trades import Trade, find_trades


class ToolsReport(report.StudyReport):
    _SUMMARY = "tools.json"


def _notes(study: Study[ListCase]) -> Iterator[str]:
    called = (
        (case.input, name) for case, each in study.observations for name in each.outputs.get("tool", ())
    )
    if unlisted := Counter(name for case, name in called if name not in case.names):
        yield (
            f"A tool that was not listed was called {counted(unlisted.total(), 'time')}, most often "
            f"{unlisted.most_common(1)[0][0]}. That counts as an outcome of its own."
        )
    cases = [trial.case.input for trial in study.trials]
    single = [case for case in cases if len({call.name for call in case.call.expected or ()}) == 1]
    first = sum(call.name == case.names[0] for case in single for call in (case.call.expected or ())[:1])
    chance = fmean(1 / len(case.names) for case in single) if single else 1.0
    if first > chance * len(single) and stats.binomial_test(first, len(single), chance) <= 0.01:
        yield (
            f"The right tool is listed first in {first / len(single):.0%} of the requests, against "
            f"{chance:.0%} by chance. Unless that holds in real use too, it flatters the given order."
        )
    if not study.effects["arguments"].cases:
        yield "Arguments were not compared: no tool was called in two orders."


def _notes_on_changes(cases: Sequence[ListCase]) -> Iterator[str]:
    if names := sorted({tool_name(tool) for case in cases for tool in case.call.tools.others}):
        yield f"Not moved, and sent only to their own API, since they are not functions: {', '.join(names)}."
    if removed := sum(case.call.reply_removed for case in cases):
        yield f"{counted(removed, 'request')} ended with the assistant's reply, which was not sent."
    if once := sum(case.call.sent_once and case.call.expected is not None for case in cases):
        yield f"The proxy would hold no vote on {counted(once, 'request')}, so the sorted order counts."


def _summary(study: Study[ListCase], data: Mapping[str, Any], trades: Sequence[Trade]) -> list[Block]:
    tool = study.effects["tool"]
    return [
        f"Order of the tools for {data['model']}: {counted(data['cases'], 'request')}, {data['calls']:,} "
        f"calls of the model; {data['no_call']:,} called no tool, and {data['failed']:,} failed.",
        report.verdicts(study, judged_effects(study)),
        wording.effects_table(study.effects),
        wording.picks_table(tool.picks),
        findings.trades_table(trades, tool, "tools", ToolsReport._SUMMARY),
        *findings.quality_tables(study),
        *map(Note, data["notes"]),
        data["advice"],
    ]


def evidence_of(study: Study[ListCase]) -> Evidence:
    return Evidence(judged_effects(study), findings.grades(study), study.task.unit)


def tools_report(
    study: Study[ListCase], model: ModelInfo, usage: Usage, settings: Mapping[str, Any], notes: Sequence[str]
) -> ToolsReport:
    """`notes` are the loader's."""
    trades = find_trades(study.trials)
    worst = findings.worst_cases(study, "tools")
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
        "trades": [trade.to_dict("tools") for trade in trades],
        "quality": findings.saved_quality(study),
        "advice": advice(study, trades, settings["orders"]),
        "notes": [*report.notes(study), *_notes(study), *notes, *changes],
        "worst_cases": [saved for _, saved in worst],
    }
    details = [
        *section(
            "The descriptions of the tools that trade places",
            "If both fit one request, say in each when the other is the one to use." if trades else None,
            *findings.descriptions(trades, "tools"),
        ),
        *section("The requests that order changes most", *(example for example, _ in worst)),
        *provenance(data),
    ]
    return ToolsReport._of(
        study,
        "Does the order of the tools decide the call?",
        data,
        _summary(study, data, trades),
        details,
        {"calls.jsonl": list(findings.records(study, "tools"))},
        effects=judged_effects(study),
        grades=findings.grades(study),
        question=findings.query_of,
    )
