"""An evaluation as one HTML page."""

from typing import Any

from anyorder import stats
from anyorder.choices.evaluation import tables
from anyorder.choices.evaluation.examples import UnstableRow
from anyorder.choices.evaluation.measures import Graded
from anyorder.choices.inspection.leaks import position_name
from anyorder.formatting import percent
from anyorder.reports import page, plots


def _flips(methods: dict[str, Any]) -> str | None:
    """What the verdict goes by: the order effect, wherever it was measured."""
    if all(each["zero_by_construction"] for each in methods.values()):
        return None
    measured = all(each["order_effect"] is not None for each in methods.values())
    key = "order_effect" if measured else "flip_rate"
    values = {
        name: (
            max(0.0, each[key]),
            (0.0, 0.0) if each["zero_by_construction"] else each["intervals"][key],
        )
        for name, each in methods.items()
    }
    label = "answers changed by order" if measured else "answers changed on a shuffle"
    return plots.interval_bars(values, label=label, describe=percent)


def _position_bias(bias: dict[str, Any]) -> str:
    n = bias["options"]
    values = {position_name(index, n): value for index, value in enumerate(bias["probabilities"])}
    return plots.columns(values, x="position", y="probability", reference=(1 / n, "no bias"))


def _quality_plots(methods: dict[str, Any], graded: dict[str, Graded]) -> dict[str, Any]:
    def against_cost(measure: str, label: str) -> str:
        if all(f"shuffled_{measure}" in each for each in methods.values()):
            measure, label = f"shuffled_{measure}", f"{label} over shuffles"
        points = {
            name: (each["reads_per_question"], each[measure], each["intervals"][measure])
            for name, each in methods.items()
        }
        return plots.points(points, x="reads per question", y=label)

    curves = {name: stats.risk_coverage(g.confidence, g.top_right) for name, g in graded.items()}
    return {
        "accuracy": against_cost("accuracy", "accuracy"),
        "nll": against_cost("nll", "NLL"),
        "risk": plots.lines(curves, x="share of rows answered", y="error rate among them"),
        "reliability": {
            name: plots.reliability(stats.reliability(g.confidence, g.top_right), series=index)
            for index, (name, g) in enumerate(graded.items())
        },
    }


def render(
    result: dict[str, Any], rows: list[dict[str, Any]], graded: dict[str, Graded], examples: list[UnstableRow]
) -> str:
    return page.render(
        "anyorder.choices.evaluation",
        "report.html",
        title=f"Option order: {result['model']}",
        result=result,
        heading=tables.heading(result),
        summary=tables.main(result),
        changes=tables.changes(result),
        accuracy=tables.accuracy(result),
        by_class=tables.by_class(rows),
        calibration=tables.calibration(result),
        paired=tables.paired(result),
        cost=tables.cost(result),
        by_position=tables.by_position(result),
        flips_plot=_flips(result["methods"]),
        bias_plot=result["place_prior"] and _position_bias(result["place_prior"]),
        plots=_quality_plots(result["methods"], graded) if graded else None,
        examples=examples,
        rows=rows,
        position_name=position_name,
        percent=percent,
    )
