"""The result of `measure_history`."""

import copy
from dataclasses import dataclass
from typing import Any

from anyorder.files import atomic, jsons
from anyorder.files.inputs import PathLike
from anyorder.reports import page
from anyorder.reports.tables import Block, Table, as_text

FILES = ("history.json", "report.html")


def _percent(found: dict[str, Any], key: str) -> str:
    return "{:+.1%} [{:+.1%}, {:+.1%}]".format(found[key], *found["intervals"][key])


@dataclass(frozen=True, repr=False, eq=False)
class HistoryReport:
    """Printing it shows the table and the verdicts."""

    _summary: dict[str, Any]

    @property
    def verdicts(self) -> dict[str, str]:
        """By mutator or stack."""
        return {name: found["verdict"] for name, found in self._summary["mutators"].items()}

    def to_dict(self) -> dict[str, Any]:
        """The content of `history.json`."""
        return copy.deepcopy(self._summary)

    def _heading(self) -> str:
        found = self._summary
        low, high = found["intervals"]["perplexity"]
        ran = "".join(f", {found[key]}" for key in ("precision", "device") if found[key])
        return (
            f"{found['episodes']:,} episodes, {found['replies']:,} replies, {found['tokens']:,} tokens{ran}. "
            f"Untouched, the perplexity per token is {found['perplexity']:.2f} [{low:.2f}, {high:.2f}]."
        )

    def _tables(self) -> list[Table]:
        rows = [
            [
                name,
                f"{found['changed']:.0%}",
                f"{found['perplexity']:.2f}",
                f"{found['rise']:+.2f}",
                _percent(found, "relative_rise"),
            ]
            for name, found in self._summary["mutators"].items()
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
                f'"Ignores" needs the whole interval within {self._summary["margin"] * 100:g}% of zero.',
            ),
        ]

    def blocks(self) -> list[Block]:
        return [f"{self._summary['model']}\n{self._heading()}", *self._tables(), *self._summary["caveats"]]

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from anyorder.reports import plots  # Matplotlib is slow to import

        found = self._summary
        rises = {
            name: (m["rise_where_changed"], m["intervals"]["rise_where_changed"])
            for name, m in found["mutators"].items()
        }
        return page.render(
            "anyorder.dialogues",
            "history.html",
            title=f"Use of the history: {found['model']}",
            result=found,
            heading=self._heading(),
            tables=self._tables(),
            plot=plots.changes(rises, label="rise in perplexity", margin=found["margin"]),
        )

    def save(self, folder: PathLike) -> None:
        """Write `history.json` and `report.html` into `folder`."""
        summary, report = (atomic.prepare_folder(folder) / name for name in FILES)
        atomic.write_text(summary, jsons.dumps(self._summary, indent=2))
        atomic.write_text(report, self.to_html())
