"""A reordered Decision as a record of the layout that it came in."""

from anyorder.choices.augment.other_fields import Reordering
from anyorder.choices.augment.variants import PROVENANCE
from anyorder.choices.datasets import answers, other_fields
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.parser import ParsedRow
from anyorder.choices.datasets.regrouping import NestedPart
from anyorder.choices.datasets.schema import is_ai2
from anyorder.choices.datasets.shapes import are_positions
from anyorder.choices.decisions import Decision
from anyorder.errors import DataError
from anyorder.files.fields import updated
from anyorder.files.records import Form, Part, Record
from anyorder.orders import Order


def _parquet_forbids(form: Form, mapped: FieldMap) -> bool:
    """A column has one type, and the fields of a struct have one order, for all rows."""
    if form.schema is None:
        return False
    types = [form.schema.field(c.text).type for c in mapped.columns if c.text in form.schema.names]
    if (key := mapped.by_role.get("options")) in form.schema.names:
        holder = form.schema.field(key).type
        inner = list(holder) if str(holder).startswith("struct") else []
        if inner and not any("list" in str(each.type) for each in inner):
            if not are_positions([each.name for each in inner]):
                return True
            types = [each.type for each in inner]
    return len({str(kind) for kind in types} - {"null"}) > 1


def check(part: Part, mapped: FieldMap) -> None:
    has_no_order = mapped.layout in ("menu", "apart") or isinstance(part, NestedPart)
    if has_no_order or _parquet_forbids(part.form, mapped):
        cause = f"The layout of {part.name} cannot store reordered options."
        raise DataError(cause, "choose another --format.")


def _moved(parsed: ParsedRow, variant: Decision, order: Order) -> Record:
    """The fields that change with the order: the options, the answers, and others that name a position."""
    record, mapped, options, decision = parsed.row.record, parsed.mapped, parsed.options, parsed.decision
    assert options
    texts = [option.description for option in variant.criterion.options]
    right = None if decision.answer_id is None else decision.criterion.option_ids.index(decision.answer_id)
    reordering = Reordering(options, order, texts, right, f"{variant.state}\n{variant.criterion.question}")
    new = options.write(order, texts)
    for key, readings in parsed.readings.items():
        assert right is not None
        # Readings that agree on this row may not on its variant, so the file's own is kept.
        usual = parsed.habits.readings(key) if len(readings) > 1 else readings
        reading = min(readings, key=lambda name: (name not in usual, list(answers.READINGS).index(name)))
        new[key] = answers.rewritten(record[key], reading, right, options, order, texts)
    shown = other_fields.shown_keys(mapped)
    keys = [*mapped.others, *mapped.answers, *filter(None, [mapped.by_role.get("key")])]
    others = reordering.fields(record, [key for key in keys if key not in (*shown, *parsed.readings)])
    return new | {key: value for key, value in others.items() if value != record[key]}


def _provenance(parsed: ParsedRow, variant: Decision) -> Record:
    """The fields that tell a variant from its siblings, and tie it to them."""
    record, mapped, schema = parsed.row.record, parsed.mapped, parsed.row.part.form.schema
    fields = {f"meta_{name}": variant.meta[name] for name in PROVENANCE}
    for role, usual, value in (("id", "id", variant.id), ("group", "group_id", variant.group_id)):
        name = mapped.by_role.get(role, usual)
        # Parquet's column of numbers cannot take text, and a field in other use must be kept.
        is_text = not schema or (name in schema.names and "string" in str(schema.field(name).type))
        is_its_own = role in mapped.by_role and name not in other_fields.shown_keys(mapped)
        is_taken = name in record and not (is_its_own and is_text)
        if mapped.name(role, record) != value:
            fields[f"variant_{role}" if is_taken else name] = value
    return fields


def rewritten(parsed: ParsedRow, variant: Decision, order: Order) -> Record:
    """The row's record with its options in `order`, its answers following them, and its other fields kept."""
    record, form = parsed.row.original, parsed.row.part.form
    new = _moved(parsed, variant, order)
    if is_ai2(record) and "choices" in new:
        stem = new.get("question", parsed.row.record["question"])
        new["question"] = record["question"] | {"stem": stem, "choices": new.pop("choices")}
    has_names = not form.headless and form.kind != "aiken"
    return updated(record, new | _provenance(parsed, variant) if has_names else new)
