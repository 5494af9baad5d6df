"""The result of `anyorder tools`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from anyorder.effects import MARGIN
from anyorder.equivariance.sensitivity.picks import picks_table
from anyorder.equivariance.sensitivity.wording import effects_table
from anyorder.errors import ModelError
from anyorder.files import results
from anyorder.formatting import counted
from anyorder.models.protocol import ModelInfo
from anyorder.models.usage import Usage
from anyorder.reports import page
from anyorder.reports.result import Report, json_lines
from anyorder.reports.tables import Block, Table
from anyorder.requests import examples, measures, quality, wording
from anyorder.requests.advice import advice
from anyorder.requests.study import ToolTrial
from anyorder.requests.trades import find_trades

_CALLS = "calls.jsonl"


class ToolsReport(Report):
    _SUMMARY = "tools.json"

    def __init__(
        self,
        trials: Sequence[ToolTrial],
        model: ModelInfo,
        usage: Usage,
        *,
        settings: Mapping[str, Any],
        seed: int,
        notes: Sequence[str] = (),
    ) -> None:
        self._trials, self._model, self._usage = trials, model, usage
        self._settings, self._seed = settings, seed
        replies = [reply for trial in trials for reply in trial.replies.values()]
        self._errors = [reply.error for reply in replies if reply.error]
        self.calls, self.failed = len(replies), len(self._errors)
        self.no_call = sum(reply.tools == () for reply in replies)
        self.outputs = measures.measure_outputs(trials, failed_share=self.failed / self.calls, seed=seed)
        if self._never_called:
            self.outputs["tool"] = replace(
                self.outputs["tool"], verdict="undecided", obstacle=wording.NEVER_CALLED, cases_needed=None
            )
        self.picks = measures.first_call_positions(trials)
        self.trades = find_trades(trials)
        self.quality = quality.measure_accuracy(trials, seed)
        self.notes = [*self._notes_on_replies(), *filter(None, [quality.note_on_leak(trials)]), *notes]
        self.advice = advice(
            self.outputs,
            self.trades,
            self.quality,
            settings["orders"],
            thinks=any(reply.thought for reply in replies),
        )

    @property
    def _never_called(self) -> bool:
        """A server that ignores `tools` looks perfectly stable."""
        none_is_right = all(trial.case.expected == () for trial in self._trials)
        return 0 < self.no_call == self.calls - self.failed and not none_is_right

    @property
    def passed(self) -> bool:
        tool, arguments = self.outputs["tool"], self.outputs["arguments"]
        return tool.verdict == "stable" and (arguments.verdict == "stable" or not arguments.cases)

    def total_failure(self) -> ModelError | None:
        """The error to end with, if no call gave an answer."""
        if self.failed < self.calls:
            return None
        return self._errors[0]._within(f"All {self.calls:,} calls failed. The first")

    def _notes_on_replies(self) -> list[str]:
        notes = []
        if self._errors:
            [(cause, count)] = Counter(error.cause for error in self._errors).most_common(1)
            fix = next(error.fix for error in self._errors if error.cause == cause)
            which = ":" if count == self.failed else f". In {count:,} of them,"
            notes.append(f"{self.failed:,} of the calls failed{which} {cause} Fix: {fix}")
        unlisted = Counter(
            name
            for trial in self._trials
            for _, reply in trial.answers
            for name in reply.tools or ()
            if name not in trial.case.tools.names
        )
        if unlisted:
            notes.append(
                f"A tool that was not listed was called {counted(unlisted.total(), 'time')}, most often "
                f"{unlisted.most_common(1)[0][0]}. That counts as an outcome of its own."
            )
        return notes

    def _spent(self) -> str:
        return (
            f"{counted(len(self._trials), 'request')}, {self.calls:,} calls of the model; "
            f"{self.no_call:,} called no tool, and {self.failed:,} failed."
        )

    def _tables(self) -> list[Table]:
        tables = [effects_table(self.outputs)]
        if self.picks:
            tables.append(picks_table(self.picks))
        tables.append(wording.trades_table(self.trades, self.outputs["tool"]))
        if self.quality is not None:
            is_sorted = all(trial.given == trial.schedule[0] for trial in self._trials)
            tables.append(wording.accuracy_table(self.quality, given_is_sorted=is_sorted))
        return tables

    def _blocks(self) -> list[Block]:
        heading = f"Order of the tools for {self._model.name}: {self._spent()}"
        return [
            heading,
            *self._tables(),
            "\n".join([*self.notes, wording.verdicts(self.outputs)]),
            self.advice,
        ]

    def _content(self) -> dict[str, Any]:
        outputs = {name: effect.to_dict() for name, effect in self.outputs.items()}
        outputs["tool"]["picks"] = self.picks
        return {
            **results.envelope("tools"),
            **self._model.saved(),
            "seed": self._seed,
            "settings": {**self._settings, "margin": MARGIN},
            "usage": self._usage.to_dict(),
            "passed": self.passed,
            "cases": len(self._trials),
            "calls": self.calls,
            "failed": self.failed,
            "no_call": self.no_call,
            "outputs": outputs,
            "trades": [trade.to_dict() for trade in self.trades],
            "quality": self.quality,
            "advice": self.advice,
            "notes": self.notes,
            "worst_cases": examples.worst_cases(self._trials),
        }

    def _other_files(self) -> Iterable[tuple[str, Iterable[str]]]:
        return [(_CALLS, json_lines(record for trial in self._trials for record in trial.records()))]

    def to_html(self) -> str:
        return page.render(
            "anyorder.requests",
            "tools.html",
            title="Does the order of the tools decide the call?",
            result=self.to_dict(),
            spent=self._spent(),
            verdict=wording.verdicts(self.outputs),
            tables=self._tables(),
            trades=self.trades[: wording.TRADES_SHOWN],
        )
