"""Graphs in files, as people save them."""

import gzip
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

from latent_tensor.data import as_edges, as_graph, read_graph
from latent_tensor.data.graphs import edge_lists

NUMBERS = [(1, 2), (1, 10), (2, 10), (10, 279000000)]
WORDS = [("007", "7"), ("7", "NA"), ("C#", "NA"), ("C#", "New York"), ("NA", "null")]
TAGS = [("#a", "#b"), ("#a", "%c"), ("#b", "%c"), ("#b", "d")]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="edges.txt", **options):
        data = text.encode(options.get("encoding", "utf-8"))
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_graph(tmp_path / name, **options)

    return read_text


def edges(graph):
    return [tuple(row) for row in graph.edges().astype(object).to_numpy()]


SAVED = {
    "clean": lambda text, s: text,
    "bom": lambda text, s: "\ufeff" + text,
    "crlf": lambda text, s: text.replace("\n", "\r\n"),
    "cr": lambda text, s: text.replace("\n", "\r"),
    "no last newline": lambda text, s: text.rstrip(),
    "blank lines": lambda text, s: "\n" + text.replace("\n", "\n\n"),
    "empty rows": lambda text, s: f"{s}\n" + text.replace("\n", f"\n{s}\n"),
    "trailing separators": lambda text, s: text.replace("\n", f"{s}{s}\n"),
    "spaces": lambda text, s: text.replace(s, f" {s} ").replace("\n", " \n"),
    "comments": lambda text, s: "# made, by; me\n% too\n" + text.replace("\n", "\n# a b\n"),
    "title": lambda text, s: "Links from here to there\n\n" + text,
    "padded title": lambda text, s: f"Export{s}\n{s}\n" + text,
    "twice": lambda text, s: text * 2,
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("separator", ",;\t| ")
def test_an_edge_list_reads_as_the_clean_one(read, saved, separator, monkeypatch):
    monkeypatch.setattr(edge_lists, "BLOCK_CHARACTERS", 20)
    for pairs in NUMBERS, WORDS, TAGS:
        for header in [], [("source", "target")], [("FROM", "TO")], [("person_a", "person_b")]:
            text = "".join(f"{a}{separator}{b}\n" for a, b in header + pairs)
            text = text.replace("New York", '"New York"') if separator == " " else text
            graph = read(SAVED[saved](text, separator).replace("New   York", "New York"))
            assert edges(graph) == pairs, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u v\n1 2\n", [(1, 2)]),
        ("1 2\n", [(1, 2)]),
        ("a,b\n", [("a", "b")]),
        ("a,b\nb,c\n", [("a", "b"), ("b", "c")]),
        ("node1,node2\nnode3,node4\n", [("node1", "node2"), ("node3", "node4")]),
        ("node1,node2\na,b\nb,c\n", [("a", "b"), ("b", "c")]),
        ("NA,null\nC#,x\n", [("C#", "x"), ("NA", "null")]),
        ("from to\nto be\n", [("be", "to"), ("from", "to")]),
        ("0,1\na,b\n", [("a", "b")]),
        (",p,q\n0,a,b\n1,b,c\n", [("a", "b"), ("b", "c")]),
        ("#source,target\na,b\n", [("a", "b")]),
        ("#my graph\n1 2\n#2 3\n3\t4 # why\n", [(1, 2), (3, 4)]),
        ("Made,today\nsource,target\na,b\n", [("a", "b")]),
        ("sep=;\nWeight;Target;Source\n1,5;b;a\n", [("a", "b", 1.5)]),
        ("p,q,weight\na,b,2\n", [("a", "b", 2)]),
        ("1 2 1,5\n2 3 2,5\n", [(1, 2, 1.5), (2, 3, 2.5)]),
        ("1 2\t3\n2 3\t4\n", [(1, 2, 3), (2, 3, 4)]),
        ("a b {}\nb c {'x': 1, 'weight': 2.5}\n", [("a", "b", 1), ("b", "c", 2.5)]),
        ('a,b,"x;y"\nb,c,"y;z"\n', [("a", "b"), ("b", "c")]),
        ("Made, today\n\n1 2\n2 3\n", [(1, 2), (2, 3)]),
        (",a,b\n,b,c\n,c,d\n", [("a", "b"), ("b", "c"), ("c", "d")]),
        ("p,q,start,end\na,b,1,2\n", [("a", "b")]),
        ("head\trelation\ttail\na\tlikes\tb\n", [("a", "b")]),
        ("date,item,user\n5,a,b\n", [("b", "a")]),
        ("exporter,importer,value\na,b,2000000000\n", [("a", "b", 2e9)]),
        ("a -> b\nb -> a\n", [("a", "b"), ("b", "a")]),
        ('source,target,note\n"a, b",c,"x\n# y"\nc,d\n', [("a, b", "c"), ("c", "d")]),
        ('"Al" Y\tb\nb\t5" disk\n', [('"Al" Y', "b"), ('5" disk', "b")]),
        ("Doe, J.\tRoe, K.\nRoe, K.\tPoe, E.\n", [("Doe, J.", "Roe, K."), ("Poe, E.", "Roe, K.")]),
        ("1 2 1700000000\n2 3 1700000500\n", [(1, 2), (2, 3)]),
        ("1,2,2024-01-31\n2,3,2024-02-01\n", [(1, 2), (2, 3)]),
        ("# src dst time\n1 2 5\n", [(1, 2)]),
        ("% sym posweighted\n1 2 5 1700000000\n", [(1, 2, 5)]),
        ("1234567890123456789 1234567890123456788\n", [(1234567890123456788, 1234567890123456789)]),
        ("9999999999999999999 8\n", [("8", "9999999999999999999")]),
        (",b,a,c\nb,0,2,0\na,2,0,1\nc,0,1,0\n", [("b", "a", 2), ("a", "c", 1)]),
        ("0 1 1 0\n1 0 0 0\n1 0 0 1\n0 0 1 0\n", [(0, 1), (0, 2), (2, 3)]),
    ],
)
def test_each_way_to_write_edges_is_understood(read, text, expected):
    assert edges(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "kind", "n_edges"),
    [
        ("1 2\n2 1\n", "undirected", 1),
        ("# Directed graph: x\n1 2\n2 1\n", "directed", 2),
        ("# Undirected graph: x\n1 2\n2 1\n", "undirected", 1),
        ("# directed: false\n1 2\n2 1\n", "undirected", 1),
        ("% asym unweighted\n1 2\n2 1\n", "directed", 2),
        ("% bip unweighted\n1 1\n1 2\n2 1\n", "bipartite", 3),
        ("user_id,item_id\n1,1\n1,2\n", "bipartite", 2),
        ("Source,Target,Type\na,b,Directed\nb,c,undirected\n", "directed", 3),
        ("Source,Target,Type\na,b,friend\nb,a,foe\n", "undirected", 1),
        ("*Vertices 3\n\n*Arcs\n1 2\n*Edges\n\n% c\n2 3 2\n", "directed", 3),
        ("*Network x\n*vertices 3\n*edges\n1 2\n*arcs\n", "undirected", 1),
        ("*Vertices 3\n*Matrix\n0 1 0\n1 0 2\n0 2 0\n", "undirected", 2),
        ('*Vertices 3 1\n1 "a"\n2 "a"\n3 "b"\n*Edgeslist\n1 2 3\n', "bipartite", 2),
        ("%MatrixMarket matrix coordinate pattern general\n2 3 2\n1 1\n2 3", "bipartite", 2),
        ("\ufeff%%MatrixMarket matrix coordinate real symmetric\r3 3 1\r2 1 .5\r", "undirected", 1),
    ],
)
def test_a_file_says_what_kind_of_graph_it_holds(read, text, kind, n_edges):
    summary = read(text, "graph.txt.gz").summary
    assert (summary.kind, summary.n_edges) == (kind, n_edges)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("source,target\n", "no edges"),
        ("a\nb\n", "No line has two cells"),
        ("Id,Label\na,A\nb,B\n", "describe nodes"),
        ("tom,ann\na,b\nb,c\n", "may be a header or an edge"),
        ("a b\nb c\nNew York c\n", "Line 3 has 3 cells"),
        ("New York c\na b\nb c\n", "Line 1 has 3 cells"),
        ("source,target\n1,a,b\n2,b,c\n", "Line 2 has 3 cells"),
        ("4 4\n2 3\n1 3\n1 2 4\n3\n", "Line 4 has 3 cells"),
        ('source,target\na,"b\nb,c\n', "Line 2 opens a quote"),
        ("source,target\na,b\n,c\n", "missing in data row 2"),
        ("source,target,weight\na,b,1\nb,c,\n", "missing, NaN"),
        ("a,b,#DIV/0!\nb,c,1\nc,a,2\n", "is not one"),
        ("a;b;1,5\nb;c;1.200\n", "write them one way"),
        ("Source,Type,book\na,Directed,1\n", "two columns of node ids"),
        ("1 2 -1\n", "negative"),
        ("a b nan\nb c 1\n", "NaN"),
        ("source;target;weight\na;b;1,234\n", "thousands or decimals"),
        ("*Vertices 3000000000\n*Edges\n1 2\n", "claims 3,000,000,000 nodes"),
        ("*Vertices 3\n*Edges\n1 7\n", "not valid Pajek"),
        ("graph [ node [ id 1 ", "not valid GML"),
        ("graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 weight NaN ] ]", "NaN"),
        ("<graphml><graph>", "not valid GraphML"),
        ("%%MatrixMarket matrix coordinate pattern general\n3000000000 3 1\n1 2\n", "claims"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 3000000000\n1 2\n", "promises"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n", "promises"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 1,5\n", "3 numbers a line"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 1\0x\n", "3 numbers a line"),
        ("%%MatrixMarket matrix coordinate complex general\n3 3 0\n", "Expected a line"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 1\n1 4\n", "out of bounds"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(read, text, message):
    with pytest.raises(ValueError, match=rf"edges\.txt.*{message}"):
        read(text)


def test_options_settle_what_the_file_leaves_open(read, tmp_path):
    assert read("tom,ann\na,b\nb,c\n", source="tom", target="ann").n_edges == 2
    assert read("tom,ann\na,b\nb,c\n", source=0, target=1).n_edges == 3
    assert edges(read("é,b\nb,c\n", encoding="cp1252")) == [("b", "c"), ("b", "é")]
    with pytest.raises(ValueError, match="not UTF-8"):
        read_graph(tmp_path / "edges.txt")
    assert read("é,b\nb,c\n", encoding="utf-16").n_edges == 2
    with pytest.raises(ValueError, match="METIS"):
        read("3 3\n2 3\n1 3\n1 2\n", "ring.graph")
    assert read("1 2\n", "pair.graph", format="edges").n_edges == 1


def test_as_edges_reads_a_file_row_for_row(tmp_path):
    (tmp_path / "pairs.csv").write_text("source,target\n3,1\n3,3\n3,1\n")
    sources, targets, _ = as_edges(tmp_path / "pairs.csv")
    assert (sources.tolist(), targets.tolist()) == ([3, 3, 3], [1, 3, 1])


WRITERS = {
    "g.gml": nx.write_gml,
    "g.gml.gz": nx.write_gml,
    "g.graphml": nx.write_graphml,
    "g.NET": nx.write_pajek,
    "g.edgelist": nx.write_edgelist,
    "g.txt": nx.write_weighted_edgelist,
    "g.csv": lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path),
    "g.parquet": lambda graph, path: nx.to_pandas_edgelist(graph).to_parquet(path),
    "square.csv": lambda graph, path: nx.to_pandas_adjacency(graph, sorted(graph)).to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("label", [int, "é&{}".format])
def test_what_networkx_writes_reads_as_the_graph_itself(tmp_path, name, label):
    network = nx.relabel_nodes(nx.karate_club_graph(), label)
    WRITERS[name](network, tmp_path / name)
    assert edges(as_graph(tmp_path / name)) == edges(as_graph(network))


def test_matrix_market_keeps_its_order_and_numbers_from_one(tmp_path):
    matrix = nx.to_scipy_sparse_array(nx.karate_club_graph())
    for data in matrix, matrix.toarray():
        scipy.io.mmwrite(tmp_path / "g.mtx", data)
        graph = read_graph(tmp_path / "g.mtx")
        assert graph.nodes.equals(pd.RangeIndex(1, 35))
        assert np.array_equal(graph.adjacency.toarray(), matrix.toarray())
    scipy.io.mmwrite(tmp_path / "g.mtx", np.array([[1, 0, 2], [0, 3, 0]]))
    assert edges(read_graph(tmp_path / "g.mtx")) == [(1, 1, 1), (1, 3, 2), (2, 2, 3)]


def test_repeated_labels_do_not_merge_nodes(read):
    graph = read('*Vertices 3\n1 "a"\n2 "a"\n3 "b"\n*Edges\n1 2 3\n2 3\n')
    assert edges(graph) == [(1, 2, 3), (2, 3, 1)] and list(graph.attributes["name"]) == list("aab")
    long = 1234567890123456789
    nodes = f'node [ id {long} label "a" ] node [ id 5 label "a" ]'
    assert edges(read(f"graph [ {nodes} edge [ source 5 target {long} ] ]")) == [(5, long)]


def test_without_igraph_the_error_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(ValueError, match=r"latent-tensor\[igraph\]"):
        read("graph [ ]")


# The edges are those published, self-loops and repeats included.
PUBLISHED = {
    "formats/football.gml": ("undirected", 115, 613),
    "formats/polbooks.gml": ("undirected", 105, 441),
    "formats/polblogs.gml.gz": ("directed", 1490, 19025),
    "formats/celegansneural.gml.gz": ("directed", 297, 2359),
    "formats/football.graphml": ("undirected", 115, 613),
    "formats/dolphins.net": ("undirected", 62, 159),
    "formats/ERDOS971.NET": ("undirected", 472, 1314),
    "formats/sandi.net": ("bipartite", 674, 613),
    "formats/divorce.net": ("bipartite", 59, 225),
    "formats/chesapeake.mtx": ("undirected", 39, 170),
    "formats/Ragusa16.mtx": ("directed", 24, 81),
    "formats/out.ucidata-zachary": ("undirected", 34, 78),
    "formats/out.moreno_lesmis": ("undirected", 77, 254),
    "formats/foodweb-baydry.konect": ("directed", 128, 2137),
    "formats/wiki-Vote.txt.gz": ("directed", 7115, 103689),
    "formats/asoiaf-book1-edges.csv": ("undirected", 187, 684),
    "amazon_small.edges.gz": ("undirected", 6926, 17893),
    "email_eu_core.edges.gz": ("directed", 1005, 25571),
    "movielens_small.edges.gz": ("bipartite", 10334, 100836),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_give_the_published_counts(corpora, name):
    summary = read_graph(corpora.parent / "graphs" / name).summary
    listed = summary.n_edges + summary.n_self_loops + summary.n_repeated
    assert (summary.kind, summary.n_nodes, listed) == PUBLISHED[name]


@pytest.mark.parametrize("name", ["karate.graph", "asoiaf-book1-nodes.csv"])
@pytest.mark.parametrize("format", [None, "edges"])
def test_published_files_that_list_no_edges_are_refused(corpora, name, format):
    with pytest.raises(ValueError, match=r"neighbours|describe nodes"):
        read_graph(corpora.parent / "graphs/formats" / name, format=format)
