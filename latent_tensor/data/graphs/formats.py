"""Matrix Market; and GML, GraphML and Pajek through igraph."""

import html
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.graphs.adjacency import Links
from latent_tensor.data.graphs.graph import Graph, counted
from latent_tensor.data.graphs.matrices import from_matrix
from latent_tensor.data.graphs.objects import (
    Network,
    from_network,
    igraph_network,
    with_labels,
)
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.graphs.tables import weight_names
from latent_tensor.data.readers.bags import read_numbers
from latent_tensor.data.readers.files import open_bytes, open_text
from latent_tensor.data.readers.market import check_count, market_header

# Nodes that a file only claims cost memory all the same; past this, each must cost a byte of it.
MAX_CLAIMED_NODES = 10_000_000
NAN = re.compile(rb"(?i)[\s>][+-]?nan[\s<\]]")
CHARACTER = re.compile(r"&#(?:\d+|x[0-9a-fA-F]+);")
LONG_ID = re.compile(r'"[^"]*"|\bid\s+(-?\d{16,})')


def _check_claim(n_nodes: int, size: int) -> None:
    if n_nodes > max(MAX_CLAIMED_NODES, size):
        raise ValueError(
            f"It claims {n_nodes:,} nodes, and the limit for a file of its size is "
            f"{max(MAX_CLAIMED_NODES, size):,}. If the ids have gaps, save it as a list of edges."
        )


def read_matrix_market(path: Path, options: Options, encoding: str) -> Graph:
    """Nodes are numbered from 1, as in the file.

    SciPy's reader would take 1,5 for 1, and ends the process at a NUL byte.
    """
    with open_text(path, encoding) as stream:
        lines = filter(str.strip, stream)
        first = next(lines, "")
        sizes = next((line for line in lines if not line.lstrip().startswith("%")), "")
        (n, width), promised, dense, valued, symmetric = market_header(first, sizes)
        _check_claim(max(n, width), path.stat().st_size)
        per_line = 1 if dense else 2 + valued
        entries = read_numbers(stream, per_line, f"{counted(per_line, 'number')} a line")
    check_count(promised, len(entries))
    if dense:
        columns, rows = np.triu_indices(n) if symmetric else np.indices((width, n)).reshape(2, -1)
    else:
        ends = entries[:, :2]
        if not ((ends >= 1) & (ends <= (n, width)) & (ends == np.floor(ends))).all():
            raise ValueError(f"An entry is out of bounds for a {n:,} by {width:,} matrix.")
        rows, columns = (ends - 1).astype(np.int32).T
    links = Links(rows, columns, np.ones(len(rows), bool) if per_line == 2 else entries[:, -1])
    if dense:
        links = links.select(entries[:, 0] != 0)
    links = links.with_reverse() if symmetric else links
    matrix = sparse.coo_array((links.weights, (links.rows, links.columns)), shape=(n, width))
    return from_matrix(matrix, options, (pd.RangeIndex(1, n + 1), pd.RangeIndex(1, width + 1)))


def read_gml(path: Path, options: Options, encoding: str) -> Graph:
    with open_text(path, encoding) as stream:
        text = stream.read()
    # igraph keeps a node's id as a float, which would round a long one.
    long_ids = re.search(r"\d{16}", text) is not None
    if long_ids:
        text = LONG_ID.sub(lambda m: f'{m[0]} longid "{m[1]}"' if m[1] else m[0], text)
    network = _parse(text.encode(), "GML", options)
    nodes = network.attributes
    if "longid" in nodes:
        pairs = zip(nodes.pop("longid"), nodes["id"], strict=True)
        nodes["id"] = [long or f"{short:.0f}" for long, short in pairs]
    return from_network(with_labels(network, ("name", "label", "id")), options)


