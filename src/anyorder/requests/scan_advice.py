"""The cure for one list of a scan. Without right answers, only the usual order is safe to pin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from anyorder import orders
from anyorder.core.cases import Trial, clusters_of
from anyorder.core.quality import Quality
from anyorder.core.study import Study
from anyorder.formatting import percent
from anyorder.orders import Order
from anyorder.requests.advice import advice_without_a_finding, remedies, rewrite, verdict_of
from anyorder.requests.moving import ListCase
from anyorder.requests.places import Place
from anyorder.requests.trades import Trade
from anyorder.requests.usual_order import Names, share_in_order
from anyorder.stats import Estimate

_KEEP = "Keep the order that each request has, which may be a ranking"


@dataclass(frozen=True)
class Advice:
    """`order` is empty where the items differ with each request. `paste` is that order as text, or code."""

    cure: str
    order: Names
    text: str
    paste: str = ""


def _best_order(study: Study[ListCase], quality: Quality) -> tuple[Names, Estimate] | None:
    """Where all requests have the same items, each balanced order is one that could be pinned."""
    task, trials = study.task, study.trials
    score = next(each for each in task.scores if each.title == quality.title)
    schedules = [task.schedule(trial.case) for trial in trials]
    named = {
        tuple(orders.apply(each, t.case.input.names) for each in own)
        for t, own in zip(trials, schedules, strict=True)
    }
    if len(named) > 1:
        return None

    def scored(trial: Trial[ListCase], order: Order) -> float:
        calls = (each for each in trial.observations.values() if each.order == order)
        values = [score.of(trial.case, task.combine(trial.case, [each])) for each in calls]
        return np.nan if None in values else fmean(float(value or 0) for value in values)

    pairs = zip(trials, schedules, strict=True)
    table = np.array(
        [[scored(trial, each) - scored(trial, trial.given) for each in own] for trial, own in pairs]
    )
    clusters = clusters_of([trial.case for trial in trials], study.options.seed)
    gains = clusters.means(list(table.T), (-1.0, 1.0))
    known = [(names, gain) for names, gain in zip(named.pop(), gains, strict=True) if gain]
    return max(known, key=lambda each: each[1].value, default=None)


def _cure(study: Study[ListCase], usual: Names, *, can_vote: bool) -> tuple[str, Names, str]:
    """The cure, its order, and in brackets any evidence for it."""
    if not (found := remedies(study)):
        return "pin" if usual else "none", usual, ""
    quality, as_good, safe = found
    given = quality.estimates["given"].value

    def evidence(value: float, caveat: str = "") -> str:
        shares = f"{percent(value)}, against {percent(given)} in the given order"
        return f" ({quality.title.lower()}: {shares}{caveat})"

    best = _best_order(study, quality) if usual else None
    to_beat = max(0.0, best[1].value) if best else max(0.0, quality.estimates["sorted_gain"].value)
    can_vote = can_vote and "consensus" in safe
    if can_vote and quality.estimates["consensus_gain"].interval[0] > to_beat:
        return "vote", usual, evidence(quality.estimates["consensus"].value)
    is_harmless = "sorted" in (as_good if usual else safe)
    if best and best[0] != usual:
        order, gain = best
        is_safe = gain.value >= 0 and gain.interval[0] > -study.task.margin
        if gain.interval[0] > 0 or (is_safe and not is_harmless):
            return "pin", order, evidence(given + gain.value, "; the best of those tried, with hindsight")
    if is_harmless:
        return "pin", usual, evidence(quality.estimates["sorted"].value)
    if can_vote:
        return "vote", usual, evidence(quality.estimates["consensus"].value)
    return "none", usual, f" (no remedy was shown to do as well as its {percent(given)})"


def _order_proof(place: Place, case: ListCase, count: int) -> str:
    name = {"documents": "documents", "examples": "examples"}.get(place.kind, "options")
    labels = case.labels(case.start)
    first = labels[case.start[0]].upper() if labels and case.relabels(case.written[0][1]) else ""
    outputs = f', outputs=ao.Invariant(citations="from {first}")' if first else ""
    return f'ask = ao.order_proof(ask, inputs="{name}"{outputs}{f", orders={count}" if count > 1 else ""})'


def _named(place: Place, order: Names) -> str:
    if not order:
        return "the order of their names"
    if order != place.usual:
        return "another order than the application's"
    kept = share_in_order(place.tally.orders, place.tally.cases, order)
    who = "every request has" if kept == 1 else f"{percent(kept)} of the requests have"
    return f"the order that {who}"


def _for_the_proxy(place: Place, case: ListCase, study: Study[ListCase], count: int) -> Advice:
    """The proxy moves no text, so it cannot hold the measured vote where the prompt repeats an enum."""
    is_repeated = any(trial.case.input.written for trial in study.trials)
    cure, order, why = _cure(study, place.usual, can_vote=not is_repeated)
    if cure == "none":
        return Advice(cure, order, f"{_KEEP}{why}.")
    if cure == "vote":
        return Advice(cure, order, f"The policy has the proxy vote over up to {count} orders{why}.")
    text = f"The policy has the proxy pin them in {_named(place, order)}{why}."
    if not case.written:
        return Advice(cure, order, text)
    also = "The prompt or a description lists them too, so write them there in that order."
    return Advice(cure, order, f"{text} {also}", case.pasted(case.pinned(order)))


def _for_the_prompt(place: Place, case: ListCase, study: Study[ListCase], count: int) -> Advice:
    """`order_proof` would shuffle a scale."""
    cure, order, why = _cure(study, place.usual, can_vote=not case.found.is_scale)
    if cure == "pin" and order:
        text = f"Write them as below, in {_named(place, order)}{why}. That is repeatable, but not unbiased."
        return Advice(cure, order, text, case.pasted(case.pinned(order)))
    line = _order_proof(place, case, count if cure == "vote" else 1)
    if cure != "none":
        return Advice(cure, order, f"Wrap the function that makes this call in `order_proof`{why}.", line)
    if why or case.found.is_scale:
        return Advice(cure, order, f"{_KEEP}{why}.")
    return Advice(cure, order, f"{_KEEP}. If it means nothing, this line makes the answer repeatable.", line)


def advice_for(place: Place, study: Study[ListCase], trades: Sequence[Trade], count: int) -> Advice:
    """`study` is the list's own part. `count` is the most orders that a vote asks."""
    if verdict_of(study) != "dependent":
        return Advice("none", place.usual, advice_without_a_finding(study))
    if place.kind == "other":
        return Advice("none", place.usual, "Keep its order: it matters, as a sequence's is meant to.")
    cases = [trial.case.input for trial in study.trials]
    case = next((each for each in cases if set(each.names) == set(place.usual)), cases[0])
    advise = _for_the_proxy if place.kind in ("tools", "enum") else _for_the_prompt
    advice = advise(place, case, study, count)
    if not trades or place.kind not in ("tools", "enum", "menu") or trades[0].cases < 2:
        return advice
    cause = rewrite(trades[0], "call" if place.kind == "tools" else "pick")
    return replace(advice, text=f"{advice.text} To remove the cause, {cause}.")
