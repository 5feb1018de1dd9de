"""Graphs drawn from the degree-corrected mixed-membership block model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.graphs.adjacency import Links, check_size, finish, merge
from latent_tensor.data.graphs.graph import Graph, GraphSummary

_BLOCK_CELLS = 2**22
_NEGLIGIBLE = 1e-4  # of a node's largest weight; most Dirichlet weights are far below it
_EXTRA_WEIGHT = 4.0  # a link of the likeliest kind weighs 5 on average, one of the rarest about 1
_DRAWS_PER_LINK = 30  # enough for a complete graph at equal rates, which takes ln(links) draws each


@dataclass(frozen=True, repr=False)
class PlantedCommunities:
    """A graph, and the truth behind it.

    Attributes:
        graph: Its nodes are 0, 1, …, in no relation to their communities.
        memberships: θ, sparse (nodes, communities), rows summing to 1.
        connectivity: B, (communities, communities), up to a common factor.
    """

    graph: Graph
    memberships: sparse.csr_array
    connectivity: np.ndarray

    def communities(self) -> list[np.ndarray]:
        """Each community's nodes: those that give it at least half of their largest weight."""
        weights = self.memberships.tocsc()
        largest = self.memberships.max(axis=1).toarray().ravel()
        weights.data = weights.data >= largest[weights.indices] / 2
        weights.eliminate_zeros()
        return np.split(weights.indices.astype(np.int64), weights.indptr[1:-1])

    def __repr__(self) -> str:
        n_nodes, n_communities = self.memberships.shape
        return f"<PlantedCommunities: {n_communities} communities, {n_nodes:,} nodes>"


