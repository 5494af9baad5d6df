"""The figures of judge.json, from the verdicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.judges import wording
from anyorder.judges.leaderboard import Leaderboard, names_two_systems
from anyorder.judges.measures import measure
from anyorder.judges.readers import commonest_failure
from anyorder.judges.verdicts import PairVerdict


def _counts(verdicts: Sequence[PairVerdict], judged: Sequence[PairVerdict]) -> dict[str, Any]:
    judgments = [game.judgment for verdict in verdicts for game in verdict._games]
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    winners = Counter(verdict.winner for verdict in judged)
    labels = Counter(verdict._pair.label for verdict in judged)
    return {
        "pairs": len(verdicts),
        "failed": outcomes["failed"],
        "unanswered": sum(bool(verdict._pair.failed_calls) for verdict in verdicts),
        "outcomes": {outcome: outcomes[outcome] for outcome in ("consistent", "split", "failed")},
        "consistent_ties": sum(each.outcome == "consistent" and each.winner == "tie" for each in judged),
        "winners": {winner: winners[winner] for winner in ("a", "b", "tie")},
        "labels": {label: labels[label] for label in ("a", "b", "tie")},
        "failures": dict(sorted(Counter(each.failure for each in judgments if each.failure).items())),
        "conflicting_replies": sum(each.conflicting for each in judgments),
    }


def _standings(verdicts: Sequence[PairVerdict], baseline: str | None) -> tuple[dict[str, Any], list[str]]:
    named = [verdict for verdict in verdicts if names_two_systems(verdict)]
    ranked = [verdict for verdict in named if verdict.winner]
    board = Leaderboard(ranked, baseline) if ranked else None
    rows = board.rows() if board else []
    systems = {str(name) for verdict in named for name in (verdict._pair.model_a, verdict._pair.model_b)}
    caveats = wording.leaderboard_caveats(
        rows,
        unbeaten=board.unbeaten() if board else [],
        questions=board.questions if board else 0,
        left_out=len(verdicts) - len(named),
        unranked=sorted(systems - {row["system"] for row in rows}),
    )
    return {"leaderboard": rows, "reversals": board.reversals() if board else []}, caveats


def summarise(verdicts: Sequence[PairVerdict], settings: Mapping[str, Any]) -> dict[str, Any]:
    # Summed in an order of their own, so that not even rounding depends on the file's.
    verdicts = sorted(verdicts, key=lambda verdict: verdict._pair.digest)
    judged = [verdict for verdict in verdicts if verdict.winner]
    summary = {
        "settings": dict(settings),
        **_counts(verdicts, judged),
        **measure(judged, failed_share=1 - len(judged) / len(verdicts)),
    }
    standings, caveats = _standings(verdicts, settings["baseline"])
    failure = commonest_failure(verdicts) if summary["failures"] else None
    if summary["unanswered"]:
        caveats.insert(0, wording.on_failed_calls([verdict._pair for verdict in verdicts]))
    return {
        "verdict": wording.verdict(summary),
        **summary,
        **standings,
        "caveats": wording.caveats(summary, failure) + caveats,
    }


def gated_order_effect(summary: Mapping[str, Any]) -> float:
    """With every failed pair counted as a flip, and unmeasured noise as none: no failure helps to pass."""
    effect = summary["flip_rate"] - (summary["noise_floor"] or 0.0)
    return float(effect + (1 - effect) * summary["failed"] / summary["pairs"])
