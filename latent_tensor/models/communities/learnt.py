"""Everything that a community model learns, as arrays in the order of its nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data import Graph, GraphSummary
from latent_tensor.metrics.structure import conductance, modularity
from latent_tensor.models.communities.fitting import Fit
from latent_tensor.models.communities.likelihood import relative_rates
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.memberships import (
    DEFAULT_CUT,
    empty_table,
    main_labels,
    select_communities,
    to_cover,
    to_sparse,
)
from latent_tensor.models.communities.weighting import Weighting


@dataclass(frozen=True, repr=False)
class Learnt:
    """A `Fit` on all of a graph's nodes, with its communities in order of falling size.

    Attributes:
        degrees: (nodes, 2): the arcs that each sends and receives, as in `Links`.
        weighting: From the caller's weights to evidence.
    """

    nodes: pd.Index
    sides: np.ndarray | None
    summary: GraphSummary
    weighting: Weighting
    degrees: np.ndarray
    table: np.ndarray
    flows: np.ndarray
    spectrum: np.ndarray
    conductance: np.ndarray
    modularity: float
    assortative: bool
    structured: bool

    @classmethod
    def of(
        cls, graph: Graph, linked: np.ndarray, links: Links, weighting: Weighting, fit: Fit
    ) -> "Learnt":
        """`linked` holds the graph's nodes that are in `links`."""
        found, flows = _in_order(fit.table, fit.flows)
        table, degrees = empty_table(graph.n_nodes, found.shape[1]), np.zeros((graph.n_nodes, 2))
        table[linked], degrees[linked] = found, np.column_stack([links.sent, links.received])
        return cls(
            graph.nodes,
            graph.sides,
            graph.summary,
            Weighting(weighting.unit * graph.summary.weight_scale, weighting.power),
            degrees,
            table,
            flows,
            fit.spectrum.astype(float),
            conductance(graph, to_cover(table, len(flows), DEFAULT_CUT) > 0),
            modularity(graph, main_labels(table)),
            fit.assortative,
            fit.structured,
        )

    @property
    def n_communities(self) -> int:
        return len(self.flows)

    @cached_property
    def rates(self) -> np.ndarray:
        return relative_rates(self.flows)

    @cached_property
    def shares(self) -> sparse.csr_array:
        return to_sparse(self.table, self.n_communities)


def _in_order(table: np.ndarray, flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the communities by falling size, without those that are no node's main one."""
    order = np.argsort(-to_sparse(table, len(flows)).sum(axis=0, dtype=float), kind="stable")
    order = order[np.bincount(main_labels(table) + 1, minlength=len(flows) + 1)[1:][order] > 0]
    return select_communities(table, len(flows), order), flows[np.ix_(order, order)]
