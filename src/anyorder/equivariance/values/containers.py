"""How to take each kind of container apart, and reorder it. Only the data's own libraries are imported."""

import copy
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, MappingView, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import frames, geometric, graphs
from anyorder.errors import DataError

Ints = NDArray[np.intp]
_IMMUTABLE = {int, float, complex, bool, str, bytes, type(None)}


def _is(value: Any, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def is_pandas(value: Any) -> bool:
    return _is(value, "pandas", "DataFrame", "Series")


def is_table(value: Any) -> bool:
    """Or a column, of any library."""
    return is_pandas(value) or frames.is_frame(value)


def is_pandas_array(value: Any) -> bool:
    return _is(value, "pandas", "Index") or _is(value, "pandas.api.extensions", "ExtensionArray")


def is_tensor(value: Any) -> bool:
    return _is(value, "torch", "Tensor")


def is_sparse(value: Any) -> bool:
    return _is(value, "scipy.sparse", "spmatrix", "sparray")


def is_graph(value: Any) -> bool:
    return _is(value, "networkx", "Graph")


def is_pydantic(value: Any) -> bool:
    return hasattr(type(value), "model_fields")


def is_shaped(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value) or is_pandas(value) or is_sparse(value)


def is_plain_index(index: Any) -> bool:
    """0, 1, 2 and so on: what pandas gives to anything new, so it names nothing."""
    return bool(index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index))))


def is_range_index(index: Any) -> bool:
    return _is(index, "pandas", "RangeIndex")


def with_listed_labels(table: Any) -> Any:
    """With no RangeIndex going in, one that comes out is a fresh index, and not these labels sorted."""
    index = table.index
    return table.set_axis(index.to_numpy()).rename_axis(index.name) if is_range_index(index) else table


def members(container: Any) -> Any:
    """Of a mapping, its values."""
    return container.values() if isinstance(container, Mapping) else container


def like(original: Any, items: Iterable[Any]) -> Any:
    """A container of the same type. For a mapping, `items` are pairs."""
    if isinstance(original, dict):
        pairs, made = list(items), copy.copy(original)
        made.clear()
        for key, value in pairs:
            made[key] = value
        return made
    if isinstance(original, Mapping):
        return dict(items)
    if isinstance(original, str):
        return "".join(items)
    if hasattr(original, "_make"):
        return original._make(items)
    return list(items) if isinstance(original, range | MappingView) else type(original)(items)


def sequence_like(original: Any, numbers: Sequence[int]) -> Any:
    """A list, a tuple, an array or a column of these numbers, whichever `original` is."""
    if is_tensor(original):
        return original.new_tensor(numbers)
    if isinstance(original, np.ndarray):
        return np.array(numbers, dtype=original.dtype if original.size else int)
    if frames.is_frame(original):
        return frames.with_columns(original, lambda _: np.array(numbers))
    return like(original, numbers)


def copied(value: Any) -> Any:
    """Shares nothing that can change with `value`."""
    if type(value) in _IMMUTABLE:
        return value
    if type(value) in (list, tuple):
        return type(value)(value if _IMMUTABLE.issuperset(map(type, value)) else map(copied, value))
    if type(value) is dict:
        return {key: copied(inner) for key, inner in value.items()}
    if frames.is_frame(value):  # only Polars has methods that change a table in place
        return value.clone() if hasattr(value, "clone") else value
    if is_tensor(value):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if is_pandas(value):  # its own deep copy shares the objects in cells
        made = value.copy()
        if value.ndim == 1:
            if value.dtype != object:
                return made
            cells = copy.deepcopy(value.to_numpy())
            return type(value)(cells, index=made.index, name=value.name, dtype=object)
        for column in np.flatnonzero(value.dtypes == np.dtype(object)):
            made.isetitem(column, copied(value.iloc[:, column]))
        return made
    return copy.deepcopy(value)


def unshared(taken: Any) -> Any:
    """What `take` gave, with copies of the objects that it still shares with the original."""
    is_array = isinstance(taken, np.ndarray) and not taken.dtype.hasobject
    numbers = is_array or is_tensor(taken) or is_sparse(taken)
    return taken if numbers or is_graph(taken) or geometric.is_data(taken) else copied(taken)


