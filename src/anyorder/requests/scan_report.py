"""The result of `anyorder scan`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from anyorder.core import report, wording
from anyorder.core.gate import Evidence
from anyorder.core.policy import Policy
from anyorder.core.policy_model import MeasuredModel
from anyorder.core.study import Study
from anyorder.core.task import Obstacle
from anyorder.core.verdict import OrderEffect, overall
from anyorder.errors import option
from anyorder.files import results
from anyorder.formatting import counted, percent, shortened
from anyorder.reports.blocks import Block, Code, Note, Verdict, provenance, section
from anyorder.reports.tables import Table, with_interval
from anyorder.requests import findings
from anyorder.requests.advice import judged_effects, remedies, verdict_of
from anyorder.requests.cures import Cure
from anyorder.requests.lists.finding import KINDS
from anyorder.requests.moving import ListCase
from anyorder.requests.places import Place
from anyorder.requests.scan_advice import Advice, advice_for
from anyorder.requests.trades import Trade, find_trades

_TITLE = "Which lists decide the answer by their order?"
_USE = "Apply it to tools and enums with `anyorder proxy --base-url URL --policy {policy}`."
_OTHERS_SHOWN, _TRADES_SHOWN = 10, 3
_ADD_ANSWERS = "To learn what another order or a vote would gain, add right answers under `expected`."
_FILE = "scan.json"


class ScanReport(report.StudyReport):
    """The lists that were found, and once measured each one's order effect and cure."""

    _SUMMARY = _FILE

    @property
    def lists(self) -> list[dict[str, Any]]:
        """As in scan.json, with the largest order effect first."""
        return list(self.to_dict()["lists"])


def part_of(study: Study[ListCase], list_id: str) -> Study[ListCase]:
    """One list's cases and outputs."""
    cases = [case for case in study.cases if case.input.list_id == list_id]
    trials = [trial for trial in study.trials if trial.case.input.list_id == list_id]
    effects = {name: each for name, each in study.effects.items() if name.split()[0] == list_id}
    return replace(study, cases=cases, trials=trials, effects=effects)


@dataclass(frozen=True)
class Scanned:
    """A list with its part of the study, or with the `obstacle` that kept it out, or just listed."""

    place: Place
    study: Study[ListCase] | None = None
    obstacle: Obstacle | None = None
    order_count: int = 1

    @cached_property
    def effects(self) -> list[OrderEffect]:
        if self.study:
            return judged_effects(self.study)
        return [OrderEffect(f"`{self.place.id}`", blocked_by=self.obstacle)] if self.obstacle else []

    @property
    def verdict(self) -> str:
        return verdict_of(self.study) if self.study else "undecided" if self.obstacle else ""

    @property
    def effect(self) -> OrderEffect:
        """That on the choice, unless only the details depend on order."""
        return next((each for each in self.effects if each.verdict == "dependent"), self.effects[0])

    @cached_property
    def trades(self) -> list[Trade]:
        return find_trades(self.study.trials) if self.study else []

    @cached_property
    def advice(self) -> Advice:
        if self.study:
            return advice_for(self.place, self.study, self.trades, self.order_count)
        text = f"Not measured: {self.obstacle.reason}." if self.obstacle else ""
        return Advice("none", self.place.usual, text)

    @property
    def rank(self) -> tuple[Any, ...]:
        size = self.effect.order_effect if self.effects else None
        by_kind = KINDS.index(self.place.kind), -self.place.tally.cases, self.place.id
        return self.verdict != "dependent", size is None, -round(size or 0, 9), *by_kind

    def to_dict(self) -> dict[str, Any]:
        place, tally = self.place, self.place.tally
        saved = {
            "id": place.id,
            "kind": place.kind,
            "size": place.size,
            "cases": tally.cases,
            "where": place.key.where,
            "items": list(place.usual),
            "scale": place.is_scale,
            "left_out": dict(tally.left_out),
        }
        if not self.effects:
            return saved
        effect = self.effect.to_dict()
        saved |= {"measured": effect.pop("cases"), **effect, "verdict": self.verdict}
        return saved | {
            "trades": [trade.to_dict() for trade in self.trades],
            "quality": self.study and findings.saved_quality(self.study),
            "cure": self.advice.cure,
            "order": list(self.advice.order),
            "paste": self.advice.paste or None,
            "advice": self.advice.text,
        }

    def row(self, *, is_listing: bool) -> list[str]:
        place, effect = self.place, self.effect.to_dict() if self.effects else {}
        is_sized = effect.get("order_effect") is not None
        return [
            place.id,
            place.kind + " (scale)" * place.is_scale,
            str(place.size),
            f"{place.tally.cases:,}",
            shortened(place.key.where.partition(":")[0], 30),
            (shortened(", ".join(place.usual), 32) or "(they vary)") if is_listing else "",
            with_interval(effect, "order_effect", percent) if is_sized else "",
            self.verdict if self.study else "not measured" * bool(self.obstacle),
        ]

    def summary(self) -> list[Block]:
        if not self.study:
            return [f"`{self.place.id}`: {self.advice.text}"] if self.obstacle else []
        if self.verdict == "stable":
            return []
        finding = report.verdicts(self.study, [each for each in self.effects if each.verdict == self.verdict])
        if self.verdict == "undecided":
            return [finding, self.advice.text]
        recurring = [trade for trade in self.trades if trade.cases > 1]
        trades = findings.trades_table(recurring, self.effect, "items", _FILE, shown=_TRADES_SHOWN)
        paste = [Code(self.advice.paste)] if self.advice.paste else []
        picks = wording.picks_table(self.effects[0].picks)
        return [finding, picks, trades, *findings.quality_tables(self.study), self.advice.text, *paste]

    def details(self) -> list[Block]:
        if not self.study:
            return []
        return section(
            f"{self.place.id}: {self.place.kind}, in {self.place.key.where}",
            wording.effects_table(self.study.effects),
            *(findings.quality_tables(self.study) if self.verdict != "dependent" else ()),
            *(findings.descriptions(self.trades, "items") if self.place.kind in ("tools", "menu") else ()),
            *(example for example, _ in findings.worst_cases(self.study, "items")[:2]),
        )


