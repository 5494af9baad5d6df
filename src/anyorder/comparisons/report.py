"""`compare`, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from anyorder.comparisons.differences import (
    GAIN,
    Difference,
    paired_differences,
    unpaired_quality,
    verdict_on,
)
from anyorder.comparisons.doubts import doubts
from anyorder.comparisons.pairing import Paired, pair_cases
from anyorder.comparisons.saved import Saved, load_both
from anyorder.comparisons.scans import with_later_ids
from anyorder.core.task import MARGIN
from anyorder.files import jsons, results
from anyorder.formatting import counted, dollars, shortened
from anyorder.reports.blocks import Block, Note, Verdict, section
from anyorder.reports.report import Report
from anyorder.reports.tables import Table

_PRINTED, _ON_THE_PAGE = 5, 200  # cases that changed
_KEYS = {"cost": "cost_per_1000"}
_STATES = {"better": "stable", "same": "stable", "worse": "dependent", "undecided": "undecided"}


@dataclass(frozen=True, repr=False, eq=False)
class ComparisonReport(Report):
    """Printing it shows the verdict, the differences with their intervals, and some cases that changed."""

    _SUMMARY = "comparison.json"

    @property
    def verdict(self) -> str:
        """One of "better", "worse", "same" and "undecided"."""
        return str(self._data["verdict"])

    @property
    def passed(self) -> bool:
        """Whether it is "better" or the "same"."""
        return self.verdict in ("better", "same")

    def assert_passed(self) -> None:
        """Raises `AssertionError` unless it `passed`."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))


def _outputs(before: Saved, after: Saved) -> dict[str, str]:
    """Each one's name before, by its name after. Two evaluations of one method each compare those."""
    shared = {name: name for name in after.outputs if name in before.outputs}
    if all(len(each.summary.get("methods", ())) == 1 for each in (before, after)):
        return {after.outputs[0]: before.outputs[0]} | shared
    return shared


def _differences(before: Saved, after: Saved, pairs: Sequence[Paired]) -> list[Difference]:
    outputs = _outputs(before, after)
    found = paired_differences(pairs, outputs) if pairs else []
    qualities = [each.summary.get("quality") for each in (before, after)]
    has_same_cases = len(pairs) == len(before.cases) == len(after.cases)
    if outputs and has_same_cases and all(qualities) and not any(each.measure == "quality" for each in found):
        found.insert(0, unpaired_quality(next(iter(outputs)), *qualities))  # type: ignore[arg-type]
    return found


def _notes(before: Saved, after: Saved, pairs: Sequence[Paired]) -> Iterator[str]:
    sizes = len(before.cases), len(after.cases)
    if 0 < len(pairs) < max(sizes):
        few = "only " if len(pairs) < max(sizes) / 2 else ""
        shared = few + counted(len(pairs), "case")
        yield f"The two share {shared}, of {sizes[0]:,} before and {sizes[1]:,} after."
    ids = [{str(case["id"]) for case in each.cases} for each in (before, after)]
    if others := len((ids[0] & ids[1]) - {str(case["id"]) for pair in pairs for case in pair}):
        yield f"{counted(others, 'id')} in both stood for different questions. Those cases are left out."
    outputs = _outputs(before, after)
    if alone := sorted({*before.outputs, *after.outputs} - {*outputs, *outputs.values()}):
        yield f"Measured in one of the two, and not compared: {', '.join(f'`{name}`' for name in alone)}."
    if not all(case["question"] for case in (*before.cases, *after.cases)):
        yield "A result of an earlier release has no hashes and no costs, so cases are paired by id alone."


def _title(difference: Difference, *, named: bool) -> str:
    measure = "cost for 1,000" if difference.measure == "cost" else difference.measure.replace("_", " ")
    return f"{measure} of `{difference.output}`" if named else measure


def _shown(difference: Difference, value: float, sign: str = "") -> str:
    if difference.measure != "cost":
        return f"{value:{sign}.3f}"
    return f"{'-' if value < 0 else sign}{dollars(abs(1000 * value))}"


def _with_interval(each: Difference) -> str:
    value, low, high = (_shown(each, number, "+") for number in (each.value, *each.interval))
    return f"{value} [{low}, {high}]"


def _sentence(verdict: str, differences: Sequence[Difference], *, named: bool, has_doubts: bool) -> str:
    judged = [each for each in differences if each.measure in GAIN]
    if verdict in ("worse", "better"):
        moved = [f"{_title(e, named=named)} {_with_interval(e)}" for e in judged if e.change == verdict]
        return f"It is {verdict}: {'; '.join(moved)}."
    if verdict == "same":
        measures = " and ".join(dict.fromkeys(_title(each, named=False) for each in judged))
        return f"It is the same: any change in {measures} is under {MARGIN}."
    if has_doubts:
        return "It is undecided, for the reason below."
    unsettled = (each for each in judged if not each.change or each.most_lost >= MARGIN)
    widest = max(unsettled, key=lambda each: (each.most_lost >= MARGIN, max(map(abs, each.interval))))
    return (
        f"It is undecided: {counted(widest.cases, 'case')} cannot show that the change in "
        f"{_title(widest, named=named)}, {_with_interval(widest)}, is real, or under {MARGIN}. Add cases."
    )


