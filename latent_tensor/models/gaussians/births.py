"""Find a rare cluster among the samples that a mixture explains worst."""

import numpy as np

from latent_tensor.kernels.gaussians import factorise, log_densities
from latent_tensor.models.gaussians.family import Family
from latent_tensor.models.mixtures import Parameters

_WORST, _SEEDS, _NEIGHBOURS, _STEPS = 512, 16, 8, 3


def find_births(
    samples: np.ndarray, scores: np.ndarray, hosts: np.ndarray, mixture: Parameters, family: Family
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The host, count, mean and corrected gain in log-likelihood of some new components.

    Each has its host's covariance. It starts at one of the worst samples, or, since one sample is
    a poor guess in many dimensions, at the mean of that sample's neighbours.

    Args:
        scores: (n,), the log-density of each sample.
        hosts: (n,), the component of each sample.
    """
    n = len(samples)
    worst = np.argpartition(scores, min(_WORST, n - 1))[:_WORST]
    worst = worst[np.argsort(scores[worst], kind="stable")]
    points, scores, hosts = samples[worst], scores[worst], hosts[worst[:_SEEDS]]
    means = points[:_SEEDS]
    factors, peaks, _ = factorise(
        np.full(len(means), 1 / n), means, mixture[2][hosts], family.floor
    )
    densities = log_densities(points, factors, peaks)[:, : len(points)]
    nearest = np.argsort(-densities, axis=1)[:, :_NEIGHBOURS]
    means = np.concatenate([means, points[nearest].mean(axis=1)])
    hosts, factors, peaks = (np.concatenate([part, part]) for part in (hosts, factors, peaks))
    counts, d = np.ones(len(means)), samples.shape[1]
    for _ in range(_STEPS):
        roots = factors[:, :-1, :d]
        shifts = (means[:, None] @ roots)[:, 0] if family.is_dense else means * roots[:, 0]
        factors[:, -1, :d] = -shifts
        odds = log_densities(points, factors, peaks + np.log(counts))[:, : len(points)] - scores
        gains = np.maximum(odds, 0) + np.log1p(np.exp(-abs(odds)))
        shares = np.exp(odds - gains) + 1e-300
        counts = shares.sum(axis=1)
        means = shares @ points / counts[:, None]
    return hosts, counts, means, gains.sum(axis=1) - counts - family.optimism(counts)
