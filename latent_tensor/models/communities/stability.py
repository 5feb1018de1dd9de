"""Whether a community comes back when some links are hidden, and the hidden links bear it out."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data import Graph, as_graph
from latent_tensor.data.graphs.adjacency import finish
from latent_tensor.metrics.memberships import as_memberships
from latent_tensor.metrics.recovery import match_memberships
from latent_tensor.models.stability import refit, stability_table, trust

if TYPE_CHECKING:
    from latent_tensor.models.communities.estimator import CommunityModel

HIDDEN_SHARE = 0.2


def community_stability(model: "CommunityModel", graph: Any, n_resamples: int = 5) -> pd.DataFrame:
    """Each community's `stability`, from 0 to 1, and whether it is `stable`.

    A resample hides a fifth of the edges, fits the rest, and pairs communities one to one with the
    model's by the correlation of their memberships. That fit shares most of its noise with the
    model, so a correlation counts only as far as the hidden edges confirm the partner.
    """
    check_is_fitted(model)
    graph, k = as_graph(graph), model.n_communities_
    own = sparse.csr_array(as_memberships(model.memberships_).on(graph.nodes))
    if not own.nnz and model.memberships_.index.intersection(graph.nodes).empty:
        raise ValueError("The graph has none of the model's nodes. Pass the one it was fitted on.")
    sources, targets, weights = graph.edge_positions()
    n_hidden = int(HIDDEN_SHARE * len(sources))

    def resample(rng: np.random.Generator) -> np.ndarray:
        if k == 1 or not n_hidden:
            return np.zeros(k)
        hidden = rng.permutation(len(sources)) < n_hidden
        shown, rest = (
            _subgraph(graph, sources[part], targets[part], weights[part])
            for part in (~hidden, hidden)
        )
        most = min(k, shown.n_nodes - shown.summary.n_isolated)
        fit = refit(model, shown, rng, {"n_communities": most, "exact": bool(model.refine)})
        found = sparse.csr_array(as_memberships(fit.memberships_).on(graph.nodes))
        assigned = np.flatnonzero((own.sum(axis=1) > 0) & (found.sum(axis=1) > 0))
        partners, correlations = match_memberships(own[assigned], found[assigned])
        return correlations * trust(_evidence(found, shown, rest))[partners]

    return stability_table(model, resample, n_resamples, "community")


def _subgraph(graph: Graph, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Graph:
    """Some of a graph's edges, on all of its nodes."""
    data = (weights / graph.summary.weight_scale).astype(np.float32)
    matrix = sparse.csr_array((data, (sources, targets)), shape=graph.adjacency.shape)
    matrix = matrix if graph.directed else matrix + matrix.T
    return finish(matrix, graph.summary, graph.nodes, graph.directed, graph.sides)


def _evidence(memberships: sparse.csr_array, shown: Graph, hidden: Graph) -> np.ndarray:
    """For each community, a z-score that hidden edges lead from it where the shown ones do.

    An edge (i, j) pairs u, i's share in the community, with v, how much the shown edges of the
    community favour nodes like j. If the ends of edges are independent, so are u and v, and their
    correlation times √edges is standard normal. This holds for roles as for dense communities.
    """
    scores = []
    ends = [graph.edge_positions()[:2] for graph in (shown, hidden)]
    symmetric = not shown.directed and shown.sides is None
    if symmetric:
        ends = [(np.concatenate(pair), np.concatenate(pair[::-1])) for pair in ends]
    for step in [1] if symmetric else [1, -1]:
        known, new = ([memberships[nodes].astype(float) for nodes in pair[::step]] for pair in ends)
        favour = _covariances(*known) / np.maximum(known[1].sum(axis=0), 1e-9)
        together = np.einsum("cd,cd->c", favour, _covariances(*new))
        of_u = _covariances(new[0], new[0]).diagonal()
        of_v = np.einsum("cd,cd->c", favour @ _covariances(new[1], new[1]), favour)
        scores.append(together / np.sqrt(np.maximum(of_u * of_v, 1e-12)))
    return np.max(scores, axis=0) * np.sqrt(hidden.n_edges)


def _covariances(first: sparse.csr_array, second: sparse.csr_array) -> np.ndarray:
    """Sums of products of centred columns."""
    means = second.sum(axis=0) / max(second.shape[0], 1)
    return (first.T @ second).toarray() - np.outer(first.sum(axis=0), means)