def shape(value: Any, axis: int) -> tuple[int, ...]:
    """As far as it is known, for messages."""
    if is_shaped(value):
        return tuple(value.shape)
    return tuple(size for each in range(axis + 1) if (size := length(value, each)) is not None)


def length(value: Any, axis: int) -> int | None:
    """None where the value has no such axis."""
    if is_shaped(value):
        return int(value.shape[axis]) if -len(value.shape) <= axis < len(value.shape) else None
    if is_graph(value):
        return len(value) if axis == 0 else None
    if geometric.is_data(value):
        return value.num_nodes if axis == 0 else None
    if frames.is_frame(value):
        return len(frames.collected(value)) if axis == 0 else None
    if axis < 0 or not isinstance(value, Sequence | Mapping):
        return None
    if axis == 0:
        return len(value)
    inner = {length(each, axis - 1) for each in members(value)}
    return inner.pop() if len(inner) == 1 else None


def positional_length(value: Any) -> int | None:
    """Of a list, an array or a table. Text has none, nor has a dict unless its keys are 0, 1, 2."""
    by_key = isinstance(value, Mapping) and list(value) != list(range(len(value) or 1))
    return None if by_key or isinstance(value, str | bytes) else length(value, 0)


def ids(value: Any, axis: int) -> list[Hashable] | None:
    """The elements' own names, where the container has any."""
    if is_pandas(value):
        return list(value.axes[axis])
    return list(value) if axis == 0 and (isinstance(value, Mapping) or is_graph(value)) else None


def columns(table: Any) -> list[tuple[Any, NDArray[Any]]]:
    """Each one's name and values, in its own type."""
    if frames.is_frame(table):
        return frames.columns(table)
    named = [(table.name, table)] if table.ndim == 1 else table.items()
    # With a missing value, whole numbers would come as floats.
    return [(name, s.to_numpy(object if s.dtype.kind in "iu" and s.hasnans else None)) for name, s in named]


def elements(value: Any, axis: int) -> list[Any]:
    """As a user would name them: a table's rows as dicts, a dict's keys, a graph's nodes."""
    if axis == 0 and is_table(value):
        names, cells = zip(*columns(value), strict=True)
        if frames.is_column(value):
            return list(cells[0])
        return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]
    if is_sparse(value):
        return [take(value, np.array([each]), axis) for each in range(value.shape[axis])]
    if is_shaped(value):
        return list(np.moveaxis(to_numpy(value), axis, 0))
    if axis:
        return list(zip(*(elements(each, axis - 1) for each in members(value)), strict=True))
    return list(value)


def take(value: Any, order: Ints, axis: int) -> Any:
    """A new container of the elements `order`, which may be only some of them. They are not copied."""
    if isinstance(value, np.ndarray):
        return value.take(order, axis)
    if frames.is_frame(value):
        return frames.take(value, order)
    if geometric.is_data(value):
        return geometric.taken(value, order)
    if is_tensor(value):
        torch = sys.modules["torch"]
        sparse = value.layout != torch.strided
        source = value.detach().to_sparse_coo() if sparse else value.detach()
        taken = source.index_select(axis, torch.as_tensor(order, device=value.device))
        taken = taken.coalesce().to_sparse(layout=value.layout) if sparse else taken
        return taken.requires_grad_(value.requires_grad)
    if is_pandas(value):
        return value.take(order, axis=axis)
    if is_sparse(value):
        taken = value.tocsr()[(slice(None),) * (axis % value.ndim) + (order,)]
        taken.sort_indices()
        return taken.asformat(value.format)
    if is_graph(value):
        return graphs.taken(value, order.tolist())
    if axis:
        return each_value(value, lambda inner: take(inner, order, axis - 1))
    items = list(value.items()) if isinstance(value, Mapping) else value
    return like(value, [items[position] for position in order.tolist()])


