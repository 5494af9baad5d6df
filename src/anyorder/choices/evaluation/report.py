"""An evaluation as a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder import stats
from anyorder.choices.answers import Answer
from anyorder.choices.evaluation import findings, tables
from anyorder.choices.evaluation.design import Row
from anyorder.choices.evaluation.measures import Measures
from anyorder.choices.evaluation.summary import Evaluation
from anyorder.choices.inspection.leaks import position_name
from anyorder.core import report
from anyorder.core.cases import Observation, Trial
from anyorder.core.study import Study
from anyorder.formatting import percent, shortened
from anyorder.orders import Order, apply
from anyorder.reports.blocks import Block, Chart, Example, Note, provenance, section


@dataclass(frozen=True, repr=False, eq=False)
class EvaluationReport(report.StudyReport):
    """Printing it shows the verdict and one table. `answers` holds each method's answers, one per row."""

    _SUMMARY = "evaluation.json"

    answers: dict[str, list[Answer]]

    @property
    def verdict(self) -> str:
        """What was found and what to do, on the first line; then a line for each further point."""
        return str(self._data["verdict"])


def _flips_chart(methods: Mapping[str, Any]) -> Chart | None:
    key = (
        "order_effect" if all(each["order_effect"] is not None for each in methods.values()) else "flip_rate"
    )
    values = {
        name: (max(0.0, each[key]), (0.0, 0.0) if each["zero_by_construction"] else each["intervals"][key])
        for name, each in methods.items()
        if each[key] is not None
    }
    if all(methods[name]["zero_by_construction"] for name in values):
        return None
    caption = "Flip rates, less any noise that was measured. A zero with no interval is zero by construction."
    return Chart(
        caption, "interval_bars", {"values": values, "label": "answers changed", "describe": percent}
    )


def _bias_chart(bias: Mapping[str, Any] | None) -> Chart | str:
    if not bias:
        return "For a plot of the position bias, include `cyclic` or `ijev`, and rows whose options all move."
    n = bias["options"]
    values = {position_name(index, n): value for index, value in enumerate(bias["probabilities"])}
    return Chart(
        f"Position bias: the mean probability at each position, over the rotations of {bias['from']}.",
        "columns",
        {"values": values, "x": "position", "y": "probability", "reference": (1 / n, "no bias")},
    )


def _cost_chart(methods: Mapping[str, Any], key: str, label: str, better: str) -> Chart | None:
    points = {
        name: (each["reads_per_question"], each[key], each["intervals"][key])
        for name, each in methods.items()
        if each[key] is not None
    }
    arguments = {"values": points, "x": "reads per question", "y": f"{label} over shuffles"}
    return (
        Chart(f"Quality against cost: {label}. {better} is better.", "points", arguments) if points else None
    )


def _calibration_charts(measures: Sequence[Measures]) -> list[Chart | str]:
    graded = {
        each.method.name: (each.confidence, each.top_right) for each in measures if len(each.confidence)
    }
    charts = [
        Chart(f"Reliability of {name}.", "reliability", {"bins": stats.reliability(*each), "series": k}, True)
        for k, (name, each) in enumerate(graded.items())
    ]
    curves = {name: stats.risk_coverage(*each) for name, each in graded.items()}
    caption = "Risk against coverage: answering only the surest rows, as --abstain-below does."
    risk = Chart(
        caption, "lines", {"curves": curves, "x": "share of rows answered", "y": "error rate among them"}
    )
    guide = "A calibrated method follows the diagonal. A mark's area is its share of the rows."
    return [risk, guide, *charts] if graded else []


def _example(study: Study[Row], trial: Trial[Row], method: str) -> Example:
    row = trial.case.input.canonical
    decision = row.decision
    texts = {option.id: option.description for option in decision.criterion.options}

    def elements(order: Order) -> list[tuple[int, str]]:
        shown = row.listing(apply(order, row.given)).criterion.options
        return [(index, option.description) for index, option in zip(order, shown, strict=True)]

    def said(call: Observation) -> str:
        return "; ".join(
            f"{name}: {shortened(texts.get(each.choice, 'no answer'), 50)} ({each.confidence:.2f})"
            for name, each in call.detail.items()
        )

    about = {
        "text": decision.state,
        "question": decision.criterion.question,
        "right": texts.get(decision.answer_id or ""),
    }
    return report.side_by_side(
        study, trial, method, {k: text for k, text in about.items() if text}, elements, said
    )


def _prompts(summary: Mapping[str, Any]) -> dict[str, str]:
    prompts = enumerate(filter(None, [summary["prompt"], *summary["other_prompts"]]), start=1)
    return {f"Prompt {number}, {part}": text for number, prompt in prompts for part, text in prompt.items()}


def make_report(found: Evaluation, warnings: Sequence[str]) -> EvaluationReport:
    study, summary, lines = found.study, found.summary(), list(found.row_lines())
    verdict, caveats = findings.verdict(study, summary), findings.caveats(found, summary)
    summary |= {"caveats": caveats, "warnings": list(warnings), "verdict": verdict.text}
    methods = summary["methods"]
    shown: list[Block] = [
        verdict,
        tables.heading(summary),
        tables.main(summary),
        tables.fair_baseline(summary),
        *map(Note, caveats),
    ]
    details = [
        *map(Note, warnings),
        *section(
            "Does the answer change?",
            _flips_chart(methods),
            _bias_chart(summary["place_prior"]),
            tables.changes(summary),
            tables.by_position(summary),
        ),
        *section(
            "What is each method worth?" if summary["labelled"] else "What does each method cost?",
            tables.accuracy(summary),
            tables.paired(summary),
            tables.by_class(lines),
            tables.cost(summary),
            _cost_chart(methods, "shuffled_accuracy", "accuracy", "Higher"),
            _cost_chart(methods, "shuffled_nll", "NLL", "Lower"),
        ),
        *section(
            "Can its probabilities be trusted?",
            tables.calibration(summary),
            *_calibration_charts(found.measures),
        ),
        *section(
            "Worst rows", *(_example(study, trial, name) for trial, name, _ in report.worst_trials(study))
        ),
        *provenance(summary, _prompts(summary)),
    ]
    return EvaluationReport._of(
        study,
        f"Option order: {summary['model']}",
        summary,
        shown,
        details,
        {"rows.jsonl": lines},
        gated=[found.gated_effect(method) for method in found.design.methods],
        grades=found.grades(summary),
        plain=lambda result: result.choice,
        answers={name: [each.answer for each in kept] for name, kept in found.as_given.items()},
    )
