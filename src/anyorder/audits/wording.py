"""An audit in words and tables, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence

from anyorder.audits.findings import Coverage, Finding
from anyorder.equivariance.sets import DEFAULT, displaced
from anyorder.equivariance.values.compare import Raised
from anyorder.errors import brief
from anyorder.formatting import counted
from anyorder.reports.tables import Table

_LISTED = 12
_CASES_SHOWN = 20


def status(finding: Finding) -> str:
    if finding.role == "Skip()":
        return "skipped"
    return "accepted" if finding.accepted and not finding.stale else "pass" if finding.passed else "FAIL"


def outputs_table(outputs: Mapping[str, Finding]) -> Table:
    rows = [[f.name, f.role or "", f.verdict, status(f), f.why] for f in outputs.values()]
    return Table(["output", "declared", "verdict", "result", "why"], rows)


def cases_table(cases: Mapping[str, Mapping[str, Finding]], title: str) -> Table:
    names = list(dict.fromkeys(name for outputs in cases.values() for name in outputs))
    failing_first = sorted(cases, key=lambda key: all(finding.passed for finding in cases[key].values()))
    shown = set(failing_first[:_CASES_SHOWN])
    rows = [
        [key, *(outputs[name].verdict if name in outputs else "" for name in names)]
        for key, outputs in cases.items()
        if key in shown
    ]
    note = f"{len(rows)} of {len(cases)}, failures first." if len(rows) < len(cases) else ""
    return Table([title, *names], rows, note)


def _some(numbers: list[int]) -> str:
    return str(numbers) if len(numbers) <= _LISTED else f"[{', '.join(map(str, numbers[:_LISTED]))}, ...]"


def _witness(finding: Finding) -> str:
    parts = []
    for name, order in list(finding._move.items())[:_LISTED]:
        moved, of = displaced(order).tolist(), "" if name == DEFAULT else f" of {name!r}"
        if len(moved) == 2:
            parts.append(f"swapping elements {moved[0]} and {moved[1]}{of}")
        else:
            parts.append(
                f"moving {len(moved):,} elements{of}, to the order {_some(order[: _LISTED + 1].tolist())}"
            )
    return " and ".join(parts)


def _value(value: object) -> str:
    return f"an exception ({brief(value, 120)})" if isinstance(value, Raised) else brief(value, 120)


def evidence(finding: Finding) -> list[str]:
    """Sentences on one output. There are none for one that is exact."""
    lines = []
    spot = f"{finding.name}{finding.at}"
    case = "" if finding.case is None else f"In the case {finding.case}: "
    band = "" if finding.band is None else f", and rounding may explain {finding.band:.2g}"
    size = f" The gap is {finding.gap:.2g}{band}." if finding.gap else ""
    if finding.verdict == "nondeterministic":
        lines.append(f"{case}{spot} was {_value(finding.expected)}, and then {_value(finding.actual)}.{size}")
    elif finding._move and (finding.verdict == "dependent" or not finding.passed):
        lines.append(f"{case}Shown by {_witness(finding)}.")
        lines.append(
            f"At {spot}, expected {_value(finding.expected)} and got {_value(finding.actual)}.{size}"
        )
    elif finding.verdict == "rounding":
        lines.append(f"{case}It drifts most at {spot}.{size or ' Only a sign of zero or the type differs.'}")
    if finding.largest_gap and finding.largest_gap > (finding.gap or 0):
        lines.append(f"The largest gap in any order tried is {finding.largest_gap:.2g}.")
    if finding.share is not None and finding.interval is not None:
        (low, high), what = finding.interval, "this drift" if finding.verdict == "rounding" else "it"
        limits = f" (95% interval {low:.1%} to {high:.1%})" if low < high else ""
        lines.append(f"{finding.share:.1%} of {'uniform' if limits else 'all'} orders show {what}{limits}.")
    if finding.elements:
        lines.append(
            f"It shows with only {len(finding.elements):,} of the elements: {_some(list(finding.elements))}."
        )
    if finding.stale:
        lines.append(f"It is accepted ({finding.accepted}), but no longer shows. Remove it from accepted=.")
    elif finding.accepted:
        lines.append(f"Accepted: {finding.accepted}")
    return [*lines, *finding.notes]


def reordered(coverages: Sequence[Coverage]) -> str:
    """Which axis of which shape moved. Of many cases, the first stands for all."""
    if not (inputs := coverages[0].reordered):
        return ""
    parts = [f"axis {each['axis']} of {each['input']}, of shape {tuple(each['shape'])}" for each in inputs]
    sentence = f"Reordered{' in the first case' if len(coverages) > 1 else ''}: {'; '.join(parts)}."
    if all(each["axis"] == 0 for each in inputs) and any(len(each["shape"]) > 2 for each in inputs):
        sentence += (
            " If axis 0 is a batch of sets, their elements were not reordered: use Equivariant(axis=1)."
        )
    return sentence


def covered(coverages: Sequence[Coverage]) -> str:
    """What a pass says."""
    tried = sum(each.trials for each in coverages)
    where = "this input" if len(coverages) == 1 else "these inputs"
    if all(each.complete for each in coverages):
        return (
            f"A pass covers every order of {where} ({sum(each.orders or 0 for each in coverages):,} in all)."
        )
    bounds = [each.bound for each in coverages]
    if None in bounds:
        return f"A pass covers only the {counted(tried, 'order')} tried on {where}, not a uniform sample."
    uniform = sum(each.uniform for each in coverages)
    return (
        f"A pass covers {tried:,} orders of {where}, {uniform:,} of them uniform: with 95% confidence, "
        "a fault that none showed "
        f"is shown by under {max(filter(None, bounds), default=0):.1%} of all orders."
    )
