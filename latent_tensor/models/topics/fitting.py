"""The whole method, from checked counts to topics."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Array, Device, padded
from latent_tensor.metrics.perplexity import predictive_perplexity, split_tokens
from latent_tensor.models.progress import progress_bar
from latent_tensor.models.topics.inference import infer_proportions
from latent_tensor.models.topics.refine import SMOOTHING, refine_topics
from latent_tensor.models.topics.start import Estimate, MomentDiagnostics, estimate_topics
from latent_tensor.moments import WeightedDocuments, WordMoments

# Passes of the eigensolver. A start needs less accuracy than a final answer.
_PASSES_TO_START, _PASSES_TO_FINISH = 7, 16
# The moment estimate is a rival when refinement moved this many times its noise, and this share of
# the tokens. A sample of this many entries then decides.
_RIVAL_DISTANCE, _RIVAL_LEAST_MOVE, _RIVAL_SAMPLE = 10.0, 0.02, 100_000
_LOG_CONCENTRATIONS = np.log(0.02), np.log(50)


@dataclass(frozen=True)
class Fit:
    """(topics, words) distributions in order of falling share, and what was learnt with them."""

    topics: np.ndarray
    shares: np.ndarray
    prior: np.ndarray
    diagnostics: MomentDiagnostics
    n_passes: int = 0


def fit_topics(
    device: Device,
    counts: sparse.csr_array,
    n_topics: int,
    concentration: float,
    refine: bool,
    rng: np.random.Generator,
    progress: bool | None,
) -> Fit:
    """Moments, whiten, decompose, unwhiten, refine."""
    with progress_bar("Moments", progress) as bar:
        documents = WeightedDocuments(counts, device, padded(n_topics), bar.update)
        if not refine:
            return _fit_by_moments(documents, n_topics, concentration, rng)
        moments = WordMoments(documents, concentration)
        start, diagnostics = estimate_topics(moments, n_topics, rng, _PASSES_TO_START)
        bar.set_description("Refining", refresh=False)
        refined = refine_topics(documents, start)
        topics, shares, order = _distributions(device, refined.counts)
        fit = Fit(topics, shares, refined.prior[order], diagnostics, refined.n_passes)

        # Where topics overlap so much that no zeros hold them in place, the sweeps' approximation
        # drifts them apart, and predicts worse for it. The moments have no such bias.
        least_move = max(_RIVAL_DISTANCE * start.noise, _RIVAL_LEAST_MOVE)
        if _share_moved(documents, start, refined.counts) < least_move:
            return fit
        rival = _as_fit(documents, start, concentration, diagnostics)
        if _best(device, counts, [fit, rival]) is fit:
            return fit
        return _best(device, counts, [rival, _fit_with_concentration(documents, n_topics, rng)])


def _fit_by_moments(
    documents: WeightedDocuments, n_topics: int, concentration: float, rng: np.random.Generator
) -> Fit:
    moments = WordMoments(documents, concentration)
    estimate, diagnostics = estimate_topics(moments, n_topics, rng, _PASSES_TO_FINISH)
    return _as_fit(documents, estimate, concentration, diagnostics)


def _fit_with_concentration(
    documents: WeightedDocuments, n_topics: int, rng: np.random.Generator
) -> Fit:
    """The moment estimate at the α₀ that leaves the least residual."""
    from scipy.optimize import minimize_scalar  # slow to import

    seed = rng.integers(2**32)

    def fit(logarithm: float) -> Fit:
        return _fit_by_moments(
            documents, n_topics, float(np.exp(logarithm)), np.random.default_rng(seed)
        )

    found = minimize_scalar(
        lambda x: fit(x).diagnostics.residual, bounds=_LOG_CONCENTRATIONS, options={"xatol": 0.05}
    )
    return fit(found.x)


def _as_fit(
    documents: WeightedDocuments,
    estimate: Estimate,
    concentration: float,
    diagnostics: MomentDiagnostics,
) -> Fit:
    expected = estimate.topics * (estimate.shares * documents.n_tokens).astype(np.float32)
    topics, shares, _ = _distributions(documents.device, expected)
    return Fit(topics, shares, concentration * shares, diagnostics)


def _share_moved(documents: WeightedDocuments, start: Estimate, counts: Array) -> float:
    sizes = counts.sum(axis=0)
    moved = documents.device.sum_rows(
        lambda words: abs(counts[words] - start.topics[words] * sizes).sum(), counts.shape
    )
    return float(moved) / (2 * documents.n_tokens)


def _distributions(device: Device, counts: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smoothed topics and their shares from (words, topics) counts, and the order they are put in."""
    sizes = counts.sum(axis=0, dtype=float) + SMOOTHING * len(counts)
    order = np.argsort(-device.to_host(sizes), kind="stable")
    topics = device.xp.ascontiguousarray(counts.T[device.xp.asarray(order)], float)
    topics += SMOOTHING
    topics /= topics.sum(axis=1, keepdims=True)
    shares = np.maximum(device.to_host(sizes)[order] - SMOOTHING * len(counts), SMOOTHING)
    return device.to_host(topics), shares / shares.sum(), order


def _best(device: Device, counts: sparse.csr_array, fits: list[Fit]) -> Fit:
    """The fit that best completes a sample of the documents, at any of the fits' concentrations."""
    shown, hidden = split_tokens(counts[:: max(1, counts.nnz // _RIVAL_SAMPLE)])
    concentrations = [fit.prior.sum() or 1 for fit in fits]

    def perplexity(fit: Fit) -> float:
        priors = (fit.shares * concentration for concentration in concentrations)
        proportions = (infer_proportions(device, shown, fit.topics, prior) for prior in priors)
        return min(predictive_perplexity(fit.topics, each, hidden) for each in proportions)

    return min(fits, key=perplexity) if hidden.nnz else fits[0]
