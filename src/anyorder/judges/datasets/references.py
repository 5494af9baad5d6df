"""That a reference answer is mistaken neither for a system's own answer nor for a pair's label."""

import re
from collections.abc import Mapping, Sequence

from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option, squeezed
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.markers import pick_named
from anyorder.judges.pairs import Pair

_AN_ANSWER = re.compile(
    "(?:model|system|llm|candidate|generated|predicted|actual)(?:answer|output|response|text|summary)"
    "|response|output|completion|generation|generated|pred|prediction|predicted|reply|hypothesis"
)


def check_is_no_label(rows: Sequence[SourceRow]) -> None:
    """A `ground_truth` that is always A or B would tell the judge the winner."""
    given = [
        (row.layout.reference or "", text) for row in rows if (text := row.passage(row.layout.reference))
    ]
    if given and all(pick_named(text) or text == "0" for _, text in given):
        name = given[0][0]
        raise DataError(
            f"The field {brief(name)} may hold the winner, or a reference answer.",
            f"add {field_option(winner=name)} for the one, or {field_option(reference=name)} for the other.",
        )


def check_answers_are_own(by_system: Mapping[str, Sequence[SourceRow]], pairs: Sequence[Pair]) -> None:
    """Another field may hold the answers if it differs by system, and sounds so or is all that differs."""
    rows = [row for own in by_system.values() for row in own]
    all_alike = all(pair.a == pair.b for pair in pairs)
    differing = {
        name
        for name in {name for row in rows for name in row.record}
        if (all_alike or _AN_ANSWER.fullmatch(squeezed(name)))
        and len({frozenset(str(row.record.get(name)) for row in own) for own in by_system.values()}) > 1
    }
    for row in rows:
        layout = row.layout
        others = differing - {layout.id, layout.model, layout.answer, *layout.question, *layout.context}
        for name in sorted(others, key=lambda name: (not _AN_ANSWER.fullmatch(squeezed(name)), name)):
            if isinstance(text := row.record.get(name), str) and text not in row.passage(layout.answer):
                raise DataError(
                    f"{row.where}: the system's answer may be in {brief(layout.answer)} or in {brief(name)}.",
                    f"add {field_option(answer=name)}, or else {field_option(answer=layout.answer or '')}",
                )
