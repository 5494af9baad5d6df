"""The canonical order of a call's elements: by the user's `sort_key`, and then by a hash of their content."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anyorder.equivariance import scope
from anyorder.equivariance.roles import Role
from anyorder.equivariance.sets import Move
from anyorder.equivariance.values import containers, content
from anyorder.errors import DataError, brief
from anyorder.functions.order_proof.hashing import Column, hashed_places
from anyorder.functions.reordering import Reorderable

_WHOLE_KEY = (
    "give sort_key= a function that takes {} and returns a distinct key for each element. The keys must "
    "not depend on the order. For an RDKit molecule, that is Chem.CanonicalRankAtoms."
)


def _relates(call: Reorderable, value: Any, role: Role, name: str) -> bool:
    """Whether this input makes the set a graph. A list of edges does so to the nodes, not to the edges."""
    sets = role._naming() or [over for _, over in role._moving()]
    return scope.has_structure(value, role) and name in map(call.sets.name, sets)


def _sort_keys(call: Reorderable) -> dict[str, Any]:
    given = call.declared.sort_key
    if not isinstance(given, Mapping):
        graphs = [name for name in call.movable if _graph_inputs(call, name)]
        return dict.fromkeys(graphs or call.movable, given)
    if unknown := given.keys() - call.sets.keys():
        raise DataError(f"sort_key names the set {min(unknown)!r}.", f"use names among {list(call.sets)}.")
    return dict(given)


def _graph_inputs(call: Reorderable, name: str) -> list[str]:
    return [key for key, (value, role) in call.inputs.items() if _relates(call, value, role, name)]


def _places_by_name(names: list[Any] | None, listed: list[Any]) -> list[int]:
    if names is None:
        raise DataError(
            "sort_key lists names, but the elements have none.", "give a function of one element."
        )
    place_of = {name: place for place, name in enumerate(listed)}
    if unknown := [name for name in names if name not in place_of]:
        raise DataError(
            f"sort_key does not list {brief(unknown[0])}.", "add it, in the place where it belongs."
        )
    return [place_of[name] for name in names]


def _users_keys(call: Reorderable, name: str, sort_key: Any) -> list[Any]:
    """From each element, or from the whole graph where an element alone cannot tell."""
    if isinstance(sort_key, list):
        return _places_by_name(call.sets[name].ids, sort_key)
    graph_inputs = [call.arguments[key] for key in _graph_inputs(call, name)]
    of_whole = bool(graph_inputs) and not containers.is_graph(graph_inputs[0])
    single = len(call.declared.inputs) == 1
    if of_whole:
        fix = _WHOLE_KEY.format("the whole input" if single else "a dict of the arguments")
    elif graph_inputs:
        fix = (
            "give sort_key= a function of one node. If nodes' names are stable, `lambda node: node` will do."
        )
    else:
        fix = "give sort_key= a function of one element of the first input."
    if sort_key is None:
        raise DataError(
            f"The {name} form a graph, or cannot be taken apart, so content cannot sort them.", fix
        )
    try:
        if not of_whole:
            value, axis = (graph_inputs[0], 0) if graph_inputs else next(iter(followers_of(call, name)))[::2]
            return [sort_key(element) for element in containers.elements(value, axis)]
        keys = sort_key(graph_inputs[0] if single else call.arguments)
        keys = keys if isinstance(keys, Mapping) else list(containers.as_list(keys))
    except Exception as error:
        raise DataError(f"sort_key raised {brief(error, 200)}.", fix) from error
    return scope.per_element("The result of sort_key", keys, call.sets[name].n, call.sets[name].ids)


def followers_of(call: Reorderable, name: str) -> list[tuple[Any, Role, int]]:
    """The inputs that hold one plain entry for each element, each with its role and axis."""
    return [
        (value, role, axis)
        for value, role in call.inputs.values()
        for axis in call.sets.axes_along(name, role)
        if not _relates(call, value, role, name)
    ]


def key_ranks(call: Reorderable, name: str) -> Column:
    """Of each element by `sort_key`, lowest first. Equal keys, or none, give equal ranks."""
    sort_key = _sort_keys(call).get(name)
    if sort_key is None and not _graph_inputs(call, name):
        return np.zeros(call.sets[name].n, dtype=np.intp)
    return content.ranks_of(_users_keys(call, name, sort_key))


def canonical_move(call: Reorderable) -> Move:
    """Identical elements keep their given order among themselves."""
    move = Move()
    # Nodes come first, so that edges are hashed by their ends' new numbers.
    for name in sorted(call.movable, key=lambda name: not _graph_inputs(call, name)):
        is_graph, elements = bool(_graph_inputs(call, name)), call.movable[name]
        keys = key_ranks(call, name)
        places, identity = keys, [keys, elements.group_of]
        # Where the keys settle the order, the content is not read: it may be a client or a model.
        if keys.max() < elements.n - 1 and (followers := followers_of(call, name)):
            inputs = [(call.sets.moved(value, role, move), axis) for value, role, axis in followers]
            places, identity = hashed_places(inputs, identity)
        if is_graph:
            _refuse_ties(name, identity, np.concatenate(elements.groups))
        # Each group's elements are dealt to its own positions.
        by_group = np.lexsort([places, keys, elements.group_of])
        move[name] = elements.identity.copy()
        move[name][np.concatenate(elements.groups)] = by_group[elements.group_of[by_group] >= 0]
    return move


def _refuse_ties(name: str, identity: list[Column], nodes: Column) -> None:
    """Two nodes that tie may still differ in their edges, and then the given order would show through."""
    first_with: dict[tuple[Any, ...], int] = {}
    for node in nodes.tolist():
        if (first := first_with.setdefault(tuple(column[node] for column in identity), node)) != node:
            raise DataError(
                f"sort_key gives the {name} at positions {first} and {node} the same key.",
                "in a graph every node needs its own key, or the result would still depend on the order.",
            )