def make_communities(
    n_nodes: int = 2000,
    n_communities: int = 10,
    *,
    mean_degree: float = 20.0,
    between: float = 0.02,
    connectivity: np.ndarray | None = None,
    overlap: float = 0.1,
    concentration: float | None = None,
    shares: np.ndarray | None = None,
    degree_exponent: float | None = 2.5,
    directed: bool = False,
    bipartite: bool = False,
    weighted: bool = False,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedCommunities:
    """Draw links at rates ∝ dᵢ dⱼ θᵢᵀBθⱼ, until n_nodes · mean_degree / 2 distinct ones stand.

    Args:
        mean_degree: In a directed graph, links in and out together.
        between: B off its diagonal of ones. With k equal communities, a share
            1 / (1 + between · (k − 1)) of the links lies within one, so lower it as k grows.
        connectivity: The whole of B, in place of `between`. Rows are the sources of a directed
            graph or the first side of a bipartite one; otherwise it is symmetric.
        overlap: The share of nodes that belong equally to two communities.
        concentration: α₀, in place of `overlap`: θᵢ is Dirichlet with parameters α₀ · shares.
        shares: The communities' relative sizes; equal by default.
        degree_exponent: dᵢ has density ∝ d^−exponent, cut off where the degree would pass
            √(n_nodes · mean_degree). None makes every dᵢ the same.
        bipartite: Half of the nodes are on each side, and every community has both.
        weighted: A link drawn between communities a and b weighs 1 + Poisson(4 · B[a, b] / max B).
            Weights thus add evidence, and their expectation is again such a block model.
    """
    if n_nodes < 2 or not 1 <= n_communities <= n_nodes:
        raise ValueError("At least 2 nodes are needed, and from 1 to n_nodes communities.")
    n_pairs = (n_nodes**2 // 4) if bipartite else n_nodes * (n_nodes - 1) // (1 if directed else 2)
    if not 1 <= n_nodes * mean_degree / 2 <= n_pairs:
        raise ValueError(f"mean_degree must be from {2 / n_nodes:g} to {2 * n_pairs / n_nodes:g}.")
    n_links = round(n_nodes * mean_degree / 2)
    check_size(n_nodes, n_links)
    if directed and bipartite:
        raise ValueError("A planted graph is directed or bipartite, not both.")
    if not 0 <= overlap <= 1 or not (concentration is None or 0 < concentration < np.inf):
        raise ValueError("overlap must be from 0 to 1, and concentration above 0.")
    if degree_exponent is not None and not degree_exponent > 2:
        raise ValueError("degree_exponent must be above 2, or None for equal degrees.")
    shares = np.ones(n_communities) if shares is None else np.asarray(shares, float)
    if shares.shape != (n_communities,) or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(f"shares must be {n_communities} positive numbers, one for each.")
    shares = shares / shares.sum()
    if connectivity is None:
        connectivity = np.where(np.eye(n_communities, dtype=bool), 1.0, between)
    connectivity = _checked_rates(connectivity, n_communities, not (directed or bipartite))

    rng = np.random.default_rng(random_state)
    if concentration is None:
        memberships = _one_or_two(n_nodes, shares, overlap, rng)
    else:
        memberships = _dirichlet(n_nodes, concentration * shares, rng)
    activity = _activity(n_nodes, mean_degree, degree_exponent, rng)
    sides = rng.permutation(n_nodes) < n_nodes // 2 if bipartite else None
    ends = [activity, activity] if sides is None else [activity * ~sides, activity * sides]
    sources, targets = (_Urns(sparse.diags_array(end) @ memberships) for end in ends)
    pairs, blocks = _draw_links(sources, targets, connectivity, n_links, directed, rng)

    weights = None
    if weighted:
        weights = 1 + rng.poisson(_EXTRA_WEIGHT / connectivity.max() * connectivity.ravel()[blocks])
    links = Links(pairs // n_nodes, pairs % n_nodes, weights)
    adjacency, summary = merge(links, n_nodes, directed, GraphSummary())
    graph = finish(adjacency, summary, pd.RangeIndex(n_nodes), directed, sides)
    return PlantedCommunities(graph, memberships, connectivity)


def _checked_rates(connectivity: np.ndarray, n_communities: int, symmetric: bool) -> np.ndarray:
    rates = np.array(connectivity, float)
    if rates.shape != (n_communities, n_communities):
        raise ValueError(f"connectivity must be {n_communities} by {n_communities}.")
    if not (np.isfinite(rates).all() and rates.min() >= 0 and rates.any()):
        raise ValueError("between and connectivity are rates: finite, from 0 up, not all 0.")
    if symmetric and not np.allclose(rates / rates.max(), rates.T / rates.max()):
        raise ValueError("connectivity must be symmetric, unless directed or bipartite is set.")
    return rates


def _one_or_two(
    n_nodes: int, shares: np.ndarray, overlap: float, rng: np.random.Generator
) -> sparse.csr_array:
    edges = np.cumsum(shares)
    first = np.searchsorted(edges, (rng.permutation(n_nodes) + 0.5) / n_nodes)
    second = first.copy()
    if len(shares) > 1:
        mixed = rng.choice(n_nodes, round(overlap * n_nodes), replace=False)
        # A point on the circle of shares, outside the first community's arc.
        points = edges[first[mixed]] + rng.random(len(mixed)) * (1 - shares[first[mixed]])
        second[mixed] = np.searchsorted(edges[:-1], points % 1, side="right")
    places = np.tile(np.arange(n_nodes), 2), np.concatenate([first, second])
    return sparse.csr_array((np.full(2 * n_nodes, 0.5), places), shape=(n_nodes, len(shares)))


def _dirichlet(n_nodes: int, prior: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    size, blocks = max(1, _BLOCK_CELLS // len(prior)), []
    for start in range(0, n_nodes, size):
        weights = rng.dirichlet(prior, min(size, n_nodes - start))
        weights[weights < _NEGLIGIBLE * weights.max(axis=1, keepdims=True)] = 0
        blocks.append(sparse.csr_array(weights / weights.sum(axis=1, keepdims=True)))
    return sparse.vstack(blocks, format="csr")


def _activity(
    n_nodes: int, mean_degree: float, exponent: float | None, rng: np.random.Generator
) -> np.ndarray:
    """d, from a Pareto law that ends where two hubs would expect more than one link."""
    if exponent is None:
        return np.ones(n_nodes)
    tail = exponent - 1
    largest = np.sqrt(n_nodes / mean_degree) * tail / (tail - 1)
    return rng.uniform(min(1, largest**-tail), 1, n_nodes) ** (-1 / tail)


class _Urns:
    """For each community, its nodes with chances ∝ a column of `mass`, (nodes, communities)."""

    def __init__(self, mass: sparse.csr_array) -> None:
        columns = sparse.csc_array(mass)
        self.n_nodes = columns.shape[0]
        self._nodes, self._running = columns.indices, np.cumsum(columns.data)
        bounds = np.concatenate([[0], self._running])[columns.indptr]
        self._starts, self.totals = bounds[:-1], np.diff(bounds)

    def draw(self, communities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        points = self._starts[communities] + rng.random(len(communities)) * self.totals[communities]
        return self._nodes[np.searchsorted(self._running[:-1], points, side="right")]


def _draw_links(
    sources: _Urns,
    targets: _Urns,
    connectivity: np.ndarray,
    n_links: int,
    directed: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs as i · nodes + j, rising, and the pair of communities a · k + b behind each.

    A draw picks two communities and then a node of each, so no step visits all pairs of nodes.
    """
    chances = (sources.totals[:, None] * connectivity * targets.totals).ravel()
    # The last entry lies past every pair, so that a search always lands on something.
    pairs, blocks = np.array([sources.n_nodes**2]), np.array([0])
    draws_left = _DRAWS_PER_LINK * (n_links + 100)
    while missing := n_links + 1 - len(pairs):
        if draws_left <= 0 or not chances.any():
            raise ValueError(
                "The communities have too few likely pairs of nodes for so many links. "
                "Lower mean_degree or n_communities, or raise between."
            )
        size = max(missing, n_links // 20 + 100)
        draws_left -= size
        drawn = np.repeat(np.arange(len(chances)), rng.multinomial(size, chances / chances.sum()))
        i = sources.draw(drawn // len(connectivity), rng).astype(np.int64)
        j = targets.draw(drawn % len(connectivity), rng).astype(np.int64)
        if not directed:
            i, j = np.minimum(i, j), np.maximum(i, j)
        order = rng.permutation(np.flatnonzero(i != j))
        new, first = np.unique((i * sources.n_nodes + j)[order], return_index=True)
        places = np.searchsorted(pairs, new)
        kept = pairs[places] != new
        if kept.sum() > missing:
            kept &= first < np.partition(first[kept], missing)[missing]
        pairs = np.insert(pairs, places[kept], new[kept])
        blocks = np.insert(blocks, places[kept], drawn[order[first[kept]]])
    return pairs[:-1], blocks[:-1]