def _table(lists: Sequence[Scanned]) -> Table:
    others = [each for each in lists if each.place.kind == "other" and not each.effects]
    shown = [each for each in lists if each not in others[_OTHERS_SHOWN:]]
    header = ["id", "kind", "size", "requests", "where", "items", "order effect", "verdict"]
    note = f"An `other` list may be a sequence, and is moved only if {option('list')} names it."
    if len(shown) < len(lists):
        note += f" {option('json', True)} shows {len(lists) - len(shown):,} more of them."
    is_listing = not any(each.effects for each in lists)
    return Table(header, [each.row(is_listing=is_listing) for each in shown], note if others else "")


def _found(calls: int, lists: Sequence[Scanned]) -> str:
    kinds = Counter(each.place.kind for each in lists)
    listed = ", ".join(f"{kinds[kind]:,} {kind}" for kind in KINDS if kinds[kind])
    found = counted(len(lists), "list") + f" ({listed})" * bool(lists)
    return f"{counted(calls, 'logged call')}, with {found}."


def _headline(lists: Sequence[Scanned]) -> Verdict:
    verdicts = Counter(each.verdict for each in lists if each.verdict)
    dependent = ", ".join(f"`{each.place.id}`" for each in lists if each.verdict == "dependent")
    rest = " and ".join(f"{verdicts[each]:,} {each}" for each in ("stable", "undecided") if verdicts[each])
    text = f"Order changes the answer in {dependent}" if dependent else "No order effect was found"
    return Verdict(f"{text}{f'; {rest}' if rest else ''}.", overall(verdicts))


def listing_report(
    calls: int, lists: Sequence[Scanned], notes: Sequence[str], more: Mapping[str, Any]
) -> ScanReport:
    """Where nothing was measured. It passes no gate."""
    lists = sorted(lists, key=lambda each: each.rank)
    data = {
        **results.envelope("scan"),
        **more,
        "complete": True,
        "order_dependence": "undecided" if more else None,
        "passed": False,
        "cases": calls,
        "lists": [each.to_dict() for each in lists],
        "notes": list(notes),
    }
    blocks = [block for each in lists for block in each.summary()]
    summary = [_found(calls, lists), _table(lists), *blocks, *map(Note, notes)]
    if not more:
        summary.append(f"Nothing was called. To measure them, give {option('model')}.")
    nothing = OrderEffect("The scan", blocked_by=Obstacle("failures", "no list was measured"))
    evidence = Evidence([effect for each in lists for effect in each.effects] or [nothing], [], "request")
    return ScanReport(_TITLE, data, summary, provenance(data), {}, evidence, [], "")


def scan_report(
    calls: int,
    lists: Sequence[Scanned],
    study: Study[ListCase],
    model: MeasuredModel,
    notes: Sequence[str],
    more: Mapping[str, Any],
) -> ScanReport:
    """`more` are the keys on the model, its settings and what it spent."""
    lists = sorted(lists, key=lambda each: each.rank)
    parts = [each.study for each in lists if each.study]
    wordy = {
        case.input.list_id
        for case, each in study.observations
        if not each.failure and each.detail.answer.has_free_text
    }
    if listed := ", ".join(f"`{name}`" for name in sorted(wordy)):
        notes = [*notes, f"Not measured, for {listed}: the free text in the replies, which may still differ."]
    if any(verdict_of(part) == "dependent" and not remedies(part) for part in parts):
        notes = [*notes, _ADD_ANSWERS]
    data = {
        **results.envelope("scan"),
        **more,
        "cases": calls,
        "calls": len(study.observations),
        "failed": len(study.failures),
        "lists": [each.to_dict() for each in lists],
        "notes": [*report.notes(study), *notes],
    }
    summary = [
        f"{_found(calls, lists)} Replayed in {counted(data['calls'], 'call')} of {data['model']}.",
        _headline(lists),
        _table(lists),
        *(block for each in lists for block in each.summary()),
        *map(Note, data["notes"]),
    ]
    details = [*(block for each in lists for block in each.details()), *provenance(data)]
    declared = [each for each in lists if each.place.kind in ("tools", "enum")]
    cures = (Cure.of(each.place, each.advice.cure, each.advice.order, each.order_count) for each in declared)
    rules = {"lists": list(map(asdict, cures))}
    evidence = {each.place.id: {"verdict": each.verdict, "advice": each.advice.text} for each in declared}
    inputs = {case: text for part in parts for case, text in findings.inputs_of(part.cases).items()}
    return ScanReport._of(
        study,
        _TITLE,
        data,
        summary,
        details,
        {"calls.jsonl": list(findings.records(study, "items"))},
        effects=[effect for each in lists for effect in each.effects],
        grades=[grade for part in parts for grade in findings.grades(part)],
        question=inputs.__getitem__,
        policy=Policy("scan", model, rules, evidence),
        use=_USE if any(each.advice.cure != "none" for each in declared) else "",
    )
