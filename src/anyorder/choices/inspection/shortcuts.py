"""What a guesser who never reads the question would score, against chance."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from anyorder import stats
from anyorder.choices.decisions import Decision

LEVEL = 0.01  # of a false alarm, for all the places together


@dataclass
class _Tally:
    rows: int = 0
    hits: int = 0
    expected: float = 0.0

    def add(self, rows: int, hits: int, chance: float) -> None:
        self.rows += rows
        self.hits += hits
        self.expected += rows * chance

    def p_value(self) -> float:
        return stats.binomial_test(self.hits, self.rows, self.expected / self.rows) if self.rows else 1.0


class Shortcuts:
    def __init__(self) -> None:
        self._places: dict[int, Counter[int]] = defaultdict(Counter)  # by number of options
        self._longest = _Tally()  # where one option is longer than the rest
        self._longest_score = 0.0
        self.labelled = 0

    def add(self, decision: Decision) -> None:
        if decision.answer_id is None:
            return
        options = decision.criterion.options
        place = decision.criterion.option_ids.index(decision.answer_id)
        self.labelled += 1
        self._places[len(options)][place] += 1
        lengths = [len(option.description) for option in options]
        ties, hit = lengths.count(max(lengths)), lengths[place] == max(lengths)
        self._longest_score += hit / ties
        self._longest.add(1, hit, ties / len(options))

    def _by_place(self) -> tuple[list[_Tally], _Tally]:
        places, last = [_Tally() for _ in range(max(self._places))], _Tally()
        for n, counts in self._places.items():
            for place in range(n):
                places[place].add(counts.total(), counts[place], 1 / n)
            last.add(counts.total(), counts[n - 1], 1 / n)
        return places, last

    def to_dict(self) -> dict[str, Any]:
        if not (rows := self.labelled):
            return dict.fromkeys(
                ("chance", "always_first", "always_last", "always_longest", "answer_places", "longest")
            )
        places, last = self._by_place()
        tested = places + [last] * (len(self._places) > 1)
        p_value = min(1.0, len(tested) * min(tally.p_value() for tally in tested))
        return {
            "chance": places[0].expected / rows,
            "always_first": places[0].hits / rows,
            "always_last": last.hits / rows,
            "always_longest": self._longest_score / rows,
            "answer_places": {
                "counts": [tally.hits for tally in places],
                "expected": [tally.expected for tally in places],
                "p_value": p_value,
                "flagged": p_value < LEVEL,
            },
            "longest": {"p_value": self._longest.p_value(), "flagged": self._longest.p_value() < LEVEL},
        }