def _saved(differences: Sequence[Difference]) -> dict[str, Any]:
    saved: dict[str, Any] = {}
    for each in differences:
        key, scale = _KEYS.get(each.measure, each.measure), 1000 if each.measure == "cost" else 1
        unmeasured = {"quality": None, "order_effect": None, "cost_per_1000": None}
        own = saved.setdefault(each.output, unmeasured | {"intervals": {}, "before": {}, "after": {}})
        own[key], own["intervals"][key] = scale * each.value, [scale * end for end in each.interval]
        own["before"][key], own["after"][key] = scale * each.before, scale * each.after
    return saved


def _changed(pairs: Sequence[Paired], outputs: Mapping[str, str]) -> list[dict[str, Any]]:
    """Those that lost most come first."""
    changed = []
    for before, after in pairs:
        for name, name_before in outputs.items():
            was, now = before["outputs"].get(name_before), after["outputs"].get(name)
            if not (was and now):
                continue
            gain = [
                sign * (now[key] - was[key]) for key, sign in GAIN.items() if None not in (was[key], now[key])
            ]
            if was["answer"] != now["answer"] or any(abs(each) > 1e-9 for each in gain):
                line = {"id": after["id"], "text": after["text"] or before["text"], "output": name}
                changed.append((sum(gain), line | {"before": was, "after": now}))
    return [line for _, line in sorted(changed, key=lambda each: each[0])]


def _side_by_side(changed: Sequence[Mapping[str, Any]], most: int, *, named: bool) -> Table:
    def cell(outcome: Mapping[str, Any]) -> str:
        answer = outcome["answer"]
        said = "no answer" if answer is None else answer if isinstance(answer, str) else jsons.dumps(answer)
        measured = (f"{key.replace('_', ' ')} {outcome[key]:.2g}" for key in GAIN if outcome[key] is not None)
        return f"{shortened(said.strip(), 40)} ({', '.join(measured)})"

    rows = [
        [
            str(e["id"]),
            shortened(e["text"] or "", 60),
            e["output"] * named,
            cell(e["before"]),
            cell(e["after"]),
        ]
        for e in changed[:most]
    ]
    note = f"{len(rows):,} of {counted(len(changed), 'change')}, the largest losses first."
    return Table(["case", "question", "output", "before", "after"], rows, note)


def compare(before: Any, after: Any) -> ComparisonReport:
    """Whether a change of prompt, model or release made things worse. It calls no model.

    `before` and `after` are two results of one kind of study: each a folder, or a report. Their cases are
    paired by id. It is "worse" if quality or order effect is measurably so, and the "same" only if both
    intervals lie within 0.1. It is "better" if one of them is, and the other cannot have lost that much.
    """
    was, now = with_later_ids(*load_both(before, after))
    pairs = pair_cases(was.cases, now.cases)
    differences = _differences(was, now, pairs)
    against = list(doubts(was, now, pairs, _outputs(was, now), differences))
    verdict = verdict_on(differences, MARGIN, has_doubts=bool(against))
    changed, named = _changed(pairs, _outputs(was, now)), len({each.output for each in differences}) > 1
    data: dict[str, Any] = results.envelope("comparison") | {
        "of": now.summary["kind"],
        "models": {"before": was.summary.get("model"), "after": now.summary.get("model")},
        "cases": len({str(pair.after["id"]) for pair in pairs}),
        "verdict": verdict,
        "differences": _saved(differences),
        "changed": len(changed),
        "notes": [*against, *_notes(was, now, pairs)],
    }
    rows = [
        [_title(e, named=named), _shown(e, e.before), _shown(e, e.after), _with_interval(e), e.change]
        for e in differences
    ]
    summary: list[Block] = [
        Verdict(_sentence(verdict, differences, named=named, has_doubts=bool(against)), _STATES[verdict]),
        Table(
            ["", "before", "after", "difference", "found"],
            rows,
            f"From {was.name} to {now.name}, on {counted(data['cases'], 'case')}.",
        ),
        *([_side_by_side(changed, _PRINTED, named=named)] if changed else []),
        *map(Note, data["notes"]),
    ]
    more = _side_by_side(changed, _ON_THE_PAGE, named=named) if len(changed) > _PRINTED else None
    details = section("The cases that changed", more)
    return ComparisonReport("Before and after", data, summary, details, {"changed.jsonl": changed})
