"""A sensitivity study in words and tables, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

from anyorder.effects import OrderEffect
from anyorder.equivariance.sensitivity import distances
from anyorder.equivariance.sensitivity.outputs import CONSTANT, OutputSensitivity
from anyorder.equivariance.sensitivity.quality import WAYS, best_remedy, scores_as_well
from anyorder.formatting import counted, precise_percent
from anyorder.reports.tables import Table, with_interval

_FEW_CASES = 10  # to resample
_MEASURES = {
    distances.VALUE: "value",
    distances.DISTANCE: "distance",
    distances.ELEMENTS: "by element",
    distances.WINNER: "winner",
    distances.TOP: "top {}",
    distances.KENDALL: "pairs",
}
_WAYS = {
    "given": "given order",
    "sorted": "canonical order",
    "consensus": "consensus",
    "worst": "worst order tried",
    "best": "best order tried",
}


def _number(value: float) -> str:
    return f"{round(value, 3) + 0.0:.3f}" if abs(value) < 1000 else f"{value:.4g}"


def effects_table(effects: Mapping[str, OrderEffect]) -> Table:
    rows = []
    for name, effect in effects.items():
        cells = ["", "", ""]
        if effect.flip_rate is not None and effect.noise_floor is not None:
            cells = [precise_percent(effect.flip_rate), precise_percent(effect.noise_floor)]
            cells.append(with_interval(effect.to_dict(), "order_effect", precise_percent))
        rows.append([name, *cells, effect.verdict])
    note = "The flip rate compares two orders, and the noise floor two calls in one order."
    return Table(["output", "flip rate", "noise floor", "order effect", "verdict"], rows, note)


def by_measure(name: str, output: OutputSensitivity) -> dict[str, OrderEffect]:
    if len(output.measures) == 1:
        return {name: output}
    return {
        f"{name} ({_MEASURES[measure].format(output.top)})": each for measure, each in output.measures.items()
    }


def verdict_sentence(name: str, effect: OrderEffect, margin: float, unit: str = "case") -> str:
    if effect.flip_rate is None or effect.noise_floor is None:
        return f"{name} is undecided: no {unit} has answers in two orders and a repeat."
    flips, noise = precise_percent(effect.flip_rate), precise_percent(effect.noise_floor)
    rates = f"{flips} between two orders, against {noise} between repeats"
    if effect.verdict == "dependent":
        sentence = f"{name} depends on order: it differs by {rates}."
        if effect.intervals["order_effect"][0] <= 0:
            sentence += f" It takes more {unit}s to say by how much."
        return sentence
    if effect.verdict == "stable":
        high = precise_percent(effect.intervals["order_effect"][1])
        return f"{name} is stable: any order effect is at most {high}, under the margin of {margin * 100:g}%."
    if effect.obstacle == "failures":
        return f"{name} is undecided: too many calls gave no answer to call it stable."
    if effect.obstacle == CONSTANT:
        return f"{name} is undecided: one output for every {unit} proves nothing. Add {unit}s with others."
    if effect.obstacle == "noise":
        return f"{name} is undecided: it differs by {rates}, so noise would hide any effect of order."
    chance = ", which could be chance" if effect.flip_rate > effect.noise_floor else ""
    return (
        f"{name} is undecided: it differs by {rates}{chance}. "
        f"About {effect.cases_needed:,} {unit}s would decide it."
    )


def output_sentence(name: str, output: OutputSensitivity, margin: float) -> str:
    """By the measure that gives the output its verdict."""
    measures = by_measure(name, output)
    deciding = [key for key, each in measures.items() if each.verdict == output.verdict]
    if output.verdict == "stable":
        label = max(deciding, key=lambda key: measures[key].intervals["order_effect"][1])
        return verdict_sentence(name, measures[label], margin)
    if output.verdict == "undecided":
        return verdict_sentence(name, output, margin)
    return verdict_sentence(deciding[0], measures[deciding[0]], margin)


def in_own_units(name: str, output: OutputSensitivity) -> list[str]:
    lines = []
    if output.mean_gap:
        lines.append(
            f"{name} moves by {output.mean_gap['orders']:.3g} on average between two orders, and by "
            f"{output.mean_gap['repeats']:.3g} between repeats. In the table, that is a share of each "
            "case's largest gap."
        )
    pairs = output.measures.get(distances.KENDALL)
    if pairs and pairs.flip_rate is not None and pairs.noise_floor is not None:
        lines.append(
            f"Kendall's tau of {name} is {1 - 2 * pairs.flip_rate:.2f} between two orders, and "
            f"{1 - 2 * pairs.noise_floor:.2f} between repeats."
        )
    return lines


def quality_table(quality: Mapping[str, Any]) -> Table:
    calls = {"given": "1", "sorted": "1", "consensus": f"{quality['consensus_calls']:.2g}"}
    rows = [
        [
            _WAYS[way],
            _number(quality[way]),
            with_interval(quality, f"{way}_gain", _number) if f"{way}_gain" in quality else "",
            calls.get(way, ""),
        ]
        for way in WAYS
    ]
    cases = counted(quality["cases"], "case")
    note = f"Over {cases}. The worst and best orders are chosen per case, with hindsight."
    return Table(["quality", "score", "gain over the given order", "calls"], rows, note)


def advice(quality: Mapping[str, Any] | None, code: str, orders: int) -> str:
    """For a function that depends on order. `code` is the call of `order_proof`, up to its last bracket."""
    if quality is None:
        return (
            "The given order may be evidence, as a retriever's is. Before you remove the dependence, pass "
            "score= to see what that would do to quality."
        )
    if quality["cases"] < _FEW_CASES:
        return f"Keep the given order: it takes {_FEW_CASES} scored cases to show that a remedy does no harm."
    given = _number(quality["given"])
    if (remedy := best_remedy(quality)) is None:
        if scores_as_well(quality, "sorted") or scores_as_well(quality, "consensus"):
            return "Keep the given order: other orders more often give no answer."
        return (
            f"Keep the given order: it scores {given}, against {_number(quality['sorted'])} in the canonical "
            f"order and {_number(quality['consensus'])} for the consensus."
        )
    line = f"{code})" if remedy == "sorted" else f"{code}, orders={orders})"
    low = quality["intervals"][f"{remedy}_gain"][0]
    doubt = f" These cases cannot rule out a loss of {_number(-low)}." if round(low, 3) < 0 else ""
    return f"Use `{line}`: it scores {_number(quality[remedy])}, against {given} in the given order.{doubt}"
