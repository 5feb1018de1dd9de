"""Whether a graph has more structure than random graphs with the same degrees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.spectrum import Spectrum

# Eigenvalues vary less in a larger graph, so it needs fewer random twins.
_MOST_TWINS, _ENTRIES_IN_TWINS = 16, 400_000
# An eigenvalue stands out beyond this many of the twins' deviations, and this share of their mean.
# Few twins say little about the deviation, and so the share is then up to twice as large.
_DEVIATIONS, _LEAST_MARGIN = 4.0, 0.015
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
        noise = max(abs(means[0]), 0 if spectrum.squared else spectrum.noise_edge)
        margin = _LEAST_MARGIN * (1 + 1 / len(twins))
        limits = means + np.maximum(_DEVIATIONS * twins.std(axis=0), margin * noise)
        # The graph's own are found again, so that all have converged alike.
        if not (self._statistics(spectrum) > limits + 1e-6)[:2].any():
            return 1
        return max(2, int((values > twins[:, 2].max() * (1 + margin)).sum()))

    def extremes(self) -> tuple[float, float]:
        """The size of a twin's least eigenvalue, and its second largest."""
        spectrum = Spectrum.of(rewire(self.links, self.rng), True, self.device, self.rng)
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
    """A random graph with the same degrees and returned arcs, and the same weights shuffled."""
    arcs, size = links.views[0].tocoo(), links.n_nodes
    back = arcs.data if links.mutual else links.views[1][arcs.row, arcs.col]
    ends, weights = np.array([arcs.row, arcs.col], np.int64), np.array([arcs.data, back])
    parts, (one_way, two_way) = [], (back == 0, (back > 0) & (arcs.row < arcs.col))
    for chosen, others in (one_way, two_way), (two_way, one_way):
        mutual = chosen is two_way
        ends[:, chosen] = _swap_ends(ends[:, chosen], ends[:, others], size, mutual, rng)
        moved = ends[:, chosen].astype(np.int32)
        forth, returned = rng.permutation(weights[:, chosen], axis=1)
        parts += [(forth, moved), (returned, moved[::-1])][: 1 + mutual]
    data, places = (np.concatenate(x, axis=-1) for x in zip(*parts, strict=True))
    matrix = sparse.csr_array((data, places), (size, size))
    return Links(matrix if links.sides is None else matrix + matrix.T, links.directed, links.sides)


def _swap_ends(
    ends: np.ndarray, fixed: np.ndarray, size: int, mutual: bool, rng: np.random.Generator
) -> np.ndarray:
    """In each round all links are paired, and a pair swaps targets unless that repeats a link."""

    def keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.minimum(sources, targets) * size + np.maximum(sources, targets)

    n_links, half, n_swapped = ends.shape[1], ends.shape[1] // 2, 0
    for _ in range(_MAX_ROUNDS):
        if n_swapped >= _SWAPS_PER_LINK * n_links:
            break
        ends = ends[:, rng.permutation(n_links)]
        if mutual:
            ends = np.where(rng.random(n_links) < 0.5, ends, ends[::-1])
        sources, targets = ends[:, : 2 * half]
        proposed = np.roll(targets, half)
        both = np.concatenate([keys(sources, proposed), keys(*ends), keys(*fixed)])
        _, which, counts = np.unique(both, return_inverse=True, return_counts=True)
        allowed = (counts[which[: 2 * half]] == 1) & (sources != proposed)
        allowed &= np.roll(allowed, half)
        targets[allowed] = proposed[allowed]
        n_swapped += int(allowed.sum())
    return ends
