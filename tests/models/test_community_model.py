"""The estimator's contract, on awkward graphs too."""

import pickle

import igraph
import networkx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import latent_tensor as lt
from latent_tensor.data import as_graph
from latent_tensor.datasets import make_communities
from latent_tensor.metrics import best_match_f1
from latent_tensor.models.communities import tables

pytestmark = pytest.mark.filterwarnings("ignore:The graph has no community structure")
KINDS = [{}, {"directed": True}, {"bipartite": True}, {"weighted": True}]


@pytest.fixture(scope="module")
def edges():
    return "n" + make_communities(400, 4, overlap=0.2).graph.edges().astype(str)


@pytest.fixture(scope="module")
def model(edges):
    return lt.CommunityModel().fit(edges)


def assert_valid(model, nodes):
    shares, groups = model.memberships_, model.communities()
    assert shares.index.tolist() == list(nodes) and shares.shape[1] == len(groups) > 0
    assert (shares >= 0).all(axis=None) and all(groups)
    np.testing.assert_allclose(shares.sum(axis=1), model.labels_ >= 0)
    main = shares.to_numpy()[np.arange(len(shares)), model.labels_]
    np.testing.assert_array_equal(main, shares.max(axis=1))
    assert len({frozenset(group) for group in groups}) == len(groups)
    assert (np.diff(shares.sum()) < 1e-4).all() and np.isfinite(model.connectivity_).all(axis=None)
    assert model.describe()["size"].tolist() == [len(group) for group in groups]


def test_results_agree_with_each_other_and_with_networkx(model, edges):
    graph = networkx.from_pandas_edgelist(edges)
    assert_valid(model, sorted(graph))
    partition = model.labels_.groupby(model.labels_).groups.values()
    assert model.modularity_ == pytest.approx(networkx.community.modularity(graph, partition))
    table = model.describe(3)
    for (number, row), group in zip(table.iterrows(), model.communities(), strict=True):
        shares = model.memberships_.iloc[:, number]
        assert set(group) == set(shares.index[shares >= 0.45 * model.memberships_.max(axis=1)])
        assert row["conductance"] == pytest.approx(networkx.conductance(graph, group))
        assert row["central"] == (shares * pd.Series(dict(graph.degree))).nlargest(3).index.tolist()


def test_order_of_edges_and_kind_of_input_change_nothing(model, edges, tmp_path):
    mixed = edges.sample(frac=1, random_state=0).to_numpy().copy()
    mixed[::2] = mixed[::2, ::-1]
    pairs = list(map(tuple, mixed))
    edges.to_csv(tmp_path / "edges.csv", index=False)
    for given in (
        pairs,
        networkx.Graph(pairs),
        igraph.Graph.TupleList(pairs),
        tmp_path / "edges.csv",
    ):
        found = lt.CommunityModel().fit(given).memberships_
        pd.testing.assert_frame_equal(found, model.memberships_, check_exact=True)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_threads_change_nothing_and_the_graph_is_untouched(kind):
    graph = make_communities(20_000, 6, **kind).graph
    before = pickle.dumps(graph.adjacency.tocoo())
    one, three = (lt.CommunityModel(n_jobs=n).fit(graph) for n in (1, 3))
    assert one.memberships_.equals(three.memberships_)
    assert one.connectivity_.equals(three.connectivity_)
    assert pickle.dumps(graph.adjacency.tocoo()) == before


def test_it_clones_and_pickles(model, edges):
    for other in clone(model).fit(edges), pickle.loads(pickle.dumps(model)):
        assert other.communities() == model.communities()
        np.testing.assert_array_equal(other.link_scores(edges), model.link_scores(edges))
    assert clone(model).fit_predict(edges).equals(model.predict(edges))
    assert clone(model).fit_transform(edges).equals(model.transform(edges))
    with pytest.raises(NotFittedError):
        clone(model).communities()


AWKWARD = {
    "one edge": [(0, 1)],
    "a triangle": [(0, 1), (1, 2), (2, 0)],
    "pairs with large ids": [(279_000_000 + i, 279_000_100 + i) for i in range(6)],
    "many pairs": [(i, -i) for i in range(1, 300)],
    "a star": networkx.star_graph(300),
    "a path": networkx.path_graph(300),
    "a cycle": networkx.cycle_graph(7),
    "a clique": networkx.complete_graph(200),
    "a biclique": networkx.complete_bipartite_graph(5, 200),
    "a grid": networkx.grid_2d_graph(15, 15),
    "a directed tree": networkx.balanced_tree(3, 4, networkx.DiGraph),
    "a directed star": networkx.DiGraph([(0, i) for i in range(1, 200)]),
    "isolated nodes": networkx.union(networkx.karate_club_graph(), networkx.empty_graph("abc")),
}


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_give_valid_models(name, refine):
    graph = as_graph(AWKWARD[name])
    for count, exact in ("auto", False), (1, False), (50, False), (2, refine):
        model = lt.CommunityModel(count, exact=exact, refine=refine).fit(graph)
        assert_valid(model, graph.nodes)
        assert count == "auto" or model.n_communities_ <= count
        assert not exact or model.n_communities_ == count
        assert np.isfinite(model.link_scores(graph.edges())).all()


