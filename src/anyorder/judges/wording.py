"""What a judge's figures mean, in words: the opening sentence, and the caveats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.errors import ModelError, brief, option
from anyorder.formatting import counted, precise_percent
from anyorder.judges.pairs import Pair

_MANY_FAILED = 0.1
_NOISY = 0.1
_VISIBLE_LEAN = 0.1
_FEW_QUESTIONS = 20
_ONE_SIDED = 0.9

Summary = Mapping[str, Any]


def _listed(names: list[str]) -> str:
    return ", ".join(map(brief, names))


def _doubt(summary: Summary) -> str | None:
    """A reason not to rely on the verdicts, even from both orders."""
    failed, asked = (summary[key] - summary["unanswered"] for key in ("failed", "pairs"))
    if failed > _MANY_FAILED * asked:
        share, failures = precise_percent(failed / asked), summary["failures"]
        reason = max(failures, key=failures.get)
        cure = f": raise {option('max_tokens')}" if reason == "truncated" else ""
        return f"it gave no verdict on {share} of them (most often {reason.replace('_', ' ')}{cure})"
    if summary["consistency"] < 0.5 and summary["intervals"]["consistency"][1] < 0.75:
        share = f"only {precise_percent(summary['consistency'])}" if summary["consistency"] else "none"
        return f"its two orders agree on {share} of them"
    accuracy = summary["accuracy"] or {}
    if accuracy.get("consistent_wins") is not None:
        wins, (low, high) = accuracy["consistent_wins"], accuracy["intervals"]["consistent_wins"]
        if low <= 0.5 and high < 0.75:
            share = precise_percent(wins)
            return f"where both orders name one winner, it is the labelled one only {share} of the time"
    if summary["intervals"]["judge_ties"][0] > 0.5 and accuracy.get("both", 0) < 0.5:
        return (
            f"it calls a tie in {precise_percent(summary['judge_ties'])} of its games, which hides any bias"
        )
    return None


def _lean(summary: Summary) -> str:
    if summary["favours"]:
        return f"it favours the answer listed {summary['favours']}"
    lean = summary["leans_first"] - summary["leans_second"]
    if abs(lean) >= _VISIBLE_LEAN:
        position = "first" if lean > 0 else "second"
        return f"it may favour the answer listed {position}, but the pairs are too few to be sure"
    return "no favoured position was found"


def verdict(summary: Summary) -> str:
    """One sentence: whether the judge can be trusted on these pairs, and which position it favours."""
    if not summary["questions"]:
        return f"Do not trust this judge on these pairs: {_doubt(summary)}."
    lean = _lean(summary)
    if doubt := _doubt(summary):
        return f"Do not trust this judge on these pairs: {doubt}, and {lean}."
    flips = f"exchanging the answers changes {precise_percent(summary['flip_rate'])} of its verdicts"
    if summary["noise_floor"] is None:
        return f"Trust this judge only in both orders: {flips}, its noise could not be measured, and {lean}."
    changes = f"{flips}, against {precise_percent(summary['noise_floor'])} for asking again"
    if summary["order_dependence"] == "dependent":
        return f"Trust this judge only in both orders: {changes}, and {lean}."
    if summary["intervals"]["noise_floor"][0] > _NOISY:
        return (
            f"This judge is too noisy to trust on one call, though no order effect was found: {changes}, "
            f"and {lean}."
        )
    if summary["order_dependence"] == "stable":
        return f"This judge can be trusted to ignore the order on these pairs: {changes}, and {lean}."
    most = precise_percent(
        min(1.0, summary["intervals"]["order_effect"][1] + summary["failed"] / summary["pairs"])
    )
    return (
        f"It is too early to trust this judge in one order, as an order effect of up to {most} cannot be "
        f"ruled out: {changes}, and {lean}."
    )


def _on_repeats(summary: Summary) -> str:
    repeats, outcomes = summary["settings"]["repeats"], summary["outcomes"]
    if repeats == 1:
        return f"Noise splits pairs too. {option('repeats', 3)} takes three votes in each order."
    split = outcomes["split"] / (outcomes["split"] + outcomes["consistent"])
    return (
        f"With {repeats} votes in each order, {precise_percent(split)} of the pairs are split. "
        f"One vote would split {precise_percent(summary['flip_rate'])}."
    )


def on_failed_calls(pairs: Sequence[Pair]) -> str:
    failed = [pair for pair in pairs if pair.failed_calls]
    systems = Counter(
        (pair.model_a if side == "a" else pair.model_b) for pair in failed for side in pair.failed_calls
    )
    whose = ", ".join(f"{systems[name]:,} of {brief(name)}" for name in sorted(filter(None, systems)))
    example = next(iter(failed[0].failed_calls.values()))
    return (
        f"In {len(failed):,} of {counted(len(pairs), 'pair')}, an answer is empty or a failed call's error, "
        f"such as {brief(example)} in pair {brief(failed[0].id)}. Those pairs are not judged, and are in no "
        f"win rate{f' ({whose})' if whose else ''}."
    )


def caveats(summary: Summary, failure: ModelError | None) -> list[str]:
    """`failure` is an example of the most common one."""
    notes = []
    if failure:
        reasons = ", ".join(
            f"{count:,} {reason.replace('_', ' ')}" for reason, count in summary["failures"].items()
        )
        pairs = summary["failed"] - summary["unanswered"]
        failed = f"{counted(pairs, 'pair')} failed, with no winner and no part in the rates. "
        notes.append(
            f"{failed if pairs else ''}Replies that cast no vote: {reasons}. "
            f"{failure.cause} Fix: {failure.fix}"
        )
    if summary["conflicting_replies"]:
        replies = counted(summary["conflicting_replies"], "reply", "replies")
        notes.append(f"{replies} held markers for different verdicts. The one that concluded counted.")
    if summary["questions"] and not summary["labelled"]:
        notes.append("The pairs have no labels, so nothing here says whether the judge is right.")
    for side in "ab":
        if summary["labelled"] >= 10 and summary["labels"][side] >= _ONE_SIDED * summary["labelled"]:
            notes.append(
                f"The labelled winner is nearly always answer {side}, so agreement in the given order, or "
                "in the swapped one, mostly measures the judge's lean."
            )
    if (summary["noise_floor"] or 0) > _NOISY:
        notes.append(_on_repeats(summary))
    return notes


def leaderboard_caveats(
    rows: list[dict[str, Any]], *, unbeaten: list[str], questions: int, left_out: int, unranked: list[str]
) -> list[str]:
    notes = []
    if rows and (groups := rows[-1]["group"]) > 1:
        notes.append(f"The systems form {groups} groups that never met. Compare ratings only within a group.")
    if unbeaten:
        notes.append(
            f"{_listed(unbeaten)} never lost to the other systems, nor tied with them. The games put no "
            "limit on that lead, so its size in rating points is only a lower estimate."
        )
    if rows and questions < _FEW_QUESTIONS:
        notes.append(f"With only {counted(questions, 'question')}, the leaderboard's intervals are rough.")
    if rows and left_out:
        notes.append(f"The leaderboard leaves out {counted(left_out, 'pair')} without two systems' names.")
    if unranked:
        notes.append(f"Every pair of {_listed(unranked)} failed, so the leaderboard leaves them out.")
    return notes
