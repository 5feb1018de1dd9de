"""Edge tables: which columns are the ends and the weight, and the graph that they make."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latent_tensor.data.columns import find_column, list_names
from latent_tensor.data.graphs import names as naming
from latent_tensor.data.graphs.adjacency import Links, finish, merge, with_note
from latent_tensor.data.graphs.graph import Graph, GraphSummary, counted
from latent_tensor.data.graphs.nodes import as_ids, number_nodes, two_sides
from latent_tensor.data.graphs.options import Column, Options
from latent_tensor.data.graphs.weights import as_weights, holds_numbers, looks_like_time

CHOOSE_ENDS = "Name the columns of an edge's two ends with source= and target=."
# Fewer edges than this may well list no node on both ends by chance.
PLAINLY_TWO_KINDS = 20


class Edges(NamedTuple):
    """Edges by id, in the caller's order, with nothing dropped or merged."""

    sources: pd.Index
    targets: pd.Index
    weights: np.ndarray | None


@dataclass(frozen=True)
class EdgeTable:
    """A table, and what the file that held it says. Columns without names are numbered."""

    frame: pd.DataFrame
    from_text: bool = False
    directed: bool | None = None
    bipartite: bool | None = None
    unweighted: bool = False
    notes: tuple[str, ...] = ()

    @property
    def named(self) -> bool:
        return list(self.frame.columns) != list(range(self.frame.shape[1]))

    def name(self, position: int) -> str:
        given = str(self.frame.columns[position]) if self.named else ""
        return given or f"column {position + 1}"

    def find(self, column: Column, advice: str) -> int:
        """The position of a column given by its name or its position."""
        if isinstance(column, int) and column not in self.frame.columns:
            if 0 <= column < self.frame.shape[1]:
                return column
        elif column in self.frame.columns and self.frame.columns.is_unique:
            return self.frame.columns.get_loc(column)
        shown = list(map(self.name, range(self.frame.shape[1])))
        return find_column(shown, str(column), "The edge table", advice)


def table_of_rows(rows: Iterable[Any], options: Options) -> EdgeTable:
    """Pairs, triples whose last item is a weight or a dict of attributes, or records."""
    rows = list(rows)
    if rows and all(isinstance(row, Mapping) for row in rows):
        return EdgeTable(pd.DataFrame(rows, dtype=object))
    odd = [kind for kind in set(map(type, rows)) if not _is_row(kind)]
    widths = set() if odd else set(map(len, rows))
    if odd or len(widths) > 1 or min(widths, default=2) < 2:
        found = f"a {odd[0].__name__}" if odd else f"rows of {list_names(sorted(widths))} items"
        raise ValueError(
            f"Edges must all be (source, target) or all (source, target, weight), but got {found}."
        )
    rows = rows if set(map(type, rows)) <= {tuple, list} else list(map(tuple, rows))
    columns = [as_ids([row[i] for row in rows]) for i in range(max(widths, default=2))]
    frame = pd.DataFrame(dict(enumerate(columns)))
    if len(columns) == 3 and isinstance(rows[0][2], Mapping):
        ends = frame[[0, 1]].set_axis(["source", "target"], axis=1)
        frame = pd.concat([ends, attribute_table(columns[2], options)], axis=1)
    elif rows and {type(cell) for cell in rows[0]} == {str} and naming.named_ends(rows[0]):
        frame = frame.iloc[1:].set_axis(list(rows[0]), axis=1)
    return EdgeTable(frame)


def _is_row(kind: type) -> bool:
    return hasattr(kind, "__len__") and not issubclass(kind, str | bytes | Mapping)


def attribute_table(records: Iterable[Mapping[Any, Any]], options: Options) -> pd.DataFrame:
    """Edges' attributes. As in NetworkX, an edge without a weight has a weight of 1."""
    records = list(records)
    names = sorted(set().union(*records), key=str)
    absent = dict.fromkeys(weight_names(names, options), 1).get
    columns = {x: np.fromiter((row.get(x, absent(x)) for row in records), object) for x in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(records)), dtype=object)


def weight_names(names: Iterable[Any], options: Options) -> list[Any]:
    """The attributes that may become the weights."""
    names = list(names)
    usual = naming.named_weight(names)
    return [name for i, name in enumerate(names) if i == usual or name == options.weight_column]


