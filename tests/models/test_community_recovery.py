"""Planted and real communities are found, and none where there are none."""

import numpy as np
import pytest
from scipy import sparse

import latent_tensor as lt
from benchmarks import graphs
from latent_tensor.datasets import make_communities
from latent_tensor.metrics import (
    best_match_f1,
    link_auc,
    match_memberships,
    overlapping_nmi,
    split_links,
)
from latent_tensor.models.communities.chance import rewire
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.weighting import Weighting

KINDS = [{}, {"directed": True}, {"bipartite": True}, {"weighted": True}]
ROLES = {
    "two rivals": (1.1 - np.eye(2), False),
    "pairs": (np.eye(6)[::-1] + 0.02, False),
    "like and unlike": (np.eye(5)[[0, 1, 2, 4, 3]] + 0.02, False),
    "a directed cycle": (np.roll(np.eye(4), 1, axis=1) + 0.02, True),
}


def correlation(truth, model):
    return match_memberships(truth.memberships, model.memberships_)[1].mean()


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_mixed_memberships_are_recovered_and_refinement_helps(kind):
    truth = make_communities(
        10_000, 10, mean_degree=50, concentration=1.0, degree_exponent=None, **kind
    )
    pure, refined = (lt.CommunityModel(10, refine=x).fit(truth.graph) for x in (False, True))
    assert 0.93 < correlation(truth, pure) < correlation(truth, refined)


@pytest.mark.parametrize("n_communities", ["auto", 50])
@pytest.mark.parametrize("n_true", [2, 7, 40])
def test_the_number_is_found_without_a_bound_or_under_a_loose_one(n_true, n_communities):
    truth = make_communities(4000, n_true, between=0.2 / n_true, random_state=n_true)
    model = lt.CommunityModel(n_communities).fit(truth.graph)
    assert model.n_communities_ == n_true and model.assortative_
    assert best_match_f1(truth.communities(), model.communities()) > 0.93


def test_overlapping_members_are_in_both_communities():
    truth = make_communities(3000, 6, mean_degree=40, overlap=0.3)
    model = lt.CommunityModel().fit(truth.graph)
    assert overlapping_nmi(truth.communities(), model.communities()) > 0.9
    assert overlapping_nmi(truth.communities(), model.communities(cut=1)) < 0.7
    in_two = np.diff(truth.memberships.indptr) == 2
    assert in_two[model.bridges(100).index].all()


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("name", ROLES)
def test_roles_and_their_connectivity_are_recovered(name, refine):
    rates, directed = ROLES[name]
    truth = make_communities(
        3000, len(rates), connectivity=rates, mean_degree=40, directed=directed
    )
    model = lt.CommunityModel(refine=refine).fit(truth.graph)
    order, correlations = match_memberships(truth.memberships, model.memberships_)
    assert not model.assortative_ and model.n_communities_ == len(rates)
    assert correlations.min() > 0.95
    found = model.connectivity_.to_numpy()[np.ix_(order, order)]
    np.testing.assert_allclose(found / found.mean(), rates / rates.mean(), rtol=0.2, atol=0.15)


def test_each_side_of_a_bipartite_graph_gets_its_own_blocks():
    """Each block of one side links to two of the other, so no pairing explains the links."""
    rates = np.eye(5) + np.roll(np.eye(5), 1, axis=1) + 0.02
    truth = make_communities(4000, 5, connectivity=rates, mean_degree=40, bipartite=True, overlap=0)
    found = lt.CommunityModel(5).fit(truth.graph).memberships_.to_numpy()
    for side in truth.graph.sides, ~truth.graph.sides:
        assert match_memberships(truth.memberships[side], found[side])[1].min() > 0.9


@pytest.mark.parametrize("between", [0.6, 1e-3, 1e-30])
def test_weights_alone_show_the_communities_of_a_complete_graph(between):
    labels, noise = np.arange(200) % 4, np.random.default_rng(0).uniform(0.5, 1, (200, 200))
    weights = np.where(labels[:, None] == labels, 1, between) * (noise + noise.T)
    assert best_match_f1(labels, lt.CommunityModel().fit(weights).communities()) == 1


def test_wild_weights_and_their_unit_do_not_hide_the_communities():
    truth = make_communities(2000, 5)
    edges = truth.graph.edges()
    wild = np.random.default_rng(0).lognormal(0, 4, len(edges))
    for unit in 1e-150, 1, 1e150:
        model = lt.CommunityModel().fit(edges.assign(weight=wild * unit))
        assert best_match_f1(truth.communities(), model.communities()) > 0.93


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("n_nodes, degree", [(60, 6), (3000, 4), (1000, 30)])
def test_a_random_graph_has_no_community_structure(n_nodes, degree, kind):
    graph = make_communities(n_nodes, 1, mean_degree=degree, degree_exponent=2.8, **kind).graph
    with pytest.warns(UserWarning, match="no community structure"):
        model = lt.CommunityModel().fit(graph)
    assert model.n_communities_ == 1 and not model.structured_


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_random_twin_keeps_degrees_and_weights_and_loses_the_links(kind):
    links = Links.of(make_communities(300, 3, **kind).graph, Weighting())[0]
    twin = rewire(links, np.random.default_rng(0))
    for view, other in zip(links.views, twin.views, strict=True):
        np.testing.assert_array_equal(view.indptr, other.indptr)
        np.testing.assert_array_equal(np.sort(view.data), np.sort(other.data))
        assert not other.diagonal().any() and view.multiply(other).nnz < 0.3 * view.nnz


