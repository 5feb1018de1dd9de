"""From the weights of links to evidence, which the model treats as Poisson counts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.data import Graph

# A few heavy links would each take a community. So weights are raised to the largest of these
# powers that leaves them worth this share of as many equal links.
_POWERS, _EFFECTIVE_SHARE = (1.0, 0.75, 0.5, 0.35, 0.25, 0.1), 0.75
# Where over this share of all pairs link, the weights are the structure: so many a node will do.
_DENSE, _EFFECTIVE_DEGREE = 0.2, 15
_LEAST_VARIANCE = 0.01  # of the mean square
_LEAST_EVIDENCE = 1e-6


@dataclass(frozen=True)
class Weighting:
    """Evidence = (weight / unit)^power."""

    unit: float = 1.0
    power: float = 1.0

    @classmethod
    def of(cls, graph: Graph) -> "Weighting":
        """The unit gives the evidence between two nodes a variance equal to its mean.

        So an arc that is returned counts for half, and a link in a dense graph for more than one.
        """
        matrix, n_nodes = graph.adjacency, graph.n_nodes
        n_cells = n_nodes * (n_nodes - 1)
        if graph.sides is not None:
            n_cells = 2 * int(graph.sides.sum()) * int((~graph.sides).sum())
        largest, enough = float(matrix.data.max()), _EFFECTIVE_SHARE * matrix.nnz
        if matrix.nnz > _DENSE * n_cells:
            enough = min(enough, _EFFECTIVE_DEGREE * n_nodes)
        for power in _POWERS:
            scaled = (matrix.data / largest) ** power
            total, squares = scaled.sum(dtype=float), (scaled**2).sum(dtype=float)
            if total**2 >= enough * squares:
                break
        variance = squares - total**2 / n_cells
        if graph.directed:
            arcs = sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
            variance += max(arcs.multiply(arcs.T).sum(dtype=float) - total**2 / n_cells, 0)
        dispersion = float(max(variance, _LEAST_VARIANCE * squares) / total)
        return cls(largest * dispersion ** (1 / power), power)

    def apply(self, weights: np.ndarray) -> np.ndarray:
        evidence = np.divide(weights, self.unit, dtype=float)
        evidence **= self.power
        return evidence.clip(_LEAST_EVIDENCE, 1 / _LEAST_EVIDENCE, evidence).astype(np.float32)
