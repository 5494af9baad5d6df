"""Reads the pickles that were stored with each release."""

import dataclasses
import pickle

# Plain data, whose pickles every later release must open.
PLAIN = {
    *("Criterion", "Decision", "Option", "Read", "Answer", "Round", "SharedMenu"),
    *("Compared", "Ranked", "Scored"),
    *("Episode", "Message", "Turn"),
    *("Downstream", "Equivariant", "Ids", "Indices", "Invariant", "Partition", "Ranking", "Skip"),
    *("Curve", "Example"),
    *("AnyOrderError", "AnyOrderWarning", "DataError", "ModelError"),
}


class _Unread(dict):
    """Stands in for a report, or for a part of one."""


class _PlainDataUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        is_plain = name in PLAIN and not module.startswith("anyorder.choices.evaluation")
        return _Unread if module.startswith("anyorder") and not is_plain else super().find_class(module, name)


def plain_data(path):
    """By class name. The samples also hold reports, which are not promised to open."""
    with path.open("rb") as file:
        return {name: value for name, value in _PlainDataUnpickler(file).load().items() if name in PLAIN}


def view(value):
    """What an object holds, as JSON."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        return {field.name: view(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return [view(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(value)
    if hasattr(value, "items"):
        return {key: view(item) for key, item in value.items()}
    return value if isinstance(value, str | int | float | None) else str(value)
