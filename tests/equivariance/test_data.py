import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import anyorder as ao

SAME, EACH, PAIRS = ao.Invariant(), ao.Equivariant(), ao.Equivariant(axis=(0, 1))
M = np.random.default_rng(0).normal(size=(7, 7))
FRAME = pd.DataFrame({"x": M[0], "tag": list("aabbccd")})
NAMED = FRAME.set_axis(list("pqrstuv"))
GRAPH = nx.Graph([(3, 1), (1, 0), (0, 3), (2, 0), (4, 2), (2, 3)])
EDGES = {"x": M[0], "edges": np.array([[0, 1], [1, 2], [5, 3]])}
ATOMS = {"x": ao.Equivariant(over="atoms"), "edges": ao.Indices(0, over="atoms", along="bonds")}


def nearest(x):
    return (abs(x[:, None] - x) + 99 * np.eye(len(x))).argmin(1)


# name: the data, its role, the output's role, a sound function and a faulty one
CASES = {
    "list": (list("abcdefg"), None, EACH, lambda x: [v.upper() for v in x], lambda x: [v + x[0] for v in x]),
    "dict": (
        dict(zip("abcdefg", M[0], strict=True)),
        None,
        EACH,
        lambda d: dict(sorted(d.items())),
        lambda d: {k: i for i, k in enumerate(d)},
    ),
    "dict by position": (
        list("abcdefg"),
        None,
        EACH,
        lambda x: dict(enumerate(x)),
        lambda x: dict(enumerate(sorted(x))),
    ),
    "columns": (M, ao.Equivariant(1), EACH, lambda m: m.max(0), lambda m: m.max(1)),
    "pairs": (M, PAIRS, PAIRS, lambda m: m @ m, np.triu),
    "nested pairs": (M.tolist(), PAIRS, PAIRS, lambda m: list(zip(*m, strict=True)), lambda m: m[::-1]),
    "table": (
        FRAME,
        None,
        EACH,
        lambda f: f.assign(y=f.groupby("tag").x.transform("sum")),
        lambda f: f.groupby("tag").x.cumsum(),
    ),
    "fresh index": (
        FRAME,
        None,
        EACH,
        lambda f: f.x.reset_index(drop=True),
        lambda f: f.x.diff().reset_index(drop=True),
    ),
    "by label": (NAMED, None, EACH, lambda f: f.sort_values("x"), lambda f: f.set_axis(NAMED.index)),
    "summary": (
        FRAME,
        None,
        SAME,
        lambda f: f.groupby("tag").x.max(),
        lambda f: f.groupby("tag", sort=False).x.max(),
    ),
    "sparse": (sparse.coo_array(M * (M > 0)), PAIRS, PAIRS, lambda a: a @ a, sparse.triu),
    "big sparse": (
        sparse.random(1100, 1100, 1e-3, "csr", random_state=0),
        PAIRS,
        PAIRS,
        lambda a: a @ a,
        sparse.triu,
    ),
    "tensor": (
        torch.tensor(M, requires_grad=True),
        None,
        EACH,
        lambda t: t.softmax(0),
        lambda t: t.cumsum(0),
    ),
    "bfloat16": (torch.tensor(M).bfloat16(), None, SAME, lambda t: sum(t.abs()), lambda t: t[0]),
    "graph": (GRAPH, None, EACH, nx.clustering, nx.greedy_color),
    "neighbours": (GRAPH, None, SAME, nx.complement, lambda g: next(iter(g[0]))),
    "directed": (nx.MultiDiGraph(GRAPH), None, SAME, lambda g: set(g.pred[0]), lambda g: list(g.pred[0])),
    "positions": (M[0], None, ao.Indices(), np.argsort, lambda x: np.argsort(np.sign(x), kind="stable")),
    "pointers": (M[0], None, ao.Indices(0), nearest, np.argsort),
    "a set of positions": (
        M[0],
        None,
        ao.Indices(ordered=False),
        lambda x: np.flatnonzero(x > 0),
        lambda x: np.flatnonzero(x > 0)[:2],
    ),
    "a dict of neighbours": (
        {0: [1, 2], 1: [0], 2: [0]},
        ao.Indices(0),
        EACH,
        lambda a: {k: sum(len(a[j]) for j in a[k]) for k in a},
        lambda a: {k: min(a[k]) for k in a},
    ),
    "sparse tensor": (
        torch.tensor(M).to_sparse(),
        PAIRS,
        PAIRS,
        lambda t: t.to_dense().T,
        lambda t: t.to_dense().triu(),
    ),
    "edges": (
        EDGES,
        {"x": EACH, "edges": ao.Indices()},
        SAME,
        lambda x, edges: x[edges],
        lambda x, edges: x[edges.min(1)],
    ),
    "two sets": (
        EDGES,
        ATOMS,
        ao.Equivariant(over="bonds"),
        lambda x, edges: x[edges],
        lambda x, edges: x[edges].cumsum(0),
    ),
    "a matrix over two sets": (
        {"q": M[0, :3], "d": M[1]},
        {"q": ao.Equivariant(over="queries"), "d": ao.Equivariant(over="documents")},
        ao.Equivariant((0, 1), over=("queries", "documents")),
        lambda q, d: np.outer(q, d),
        lambda q, d: np.outer(q, d) + q[0],
    ),
    "names in values": (
        {"edges": [("ann", "bo"), ("bo", "cy"), ("bo", "di")]},
        {"edges": ao.Ids()},
        ao.Ids(),
        lambda edges: edges[0][1],
        lambda edges: min(edges[0]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_sound_function_passes_and_a_faulty_one_fails(name):
    data, inputs, role, sound, faulty = CASES[name]
    ao.audit(sound, data, inputs=inputs, outputs=role, trials=40).assert_passed()
    assert (
        ao.audit(faulty, data, inputs=inputs, outputs=role, trials=40).outputs["output"].verdict
        == "dependent"
    )


@pytest.mark.parametrize(
    ("data", "role", "sound", "by_name"),
    [
        (GRAPH, EACH, nx.clustering, lambda g: {node: min(g[node]) < node for node in g}),
        (GRAPH, ao.Ids(), lambda g: {node for node, degree in g.degree if degree == 1}, min),
        ({"a": 1, "b": 2, "c": 3}, SAME, lambda d: sum(d.values()), lambda d: d["a"]),
        (NAMED, EACH, lambda f: f.x.rank(), lambda f: f.x - f.sort_index().x.iloc[0]),
    ],
)
def test_relabelling_finds_what_reordering_cannot(data, role, sound, by_name):
    ao.audit(by_name, data, outputs=role).assert_passed()
    ao.audit(sound, data, outputs=role, relabel=True).assert_passed()
    assert list(ao.audit(by_name, data, outputs=role, relabel=True).outputs["output"].orders) == [
        "ids of elements"
    ]


def test_the_baseline_sees_a_graph_exactly_as_given():
    seen = []
    ao.audit(lambda g: seen.append({node: list(g[node]) for node in g}) or 0, GRAPH, outputs=SAME)
    assert list(seen[0].items()) == [(node, list(GRAPH[node])) for node in GRAPH]


def test_a_function_that_changes_its_input_spoils_nothing():
    def data():
        frame = pd.DataFrame({"cell": [[1], [2], [3]]})
        return {"rows": [[1], [2], [3]], "frame": frame, "graph": nx.path_graph(3), "other": {"calls": []}}

    def vandal(rows, frame, graph, other):
        for holder in (*rows, *frame.cell, other["calls"], graph.nodes[0].setdefault("calls", [])):
            holder.append(0)
        return [len(holder) for holder in (*rows, *frame.cell, other["calls"], graph.nodes[0]["calls"])]

    given = data()
    ao.audit(
        vandal, given, inputs=dict.fromkeys(("rows", "frame", "graph"), EACH), outputs=SAME
    ).assert_passed()
    assert vandal(**given) == vandal(**data())


def test_no_library_is_imported_unless_used():
    code = (
        "import sys, anyorder as ao; ao.audit(sum, [1, 2, 3], outputs=ao.Invariant()).to_html();"
        "sys.exit(' '.join({'pandas', 'scipy', 'torch', 'networkx', 'hypothesis'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
