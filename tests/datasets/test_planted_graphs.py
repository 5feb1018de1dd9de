import numpy as np
import pytest
from scipy import optimize

from latent_tensor.data import as_graph
from latent_tensor.datasets import make_communities

ASYMMETRIC = np.array([[0.1, 1.0, 0.0], [0.2, 0.0, 0.6], [0.9, 0.05, 0.3]])
KINDS = [{}, {"directed": True}, {"bipartite": True}, {"weighted": True}]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_planted_graph_has_the_stated_size_and_kind(kind):
    truth = make_communities(1001, 4, mean_degree=12, overlap=0.2, shares=[4, 3, 2, 1], **kind)
    graph = as_graph(truth.graph)
    assert (graph.n_nodes, graph.n_edges) == (1001, 6006)
    assert (graph.directed, graph.weighted) == ("directed" in kind, "weighted" in kind)
    assert ((graph.adjacency != graph.adjacency.T).nnz > 0) == graph.directed
    if "bipartite" in kind:
        rows, columns = graph.adjacency.nonzero()
        assert graph.sides.sum() == 500 and (graph.sides[rows] != graph.sides[columns]).all()
    weights = truth.memberships.toarray()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights.mean(axis=0), [0.4, 0.3, 0.2, 0.1], atol=0.02)
    assert (weights == 0.5).sum() == 2 * 200
    for nodes, column in zip(truth.communities(), weights.T, strict=True):
        np.testing.assert_array_equal(nodes, np.flatnonzero(column))


@pytest.mark.parametrize(
    "options",
    [
        {"between": 0.1, "overlap": 0.3},
        {"between": 0.1, "concentration": 0.6, "shares": [3, 2, 1]},
        {"connectivity": 1 - np.eye(3)},
        {"connectivity": ASYMMETRIC, "directed": True},
        {"connectivity": ASYMMETRIC, "bipartite": True},
    ],
)
def test_links_between_communities_match_a_sum_over_all_pairs(options):
    truth = make_communities(1200, 3, mean_degree=150, degree_exponent=None, **options)
    graph, weights = truth.graph, truth.memberships.toarray()
    possible = 1 - np.eye(1200) if graph.sides is None else np.outer(~graph.sides, graph.sides)
    links = graph.adjacency.toarray() * possible
    rates = weights @ truth.connectivity @ weights.T * possible
    scale = optimize.brentq(lambda c: -np.expm1(-c * rates).sum() - links.sum(), 0, 10)
    expected = weights.T @ -np.expm1(-scale * rates) @ weights
    assert (abs(weights.T @ links @ weights - expected) <= 4 * np.sqrt(expected)).all()


def test_weights_grow_with_the_rate_between_the_communities():
    truth = make_communities(2000, 2, between=0.25, overlap=0, weighted=True)
    labels, edges = truth.memberships.argmax(axis=1), truth.graph.edges()
    means = edges["weight"].groupby(labels[edges["source"]] == labels[edges["target"]]).mean()
    np.testing.assert_allclose(means, [2, 5], atol=0.07)


@pytest.mark.parametrize("exponent", [2.5, 3.5])
def test_degrees_have_the_stated_tail(exponent):
    graph = make_communities(30_000, 2, mean_degree=30, degree_exponent=exponent).graph
    degrees = np.diff(graph.adjacency.indptr)
    halving = (degrees >= 50).sum() / (degrees >= 100).sum()
    assert 1 + np.log2(halving) == pytest.approx(exponent, abs=0.25)


def test_equal_degrees_vary_only_by_chance():
    degrees = make_communities(5000, 5, degree_exponent=None).graph.adjacency.sum(axis=1)
    assert degrees.var() == pytest.approx(20, rel=0.1)


def test_dirichlet_memberships_have_the_stated_concentration():
    weights = make_communities(5000, 10, concentration=1.0).memberships.toarray()
    assert weights.var(axis=0).mean() == pytest.approx(0.1 * 0.9 / 2, rel=0.03)


def test_neighbouring_numbers_share_a_community_only_by_chance():
    labels = make_communities(5000, 5, overlap=0, bipartite=True).memberships.argmax(axis=1)
    for step in 1, 5, 2500:
        assert (labels[step:] == labels[:-step]).mean() == pytest.approx(0.2, abs=0.03)


def test_the_seed_decides_the_graph():
    first, again, other = (make_communities(random_state=s).graph.adjacency for s in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


def test_cliques_can_be_filled():
    options = {"between": 0, "overlap": 0, "degree_exponent": None}
    truth = make_communities(60, 6, mean_degree=9, **options)
    same = (truth.memberships @ truth.memberships.T).toarray() - np.eye(60)
    np.testing.assert_array_equal(truth.graph.adjacency.toarray(), same)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean_degree": 100}, "mean_degree must be"),
        ({"mean_degree": 40, "between": 0, "overlap": 0}, "too few likely pairs"),
        ({"connectivity": ASYMMETRIC}, "symmetric"),
        ({"connectivity": np.eye(2)}, "3 by 3"),
        ({"between": -1}, "rates"),
        ({"shares": [1, 0, 1]}, "positive"),
        ({"degree_exponent": 1}, "above 2"),
    ],
)
def test_impossible_graphs_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_communities(90, 3, **options)
