"""One pass over a source, gathered into what `inspect --json` prints."""

from collections import Counter, defaultdict
from typing import Any

from anyorder.choices.constraints.counts import ConstraintCounts
from anyorder.choices.datasets import own, unshown
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.loading import DecisionSource
from anyorder.choices.datasets.parser import PartParser
from anyorder.choices.inspection import text
from anyorder.choices.inspection.leaks import Leaks
from anyorder.choices.inspection.shortcuts import Shortcuts
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.readers.wording import Wording
from anyorder.files import results

_EXAMPLES = 3


def _part(parser: PartParser, mapped: FieldMap, rows: int) -> dict[str, Any]:
    part, fields = parser.part, {role: [key] for role, key in mapped.by_role.items()}
    if options := [column.text for column in mapped.columns] or mapped.wrong:
        fields["options"] = options
    if mapped.is_inline:
        fields["options"] = mapped.stems
    if shown := [*mapped.texts, *unshown.beside_state(mapped)]:
        fields["state"] = shown
    if part.stacking:
        fields["options"] = list(part.stacking.columns.values())
    if mapped.answers:
        fields["answer"] = [key for key, _ in mapped.answers]
    layout = (
        "a row for each option"
        if part.stacking
        else "MMLU (no header)"
        if part.form.headless
        else mapped.name
    )
    return {
        "name": part.name,
        "container": part.form.kind,
        "encoding": part.text.encoding if part.text else None,
        "delimiter": part.form.delimiter.strip("\0") if part.form.kind == "csv" else None,
        "layout": layout,
        "rows": rows,
        "fields": fields,
        "other_fields": [key for key in mapped.others if key not in shown],
        "answers": sorted(parser.readings),
    }


def survey(source: DecisionSource, wording: Wording, *, detect: bool) -> dict[str, Any]:
    shortcuts, leaks, constrained = Shortcuts(), Leaks(), ConstraintCounts()
    sizes: Counter[int] = Counter()
    rows: Counter[PartParser] = Counter()
    counts = dict.fromkeys(("duplicate_ids", "duplicate_options"), 0)
    examples: dict[str, list[str]] = defaultdict(list)
    ids: set[int] = set()
    first: dict[str, Any] = {}
    for where, parser, decision in source.entries():
        if not first:
            shown = wording.for_scoring(decision).request
            first = {
                "first_row": own.nested(decision),
                "first_prompt": {"system": shown.system, "user": shown.user, "reply": shown.prefill},
            }
        options = decision.criterion.options
        rows[parser] += 1
        sizes[len(options)] += 1
        shortcuts.add(decision)
        row = CanonicalRow(decision, detect=detect)
        leaks.add(row)
        doubled = {
            "duplicate_ids": hash(decision.id) in ids,
            "duplicate_options": len({option.description for option in options}) < len(options),
        }
        ids.add(hash(decision.id))
        for kind, holds in doubled.items():
            counts[kind] += holds
        for kind in constrained.add(decision, row.anchors) + [k for k in doubled if doubled[k]]:
            if len(examples[kind]) < _EXAMPLES:
                examples[kind].append(where)
    inspection = {
        **results.envelope("inspection"),
        "parts": [_part(parser, mapped, rows[parser]) for parser, mapped in source.layouts.items()],
        "rows": rows.total(),
        "labelled": shortcuts.labelled,
        "shared_menu": source.is_menu,
        "skipped": [{"where": where, "cause": cause} for where, cause in source.skipped.items()],
        "option_counts": {str(n): sizes[n] for n in sorted(sizes)},
        **shortcuts.to_dict(),
        "leaks": leaks.to_dict(),
        **counts,
        "place_dependent": constrained.counts,
        "examples": dict(examples),
        **first,
    }
    return inspection | {"warnings": text.warnings(inspection)}