def each_value(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return like(value, ((key, change(inner)) for key, inner in value.items()))
    return like(value, map(change, value))


def with_ids(value: Any, names: Mapping[Any, Any], axis: int) -> Any:
    """With the elements' own names changed. Names that `names` lacks stay."""
    if is_pandas(value):
        index = value.axes[axis]
        return value.set_axis(index.map(lambda name: names.get(name, name)).set_names(index.names), axis=axis)
    if is_graph(value):
        return graphs.relabelled(value, names)
    if isinstance(value, Mapping) and axis == 0:
        return like(value, ((names.get(key, key), inner) for key, inner in value.items()))
    if axis > 0 and isinstance(value, Mapping | list | tuple):
        return each_value(value, lambda inner: with_ids(inner, names, axis - 1))
    return value


def to_numpy(value: Any) -> NDArray[Any]:
    if is_tensor(value):
        dense = value.detach().cpu().to_dense().resolve_conj()
        return np.asarray((dense.float() if "bfloat16" in str(dense.dtype) else dense).numpy())
    if frames.is_frame(value) and frames.is_column(value):
        return frames.columns(value)[0][1]
    return np.asarray(value.toarray() if is_sparse(value) else value)


def as_list(value: Any) -> Any:
    """An array or a column as nested lists, and any other value as it is."""
    return to_numpy(value).tolist() if is_shaped(value) or frames.is_frame(value) else value


def with_positions(value: Any, now: Ints) -> Any:
    """Each position `p` in `value`, at any depth, becomes `now[p]`. None and negative ones stay."""
    if value is None:
        return None
    if type(value) is int and value < len(now):
        return value if value < 0 else int(now[value])
    if isinstance(value, Mapping | list | tuple | set | frozenset | range):
        return each_value(value, lambda inner: with_positions(inner, now))
    if frames.is_frame(value):
        return frames.with_columns(value, lambda column: np.array(with_positions(column.tolist(), now)))
    old = to_numpy(value)
    if old.size and (old.dtype.kind not in "iuf" or (old >= len(now)).any() or (old[old >= 0] % 1).any()):
        raise DataError(
            f"holds values that are not positions among {len(now)} elements.",
            "use -1 for none. For a mask use Equivariant(), and for names Ids().",
        )
    new = old.copy()
    new[old >= 0] = now[old[old >= 0].astype(np.intp)]
    if is_tensor(value):
        return value.new_tensor(new)
    if is_pandas(value):
        made = type(value)(new, *value.axes).astype(value.dtypes)
        return made.rename(value.name) if made.ndim == 1 else made
    if is_range_index(value):  # which cannot hold other numbers
        return sys.modules["pandas"].Index(new, name=value.name)
    return new if isinstance(value, np.ndarray) else type(value)(new)


def with_names(value: Any, names: Mapping[Any, Any]) -> Any:
    """Each name in `value`, at any depth, is replaced. A mapping's keys are left to `with_ids`."""
    if frames.is_frame(value):
        return frames.with_columns(value, lambda column: with_names(column, names))
    with suppress(TypeError):  # what cannot be hashed is no name
        if not is_shaped(value) and value in names:
            return names[value]
    if is_pandas(value):
        return value.map(lambda inner: with_names(inner, names)).astype(value.dtypes)
    if is_shaped(value):
        old = to_numpy(value)
        dtype = None if old.dtype.kind in "US" else old.dtype
        new = np.array([names.get(name, name) for name in old.ravel().tolist()], dtype=dtype)
        return value.new_tensor(new).reshape(old.shape) if is_tensor(value) else new.reshape(old.shape)
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return each_value(value, lambda inner: with_names(inner, names))
    return value


def leaves(value: Any) -> list[Any]:
    """Its single values, at any depth."""
    if type(value) in _IMMUTABLE:
        return [value]
    if frames.is_frame(value):
        return leaves([column for _, column in frames.columns(value)])
    if is_shaped(value):
        return list(to_numpy(value).ravel().tolist())
    if isinstance(value, Mapping | list | tuple | set | frozenset | range):
        return [leaf for inner in members(value) for leaf in leaves(inner)]
    return [value]
