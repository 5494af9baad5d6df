"""A span's attributes as one flat object, whichever exporter wrote them."""

from typing import Any

from anyorder.chats import unsent
from anyorder.chats.records import decoded
from anyorder.files.fields import is_blank
from anyorder.files.records import Record

# Objects whose own keys are data.
_WHOLE = ("json_schema", "parameters", "arguments", "metadata", "value", "content", "schema")


def otlp_value(value: Any) -> Any:
    """OTLP names each value's type. Anything else is a value already."""
    if not isinstance(value, dict) or len(value) != 1:
        return None if value == {} else value
    [(kind, inner)] = value.items()
    match kind:
        case "stringValue" | "string_value" | "doubleValue" | "double_value" | "boolValue" | "bool_value":
            return inner
        case "intValue" | "int_value":
            return int(inner)
        case "arrayValue" | "array_value":
            return list(map(otlp_value, inner.get("values", ())))
        case "kvlistValue" | "kvlist_value":
            return _of_pairs(inner.get("values", ()))
    return value


def _of_pairs(pairs: Any) -> Record:
    return {pair["key"]: otlp_value(pair.get("value")) for pair in pairs}


def _dotted(nested: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in nested.items():
        if type(value) is dict and not key.endswith(_WHOLE):
            flat |= _dotted(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def flat(given: Any) -> Record:
    """From a list of keys and values, or from an object, which Phoenix nests."""
    given = decoded(given)
    return _of_pairs(given) if isinstance(given, list) else _dotted(given) if isinstance(given, dict) else {}


def under(fields: Record, prefix: str) -> Record:
    """Those whose names start with `prefix`, without it."""
    return {key.removeprefix(prefix): value for key, value in fields.items() if key.startswith(prefix)}


def of_span(span: Record) -> Record:
    """A data frame has a column for each, and Jaeger calls them tags."""
    if given := span.get("attributes") or span.get("tags"):
        return flat(given)
    return _dotted({key: value for key, value in under(span, "attributes.").items() if not is_blank(value)})


def listed(attributes: Record, name: str, *, may_start_at: int = 0) -> list[Record]:
    """The objects `name.0`, `name.1` and so on, each flat, in the order of their numbers."""
    if name in attributes:
        return [_dotted(item) for item in decoded(attributes[name])]
    items: dict[int, Record] = {}
    for key, value in under(attributes, f"{name}.").items():
        number, _, inner = key.partition(".")
        if number.isdecimal():
            items.setdefault(int(number), {})[inner] = value
    if items and (min(items) > may_start_at or max(items) - min(items) >= len(items)):
        raise unsent.Unsendable(unsent.GAP)
    return [items[number] for number in sorted(items)]
