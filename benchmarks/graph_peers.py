"""Other community finders: (adjacency, k, seed, cores) to seconds and each community's rows.

Converting the matrix to a package's own graph is never on the clock.
"""

import contextlib
import io
import random
import warnings
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.timing import timed

LEAST_SHARE = 0.02  # of the nodes, for a cluster that pruned Leiden keeps
NMF_CUT = 0.75  # of a node's largest weight; chosen, with the scaling, on the tuning graphs


def igraph_of(n_nodes, ends, seed):
    import igraph

    random.seed(seed)  # igraph draws from this generator
    return igraph.Graph(n_nodes, zip(*ends.tolist(), strict=True))  # twice as fast as an array


def as_igraph(adjacency, seed):
    return igraph_of(adjacency.shape[0], np.array(sparse.triu(adjacency).nonzero()), seed)


def leiden(adjacency, n_communities, seed, cores):
    seconds, clusters = timed(as_igraph(adjacency, seed).community_leiden, "modularity")
    return seconds, list(clusters)


def pruned_leiden(adjacency, n_communities, seed, cores):
    seconds, clusters = leiden(adjacency, n_communities, seed, cores)
    return seconds, [nodes for nodes in clusters if len(nodes) >= LEAST_SHARE * adjacency.shape[0]]


def infomap(adjacency, n_communities, seed, cores):
    seconds, clusters = timed(as_igraph(adjacency, seed).community_infomap)
    return seconds, list(clusters)


def nmf(adjacency, n_communities, seed, cores):
    """Of the matrix scaled by (degree + mean degree)^−½, which scores far better than the raw."""
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    degrees = adjacency.sum(axis=1)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    model = NMF(n_communities, init="nndsvda", random_state=seed)
    with (
        threadpool_limits(cores),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        seconds, weights = timed(model.fit_transform, scale @ adjacency @ scale)
    weights *= model.components_.sum(axis=1)
    members = weights > NMF_CUT * weights.max(axis=1, keepdims=True)
    return seconds, [np.flatnonzero(column) for column in members.T if column.any()]


def from_cdlib(method, adjacency, n_communities, seed, cores):
    import networkx

    with contextlib.redirect_stdout(io.StringIO()):  # it lists its missing extras
        from cdlib import algorithms

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (cdlib draws from both global generators)
    seconds, found = timed(getattr(algorithms, method), networkx.from_scipy_sparse_array(adjacency))
    return seconds, found.communities


# Of nine methods in cdlib, on four small tuning graphs, lazyfox had the best overlapping NMI and
# highway the best F1; wmw was close on both, and slpa far ahead on a fifth graph.
CDLIB = ["lazyfox", "highway", "wmw", "slpa"]
FINDERS = {
    "leiden": leiden,
    "pruned-leiden": pruned_leiden,
    "infomap": infomap,
    "nmf": nmf,
    **{method: partial(from_cdlib, method) for method in CDLIB},
}
OVERLAPPING = ["nmf", *CDLIB]
DETERMINISTIC = ["lazyfox"]


def block_model_scores(adjacency, clusters, pairs):
    """dᵢ dⱼ m_ab / (κ_a κ_b): the degree-corrected block model's rate for each row of `pairs`.

    One link is added to every degree, and a tenth to both the seen and the expected links of each
    pair of blocks, so that neither a lone node nor an empty block scores 0.
    """
    labels = np.empty(adjacency.shape[0], int)
    for label, nodes in enumerate(clusters):
        labels[nodes] = label
    members = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    degrees = adjacency.sum(axis=1) + 1
    volumes, (i, j) = members.T @ degrees, np.asarray(pairs).T
    links = sparse.csr_array(members.T @ adjacency @ members)[labels[i], labels[j]]
    by_chance = volumes[labels[i]] * volumes[labels[j]] / degrees.sum()
    return degrees[i] * degrees[j] * (links + 0.1) / (by_chance + 0.1)
