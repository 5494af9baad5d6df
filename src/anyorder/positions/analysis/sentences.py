"""A saved taxonomy's conclusions in words. One that an earlier version saved lacks the newer keys."""

from anyorder.positions.analysis import lengths, summary
from anyorder.positions.analysis.grids import Saved
from anyorder.positions.analysis.remedies import FAILS_MORE, NO_DIFFERENCE
from anyorder.positions.analysis.significance import FEW_EXAMPLES
from anyorder.positions.conditions import PLAIN, QUESTION_FIRST

_HINT = 0.05  # a p that would count, were there only one curve
_REMEDIES = {
    QUESTION_FIRST: "state the question before the context too",
    "best_last": "reverse the list, so that the best passage comes last",
    "best_at_ends": "put the best passages at both ends",
}


def runs(taxonomy: Saved) -> list[tuple[str, Saved]]:
    """Each task at each length, under the name that tables give it."""
    return [
        (f"{name} {run['length']:,}" if len(task["by_length"]) > 1 else name, run)
        for name, task in taxonomy["tasks"].items()
        for run in task["by_length"]
    ]


def _span(values: list[float]) -> str:
    low, high = f"{min(values):,.0f}", f"{max(values):,.0f}"
    return low if low == high else f"{low} to {high}"


def heading(taxonomy: Saved) -> str:
    every_run = [run for _, run in runs(taxonomy)]
    ran = "".join(f", {taxonomy[key]}" for key in ("precision", "device") if taxonomy[key])
    return (
        f"{taxonomy['settings']['num_examples']:,} examples at "
        f"{_span([len(run['positions']) for run in every_run])} positions, "
        f"in prompts of {_span([run['tokens'] for run in every_run])} tokens{ran}."
    )


def _how_sure(run: Saved, level: float) -> str:
    if not run["informative"]:
        return ""
    if run["biased"]:
        return f" ({run['confidence']:.0%} of resamples give that class)"
    if run["decided"]:  # flat
        return f" ({summary.gap_bound(run)})" if "bias_at_most" in run else ""
    if level < run["p_value"] <= _HINT:
        return f" (p = {run['p_value']:.2g} hints at one: run more examples)"
    return ""


def verdicts(taxonomy: Saved) -> list[str]:
    level = taxonomy["alarm_level"]
    return [f"{name}: {run['verdict']}{_how_sure(run, level)}." for name, run in runs(taxonomy)]


def effective_length(task: Saved, tested: list[int]) -> str:
    """With how sure it is. Empty where there is none, or only one length was run."""

    def named(length: int | None) -> str:
        if not length:
            return f"under {tested[0]:,}"
        return f"{length:,} or more" if length == tested[-1] else f"{length:,}"

    if len(tested) < 2 or not (interval := task["intervals"].get("effective_length")):
        return ""
    low, high = map(named, interval)
    sure = "with 95% confidence" if low == high else f"95% interval: {low} to {high}"
    return f"{named(task['effective_length'])} ({sure})"


def effective_lengths(taxonomy: Saved) -> list[str]:
    tested = taxonomy["settings"]["lengths"]
    lines = [
        f"{name}: effective length {length}."
        for name, task in taxonomy["tasks"].items()
        if (length := effective_length(task, tested))
    ]
    meaning = (
        f"The effective length is the greatest tested up to which every position keeps {lengths.KEEP:.0%} of "
        "the score of the piece alone."
    )
    return [*lines, meaning] if lines else []


def _points(result: Saved) -> str:
    low, high = result["intervals"]["gain"]
    return f"{100 * result['gain']:+.0f} points, 95% interval {100 * low:+.0f} to {100 * high:+.0f}"


def _advice(run: Saved) -> str:
    results = {
        name: each for name, each in (run["as_ranked"] or run["remedies"]).items() if name in _REMEDIES
    }
    if (chosen := run["recommended"]) != PLAIN:
        return f"use {chosen}: {_REMEDIES[chosen]} ({_points(results[chosen])})."
    if all(each["gain"] is None for each in results.values()):
        return "too many replies failed to compare the prompts."
    if not run["can_do"]:
        return f"this run cannot choose a prompt, since it fails a control: the model {run['verdict']}."
    hopeful = [
        name
        for name, each in results.items()
        if (each["gain"] or 0) > 0 and each["verdict"] not in (NO_DIFFERENCE, FAILS_MORE)
    ]
    if not hopeful:
        return "keep the plain prompt. No remedy did measurably better."
    best = max(hopeful, key=lambda name: results[name]["gain"])
    return (
        f"keep the plain prompt for now. The gain of {best} ({_points(results[best])}) could be chance; "
        "more examples would tell."
    )


def advice(taxonomy: Saved) -> list[str]:
    """Which remedy to use."""
    return [f"For {name}, {_advice(run)}" for name, run in runs(taxonomy) if run.get("recommended")]


def across_tasks(taxonomy: Saved) -> str:
    result = taxonomy["cross_task"]
    if result["pbi_spread"] is None:
        return "Fewer than two tasks gave a curve that means something, so there is nothing to compare."
    if taxonomy["settings"]["num_examples"] < FEW_EXAMPLES:
        return f"Comparing the tasks takes at least {FEW_EXAMPLES} examples."
    text = "Across {} tasks, PBI spans {:.2f}; noise alone gives {:.2f} to {:.2f} (p = {:.2g}).".format(
        len(result["tasks"]), result["pbi_spread"], *result["if_alike"]["pbi_spread"], result["p_value"]
    )
    if result["curve_agreement"] is None:
        return text
    return (
        "{} The curves correlate at {:+.2f} on average; tasks with the same true curve would at "
        "{:+.2f} to {:+.2f}."
    ).format(text, result["curve_agreement"], *result["if_alike"]["curve_agreement"])
