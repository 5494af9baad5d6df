"""How many rows have options whose meaning depends on their position, and what to tell the user."""

from collections.abc import Iterable

from anyorder.choices.constraints.anchors import Anchors
from anyorder.choices.decisions import Decision, row_name
from anyorder.choices.readers.wording import clashing_letters
from anyorder.errors import brief
from anyorder.formatting import counted

KINDS = {
    "fixed": 'an option that is left out of rotations, such as "none of these"',
    "stranded": 'an "all of the above" in the middle of its list, which no option crosses',
    "references": "an option that names others, and is rewritten in each order",
    "doubtful": "an option that may name others, which keep their positions",
    "letters": "options that are letters, shown under other labels",
    "immovable": "fewer than two options that can move",
}


class ConstraintCounts:
    def __init__(self) -> None:
        self.counts = dict.fromkeys(("rows", *KINDS), 0)

    def add(self, decision: Decision, anchors: Anchors) -> list[str]:
        options = decision.criterion.options
        applies = {
            "fixed": len(anchors.movable) < len(options),
            "stranded": anchors.stranded,
            "references": anchors.references,
            "doubtful": anchors.doubts,
            "letters": clashing_letters([option.description for option in options]),
            "immovable": len(anchors.shuffled) < 2,
        }
        kinds = [kind for kind, holds in applies.items() if holds]
        for kind in ("rows", *kinds) if kinds else ():
            self.counts[kind] += 1
        return kinds

    def sentence(self) -> str:
        parts = "; ".join(f"{self.counts[k]:,} with {text}" for k, text in KINDS.items() if self.counts[k])
        return f"Options that need care, in {counted(self.counts['rows'], 'row')}: {parts}."


def stranded_note(rows: Iterable[tuple[Decision, Anchors]]) -> str | None:
    """The warning for rows on which no method can ignore the order given."""
    stranded = [(decision, anchors.stranded[0]) for decision, anchors in rows if anchors.stranded]
    if not stranded:
        return None
    decision, position = stranded[0]
    text = brief(decision.criterion.options[position].description)
    more = f", as in {counted(len(stranded) - 1, 'more row')}" if len(stranded) > 1 else ""
    return (
        f"{row_name(decision)} has {text} in the middle of its options{more}. No option crosses it, so each "
        "is read at fewer positions."
    )
