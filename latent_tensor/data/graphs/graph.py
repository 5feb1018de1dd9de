"""A checked graph, and the account of how it was read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.columns import list_names


def counted(number: int, noun: str) -> str:
    """A number with its noun in the singular or plural."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class GraphSummary:
    """What was read and what was left out. Every field is a JSON value."""

    kind: str = "undirected"  # or "directed" or "bipartite"
    n_nodes: int = 0
    n_edges: int = 0
    weighted: bool = False
    side_sizes: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()  # those of the source and the target
    weight: str | None = None  # the column or attribute that gave the weights
    ignored: tuple[str, ...] = ()
    n_self_loops: int = 0
    n_repeated: int = 0
    n_zero_weights: int = 0
    n_isolated: int = 0
    weight_scale: float = 1.0  # the caller's weights are the adjacency's times this
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # JSON gives lists back.
        for name in "side_sizes", "columns", "ignored", "notes":
            object.__setattr__(self, name, tuple(getattr(self, name)))

    def __str__(self) -> str:
        sides = " + ".join(f"{size:,}" for size in self.side_sizes)
        first = (
            f"{self.kind.capitalize()}, {'' if self.weighted else 'un'}weighted graph of "
            f"{counted(self.n_nodes, 'node')}{f' ({sides})' if sides else ''} and "
            f"{counted(self.n_edges, 'edge')}"
        )
        read = [
            f"ends from {' and '.join(self.columns)}" if self.columns else "",
            f"weights from {self.weight}" if self.weight and self.weighted else "",
            f"ignored {list_names(self.ignored)}" if self.ignored else "",
        ]
        counts = [
            (self.n_self_loops, "self-loop", " dropped"),
            (self.n_repeated, "repeated edge", " merged"),
            (self.n_zero_weights, "zero weight", " dropped"),
            (self.n_isolated, "isolated node", ""),
        ]
        tally = ", ".join(counted(number, noun) + fate for number, noun, fate in counts if number)
        second = " ".join([tally + ".", *self.notes] if tally else self.notes)
        return f"{'; '.join([first, *filter(None, read)])}.\n{second}".strip()


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph in the one layout that kernels may trust. Make one with `as_graph`.

    `adjacency` is canonical CSR of shape (n, n), with int32 indices, positive float32 data and an
    empty diagonal; it is symmetric unless `directed`. `nodes` holds the caller's id of each row.
    In a bipartite graph, `sides` is False on the first side and True on the second; where the
    sides reuse ids, `nodes` is a MultiIndex of (side, id), with sides 0 and 1.
    """

    adjacency: sparse.csr_array
    nodes: pd.Index
    directed: bool = False
    weighted: bool = False
    sides: np.ndarray | None = None
    attributes: pd.DataFrame | None = None
    summary: GraphSummary = GraphSummary()

    @property
    def n_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def n_edges(self) -> int:
        """An undirected edge counts once."""
        return self.adjacency.nnz // (1 if self.directed else 2)

    def edges(self) -> pd.DataFrame:
        """A row an edge: source, target and, if weighted, the weight on the caller's scale.

        In a bipartite graph the source is on the first side, and ids come without their side.
        """
        sources, targets, weights = self.edge_positions()
        ids = self.nodes.get_level_values(-1) if self.sides is not None else self.nodes
        table = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
        if self.weighted:
            table["weight"] = weights
        return table

    def edge_positions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same edges as rows of `adjacency`, and their weights."""
        entries = self.adjacency.tocoo()
        if self.sides is not None:
            keep = ~self.sides[entries.row]
        else:
            keep = (entries.row < entries.col) | self.directed
        weights = entries.data[keep].astype(np.float64) * self.summary.weight_scale
        return entries.row[keep], entries.col[keep], weights

    def __repr__(self) -> str:
        kind = (
            ("directed" if self.directed else "undirected") if self.sides is None else "bipartite"
        )
        return (
            f"Graph({counted(self.n_nodes, 'node')}, {counted(self.n_edges, 'edge')}, {kind}"
            f"{', weighted' if self.weighted else ''})"
        )
