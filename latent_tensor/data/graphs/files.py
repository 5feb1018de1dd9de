"""Read a graph from a file of any format."""

import os
import re
from pathlib import Path

from latent_tensor.data.graphs.edge_lists import read_edge_list
from latent_tensor.data.graphs.formats import read_gml, read_graphml, read_matrix_market, read_pajek
from latent_tensor.data.graphs.frames import from_frame
from latent_tensor.data.graphs.graph import Graph
from latent_tensor.data.graphs.options import Column, Options
from latent_tensor.data.graphs.tables import EdgeTable
from latent_tensor.data.readers.files import naming, open_bytes, open_text, plain_name
from latent_tensor.data.readers.tables import read_parquet

READERS = {"mtx": read_matrix_market, "gml": read_gml, "graphml": read_graphml, "pajek": read_pajek}
TABLES = "edges", "csv", "tsv", "snap", "konect", "parquet"
GRAPH_FORMATS = (*TABLES, *READERS)
SUFFIXES = {".gml": "gml", ".graphml": "graphml", ".parquet": "parquet", ".pq": "parquet"}
# Some of these would pass for a list of edges, and give another graph.
NOT_READ = {
    "a list of each node's neighbours (METIS or the like)": (
        ".graph",
        ".metis",
        ".adjlist",
        ".adj",
        ".lgl",
    ),
    "in a format that is not read": (
        ".gexf",
        ".dot",
        ".gv",
        ".sif",
        ".json",
        ".gdf",
        ".dl",
        ".mat",
    ),
    "a workbook or an archive": (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".tar", ".npz"),
}
OPENINGS = {
    "mtx": r"\s*%+ ?MatrixMarket",
    "pajek": r"(?:\s*%.*\n)*\s*\*(?:vertices|network)\b",
    "gml": r"(?:\s*(?:#|creator\b|version\b).*\n)*\s*graph\s*\[",
    "graphml": r"\s*<(?:\?xml|graphml)",
}


def read_graph(
    path: str | os.PathLike[str],
    *,
    directed: bool | None = None,
    bipartite: bool | None = None,
    weight: Column | bool | None = "auto",
    source: Column | None = None,
    target: Column | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
) -> Graph:
    """A Graph from a list of edges, or a Matrix Market, GML, GraphML or Pajek file, gzipped or not.

    The options are those of `as_graph`. Ids stay exactly as written, and are integers where all of
    them spell one. `format` is one of `GRAPH_FORMATS`, and is needed only where the name misleads.
    """
    return graph_in(path, Options(directed, bipartite, weight, source, target), format, encoding)


def graph_in(
    path: str | os.PathLike[str], options: Options, format: str | None, encoding: str
) -> Graph:
    path = Path(path).expanduser()
    with naming(path):
        format = _format(path, format, encoding)
        if format in READERS:
            return READERS[format](path, options, encoding)
        return from_frame(table_in(path, options, format, encoding), options)


def table_in(
    path: str | os.PathLike[str], options: Options, format: str | None, encoding: str
) -> EdgeTable:
    """The table in a file of edges."""
    path = Path(path).expanduser()
    with naming(path):
        format = _format(path, format, encoding)
        if format == "parquet":
            return EdgeTable(read_parquet(path, None, encoding))
        if format in READERS:
            raise ValueError("This is a whole graph, not a table of edges. Save those as CSV.")
        return read_edge_list(path, options, encoding)


def _format(path: Path, given: str | None, encoding: str) -> str:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name the file that holds the edges.")
    if given is not None:
        if given.lower() not in GRAPH_FORMATS:
            raise ValueError(f"There is no format {given!r}. Try {', '.join(GRAPH_FORMATS)}.")
        return given.lower()
    suffix = Path(plain_name(path)).suffix
    with open_bytes(path) as stream:
        if stream.read(2) == b"\x1f\x8b":
            raise ValueError(f"{path} is gzipped. Add .gz to its name.")
    for what, suffixes in NOT_READ.items():
        if suffix in suffixes:
            raise ValueError(
                f"By its name, {path} is {what}. Save it as CSV or GraphML; if it does hold an "
                "edge a line, pass format='edges'."
            )
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    with open_text(path, encoding) as text:
        opening = "".join(line for line in text.read(2**16).splitlines(True) if line.strip())
    found = (name for name, start in OPENINGS.items() if re.match(start, opening, re.IGNORECASE))
    format = next(found, "edges")
    if format == "edges" and suffix in (".mtx", ".mm"):
        raise ValueError(
            "A Matrix Market file starts with a line such as '%%MatrixMarket matrix coordinate "
            "pattern symmetric'. If this holds just an edge a line, pass format='edges'."
        )
    return format