def cliques(sizes):
    return sparse.block_diag([1 - np.eye(size) for size in sizes], format="csr")


@pytest.mark.parametrize("n_communities", ["auto", 10, 25])
@pytest.mark.parametrize(
    "sizes", [[3] * 10, [4] * 10, [30] * 10, [3, 4, 5, 6, 8, 10, 15, 20, 30, 50]]
)
def test_ten_disjoint_cliques_are_the_ten_communities(sizes, n_communities):
    model = lt.CommunityModel(n_communities).fit(cliques(sizes))
    assert best_match_f1(np.repeat(np.arange(10), sizes), model.communities()) == 1


def test_a_ring_of_cliques_has_no_resolution_limit():
    ring, starts = cliques([5] * 40).tolil(), np.arange(0, 200, 5)
    ring[starts, starts - 1] = ring[starts - 1, starts] = 1
    assert best_match_f1(np.arange(200) // 5, lt.CommunityModel().fit(ring).communities()) == 1


def test_components_beyond_the_bound_are_unassigned_and_never_lumped_together():
    with pytest.warns(UserWarning, match="1,776 linked nodes are unassigned"):
        model = lt.CommunityModel(4).fit(cliques([6] * 300))
    assert [len(group) for group in model.communities()] == [6] * 4
    assert (model.labels_ == -1).sum() == 6 * 296
    assert lt.CommunityModel().fit(cliques([6] * 300)).n_communities_ == 300


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_held_out_links_score_nearly_as_well_as_under_the_true_memberships(kind):
    truth = make_communities(2000, 8, mean_degree=30, degree_exponent=None, **kind)
    train, *tests = split_links(truth.graph)
    shares, model = truth.memberships.toarray(), lt.CommunityModel().fit(train)
    best = [(shares[x["source"]] * shares[x["target"]]).sum(axis=1) for x in tests]
    assert link_auc(*map(model.link_scores, tests)) > link_auc(*best) - 0.02


@pytest.mark.usefixtures("corpora")
@pytest.mark.parametrize(
    "name, least", [("football", 0.84), ("polblogs", 0.94), ("cora", 0.55), ("pubmed", 0.6)]
)
def test_known_communities_of_real_graphs_are_found(name, least):
    adjacency, truth = graphs.load(name)
    assert best_match_f1(truth, lt.CommunityModel(len(truth)).fit(adjacency).communities()) > least


def blocks(size, rates, seed=0):
    """A plain block model with ids sorted by block, apart from the package's own generator."""
    labels = np.arange(size * len(rates)) // size
    upper = np.random.default_rng(seed).random((len(labels),) * 2) < rates[labels][:, labels]
    upper = sparse.csr_array(np.triu(upper, 1), dtype=float)
    return upper, labels


def assert_found(matrix, labels, n_communities="auto"):
    model = lt.CommunityModel(n_communities).fit(matrix + matrix.T)
    assert model.n_communities_ == labels.max() + 1
    assert best_match_f1(labels, model.labels_) > 0.97


def test_skewed_weights_do_not_limit_the_number_of_communities():
    upper, labels = blocks(60, 0.25 * np.eye(40) + 0.005)
    upper.data = np.random.default_rng(0).lognormal(size=upper.nnz)
    assert_found(upper, labels)


def test_distinct_communities_stay_apart_when_they_form_groups():
    assert_found(*blocks(80, 0.14 * np.eye(30) + np.kron(np.eye(3), np.full((10, 10), 0.002))))


def test_communities_of_a_dense_graph_are_found():
    assert_found(*blocks(100, 0.2 * np.eye(4) + 0.7))


def test_roles_are_found_in_each_of_two_components():
    assert_found(*blocks(200, np.kron(np.eye(2), 0.1 - 0.09 * np.eye(2))), n_communities=4)


def test_components_come_before_any_cut_within_them():
    steps = sparse.diags_array([1.0] * 5, offsets=range(1, 6), shape=(400, 400))
    assert_found(sparse.block_diag([steps] * 2), np.arange(800) // 400, n_communities=2)


@pytest.mark.parametrize("kind", ["returned arcs", "skewed weights", "dense", "trees"])
def test_other_kinds_of_random_graph_have_no_structure_either(kind):
    size, density = {"dense": (300, 0.9), "trees": (1000, 0.001)}.get(kind, (1000, 0.04))
    upper, rng = blocks(size, np.array([[density]]))[0], np.random.default_rng(1)
    if kind == "skewed weights":
        upper.data = rng.lognormal(size=upper.nnz)
    matrix = upper + upper.T
    if kind == "returned arcs":
        matrix.data *= rng.random(matrix.nnz) < 0.7
    with pytest.warns(UserWarning, match="no community structure"):
        assert lt.CommunityModel().fit(matrix).n_communities_ == 1