@pytest.mark.parametrize("seed", range(40))
def test_any_small_graph_gives_a_valid_model_of_the_exact_size(seed):
    rng = np.random.default_rng(seed)
    pairs = np.vstack([[0, 1], rng.integers(rng.integers(2, 60), size=(rng.integers(3, 150), 2))])
    graph = as_graph(map(tuple, pairs), directed=seed % 3 == 1, bipartite=seed % 3 == 2)
    count = int(rng.integers(1, min(12, graph.n_nodes - graph.summary.n_isolated) + 1))
    model = lt.CommunityModel(count, exact=True).fit(graph)
    assert_valid(model, graph.nodes)
    assert model.n_communities_ == count
    assert_valid(lt.CommunityModel(refine=seed % 2 == 0).fit(graph), graph.nodes)


def test_moments_alone_refuse_an_exact_number_that_they_cannot_give():
    with pytest.raises(ValueError, match="give 1 communities, not 3"):
        lt.CommunityModel(3, exact=True, refine=False).fit(AWKWARD["a clique"])


def test_isolated_nodes_have_a_row_and_no_community():
    model = lt.CommunityModel().fit(AWKWARD["isolated nodes"])
    assert model.labels_[["a", "b", "c"]].tolist() == [-1] * 3
    assert sorted(set().union(*model.communities())) == list(range(34))


def test_large_results_are_sparse_and_equal(model, edges, monkeypatch):
    monkeypatch.setattr(tables, "MAX_DENSE_CELLS", 100)
    found = lt.CommunityModel().fit(edges).memberships_
    assert found.sparse.density < 0.6
    pd.testing.assert_frame_equal(found.sparse.to_dense(), model.memberships_)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_link_scores_add_up_to_the_number_of_links(kind):
    graph = make_communities(200, 3, mean_degree=30, **kind).graph
    model = lt.CommunityModel().fit(graph)
    pairs = pd.merge(*(pd.DataFrame({x: graph.nodes}) for x in ("source", "target")), "cross")
    scores = model.link_scores(pairs).reshape(200, 200)
    assert not scores.diagonal().any() and np.allclose(scores, scores.T) != graph.directed
    assert scores.sum() == pytest.approx(graph.adjacency.sum(), rel=0.08)
    if graph.sides is not None:
        assert not scores[graph.sides[:, None] == graph.sides].any()


def test_unknown_nodes_score_low_but_only_unknown_ones_are_an_error(model, edges):
    known, unknown = model.link_scores([tuple(edges.iloc[0]), ("n0", "stranger")])
    assert known > unknown > 0
    for method in model.link_scores, model.transform:
        with pytest.raises(ValueError, match="knows none of these nodes"):
            method([(1, 2)])


@pytest.mark.parametrize(
    "kind",
    [*KINDS, {"connectivity": np.roll(np.eye(4), 1, axis=1) + 0.02, "directed": True}],
    ids=lambda kind: " ".join(kind),
)
def test_new_nodes_are_placed_in_their_communities(kind):
    truth = make_communities(1200, 4, mean_degree=30, **kind)
    edges, graph = truth.graph.edges(), truth.graph
    new = (edges[["source", "target"]] < 100).any(axis=1)
    options = {"directed": graph.directed, "bipartite": graph.sides is not None}
    model = lt.CommunityModel().fit(as_graph(edges[~new], **options))
    placed = model.transform(edges[new])
    old = placed.index[placed.index >= 100]
    pd.testing.assert_frame_equal(placed.loc[old], model.memberships_.loc[old])
    found = [column.index[column > 0.28] for _, column in placed.items()]
    assert best_match_f1(truth.communities(), found, nodes=range(100)) > 0.93


def test_sides_that_reuse_ids_stay_apart():
    ratings = sparse.block_diag([np.ones((6, 9))] * 3, format="csr")
    model = lt.CommunityModel().fit(ratings)
    assert model.labels_[0, 7] == model.labels_[1, 10] != model.labels_[1, 7]
    near, far = model.link_scores([(7, 10), (7, 7)])
    assert near > 50 * far
    assert model.predict([(20, 9), (20, 10)])[0, 20] == model.labels_[1, 10]


@pytest.mark.parametrize(
    "settings, message",
    [
        *(({"n_communities": x}, "'auto' or a whole number") for x in (0, 2.5, "many", None, 9999)),
        ({"exact": True}, "needs a number"),
        ({"n_communities": 500, "exact": True}, "more than the 400 nodes"),
        ({"refine": "no"}, "True or False"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_bad_settings_name_their_cause(settings, message, edges):
    with pytest.raises(ValueError, match=message):
        lt.CommunityModel(**settings).fit(edges)


def test_rows_of_a_matrix_are_new_nodes_and_not_the_first_known_ones():
    ratings = sparse.block_diag([np.ones((6, 9))] * 3, format="csr")
    model = lt.CommunityModel().fit(ratings)
    for rows in ratings[[17, 7]], ratings[[17, 7]].toarray():
        assert model.predict(rows).tolist() == model.labels_[0][[17, 7]].tolist()
    with pytest.raises(ValueError, match="need 27 columns"):
        model.predict(ratings[:, 1:])


def test_a_new_user_is_not_taken_for_the_item_of_the_same_id():
    users, items = sparse.block_diag([np.ones((6, 9))] * 3).nonzero()
    model = lt.CommunityModel().fit(pd.DataFrame({"user_id": users + 100, "item_id": items}))
    placed = model.predict(pd.DataFrame({"user_id": 5, "item_id": [20, 21, 22]}))
    assert placed[5] == model.labels_[20] != model.labels_[5]
    namesake, stranger = model.link_scores(pd.DataFrame({"item_id": 20, "user_id": [5, 999]}))
    assert namesake == stranger > 0
