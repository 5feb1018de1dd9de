"""Remove components by merging the pairs that one Gaussian describes best."""

import numpy as np

from latent_tensor.kernels.gaussians import factorise, log_densities
from latent_tensor.models.gaussians.family import Family
from latent_tensor.models.mixtures import Parameters

_PARTNERS = 2  # tried for each component
_LEAST_SAMPLES, _SAMPLES_PER_COMPONENT = 2048, 16  # on which overlaps are measured


def merge_down(samples: np.ndarray, mixture: Parameters, k: int, family: Family) -> Parameters:
    """Merge the cheapest pairs, one after another, until k components are left."""
    n_measured = max(_LEAST_SAMPLES, _SAMPLES_PER_COMPONENT * k)
    few = np.ascontiguousarray(samples[:: max(1, len(samples) // n_measured)])
    shares = family.posterior(few, mixture)[1].astype(np.float32)
    while len(shares) > k:
        pairs = _neighbours(mixture, family)
        merged = _merged(mixture, pairs, family)
        costs = _costs(mixture, merged, pairs, shares, len(samples), family)
        chosen: list[int] = []
        for pair in np.argsort(costs, kind="stable")[: len(shares) - k]:
            if not set(pairs[:, pair]).isdisjoint(pairs[:, chosen].ravel()):
                break  # its cost has changed, and may still be the least
            chosen.append(pair)
        kept = np.delete(np.arange(len(shares)), pairs[:, chosen])
        parts = zip(mixture, merged, strict=True)
        mixture = tuple(np.concatenate([old[kept], new[chosen]]) for old, new in parts)
        shares = np.concatenate([shares[kept], shares[pairs[:, chosen]].sum(axis=0)])
    return mixture


def _neighbours(mixture: Parameters, family: Family) -> np.ndarray:
    """Pairs, (2, p), of a component and those that are densest at its mean."""
    k = len(mixture[0])
    densities = log_densities(mixture[1], *factorise(*mixture, family.floor)[:2])[:, :k]
    np.fill_diagonal(densities, -np.inf)
    near = np.zeros((k, k), bool)
    near[np.argsort(-densities, axis=0)[:_PARTNERS], range(k)] = True
    return np.argwhere(np.triu(near | near.T, 1)).T


def _merged(mixture: Parameters, pairs: np.ndarray, family: Family) -> Parameters:
    """For each pair, the Gaussian with its weight, mean and covariance."""
    weights, means, covariances = (part[pairs] for part in mixture)
    total, gap = weights.sum(axis=0), (means[0] - means[1])[:, None]
    a, b = (weights / total)[:, :, None, None]
    between = gap * gap.swapaxes(1, 2) if family.is_dense else gap**2
    if family.kind == "spherical":
        between = between.mean(axis=2, keepdims=True)
    covariance = a * covariances[0] + b * covariances[1] + a * b * between
    return total, a[:, 0] * means[0] + b[:, 0] * means[1], covariance


def _costs(
    mixture: Parameters,
    merged: Parameters,
    pairs: np.ndarray,
    shares: np.ndarray,
    n: int,
    family: Family,
) -> np.ndarray:
    """The fall in EM's bound on the log-likelihood, less that in its optimism.

    At an optimum the bound is Σ w · log(w N(μ)), plus the entropy of the shares, plus a constant.
    """

    def worth(components: Parameters, shares: np.ndarray) -> np.ndarray:
        counts, peaks = n * components[0], factorise(*components, family.floor)[1]
        shares = shares.clip(1e-30)
        entropy = -np.einsum("ij,ij->i", shares, np.log(shares)) / shares.shape[1]
        return counts * peaks + n * entropy - family.optimism(counts)

    return worth(mixture, shares)[pairs].sum(axis=0) - worth(merged, shares[pairs].sum(axis=0))
