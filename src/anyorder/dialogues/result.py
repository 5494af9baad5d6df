"""The result of `measure_history`."""

from typing import Any, Self

from anyorder.formatting import counted
from anyorder.reports.blocks import Block, Chart, Note, provenance
from anyorder.reports.report import Report
from anyorder.reports.tables import Table, with_interval

_PERCENT = "{:+.1%}".format


def _heading(data: dict[str, Any]) -> str:
    ran = "".join(f", {data[key]}" for key in ("precision", "device") if data[key])
    return (
        f"{data['model']}\n{counted(data['episodes'], 'episode')}, "
        f"{counted(data['replies'], 'reply', 'replies')}, {data['tokens']:,} tokens{ran}. "
        f"Untouched, the perplexity per token is {with_interval(data, 'perplexity', '{:.2f}'.format)}."
    )


def _rises(mutators: dict[str, Any]) -> Table:
    rows = [
        [
            name,
            f"{m['changed']:.0%}",
            f"{m['perplexity']:.2f}",
            f"{m['rise']:+.2f}",
            with_interval(m, "relative_rise", _PERCENT),
        ]
        for name, m in mutators.items()
    ]
    note = "Changed: replies whose history differs. Brackets are 95% intervals, paired over episodes."
    return Table(["mutator", "changed", "perplexity", "rise", "relative rise"], rows, note)


def _verdicts(mutators: dict[str, Any], margin: float) -> Table:
    rows = [
        [name, with_interval(m, "rise_where_changed", _PERCENT), m["verdict"]] for name, m in mutators.items()
    ]
    note = f'"Ignores" needs the whole interval within {margin * 100:g}% of zero.'
    return Table(["mutator", "rise where changed", "verdict"], rows, note)


def _chart(mutators: dict[str, Any], margin: float) -> Chart:
    rises = {
        name: (m["rise_where_changed"], m["intervals"]["rise_where_changed"]) for name, m in mutators.items()
    }
    caption = (
        "How much harder a true reply gets where its history was changed. The shaded band is the margin."
    )
    return Chart(caption, "changes", {"values": rises, "label": "rise in perplexity", "margin": margin})


class HistoryReport(Report):
    """Printing it shows the table and the verdicts."""

    _SUMMARY = "history.json"

    @classmethod
    def _of(cls, data: dict[str, Any]) -> Self:
        mutators, margin = data["mutators"], data["settings"]["margin"]
        summary: list[Block] = [_heading(data), _rises(mutators), _verdicts(mutators, margin)]
        summary += map(Note, data["caveats"])
        details = [_chart(mutators, margin), *provenance(data)]
        return cls(f"Use of the history: {data['model']}", data, summary, details, {})

    @property
    def verdicts(self) -> dict[str, str]:
        """By mutator or stack."""
        return {name: result["verdict"] for name, result in self._data["mutators"].items()}
