from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from latent_tensor.data import as_graph
from latent_tensor.datasets import make_communities
from latent_tensor.metrics import conductance, link_auc, modularity, split_links

KINDS = [{}, {"directed": True}, {"bipartite": True}, {"weighted": True}]
TRIANGLES = [tuple(pair) for pair in ("ab", "bc", "ca", "cd", "de", "ef", "fd")]


@pytest.fixture(params=KINDS, ids=str)
def planted(request):
    return make_communities(40, 3, mean_degree=6, between=0.2, overlap=0.3, **request.param)


def pairs_of(table):
    return set(zip(table["source"], table["target"], strict=True))


def test_modularity_matches_a_sum_over_all_pairs(planted):
    graph, labels = planted.graph, planted.memberships.argmax(axis=1)
    labels[:8] = -1
    links = graph.adjacency.toarray().astype(float)
    if graph.sides is not None:
        links[graph.sides] = 0
    expected = sum(
        links[i, j] - links[i].sum() * links[:, j].sum() / links.sum()
        for i, j in product(range(40), repeat=2)
        if i == j or labels[i] == labels[j] != -1
    )
    assert modularity(graph, labels) == pytest.approx(expected / links.sum())
    assert modularity(graph, pd.Series(labels)[:7:-1]) == pytest.approx(expected / links.sum())


def test_conductance_matches_a_count_of_crossing_links(planted, monkeypatch):
    monkeypatch.setattr("latent_tensor.metrics.structure._BLOCK_LINKS", 50)
    links, cover = planted.graph.adjacency.toarray(), planted.memberships.toarray() > 0
    cover = np.column_stack([cover, ~cover])
    links = links + links.T
    expected = [links[c][:, ~c].sum() / min(links[c].sum(), links[~c].sum()) for c in cover.T]
    for form in sparse.csr_array(cover), [np.flatnonzero(column) for column in cover.T]:
        np.testing.assert_allclose(conductance(planted.graph, form), expected, rtol=1e-6)


def test_two_joined_triangles_score_as_worked_by_hand():
    assert modularity(TRIANGLES, dict(zip("fedcba", "xxxyyy", strict=True))) == pytest.approx(
        5 / 14
    )
    scores = conductance(TRIANGLES, [set("abc"), set("a"), set("abcdef"), set()])
    np.testing.assert_allclose(scores, [1 / 7, 1, np.nan, np.nan])


def test_sides_that_reuse_ids_are_told_apart():
    graph = as_graph([(1, 2), (2, 1), (2, 3)], bipartite=True)
    communities = [[(0, 1), (1, 2)], [(0, 2), (1, 1), (1, 3)]]
    assert modularity(graph, communities) == pytest.approx(4 / 9)
    assert conductance(graph, communities).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0, 1], "6 nodes"), ({"a": 0, "z": 1}, "no node 'z'"), ([["a", "b"], ["b"]], "overlap")],
)
def test_labels_that_do_not_fit_the_graph_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        modularity(TRIANGLES, labels)


def test_a_split_deals_each_link_once_and_keeps_the_graphs_kind(planted):
    graph = planted.graph
    train, links, non_links = split_links(graph, 0.25)
    assert len(links) == len(pairs_of(non_links)) == 30 and as_graph(train).n_edges == 90
    assert pairs_of(train.edges()) | pairs_of(links) == pairs_of(graph.edges())
    assert len(train.edges().merge(graph.edges())) == 90
    assert train.nodes.equals(graph.nodes) and train.directed == graph.directed
    np.testing.assert_array_equal(train.sides, graph.sides)
    assert split_links(graph, 0.25).non_links.equals(non_links)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_non_links_can_be_exactly_the_pairs_without_a_link(kind):
    degree = 4 if "bipartite" in kind else 14 if "directed" in kind else 7
    graph = make_communities(12, 1, mean_degree=degree, **kind).graph
    if graph.sides is None:
        possible = {(i, j) for i, j in product(range(12), repeat=2) if i < j or graph.directed}
    else:
        possible = set(product(np.flatnonzero(~graph.sides), np.flatnonzero(graph.sides)))
    free = possible - pairs_of(graph.edges()) - {(i, i) for i in range(12)}
    assert pairs_of(split_links(graph, len(free) / graph.n_edges).non_links) == free
    with pytest.raises(ValueError, match="Lower share"):
        split_links(graph, (len(free) + 1) / graph.n_edges)


def test_a_split_speaks_in_the_callers_ids():
    _, links, non_links = split_links(TRIANGLES, 0.5)
    known = set(map(frozenset, TRIANGLES))
    assert all(frozenset(pair) in known for pair in pairs_of(links))
    assert all(set(p) < set("abcdef") and frozenset(p) not in known for p in pairs_of(non_links))


def test_auc_matches_a_comparison_of_all_pairs():
    rng = np.random.default_rng(0)
    links, others = rng.integers(1, 6, 50), rng.integers(0, 5, 70)
    expected = (np.sign(links[:, None] - others).mean() + 1) / 2
    assert link_auc(links, others) == pytest.approx(expected)
    assert link_auc([0, 0], [0]) == 0.5
    with pytest.raises(ValueError, match="NaN"):
        link_auc([np.nan], [0])
