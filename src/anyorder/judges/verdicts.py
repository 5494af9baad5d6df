"""From the games of a pair to its verdict. A game is one judgment, in one order."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from anyorder.core.aggregators import count_votes, leaders
from anyorder.errors import ModelError
from anyorder.judges.markers import Favoured
from anyorder.judges.pairs import Messages, Pair, Side, Winner
from anyorder.models.protocol import Failure

RULES = ("both", "net")
BlindRead = Literal["low_label_mass", "unseen_text"]
PairOutcome = Literal["consistent", "split", "failed"]

SCORE: dict[Winner, float] = {"a": 1.0, "tie": 0.5, "b": 0.0}  # for side a


@dataclass(frozen=True)
class Judgment:
    """What a judge made of one prompt. One that failed has no `pick`, and says why."""

    pick: Favoured | None
    reasoning: str = ""
    thinking: str = ""
    failure: Failure | BlindRead | Literal["unparsed"] | None = None
    detail: str = ""
    conflicting: bool = False  # the reply also held a marker for another verdict
    probabilities: Mapping[Favoured, float] | None = None
    fix: str = ""  # of a blind read, whose cause is the `detail`

    @classmethod
    def blind(cls, failure: BlindRead, error: ModelError) -> "Judgment":
        return cls(None, failure=failure, detail=error.cause, fix=error.fix)


@dataclass(frozen=True)
class Game:
    first: Side  # the answer that was listed first
    judgment: Judgment

    @property
    def winner(self) -> Winner | None:
        pick = self.judgment.pick
        if pick is None or pick == "tie":
            return pick
        return "a" if (pick == "first") == (self.first == "a") else "b"

    def to_dict(self) -> dict[str, Any]:
        return {"first": self.first, "winner": self.winner, **asdict(self.judgment)}


def votes(games: Sequence[Game], first: str) -> list[Winner]:
    return [game.winner for game in games if game.first == first and game.winner]


def _majority(cast: Sequence[Winner]) -> Winner | None:
    """None where the most common votes are level."""
    top = leaders(count_votes(cast))
    return top[0] if len(top) == 1 else None


def resolve(pair: Pair, games: Sequence[Game], rule: str) -> tuple[Winner | None, PairOutcome]:
    by_order = [votes(games, "a"), votes(games, "b")]
    if not all(by_order):
        return None, "failed"
    one, other = map(_majority, by_order)
    if pair.a == pair.b:  # neither can be better, so a judge that names one has only picked a position
        return "tie", "consistent" if one == other == "tie" else "split"
    if one and one == other:
        return one, "consistent"
    total = SCORE[one or "tie"] + SCORE[other or "tie"]
    if rule == "both" or total == 1:
        return "tie", "split"
    return "a" if total > 1 else "b", "split"


@dataclass(frozen=True)
class PairVerdict:
    """What a judge said of one pair, in both orders.

    - `winner`: "a", "b" or "tie"; None where the pair failed.
    - `outcome`: "consistent" where the two orders agree, "split" where they do not, and "failed" where
      one of them gave no vote. A judge's own tie is a consistent "tie".
    """

    winner: Winner | None
    outcome: PairOutcome
    _pair: Pair = field(repr=False)
    _games: tuple[Game, ...] = field(repr=False)
    _checks: tuple[Game, ...] = field(default=(), repr=False)  # asked again for the noise floor; no votes

    def to_dict(self) -> dict[str, Any]:
        """Its line of verdicts.jsonl: the pair, the verdict, and each game with the judge's reasoning."""
        pair = self._pair
        return {
            "id": pair.id,
            "winner": self.winner,
            "outcome": self.outcome,
            "label": pair.label,
            "model_a": pair.model_a,
            "model_b": pair.model_b,
            "question": pair.question,
            "answer_a": pair.answer_a,
            "answer_b": pair.answer_b,
            "games": [game.to_dict() for game in self._games],
        }


def preferences(verdicts: Sequence[PairVerdict]) -> list[dict[str, Any]]:
    """The consistent wins. Trainers want one form in a file, so one conversation makes all of them so."""
    conversational = any(
        each._pair.conversational or "system" in dict(each._pair.prompt) for each in verdicts
    )

    def written(messages: Messages) -> Any:
        if conversational:
            return [{"role": role, "content": text} for role, text in messages]
        return "\n\n".join(text for _, text in messages)

    rows = []
    for verdict in verdicts:
        if verdict.outcome == "consistent" and verdict.winner != "tie":
            pair = verdict._pair
            chosen, rejected = (pair.a, pair.b) if verdict.winner == "a" else (pair.b, pair.a)
            rows.append(
                {"prompt": written(pair.prompt), "chosen": written(chosen), "rejected": written(rejected)}
            )
    return rows
