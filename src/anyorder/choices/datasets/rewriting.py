"""A reordered Decision as a record of the layout that it came in."""

from anyorder.choices.augment.variants import PROVENANCE
from anyorder.choices.datasets import answers, unshown
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.followers import Followers
from anyorder.choices.datasets.layout import is_ai2
from anyorder.choices.datasets.listed import are_positions
from anyorder.choices.datasets.parser import PartParser, name_in
from anyorder.choices.decisions import Decision
from anyorder.errors import DataError
from anyorder.files.fields import updated
from anyorder.files.records import Form, Record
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


def check(parser: PartParser, mapped: FieldMap) -> None:
    if mapped.is_menu or mapped.wrong or parser.part.nested_in or _parquet_forbids(parser.part.form, mapped):
        raise DataError(
            f"The layout of {parser.part.name} cannot store reordered options.", "choose another --format."
        )


def _moved(parser: PartParser, record: Record, variant: Decision, order: Order) -> Record:
    flat = parser.flattened(record)
    mapped = parser.mapped(flat)
    held, movers = parser.listed(flat, mapped)
    now = {old: option.description for old, option in zip(order, variant.criterion.options, strict=True)}
    changed = {old: text for old, text in now.items() if text != held.texts[old]}
    new: Record = {}
    for key, move in movers.items():
        new |= move(order, changed) if key is None else {key: move(order, changed)}
    read = parser.answers(flat, mapped, held, exact=True)
    for key, (reading, position) in read.items():
        new[key] = answers.rewritten(flat[key], reading, position, order.index(position), held, now[position])
    shown = unshown.beside_state(mapped)
    others = [key for key in mapped.others if key not in shown]
    others += [key for key, _ in mapped.answers if key not in read]
    others += filter(None, [mapped.by_role.get("key")])
    right = (
        None if variant.answer_id is None else order[variant.criterion.option_ids.index(variant.answer_id)]
    )
    asked = "\n".join([variant.state, variant.criterion.question])
    followed = Followers(held, order, now, right, asked).changes(flat, others)
    new |= {key: value for key, value in followed.items() if value != flat[key]}
    if is_ai2(record) and "choices" in new:
        stem = new.get("question", flat["question"])
        new["question"] = record["question"] | {"stem": stem, "choices": new.pop("choices")}
    return updated(record, new)


def _provenance(parser: PartParser, record: Record, variant: Decision) -> Record:
    """The fields that tell a variant from its siblings, and tie it to them."""
    record, schema = parser.flattened(record), parser.part.form.schema
    key = parser.mapped(record).by_role.get
    fields = {f"meta_{name}": variant.meta[name] for name in PROVENANCE}
    for role, usual, value in (("id", "id", variant.id), ("group", "group_id", variant.group_id)):
        name = key(role, usual)
        # Parquet's column of numbers cannot take text, and a field in other use must be kept.
        is_text = not schema or (name in schema.names and "string" in str(schema.field(name).type))
        taken = name in record and not (key(role) and is_text)
        if name_in(record, key(role)) != value:
            fields[f"variant_{role}" if taken else name] = value
    return fields


def rewritten(parser: PartParser, record: Record, variant: Decision, order: Order) -> list[Record]:
    """`record` with its options in `order`, its answers following them, and its other fields kept."""
    form, stacking = parser.part.form, parser.part.stacking
    new = _moved(parser, record, variant, order)
    if not form.headless and form.kind != "aiken":
        new = updated(new, _provenance(parser, record, variant))
    return list(stacking.split(new)) if stacking else [new]
