"""networkx graphs, whose order lies in their nodes and in each node's neighbours."""

import copy
from collections.abc import Mapping
from typing import Any


def _tables(graph: Any) -> list[dict[Any, Any]]:
    """networkx has no public way to set the order of neighbours. These are the dicts behind its views."""
    return [getattr(graph, name) for name in ("_adj", "_pred") if hasattr(graph, name)]


def _own_copy(graph: Any) -> Any:
    return copy.deepcopy(graph.copy() if hasattr(graph, "_graph") else graph)  # a view cannot be changed


def _refill(table: dict[Any, Any], pairs: list[tuple[Any, Any]]) -> None:
    table.clear()
    table.update(pairs)


def taken(graph: Any, order: list[int]) -> Any:
    """The nodes `order`. Neighbours follow it as they followed the old one, so no move is no change."""
    made = _own_copy(graph)
    nodes = list(made)
    old = {node: k for k, node in enumerate(nodes)}
    new = {nodes[k]: position for position, k in enumerate(order)}
    made.remove_nodes_from([node for node in nodes if node not in new])
    _refill(made._node, [(node, made._node[node]) for node in new])
    for table in _tables(made):
        _refill(table, [(node, table[node]) for node in new])
        for row in table.values():
            before, after = sorted(row, key=old.__getitem__), sorted(row, key=new.__getitem__)
            stand_in = dict(zip(before, after, strict=True))
            _refill(row, [(stand_in[node], row[stand_in[node]]) for node in row])
    getattr(made, "__networkx_cache__", {}).clear()
    return made


def sort_neighbours(graph: Any) -> None:
    """In place, into the nodes' order. Otherwise they keep the order in which the edges were added."""
    position = {node: index for index, node in enumerate(graph)}
    for table in _tables(graph):
        for row in table.values():
            _refill(row, sorted(row.items(), key=lambda entry: position[entry[0]]))


def relabelled(graph: Any, names: Mapping[Any, Any]) -> Any:
    """With every order kept, which `networkx.relabel_nodes` does not promise."""
    made = _own_copy(graph)
    rows = [row for table in _tables(made) for row in table.values()]
    for table in (made._node, *_tables(made), *rows):
        _refill(table, [(names.get(node, node), value) for node, value in table.items()])
    getattr(made, "__networkx_cache__", {}).clear()
    return made


def as_dict(graph: Any) -> dict[str, Any]:
    """For comparing."""
    return {"graph": graph.graph, "nodes": graph._node, "edges": graph._adj}
