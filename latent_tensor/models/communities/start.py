"""The moment estimator: whiten, decompose, and read each node's memberships off its neighbours."""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse

from latent_tensor.decompose.symmetric.orthogonal import orthogonal_components
from latent_tensor.kernels.cpu import Cpu, CpuShard
from latent_tensor.linalg import whiten
from latent_tensor.linalg.filtering import Subspace
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.memberships import (
    empty_table,
    largest_of_dense,
    select_communities,
)
from latent_tensor.models.communities.spectrum import Spectrum
from latent_tensor.moments.stars import StarMoments, deal_neighbours
from latent_tensor.tensors import DenseSymmetric

_CONCENTRATION = 1.0  # α₀; the result hardly depends on it
# The sample has this many centres, or links if that is fewer; and this many for each community.
_LEAST_CENTRES, _ENOUGH_LINKS, _CENTRES_PER_COMMUNITY = 10_000, 300_000, 30
# A hub tells more about its neighbours, but still about one mixture of communities.
_DEGREE_CAP_IN_MEDIANS = 2
_SHORT_WEIGHT = 0.01  # of a centre with fewer than three neighbours, whose hands are dependent
_LEAST_DEALS = 10_000  # a small graph is dealt several times, which removes the deal's own noise
_POWER_STEPS, _POWER_TOLERANCE = 20, 1e-3
_MAX_DENSE_RANK, _POWER_STEPS_IF_LARGE = 160, 10
_NEGLIGIBLE = 1e-3  # of the largest eigenvalue
# A component's weight is 1/√share. Far lighter ones than most are noise, not giant communities.
_LEAST_WEIGHT_IN_MEDIANS = 0.3


class MomentEstimator:
    """The neighbourhoods of a sample of nodes, in the first `rank` directions of a subspace."""

    def __init__(
        self, spectrum: Spectrum, subspace: Subspace, rank: int, rng: np.random.Generator
    ) -> None:
        self._device, self._views, self._rng = spectrum.matrix.device, spectrum.views, rng
        rank = min(rank, int((subspace.values > _NEGLIGIBLE * subspace.values[0]).sum()))
        self._basis, self._rotation = subspace.basis, subspace.rotation[:, :rank]
        centres, self._weights = _choose_centres(spectrum, rank, rng)
        dealt = (deal_neighbours(view[centres], rng) for view in self._views)
        self._hands = [[*map(self._coordinates, hand)] for hand in zip(*dealt, strict=True)]

    def memberships(self, rank: int, n_slots: int) -> np.ndarray:
        """A table of memberships in at most `rank` communities, with the rows of the views."""
        rotation = self._rotation[:, :rank]
        parts = np.split(self._reading(rotation.shape[1]), len(self._views))
        readings = [(rotation @ part).astype(np.float32) for part in parts]
        totals = [np.maximum(view.sum(axis=1), np.finfo(np.float32).tiny) for view in self._views]

        def scores(rows: slice) -> np.ndarray:
            terms = (
                CpuShard(Cpu(), view, rows).times(self._basis) / total[rows, None] @ reading
                for view, total, reading in zip(self._views, totals, readings, strict=True)
            )
            return reduce(np.add, terms)

        shape = len(totals[0]), readings[0].shape[1]
        return largest_of_dense(self._device, scores, shape, n_slots)

    def _coordinates(self, rows: sparse.csr_array) -> np.ndarray:
        means = CpuShard(self._device, rows, slice(0, rows.shape[0])).times(self._basis)
        return self._device.product(means, self._rotation)

    def _reading(self, rank: int) -> np.ndarray:
        """The map from a neighbourhood to its memberships θ: whitened, it is Σ θᵢ λᵢ vᵢ."""
        hands = [np.hstack([view[:, :rank] for view in hand]) for hand in self._hands]
        moments = StarMoments(hands, self._weights, _CONCENTRATION, self._device)
        if np.linalg.eigvalsh(moments.second)[-1] <= _NEGLIGIBLE * abs(moments.second).max():
            return moments.first[:, None]  # of a few nodes, by chance: all in one community
        whitening = whiten(moments.second, rank, self._rng)
        third, small = moments.third(whitening), whitening.rank <= _MAX_DENSE_RANK
        found = orthogonal_components(
            DenseSymmetric(third.to_dense(), self._device) if small else third,
            whitening.rank,
            _POWER_STEPS if small else _POWER_STEPS_IF_LARGE,
            _POWER_TOLERANCE,
            self._rng,
        )
        least = _LEAST_WEIGHT_IN_MEDIANS * np.median(found.weights) + np.finfo(np.float32).eps
        return whitening.matrix @ (found.factors[0] / np.maximum(found.weights, least))


class TwoSidedEstimator:
    """One for each side of a bipartite graph, whose communities are paired where most links run."""

    def __init__(
        self,
        links: Links,
        spectrum: Spectrum,
        subspace: Subspace,
        rank: int,
        rng: np.random.Generator,
    ) -> None:
        self._links, self._second = links, np.asarray(links.sides)
        self._estimators = [
            MomentEstimator(replace(spectrum, views=(links.adjacency[side],)), subspace, rank, rng)
            for side in (~self._second, self._second)
        ]

    def memberships(self, rank: int, n_slots: int) -> np.ndarray:
        from scipy.optimize import linear_sum_assignment  # slow to import

        table, second = empty_table(self._links.n_nodes, n_slots), self._second
        table[~second], table[second] = (x.memberships(rank, n_slots) for x in self._estimators)
        flows = self._links.flows(table["community"][:, 0], rank)
        partners = linear_sum_assignment(flows, maximize=True)[1]
        table[second] = select_communities(table[second], rank, partners)
        return table


def _choose_centres(
    spectrum: Spectrum, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample of the nodes by weight, or all of them, and weights that sum to 1."""
    degrees = np.sum([np.diff(view.indptr) for view in spectrum.views], axis=0)
    weights = np.minimum(degrees, _DEGREE_CAP_IN_MEDIANS * np.median(degrees))
    weights = np.where(degrees < 3, _SHORT_WEIGHT * weights, weights)
    size = max(
        min(_LEAST_CENTRES, int(_ENOUGH_LINKS / degrees.mean())), _CENTRES_PER_COMMUNITY * rank
    )
    if len(weights) > size:
        marks = (np.arange(size) + rng.random(size)) * (weights.sum() / size)
        return np.searchsorted(np.cumsum(weights)[:-1], marks), np.full(size, 1 / size)
    centres = np.tile(np.arange(len(weights)), max(1, _LEAST_DEALS // int(degrees.sum())))
    return centres, weights[centres] / weights[centres].sum()
