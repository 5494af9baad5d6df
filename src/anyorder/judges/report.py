"""A judge's report as one HTML page."""

from collections.abc import Sequence
from typing import Any

from anyorder.formatting import precise_percent
from anyorder.judges import tables
from anyorder.judges.verdicts import Game, PairVerdict
from anyorder.reports import page, plots

_MOST_PAIRS = 50  # of each kind; verdicts.jsonl has them all


def _bias_plot(summary: dict[str, Any]) -> str:
    names = {
        "leans_first": "leans to the first",
        "leans_second": "leans to the second",
        "noise_floor": "noise floor",
    }
    values = {
        title: (summary[key], summary["intervals"][key])
        for key, title in names.items()
        if summary[key] is not None
    }
    return plots.interval_bars(values, label="share of pairs", describe=precise_percent)


def _said(game: Game) -> str:
    if game.judgment.failure:
        return f"no vote ({game.judgment.failure})"
    return "a tie" if game.winner == "tie" else f"picked {game.winner}, the {game.judgment.pick}"


def render(summary: dict[str, Any], verdicts: Sequence[PairVerdict]) -> str:
    def with_outcome(outcome: str) -> list[PairVerdict]:
        return [verdict for verdict in verdicts if verdict.outcome == outcome][:_MOST_PAIRS]

    return page.render(
        "anyorder.judges",
        "report.html",
        title=f"Judge: {summary['model']}",
        result=summary,
        heading=tables.heading(summary),
        bias=tables.bias(summary),
        bias_plot=_bias_plot(summary) if summary["questions"] else "",
        agreement=tables.agreement(summary),
        leaderboard=tables.leaderboard(summary),
        reversals=tables.reversals(summary, _MOST_PAIRS),
        split=with_outcome("split"),
        failed=with_outcome("failed"),
        said=_said,
        percent=precise_percent,
    )
