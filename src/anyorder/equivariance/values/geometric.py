"""PyTorch Geometric's `Data` and `Batch`, whose elements are their nodes."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_data(value: Any) -> bool:
    loaded = sys.modules.get("torch_geometric.data")
    return loaded is not None and isinstance(value, loaded.Data)


def graph_of_each_node(data: Any) -> list[int] | None:
    """A batch's nodes must stay within their own graph."""
    return None if data.batch is None else list(data.batch.tolist())


def taken(data: Any, order: NDArray[np.intp]) -> Any:
    """With its nodes in `order`. Edges keep their order, and their ends are renumbered."""
    from anyorder.equivariance.values import containers

    made, now = data.clone(), np.argsort(order)
    for name, value in data.items():
        if name in ("batch", "ptr", "num_nodes"):
            continue
        if containers.is_sparse(value) or (containers.is_tensor(value) and "adj" in name):
            made[name] = containers.take(containers.take(value, order, 0), order, 1)
        elif containers.is_tensor(value) and ("index" in name or name == "face"):  # as PyG tells them
            made[name] = containers.with_positions(value.as_subclass(sys.modules["torch"].Tensor), now)
        elif data.is_node_attr(name):
            made[name] = containers.take(value, order, data.__cat_dim__(name, value))
    return made
