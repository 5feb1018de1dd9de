"""Time and memory on large graphs. Each run has a fresh process, and the kernels are compiled."""

import importlib
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import communities, graph_peers, graphs
from benchmarks.processes import isolated
from benchmarks.timing import timed
from latent_tensor.datasets import make_communities
from latent_tensor.metrics import best_match_f1

MEAN_DEGREE, OVERLAP = 20, 0.1
# The share of the link rate that runs between communities, at every k. A fixed ratio of the rate
# between to that within would leave nothing to detect at k=500.
MIXING = 0.2


def graph_size(options):
    isolated(communities.load_kernels, options.cores)
    adjacency, truth = graphs.load("com_dblp")
    runs = {"leiden": (graph_peers.leiden, None), "given-k": (_ours, None)}
    for method in graph_peers.OVERLAPPING:
        if method in options.methods:
            runs[method] = graph_peers.FINDERS[method], options.limit
    yield from _compare("com_dblp", adjacency, 100, truth, runs, options)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.tsv")
        for divisor, k in (10, 100), (3, 100), (1, 100), (1, 500):
            n_nodes = options.nodes // divisor
            truth = _write_planted(path, n_nodes, k)
            runs = {"leiden": (_leiden_from_file, None), "given-k": (_ours, None)}
            name = f"file of {n_nodes:,} nodes, {n_nodes * MEAN_DEGREE // 2:,} edges"
            yield from _compare(name, path, k, truth, runs, options)


def _compare(name, graph, n_communities, truth, runs, options):
    """Leiden goes first. A run may give a third result: the seconds of its clustering alone."""
    leiden = None
    for method, (function, limit) in runs.items():
        columns = "Seconds", "Clustering alone", "× Leiden", "× its clustering", "Peak GB", "F1"
        row = {"Graph": name, "k": n_communities, "Method": method} | dict.fromkeys(columns, "")
        try:
            result, peak = isolated(function, graph, n_communities, 0, options.cores, limit=limit)
        except TimeoutError:
            yield row | {"Seconds": f"over {limit:g}"}
            continue
        seconds, found, *alone = result
        leiden = leiden or (seconds, alone[0] if alone else seconds)
        ratios = seconds / leiden[0], seconds / leiden[1]
        figures = seconds, alone[0] if alone else "", *ratios, peak, best_match_f1(truth, found)
        yield row | dict(zip(columns, figures, strict=True))


def _write_planted(path, n_nodes, n_communities):
    """Shuffled rows of string ids, with overlap and heavy-tailed degrees. Gives the communities."""
    between = MIXING / (1 - MIXING) / (n_communities - 1)
    truth = make_communities(
        n_nodes, n_communities, mean_degree=MEAN_DEGREE, between=between, overlap=OVERLAP
    )
    names = pd.Index([f"user_{node:x}" for node in range(n_nodes)])
    edges = truth.graph.edges().sample(frac=1, random_state=0)
    table = pd.DataFrame({column: names[nodes] for column, nodes in edges.items()})
    table.to_csv(path, sep="\t", index=False)
    return [names[nodes] for nodes in truth.communities()]


def _ours(graph, n_communities, seed, cores):
    communities.load_kernels(cores)
    return communities.ours(graph, n_communities, seed, cores)


def _leiden_from_file(path, n_communities, seed, cores):
    """Arrow reads and numbers the ids, which igraph then takes as integers."""
    import pyarrow
    from pyarrow import csv

    pyarrow.set_cpu_count(cores)
    importlib.import_module("igraph")  # off the clock, as our kernels are

    def run():
        table = csv.read_csv(path, parse_options=csv.ParseOptions(delimiter="\t"))
        ends = pyarrow.chunked_array(table["source"].chunks + table["target"].chunks)
        ends = ends.dictionary_encode().combine_chunks()
        del table
        names = ends.dictionary.to_numpy(zero_copy_only=False)
        graph = graph_peers.igraph_of(len(names), ends.indices.to_numpy().reshape(2, -1), seed)
        clustering, clusters = timed(graph.community_leiden, "modularity")
        return [names[nodes] for nodes in clusters], clustering

    seconds, result = timed(run)
    return seconds, *result
