"""The moment estimator: whiten, decompose, and read each node's memberships off its neighbours."""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse

from latent_tensor.decompose import power_method
from latent_tensor.kernels.cpu import Cpu, CpuShard
from latent_tensor.linalg import whiten
from latent_tensor.linalg.filtering import Subspace
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.memberships import (
    empty_table,
    largest_of_dense,
    select_communities,
    to_sparse,
)
from latent_tensor.models.communities.spectrum import Spectrum
from latent_tensor.moments.stars import StarMoments, deal_neighbours
from latent_tensor.tensors import DenseSymmetric

_CONCENTRATION = 1.0  # α₀; the result hardly depends on it
_LEAST_CENTRES, _CENTRES_PER_COMMUNITY = 10_000, 50
# A hub tells more about its neighbours, but still about one mixture of communities.
_DEGREE_CAP_IN_MEDIANS = 2
_SHORT_WEIGHT = 0.01  # of a centre with fewer than three neighbours, whose hands are dependent
_LEAST_DEALS = 20_000  # a small graph is dealt several times, which removes the deal's own noise
_POWER_STEPS, _POWER_TOLERANCE, _MAX_DENSE_RANK = 20, 1e-3, 160
_NEGLIGIBLE = 1e-3  # of the largest eigenvalue
# A component's weight is 1/√share. Far lighter ones than most are noise, not giant communities.
_LEAST_WEIGHT_IN_MEDIANS = 0.3


def estimate_memberships(
    spectrum: Spectrum, subspace: Subspace, rank: int, n_slots: int, rng: np.random.Generator
) -> np.ndarray:
    """A table of memberships in at most `rank` communities, a row for each of the views'."""
    device, basis = spectrum.matrix.device, subspace.basis
    rank = min(rank, int((subspace.values > _NEGLIGIBLE * subspace.values[0]).sum()))
    rotation = subspace.rotation[:, :rank]

    def means(rows: sparse.csr_array) -> np.ndarray:
        return device.product(
            CpuShard(device, rows, slice(0, rows.shape[0])).times(basis), rotation
        )

    centres, weights = _choose_centres(spectrum, rank, rng)
    dealt = [deal_neighbours(view[centres], rng) for view in spectrum.views]
    hands = [np.hstack([means(part) for part in hand]) for hand in zip(*dealt, strict=True)]
    moments = StarMoments(hands, weights, _CONCENTRATION, device)
    whitening = whiten(moments.second, rank, rng)
    third, small = moments.third(whitening), whitening.rank <= _MAX_DENSE_RANK
    tensor = DenseSymmetric(third.to_dense(), device) if small else third
    found = power_method(
        tensor, whitening.rank, max_iter=_POWER_STEPS, tol=_POWER_TOLERANCE, random_state=rng
    )
    del hands, moments, third, tensor

    # A whitened neighbourhood is Σ θᵢ λᵢ vᵢ.
    least = _LEAST_WEIGHT_IN_MEDIANS * np.median(found.weights) + np.finfo(np.float32).eps
    reading = whitening.matrix @ (found.factors[0] / np.maximum(found.weights, least))
    parts = [(rotation @ part).astype(np.float32) for part in np.split(reading, len(dealt))]
    totals = [np.maximum(view.sum(axis=1), np.finfo(np.float32).tiny) for view in spectrum.views]
    serial = Cpu()

    def scores(rows: slice) -> np.ndarray:
        terms = (
            CpuShard(serial, view, rows).times(basis) / total[rows, None] @ part
            for view, total, part in zip(spectrum.views, totals, parts, strict=True)
        )
        return reduce(np.add, terms)

    return largest_of_dense(device, scores, (len(totals[0]), whitening.rank), n_slots)


def estimate_sides(
    links: Links,
    spectrum: Spectrum,
    subspace: Subspace,
    rank: int,
    n_slots: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The same for each side of a bipartite graph alone, then paired where most links run."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    table, second = empty_table(links.n_nodes, n_slots), np.asarray(links.sides)
    for side in ~second, second:
        one_side = replace(spectrum, views=(links.adjacency[side],))
        table[side] = estimate_memberships(one_side, subspace, rank, n_slots, rng)
    partners = linear_sum_assignment(links.flows(to_sparse(table, rank)), maximize=True)[1]
    table[second] = select_communities(table[second], rank, partners)
    return table


def _choose_centres(
    spectrum: Spectrum, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample of the nodes by weight, or all of them, and weights that sum to 1."""
    degrees = np.sum([np.diff(view.indptr) for view in spectrum.views], axis=0)
    weights = np.minimum(degrees, _DEGREE_CAP_IN_MEDIANS * np.median(degrees))
    weights = np.where(degrees < 3, _SHORT_WEIGHT * weights, weights)
    size = max(_LEAST_CENTRES, _CENTRES_PER_COMMUNITY * rank)
    if len(weights) > size:
        marks = (np.arange(size) + rng.random(size)) * (weights.sum() / size)
        return np.searchsorted(np.cumsum(weights)[:-1], marks), np.full(size, 1 / size)
    centres = np.tile(np.arange(len(weights)), max(1, _LEAST_DEALS // int(degrees.sum())))
    return centres, weights[centres] / weights[centres].sum()
