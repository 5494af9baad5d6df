"""The result of `measure_history`."""

from dataclasses import dataclass
from typing import Any

from anyorder.formatting import counted
from anyorder.reports import page
from anyorder.reports.result import Report
from anyorder.reports.tables import Block, Table, with_interval


def _percent(result: dict[str, Any], key: str) -> str:
    return with_interval(result, key, "{:+.1%}".format)


@dataclass(frozen=True, repr=False, eq=False)
class HistoryReport(Report):
    """Printing it shows the table and the verdicts."""

    _SUMMARY = "history.json"

    _summary: dict[str, Any]

    @property
    def verdicts(self) -> dict[str, str]:
        """By mutator or stack."""
        return {name: result["verdict"] for name, result in self._summary["mutators"].items()}

    def _content(self) -> dict[str, Any]:
        return self._summary

    def _heading(self) -> str:
        result = self._summary
        ran = "".join(f", {result[key]}" for key in ("precision", "device") if result[key])
        return (
            f"{counted(result['episodes'], 'episode')}, {counted(result['replies'], 'reply', 'replies')}, "
            f"{result['tokens']:,} tokens{ran}. "
            f"Untouched, the perplexity per token is {with_interval(result, 'perplexity', '{:.2f}'.format)}."
        )

    def _tables(self) -> list[Table]:
        margin = self._summary["settings"]["margin"]
        rows = [
            [
                name,
                f"{result['changed']:.0%}",
                f"{result['perplexity']:.2f}",
                f"{result['rise']:+.2f}",
                _percent(result, "relative_rise"),
            ]
            for name, result in self._summary["mutators"].items()
        ]
        return [
            Table(
                ["mutator", "changed", "perplexity", "rise", "relative rise"],
                rows,
                "Changed: replies whose history differs. Brackets are 95% intervals, paired over episodes.",
            ),
            Table(
                ["mutator", "rise where changed", "verdict"],
                [
                    [name, _percent(m, "rise_where_changed"), m["verdict"]]
                    for name, m in self._summary["mutators"].items()
                ],
                f'"Ignores" needs the whole interval within {margin * 100:g}% of zero.',
            ),
        ]

    def _blocks(self) -> list[Block]:
        return [f"{self._summary['model']}\n{self._heading()}", *self._tables(), *self._summary["caveats"]]

    def to_html(self) -> str:
        from anyorder.reports import plots  # Matplotlib is slow to import

        result = self._summary
        rises = {
            name: (m["rise_where_changed"], m["intervals"]["rise_where_changed"])
            for name, m in result["mutators"].items()
        }
        return page.render(
            "anyorder.dialogues",
            "history.html",
            title=f"Use of the history: {result['model']}",
            result=result,
            heading=self._heading(),
            tables=self._tables(),
            plot=plots.changes(rises, label="rise in perplexity", margin=result["settings"]["margin"]),
        )