def choose_weights(
    table: EdgeTable, others: list[int], options: Options
) -> tuple[np.ndarray | None, GraphSummary]:
    """The weights among the columns `others`, and a summary of what was used and ignored."""
    frame, notes, chosen = table.frame, table.notes, None
    if options.weight_column is not None:
        chosen = table.find(options.weight_column, "Choose one with weight=.")
    elif options.weight is True or not (options.unweighted or table.unweighted):
        named = naming.named_weight([frame.columns[i] for i in others])
        if named is not None:
            chosen = others[named]
        elif others and (options.weight is True or not table.named):
            chosen = others[0]
        elif options.weight is True:
            raise ValueError("Weights were asked for, but the edges have only their two ends.")
    # Only the caller or the very name "weight" makes a weight of whatever a column holds.
    sure = options.weight != "auto" or (
        chosen is not None and naming.key(table.name(chosen)).endswith("weight")
    )
    weights = None
    if chosen is not None and (sure or holds_numbers(frame.iloc[:, chosen])):
        weights = as_weights(frame.iloc[:, chosen], table.name(chosen))
        if not sure and not table.named and looks_like_time(weights):
            weights = None
            notes += (f"The numbers in {table.name(chosen)} look like times; else pass weight=.",)
    chosen = None if weights is None else chosen
    return weights, GraphSummary(
        weight=None if chosen is None else table.name(chosen),
        ignored=tuple(table.name(i) for i in others if i != chosen),
        notes=notes,
    )


def edges_of(table: EdgeTable, options: Options) -> tuple[Edges, GraphSummary]:
    """The table's ends and weights, and a summary that names their columns."""
    frame = table.frame
    names = list(frame.columns)
    if options.source is not None and options.target is not None:
        ends: Any = table.find(options.source, CHOOSE_ENDS), table.find(options.target, CHOOSE_ENDS)
    elif len(names) > 1 and naming.describes_nodes(names):
        raise ValueError(
            f"The columns {list_names(names)} describe nodes, not edges. Pass the table of edges. "
            f"{CHOOSE_ENDS}"
        )
    else:
        ends = naming.likely_ends(names)
    if ends is None or ends[0] == ends[1]:
        raise ValueError(
            f"An edge table needs two columns of node ids, but has: {list_names(names) or 'none'}. "
            f"{CHOOSE_ENDS}"
        )
    others = [i for i in range(len(names)) if i not in ends]
    weights, summary = choose_weights(table, others, options)
    sources, targets = (as_ids(frame.iloc[:, i]) for i in ends)
    return Edges(sources, targets, weights), replace(summary, columns=tuple(map(table.name, ends)))


def from_table(table: EdgeTable, options: Options) -> Graph:
    """The graph of an edge table, with its nodes in canonical order."""
    edges, summary = edges_of(table, options)
    nodes, (rows, columns) = number_nodes([edges.sources, edges.targets], table.from_text)
    is_source, is_target = np.zeros((2, len(nodes)), bool)
    is_source[rows] = is_target[columns] = True
    n_shared = int((is_source & is_target).sum())

    said = [options.bipartite, table.bipartite, naming.two_kinds(*summary.columns)]
    if next(answer for answer in said if answer is not None):
        rows = np.cumsum(is_source, dtype=np.int32)[rows] - 1
        columns = np.cumsum(is_target, dtype=np.int32)[columns] + (int(is_source.sum()) - 1)
        nodes, sides = two_sides(nodes[is_source], nodes[is_target])
        if n_shared:
            note = f"Both columns use {counted(n_shared, 'id')}, so a node is (side, id)."
            summary = with_note(summary, note)
        links = Links(rows, columns, edges.weights)
        return finish(*merge(links, len(nodes), False, summary), nodes, False, sides)

    if said[:2] == [None, None] and not n_shared and len(rows) >= len(nodes) + PLAINLY_TWO_KINDS:
        note = "No id is in both columns; if they are two kinds of node, pass bipartite=True."
        summary = with_note(summary, note)
    links, directed = Links(rows, columns, edges.weights), options.directed
    if directed is None and (found := _directions(table)):
        name, one_way = found
        summary = replace(summary, ignored=tuple(x for x in summary.ignored if x != name))
        if directed := bool(one_way.any()):
            links = links.with_reverse(~one_way)
    directed = bool(table.directed if directed is None else directed)
    return finish(*merge(links, len(nodes), directed, summary), nodes, directed)


def _directions(table: EdgeTable) -> tuple[str, np.ndarray] | None:
    """The name of Gephi's Type column, and which edges it calls directed."""
    for name, column in table.frame.items():
        if naming.key(name) == "type" and pd.api.types.is_string_dtype(column):
            codes, values = pd.factorize(column, use_na_sentinel=False)
            kinds = np.array([naming.key(value) for value in values])
            if set(kinds) <= {"directed", "undirected", "mutual"}:
                return str(name), (kinds == "directed")[codes]
    return None
