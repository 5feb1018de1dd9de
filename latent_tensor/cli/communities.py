"""The `communities` command, and `apply` for its models."""

import re
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.cli import output
from latent_tensor.cli.export import rounded
from latent_tensor.data import Graph, read_graph
from latent_tensor.metrics.memberships import as_memberships
from latent_tensor.models.communities.estimator import CommunityModel
from latent_tensor.models.communities.memberships import DEFAULT_CUT
from latent_tensor.models.communities.saving import to_archive
from latent_tensor.models.display import printable
from latent_tensor.report.communities import write_community_report

_TABLES = ("communities.csv", "nodes.csv", "members.csv", "connectivity.csv", "edges.csv")
_MAX_SHARE_COLUMNS = 30  # of nodes.csv; members.csv always has every share


def run(options: Namespace) -> None:
    """Print the communities of a graph, and write the tables and the model if asked."""
    folder = output.output_folder(options.out, _TABLES, [options.file])
    model = CommunityModel(
        options.communities,
        exact=options.exact,
        refine=not options.no_refine,
        n_jobs=options.jobs,
        random_state=options.seed,
    )
    graph = _read(options.file, options, options.directed, options.bipartite)
    table = model.fit(graph).describe()
    central = (_ids(pd.Index(nodes, dtype=object)) for nodes in table["central"])
    table["central"] = ["; ".join(map(str, nodes)) for nodes in central]
    stability = model.stability(graph)[["stability", "stable"]] if options.stability else None
    table = pd.concat([table, stability], axis=1)
    title = f"Communities in {Path(options.file).name}"
    written = None if folder is None else _write(folder, model, graph, table, title)
    output.print_model(model, stability)
    if written:
        print(written, file=sys.stderr)


def apply(model: CommunityModel, options: Namespace) -> pd.DataFrame:
    """The memberships of the nodes in a file of edges."""
    if len(options.file) > 1 or options.device != "cpu":
        raise ValueError("A community model is applied to one file of edges, on the CPU.")
    by_side = isinstance(model.labels_.index, pd.MultiIndex)
    graph = _read(options.file[0], options, model.summary_.kind == "directed", by_side or None)
    return _node_table(model.transform(graph), model.predict(graph), graph)


def _read(path: str, options: Namespace, directed: bool | None, bipartite: bool | None) -> Graph:
    try:
        graph = read_graph(
            path,
            directed=directed,
            bipartite=bipartite,
            weight=options.weight,
            source=options.source,
            target=options.target,
            format=options.format,
            encoding=options.encoding,
        )
    except ValueError as error:
        raise ValueError(_as_flags(str(error))) from None
    for line in _as_flags(str(graph.summary)).splitlines():
        print(printable(line), file=sys.stderr)
    return graph


def _as_flags(message: str) -> str:
    """The readers name their options as Python spells them."""
    message = message.replace("weight=False", "--no-weight").replace("encoding= or ", "")
    message = re.sub(r"\b(directed|bipartite)=True", r"--\1", message)
    return re.sub(r"\b(source|target|weight|format)=(?:'(\w+)')?", _flag, message)


def _flag(option: re.Match[str]) -> str:
    return f"--{option[1]} {option[2] or ''}".rstrip()


def _write(
    folder: Path, model: CommunityModel, graph: Graph, table: pd.DataFrame, title: str
) -> str:
    """Gephi's spreadsheet import knows the columns Id, Source, Target, Type and Weight."""
    ids = _ids(graph.nodes)

    shares = sparse.csr_array(as_memberships(model.memberships_).weights).tocoo()
    members = {"Id": ids[shares.row], "community": shares.col, "share": rounded(shares.data)}
    members["member"] = (
        shares.data >= DEFAULT_CUT * shares.max(axis=1).toarray().ravel()[shares.row]
    )

    sources, targets, weights = graph.edge_positions()
    edges = pd.DataFrame({"Source": sources, "Target": targets})
    edges = edges.apply(lambda ends: pd.Categorical.from_codes(ends, ids))
    edges["Type"] = pd.Categorical(["Directed" if graph.directed else "Undirected"]).repeat(
        len(edges)
    )
    if graph.weighted:
        edges["Weight"] = weights

    nodes = _node_table(model.memberships_, model.labels_, graph)
    connectivity = rounded(model.connectivity_).reset_index(names="from")
    tables = table.reset_index(), nodes, pd.DataFrame(members), connectivity, edges
    report = partial(write_community_report, model, title=title)
    named = dict(zip(_TABLES, tables, strict=True))
    return output.write_folder(folder, named, to_archive(model), report)


def _node_table(memberships: pd.DataFrame, labels: pd.Series, graph: Graph) -> pd.DataFrame:
    """Id, the input's attributes, the main community, and the shares if they are few."""
    results = pd.DataFrame({"community": labels.to_numpy()})
    if memberships.shape[1] <= _MAX_SHARE_COLUMNS:
        results[memberships.columns] = rounded(memberships.to_numpy(float))
    if graph.sides is not None:
        results.insert(0, "side", graph.sides.astype(np.int8))
    given = [pd.DataFrame({"Id": _ids(labels.index)})]
    if graph.attributes is not None:
        attributes = graph.attributes.reset_index(drop=True)
        given.append(attributes.rename(columns=lambda x: "Id" if str(x).lower() == "id" else x))
    return output.beside(pd.concat(given, axis=1), results)


def _ids(nodes: pd.Index) -> pd.Index:
    """Where two sides reuse ids, each gets its side in front: 0:17 and 1:17."""
    if isinstance(nodes, pd.MultiIndex):
        return pd.Index([f"{side}:{node}" for side, node in nodes])
    return nodes
