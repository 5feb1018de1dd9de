"""Graphs given in Python."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, replace

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sparse as pydata
from scipy import sparse

from latent_tensor.data import Graph, GraphSummary, as_edges, as_graph, locate

PAIRS = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)]
DENSE = nx.to_numpy_array(nx.Graph(PAIRS))


def edges(graph):
    return [tuple(row) for row in graph.edges().astype(object).to_numpy()]


def assert_same(graph, other):
    assert graph.nodes.tolist() == other.nodes.tolist()
    assert (graph.directed, graph.weighted) == (other.directed, other.weighted)
    for part in "indptr", "indices", "data":
        assert np.array_equal(getattr(graph.adjacency, part), getattr(other.adjacency, part))


def read_only(matrix):
    for array in matrix.data, matrix.indices, matrix.indptr:
        array.flags.writeable = False
    return matrix


FORMS = {
    **{
        name: lambda name=name: sparse.coo_array(DENSE).asformat(name)
        for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    },
    "matrix": lambda: sparse.csr_matrix(DENSE),
    "read-only": lambda: read_only(sparse.csr_array(DENSE.astype(np.float32))),
    "bool": lambda: sparse.csr_array(DENSE > 0),
    "uint8": lambda: DENSE.astype(np.uint8),
    "float16": lambda: DENSE.astype(np.float16),
    "nested": DENSE.tolist,
    "upper": lambda: np.triu(DENSE),
    "lower": lambda: sparse.tril(DENSE),
    "loops": lambda: sparse.csr_array(DENSE + np.eye(5)),
    "pydata": lambda: pydata.COO.from_numpy(DENSE),
    "square frame": lambda: pd.DataFrame(DENSE),
    "pairs": lambda: PAIRS,
    "set": lambda: set(PAIRS),
    "iterator": lambda: iter(PAIRS),
    "both ways": lambda: PAIRS + [pair[::-1] for pair in PAIRS],
    "with header": lambda: [("source", "target"), *PAIRS],
    "records": lambda: [{"to": b, "from": a} for a, b in PAIRS],
    "array": lambda: np.array(PAIRS, np.uint16),
    "float triples": lambda: np.c_[PAIRS, np.ones(5)],
    "table": lambda: pd.DataFrame(PAIRS, columns=["p", "q"]),
    "nullable": lambda: pd.DataFrame(PAIRS).astype({0: "Int32", 1: "uint64"}),
    "categories": lambda: pd.DataFrame(PAIRS).astype("category"),
    "row numbers": lambda: pd.DataFrame(PAIRS, columns=["p", "q"]).reset_index(),
    "networkx": lambda: nx.Graph(PAIRS[::-1]),
    "multigraph": lambda: nx.MultiGraph(PAIRS * 3),
    "edge view": lambda: nx.MultiGraph(PAIRS * 3).edges,
    "edge data": lambda: nx.Graph(PAIRS).edges(data=True),
    "igraph": lambda: igraph.Graph(PAIRS),
    "graph": lambda: as_graph(PAIRS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_one_canonical_graph(form):
    graph = as_graph(FORMS[form]())
    matrix = graph.adjacency
    assert isinstance(matrix, sparse.csr_array)
    assert (matrix.dtype, matrix.indices.dtype, matrix.indptr.dtype) == ("f4", "i4", "i4")
    assert all(x.flags.carray for x in (matrix.data, matrix.indices, matrix.indptr))
    assert np.array_equal(matrix.indices, DENSE.nonzero()[1])
    assert np.array_equal(matrix.toarray(), DENSE)
    assert graph.nodes.tolist() == list(range(5)) and graph.nodes.dtype == np.int64
    assert repr(graph) == "Graph(5 nodes, 5 edges, undirected)"
    assert edges(graph) == PAIRS


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("directed", [False, True])
def test_random_lists_match_a_loop_over_the_edges_in_any_order(seed, directed):
    rng = np.random.default_rng(seed)
    rows = [(f"n{a}", f"n{b}", rng.random() * (a > 0)) for a, b in rng.integers(0, 9, (200, 2))]
    totals = Counter()
    for a, b, weight in rows:
        if a != b and weight:
            totals[(a, b) if directed else (min(a, b), max(a, b))] += weight
    graph = as_graph(rows, directed=directed)
    assert {(a, b): w for a, b, w in edges(graph)} == pytest.approx(totals, rel=1e-6)
    summary = graph.summary
    assert summary.n_zero_weights == sum(not row[2] for row in rows)
    assert summary.n_self_loops == sum(a == b and w > 0 for a, b, w in rows)
    assert summary.n_repeated + summary.n_self_loops + summary.n_zero_weights == 200 - len(totals)
    mixed = [(b, a, w) if not directed and rng.random() < 0.5 else (a, b, w) for a, b, w in rows]
    mixed = [mixed[i] for i in rng.permutation(200)]
    assert_same(as_graph(mixed, directed=directed), graph)
    network = nx.MultiDiGraph() if directed else nx.MultiGraph()
    network.add_weighted_edges_from(mixed)
    assert_same(as_graph(network), graph)


def test_a_weighted_list_of_both_directions_is_not_doubled():
    rows = [(1, 2, 3.0), (2, 3, 0.5)]
    assert edges(as_graph(rows + [(b, a, w) for a, b, w in rows])) == rows
    assert edges(as_graph([*rows, (2, 1, 3.0)])) == [(1, 2, 6.0), (2, 3, 0.5)]


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "C#", "NA", "New York", "null"],
        ["-3", "9", "10", "12345678901234567890123"],
        [-5, 279_000_000, 2**62 + 1, 2**62 + 2],
        [1, 2**63 + 1, 2**63 + 2],
        [-1, 2**70, 2**70 + 1],
        [0.5, 7, "7", "a", (0, 1), (0, "a"), frozenset({1})],
        [(0, 2), (0, 10), (1, 0)],
    ],
)
def test_ids_come_back_as_given_in_one_order(ids):
    ring = list(zip(ids, ids[1:] + ids[:1], strict=True))[::-1]
    for data in ring, nx.Graph(ring):
        graph = as_graph(data)
        assert [(type(x), x) for x in graph.nodes.tolist()] == [(type(x), x) for x in ids]
        assert locate(graph.nodes, [*ids[::-1], "?"]).tolist() == [*range(len(ids) - 1, -2, -1)]


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e150, 1e307])
def test_extreme_weights_keep_their_ratios(scale):
    matrix = DENSE * np.add.outer(range(5), range(5))
    for data in matrix * scale, sparse.csr_array(matrix * scale):
        graph = as_graph(as_graph(data))
        assert 1 <= graph.adjacency.data.max() < 2
        assert graph.edges().weight.to_numpy() / scale == pytest.approx([1, 2, 3, 5, 7], rel=1e-6)
    assert as_graph([(1, 2, scale), (2, 3, 1.0)]).adjacency.data.min() > 0


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no edges"),
        (np.zeros((4, 4)), "no edges"),
        (nx.empty_graph(3), "no edges"),
        (nx.Graph(), "no edges"),
        (igraph.Graph(), "no edges"),
        (np.zeros((0, 2), int), "no edges"),
        (pd.DataFrame(columns=["source", "target"]), "no edges"),
        ([(1, 1, 2), (1, 2, 0)], "no edges but self-loops and zero weights"),
        ([(1, 2, -1)], "negative"),
        (sparse.csr_array(-DENSE), "negative"),
        ([(1, 2, np.nan), (2, 3, 1)], "NaN"),
        (nx.Graph([(1, 2, {"weight": np.inf})]), "infinite"),
        (nx.Graph([(1, 2, {"weight": "heavy"})]), "'heavy' is not one"),
        (sparse.csr_array(DENSE * 1j), "real numbers"),
        ([(1, None)], "missing in data row 1"),
        (pd.DataFrame({"p": [1, np.nan], "q": [2, 3]}), "missing in data row 2"),
        ([([1], [2])], "hashable"),
        ([(1, 2), (1, 2, 3)], "rows of 2, 3 items"),
        (["ab", "cd"], "got a str"),
        ({1: [2, 3]}, "dict is not a table"),
        (None, "NoneType"),
        (np.zeros((2, 2, 2)), "2 dimensions"),
        (np.array(PAIRS).T, "transpose"),
        (pd.DataFrame({"p": [1]}), "two columns"),
        (pd.DataFrame(np.ones((9, 7))), "neither a square matrix"),
        (sparse.coo_array((3 * 10**9, 3 * 10**9)), "past the limits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(data, message):
    with pytest.raises(ValueError, match=message):
        as_graph(data)


def test_an_untidy_matrix_is_repaired_in_a_copy_and_a_damaged_one_refused():
    parts = np.array([1.0, 2, 1, 0, 2, 2]), np.array([2, 1, 2, 2, 0, 0]), np.array([0, 3, 5, 6])
    matrix = sparse.csr_array(tuple(part.copy() for part in parts), shape=(3, 3))
    assert edges(as_graph(matrix)) == [(0, 1, 2), (0, 2, 2)]
    assert all(map(np.array_equal, (matrix.data, matrix.indices, matrix.indptr), parts))
    for format in "csr", "csc":
        for part, message in ("indices", "out of range"), ("indptr", "damaged"):
            damaged = sparse.coo_array(DENSE).asformat(format)
            getattr(damaged, part)[1] = 99
            with pytest.raises(ValueError, match=message):
                as_graph(damaged)


@pytest.mark.parametrize(
    "change",
    [
        {"adjacency": DENSE},
        {"adjacency": sparse.csr_array(np.triu(DENSE))},
        {"adjacency": sparse.csr_array(DENSE + np.eye(5))},
        {"adjacency": sparse.csr_array(-DENSE)},
        {"adjacency": sparse.csr_array(([1.0], [9], [0, 1, 1, 1, 1, 1]), shape=(5, 5))},
        {"nodes": pd.RangeIndex(4)},
        {"nodes": pd.Index([1, 1, 2, 3, 4])},
        {"sides": np.arange(5) > 2},
    ],
)
def test_a_bad_hand_built_graph_is_refused(change):
    good = Graph(sparse.csr_array(DENSE), pd.RangeIndex(5))
    assert_same(as_graph(good), as_graph(PAIRS))
    with pytest.raises(ValueError, match=r"not valid|negative|out of range"):
        as_graph(replace(good, **change))


def test_direction_follows_the_data_unless_the_caller_says():
    cycle = [(0, 1), (1, 2), (2, 0), (1, 0)]
    directed = as_graph(cycle, directed=True)
    matrix = directed.adjacency.toarray()
    for data in matrix, nx.DiGraph(cycle), igraph.Graph(cycle, directed=True), directed:
        assert_same(as_graph(data), directed)
        assert_same(as_graph(data, directed=False), as_graph(cycle))
    for data in DENSE, nx.Graph(PAIRS), as_graph(PAIRS):
        assert as_graph(data, directed=True).n_edges == 10
    assert edges(as_graph(np.triu(DENSE), directed=True)) == PAIRS
    assert "triangle" in str(as_graph(np.triu(DENSE)).summary)
    rounded = as_graph(DENSE + 1e-7 * np.triu(DENSE))
    assert not rounded.directed and not (rounded.adjacency != rounded.adjacency.T).nnz


def test_sides_that_reuse_ids_stay_apart():
    table = pd.DataFrame({"userId": [1, 1, 2], "movieId": [1, 3, 3], "rating": [4, 5, 3]})
    pivot = table.pivot(index="userId", columns="movieId", values="rating").fillna(0)
    for graph in (
        as_graph(table),
        as_graph(pivot),
        as_graph(table.to_numpy().tolist(), bipartite=True),
    ):
        assert graph.nodes.tolist() == [(0, 1), (0, 2), (1, 1), (1, 3)]
        assert graph.sides.tolist() == [False, False, True, True] and not graph.directed
        assert edges(graph) == [(1, 1, 4), (1, 3, 5), (2, 3, 3)]
    assert locate(graph.nodes, [(1, 1), (0, 3), 2, 3, 9]).tolist() == [2, -1, 1, 3, -1]
    assert locate(graph.nodes, [1, 2], side=1).tolist() == [2, -1]
    assert locate(graph.nodes, graph.nodes).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="Both sides"):
        locate(graph.nodes, [1])
    assert as_graph(graph, weight=False).nodes.equals(graph.nodes)
    assert as_graph(table, bipartite=False).n_nodes == 3
    assert as_graph(sparse.csr_array(np.ones((2, 4)))).summary.side_sizes == (2, 4)
    assert as_graph(np.ones((4, 4)), bipartite=True).n_edges == 16


def test_only_names_or_the_caller_make_a_graph_bipartite():
    pairs = [(f"u{i}", f"m{j}") for i in range(8) for j in range(7)]
    assert as_graph(pairs).sides is None and "bipartite=True" in str(as_graph(pairs).summary)
    star = as_graph([(0, leaf) for leaf in range(1, 50)])
    assert star.sides is None and not star.summary.notes
    expected = as_graph(pairs, bipartite=True)
    assert expected.nodes[0] == "u0" and expected.summary.side_sizes == (8, 7)
    network = nx.Graph(pair[::-1] for pair in pairs)
    assert as_graph(network).sides is None
    for data in network, nx.to_scipy_sparse_array(network):
        assert sorted(as_graph(data, bipartite=True).summary.side_sizes) == [7, 8]
    nx.set_node_attributes(network, {node: int(node[0] == "m") for node in network}, "bipartite")
    assert_same(as_graph(network), expected)
    assert as_graph(igraph.Graph.Full_Bipartite(3, 4)).summary.side_sizes == (3, 4)
    network.add_edge("u0", "u1")
    assert as_graph(network).sides is None
    with pytest.raises(ValueError, match="odd length"):
        as_graph(network, bipartite=True)


def test_a_labelled_matrix_is_matched_by_label():
    frame = pd.DataFrame(DENSE, list("edcba"), list("edcba"))
    for data in frame, frame[list("abcde")], frame.reset_index():
        graph = as_graph(data)
        assert graph.nodes.tolist() == list("edcba")
        assert np.array_equal(graph.adjacency.toarray(), DENSE)
    table = pd.DataFrame({"p": list("aabc"), "q": list("bdca")})
    assert sorted(edges(as_graph(pd.crosstab(table.p, table.q)))) == sorted(
        zip(table.p, table.q, strict=True)
    )


def test_isolated_nodes_keep_their_rows_and_attributes():
    network = nx.Graph([("b", "a", {"weight": 2}), ("b", "c")])
    network.add_node("alone", club="x")
    named = igraph.Graph([(1, 0), (1, 2)], vertex_attrs={"name": ["a", "b", "c"]})
    named.es[0]["weight"] = 2
    named.add_vertex("alone", club="x")
    for graph in as_graph(network), as_graph(named):
        assert graph.nodes.tolist() == ["a", "alone", "b", "c"]
        assert graph.attributes["club"].dropna().to_dict() == {"alone": "x"}
        assert edges(graph) == [("a", "b", 2), ("b", "c", 1)]
        assert "1 isolated node" in str(graph.summary)
    assert not as_graph(network, weight=None).weighted
    named.vs["name"] = list("aabc")
    assert as_graph(named).nodes.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "times",
    [
        [1.7e9, 1.6e9],
        [1289241911.7, 1289241941.5],
        [20240131, 20240201],
        [1999, 2020],
        [0, 69459254],
    ],
)
def test_a_time_is_a_weight_only_on_request(times):
    rows = [(1, 2, times[0]), (2, 3, times[1])]
    assert not as_graph(rows).weighted and "look like times" in str(as_graph(rows).summary)
    assert as_graph(rows, weight=True).weighted


def test_named_columns_are_weights_only_by_name():
    table = pd.DataFrame({"time": [1, 2], "TO": ["b", "c"], "From": ["a", "b"], "km": [5, 6]})
    graph = as_graph(table, directed=True)
    assert edges(graph) == [("a", "b"), ("b", "c")] and graph.summary.ignored == ("time", "km")
    assert edges(as_graph(table, source="to", target=2, weight="KM"))[0] == ("a", "b", 5)
    with pytest.raises(ValueError, match=r"no column 'miles'\. Its columns are: time, TO"):
        as_graph(table, weight="miles")


def test_the_summary_survives_json():
    summary = as_graph([(1, 2, 1e150), (2, 2, 1), (3, 1, 0)], bipartite=True).summary
    assert GraphSummary(**json.loads(json.dumps(asdict(summary)))) == summary


def test_as_edges_keeps_every_row_in_place():
    sources, targets, weights = as_edges([("b", 1, 0), ("a", "a", 2), ("b", 1, 3)])
    assert (list(sources), list(targets), list(weights)) == (list("bab"), [1, "a", 1], [0, 2, 3])
    assert as_edges(np.array([[0, 1], [1, 0]])).weights is None
    assert len(locate(pd.Index(["a"]), as_edges([]).sources)) == 0
    assert locate(pd.Index(["007", "7"]), [7, 8]).tolist() == [1, -1]
    assert locate(pd.Index([7, 8]), ["8", "007"]).tolist() == [1, -1]


def test_graph_libraries_are_not_imported_unasked():
    code = (
        "import sys; from latent_tensor.data import as_graph; as_graph([(1, 2)]); "
        "print({'networkx', 'igraph', 'sparse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