def read_graphml(path: Path, options: Options, encoding: str) -> Graph:
    """XML names its own encoding."""
    with open_bytes(path) as stream:
        network = _parse(stream.read(), "GraphML", options)
    # igraph and Gephi number the nodes n0, n1, ..., and keep the user's ids in an attribute.
    ids = network.attributes.get("id", ())
    numbered = all(node == f"n{i}" for i, node in enumerate(ids))
    network = replace(
        network,
        edges=replace(network.edges, frame=network.edges.frame.drop(columns="id", errors="ignore")),
    )
    return from_network(with_labels(network, ("name", "id") if numbered else ("id",)), options)


def read_pajek(path: Path, options: Options, encoding: str) -> Graph:
    """igraph stops at an empty line, and gives all edges the last section's direction.

    So it gets the lines that are filled, and the arcs apart from the edges.
    """
    with open_text(path, encoding) as stream:
        text = "".join(line.strip() + "\n" for line in stream if line.lstrip()[:1] not in ("", "%"))
    sections: dict[str, str] = {}
    for section in re.split(r"(?m)^\*", text)[1:]:
        title, _, body = section.partition("\n")
        word = re.split(r"\W", title.lower())[0]
        if word == "vertices" and not sections:
            _check_claim(max(map(int, re.findall(r"\d+", title)), default=0), len(text))
            sections[word] = f"*{section}"
        elif word in ("arcs", "arcslist", "edges", "edgeslist", "matrix") and sections:
            kind = word.removesuffix("list")
            sections[kind] = sections.get(kind, "") + (f"*{word}\n{body}" if body else "")
        elif sections:
            # What follows the network in a project file: partitions, vectors, other networks.
            break
    if not sections:
        raise ValueError("A Pajek file starts with a line such as '*Vertices 34'.")
    vertices = sections.pop("vertices")
    bodies = list(filter(None, sections.values())) or [""]
    parts = [_parse((vertices + body).encode(), "Pajek", options) for body in bodies]
    frame = pd.concat([part.edges.frame for part in parts], ignore_index=True)
    if "weight" in frame:
        given = np.concatenate([np.full(len(x.ends), "weight" in x.edges.frame) for x in parts])
        frame["weight"] = frame["weight"].where(given, 1)
    network = replace(
        parts[0],
        ids=parts[0].ids + 1,
        ends=np.concatenate([part.ends for part in parts]),
        one_way=np.concatenate([part.one_way for part in parts]),
        edges=replace(parts[0].edges, frame=frame),
    )
    network = with_labels(network, ("name",))
    graph = from_network(network, options)
    undecided = "matrix" in sections and options.directed is None and graph.directed
    if undecided and not (graph.adjacency != graph.adjacency.T).nnz:
        return from_network(network, replace(options, directed=False))
    return graph


def _parse(content: bytes, format: str, options: Options) -> Network:
    try:
        import igraph
    except ImportError:
        raise ValueError(
            f"{format} files need igraph: pip install 'latent-tensor[igraph]'."
        ) from None
    # Its readers take only real files, and warn of every attribute that they pass over.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (file := Path(folder, "graph")).write_bytes(content)
        try:
            graph = getattr(igraph.Graph, f"Read_{format}")(str(file))
        except igraph.InternalError as error:
            cause = re.sub(r"^Error at \S+ | -- .*$", "", str(error))
            raise ValueError(f"This is not valid {format}: {cause}") from None
    for name in graph.vs.attributes() if format != "Pajek" else ():
        graph.vs[name] = list(map(_unescape, graph.vs[name]))
    network = igraph_network(graph, options)
    frame = network.edges.frame
    # igraph gives NaN for a weight that is left out, which means 1.
    if frame.isna().any(axis=None) and not NAN.search(content):
        for name in weight_names(frame, options):
            frame[name] = frame[name].where(frame[name].notna(), 1)
    return replace(network, edges=replace(network.edges, from_text=True))


def _unescape(value: Any) -> Any:
    """igraph leaves references such as &#233; as they are."""
    if isinstance(value, str) and "&#" in value:
        return CHARACTER.sub(lambda match: html.unescape(match[0]), value)
    return value
