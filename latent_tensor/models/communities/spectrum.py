"""The subspace in which a graph's communities lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.filtering import SparseProduct, Subspace, leading_subspace, spectral_range
from latent_tensor.models.communities.links import Links

# This share of the mean degree is added to each degree before scaling. With none, the leading
# vectors sit on dangling trees; with much more, on hubs and cliques.
_REGULARISATION = 0.5


@dataclass(frozen=True)
class Spectrum:
    """N = SAS, the adjacency scaled by degree, as a symmetric matrix.

    Where like links to like, that is N without its directions, and communities are its positive
    eigenvectors. In general they are its singular vectors, so the matrix is NᵀN + NNᵀ.

    Attributes:
        views: The neighbours whose mean coordinates tell a node's communities.
        limits: The least and the largest eigenvalue.
        dispersion: The variance of the links over their mean square; low in a dense graph.
    """

    matrix: SparseProduct
    scale: np.ndarray
    views: tuple[sparse.csr_array, ...]
    limits: tuple[float, float]
    dispersion: float

    @classmethod
    def of(
        cls, links: Links, assortative: bool, device: Cpu, rng: np.random.Generator
    ) -> "Spectrum":
        degrees = links.degrees
        scale = ((degrees + _REGULARISATION * degrees.mean()) ** -0.5).astype(np.float32)
        views = (links.undirected,) if assortative else links.views
        factors = [_scaled(view, scale) for view in views]
        if len(factors) == 2:
            factors = [sparse.hstack(factors, format="csr"), sparse.vstack(factors[::-1], "csr")]
        elif not assortative:
            factors *= 2
        matrix = SparseProduct(factors, device)
        evidence = links.undirected.data
        dispersion = min(1, evidence.sum(dtype=float) / (evidence**2).sum(dtype=float))
        return cls(matrix, scale, views, spectral_range(matrix, rng), dispersion)

    @property
    def squared(self) -> bool:
        return len(self.matrix.factors) == 2

    def leading(self, rank: int, rng: np.random.Generator) -> Subspace:
        """The leading pairs, with the basis scaled to be the coordinates of nodes as neighbours."""
        subspace = leading_subspace(self.matrix, rank, self.limits, rng)
        np.multiply(subspace.basis, self.scale[:, None], out=subspace.basis)
        return subspace

    def strengths(self, subspace: Subspace) -> np.ndarray:
        """The eigenvalues or singular values of N."""
        return np.sqrt(subspace.values.clip(0)) if self.squared else subspace.values

    @cached_property
    def noise_edge(self) -> float:
        """About the largest eigenvalue that chance gives N: twice the root of its rows' variance.

        Rows count by their variance, as a walk meets them; but a walk does not step straight back.
        """
        factor = self.matrix.factors[0]
        variances = np.add.reduceat(factor.data**2, factor.indptr[:-1], dtype=float)
        typical = variances @ variances / variances.sum() * self.dispersion
        return 2 * float(typical * (1 - factor.shape[0] / factor.nnz)) ** 0.5


def _scaled(matrix: sparse.csr_array, scale: np.ndarray) -> sparse.csr_array:
    data = matrix.data * np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
