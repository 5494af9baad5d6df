"""Audits of well-known functions. Run one with `anyorder audit examples/libraries.py:kmeans`.

They need scikit-learn, networkx and pandas.
"""

import math

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import StandardScaler

import anyorder as ao

IRIS, KARATE = load_iris().data, nx.karate_club_graph()
FLOATS = np.random.default_rng(0).normal(size=20).tolist()
SCORES = pd.Series([3, 1, 4, 1, 5, 9, 2, 6, 5, 3], index=list("abcdefghij"))


def fit_kmeans(rows):
    model = KMeans(3, random_state=0).fit(rows)
    return {"labels": model.labels_, "inertia": model.inertia_}


def fit_dbscan(rows):
    model = DBSCAN(eps=1.1, min_samples=4).fit(rows)
    return {"labels": model.labels_, "core": np.isin(np.arange(len(rows)), model.core_sample_indices_)}


def fit_boosting(x, y):
    return HistGradientBoostingRegressor(max_iter=3, max_leaf_nodes=4, random_state=0).fit(x, y).predict(x)


def regression_rows(n):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(n, 2))
    return {"x": x, "y": x[:, 0] + x[:, 1] ** 2 + generator.normal(size=n)}


def communities(graph):
    return nx.community.louvain_communities(graph, seed=0)


def rank_first(scores):
    return scores.rank(method="first")


def scale(rows):
    return StandardScaler().fit_transform(rows)


def by_centrality(centrality):
    return sorted(centrality, key=lambda node: (-centrality[node], node))


def declare(function, data, outputs, **options):
    return {"function": function, "data": data, "outputs": outputs, **options}


kmeans = declare(fit_kmeans, IRIS, {"labels": ao.Partition(), "inertia": ao.Invariant()})
dbscan = declare(
    fit_dbscan,
    np.array([-2, -1.5, -1, 0, 1, 1.5, 2])[:, None],
    {"labels": ao.Partition(), "core": ao.Equivariant()},
)
# Past 10,000 rows it holds some out for early stopping, and picks them by position.
boosting = declare(
    fit_boosting,
    regression_rows,
    ao.Equivariant(),
    inputs={"x": ao.Equivariant(), "y": ao.Equivariant()},
    sizes=[10_000, 10_001],
)
louvain = declare(communities, KARATE, ao.Partition())
max_with_nan = declare(max, [*FLOATS[:7], math.nan, *FLOATS[8:]], ao.Invariant())
ranks_by_first = declare(rank_first, SCORES, ao.Equivariant())
ranks = declare(pd.Series.rank, SCORES, ao.Equivariant())
fsum = declare(math.fsum, FLOATS, ao.Invariant())
pagerank = declare(nx.pagerank, KARATE, ao.Equivariant())
scaler = declare(scale, IRIS, ao.Equivariant())
# Drift in the last bit is rounding, until it breaks a tie.
betweenness = declare(
    nx.betweenness_centrality, nx.grid_2d_graph(4, 4), ao.Equivariant(), downstream={"ranking": by_centrality}
)
