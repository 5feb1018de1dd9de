"""Whether a graph has more structure than random graphs with the same degrees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.spectrum import Spectrum

# Eigenvalues vary less in a larger graph, so it needs fewer random twins.
_MOST_TWINS, _ENTRIES_IN_TWINS = 16, 50_000
# An eigenvalue stands out beyond this many of the twins' deviations, and this share of their mean.
_DEVIATIONS, _LEAST_MARGIN = 3.5, 0.03
_SWAPS_PER_LINK, _MAX_ROUNDS = 2, 24
_N_VALUES = 8  # their mean shows many weak communities, where the first alone may not


@dataclass(frozen=True)
class Chance:
    """Random twins of a graph, made when first needed."""

    device: Cpu
    links: Links
    rng: np.random.Generator

    def count_above(self, spectrum: Spectrum, values: np.ndarray) -> int:
        """How many communities a spectrum's leading `values` show; 1 if it looks random."""
        spectra = (Spectrum.of(x, not spectrum.squared, self.device, self.rng) for x in self._twins)
        twins = np.array([self._statistics(twin) for twin in spectra])
        means = twins.mean(axis=0)
        limits = means + np.maximum(_DEVIATIONS * twins.std(axis=0), _LEAST_MARGIN * abs(means))
        # The graph's own are found again, so that all have converged alike.
        if not (self._statistics(spectrum) > limits + 1e-6)[:2].any():
            return 1
        return max(2, int((values > twins[:, 2].max() * (1 + _LEAST_MARGIN)).sum()))

    def extremes(self) -> tuple[float, float]:
        """The size of a twin's least eigenvalue, and its second largest."""
        spectrum = Spectrum.of(self._twins[0], True, self.device, self.rng)
        return -spectrum.limits[0], self._statistics(spectrum)[0]

    @cached_property
    def _twins(self) -> list[Links]:
        n_twins = np.clip(_ENTRIES_IN_TWINS // self.links.adjacency.nnz, 1, _MOST_TWINS)
        return [rewire(self.links, self.rng) for _ in range(n_twins)]

    def _statistics(self, spectrum: Spectrum) -> np.ndarray:
        """The second value, the mean from there on, and the third, which is the edge of the noise.

        The first value belongs to the degrees, and with large hubs so does the second.
        """
        values = spectrum.strengths(spectrum.leading(_N_VALUES + 1, self.rng))
        values = values[1 : 1 + np.clip(self.links.n_nodes // 3 - 1, 1, _N_VALUES)]
        return np.array([values[0], values.mean(), values[:2].min()])


def rewire(links: Links, rng: np.random.Generator) -> Links:
    """A random simple graph with the same degrees, and the same weights in another order.

    In each round all links are paired, and a pair swaps its targets unless that repeats a link.
    """
    size = links.n_nodes
    arcs = sparse.triu(links.adjacency).tocoo() if links.mutual else links.views[0].tocoo()
    ends = np.array([arcs.row, arcs.col], np.int64)

    def keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if links.mutual:
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        return sources * size + targets

    half, n_swapped = arcs.nnz // 2, 0
    for _ in range(_MAX_ROUNDS):
        ends = ends[:, rng.permutation(arcs.nnz)]
        if links.mutual:
            ends = np.where(rng.random(arcs.nnz) < 0.5, ends, ends[::-1])
        sources, targets = ends[:, : 2 * half]
        proposed = np.roll(targets, half)
        both = np.concatenate([keys(sources, proposed), keys(*ends)])
        _, which, counts = np.unique(both, return_inverse=True, return_counts=True)
        allowed = (counts[which[: 2 * half]] == 1) & (sources != proposed)
        allowed &= np.roll(allowed, half)
        targets[allowed] = proposed[allowed]
        n_swapped += int(allowed.sum())
        if n_swapped >= _SWAPS_PER_LINK * arcs.nnz:
            break
    matrix = sparse.csr_array((rng.permutation(arcs.data), ends.astype(np.int32)), (size, size))
    return Links(matrix if links.directed else matrix + matrix.T, links.directed, links.sides)
