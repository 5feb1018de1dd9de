"""The whole method, from checked counts to topics."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Array, Device, padded
from latent_tensor.metrics.perplexity import predictive_perplexity, split_tokens
from latent_tensor.models.progress import progress_bar
from latent_tensor.models.topics.choice import FIRST_RANK, choose_n_topics
from latent_tensor.models.topics.inference import infer_proportions
from latent_tensor.models.topics.refine import refine_topics
from latent_tensor.models.topics.regularisation import SMOOTHING, measure_doubt, small_sample
from latent_tensor.models.topics.seeding import Seeds, Steering
from latent_tensor.models.topics.start import Estimate, MomentDiagnostics, WhitenedMoments
from latent_tensor.moments import WeightedDocuments, WordMoments

COHERENCE_DOCUMENTS = 100_000  # enough to judge topics by
# Passes of the eigensolver. A start needs less accuracy than a final answer.
_PASSES_TO_START, _PASSES_TO_FINISH = 7, 16
# A word is absent from a topic below this share of its mean probability in all. With less than
# the second share of absences, the moment estimate is a rival.
_ABSENT, _FEW_ABSENCES = 0.05, 0.5
_CLOSE = 1.003  # a start with at most this many times the perplexity is worth a search for its α₀
_LOG_CONCENTRATIONS = np.log(0.02), np.log(50)


@dataclass(frozen=True)
class Fit:
    """(topics, words) distributions in order of falling share, and what was learnt with them."""

    topics: np.ndarray
    shares: np.ndarray
    prior: np.ndarray
    diagnostics: MomentDiagnostics
    n_passes: int = 0
    seeded: tuple[int, ...] = ()  # the topic of each set of seeds


def fit_topics(
    device: Device,
    counts: sparse.csr_array,
    n_topics: int | None,
    concentration: float,
    refine: bool,
    rng: np.random.Generator,
    progress: bool | None,
    seeds: Seeds | None = None,
) -> Fit:
    """Moments, whiten, decompose, unwhiten, refine. None chooses the number of topics."""
    with progress_bar("Moments", progress) as bar:
        if n_topics is None:
            documents = WeightedDocuments(counts, device, padded(FIRST_RANK), bar.update)
            n_topics = choose_n_topics(counts, documents)
            n_topics = max(n_topics, len(seeds.names) if seeds else 1)
        documents = WeightedDocuments(counts, device, padded(n_topics), bar.update)
        if not refine:
            return _fit_by_moments(documents, n_topics, concentration, rng)
        moments = WordMoments(documents, concentration)
        start = WhitenedMoments(moments, n_topics, rng, _PASSES_TO_START).estimate(n_topics, rng)
        bar.set_description("Refining", refresh=False)
        return _finish(counts, documents, *start, concentration, rng, seeds)


def fit_each(
    device: Device,
    counts: sparse.csr_array,
    sizes: list[int],
    rng: np.random.Generator,
    progress: bool | None,
) -> Iterator[Fit]:
    """A refined fit for each number of topics, from one whitening and one third moment."""
    with progress_bar("Moments", progress) as bar:
        documents = WeightedDocuments(counts, device, padded(max(sizes)), bar.update)
        moments = WordMoments(documents)
        whitened = WhitenedMoments(moments, max(sizes), rng, _PASSES_TO_START)
        for n_topics in sizes:
            bar.set_description(f"{n_topics} topics", refresh=False)
            start = whitened.estimate(n_topics, rng)
            yield _finish(counts, documents, *start, moments.second.concentration, rng)


def _finish(
    counts: sparse.csr_array,
    documents: WeightedDocuments,
    start: Estimate,
    diagnostics: MomentDiagnostics,
    concentration: float,
    rng: np.random.Generator,
    seeds: Seeds | None = None,
) -> Fit:
    device, n_topics = documents.device, len(start.shares)
    doubt = measure_doubt(counts, documents, n_topics)
    steering = Steering(documents, seeds, start) if seeds else None
    refined = refine_topics(documents, steering.start if steering else start, doubt, steering)
    topics, shares, order = _distributions(device, refined.counts)
    fit = Fit(topics, shares, refined.prior[order], diagnostics, refined.n_passes)
    if steering:
        return replace(fit, seeded=tuple(np.argsort(order)[steering.topics].tolist()))

    # Where topics overlap so much that no zeros hold them in place, the sweeps' approximation
    # drifts them apart, and predicts worse for it. The moments have no such bias.
    if n_topics == 1 or doubt == 1 or _share_absent(device, refined.counts) > _FEW_ABSENCES:
        return fit
    fits = [fit, _as_fit(documents, start, concentration, diagnostics)]
    of_fit, of_start = _perplexities(device, counts, fits)
    if of_start > _CLOSE * of_fit:
        return fit
    fits.append(_fit_with_concentration(documents, n_topics, rng))
    return fits[np.argmin(_perplexities(device, counts, fits))]


def _fit_by_moments(
    documents: WeightedDocuments, n_topics: int, concentration: float, rng: np.random.Generator
) -> Fit:
    moments = WordMoments(documents, concentration)
    whitened = WhitenedMoments(moments, n_topics, rng, _PASSES_TO_FINISH)
    estimate, diagnostics = whitened.estimate(n_topics, rng)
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


def _share_absent(device: Device, counts: Array) -> float:
    """The share of topics from which a token's word is absent, on average over tokens."""
    sizes = counts.sum(axis=0) + SMOOTHING

    def absent(words: slice) -> Array:
        probabilities = counts[words] / sizes
        low = probabilities < _ABSENT * probabilities.mean(axis=1, keepdims=True)
        return low.mean(axis=1) @ counts[words].sum(axis=1)

    return float(device.sum_rows(absent, counts.shape) / sizes.sum())


def _distributions(device: Device, counts: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smoothed topics and their shares from (words, topics) counts, and their order."""
    sizes = counts.sum(axis=0, dtype=float) + SMOOTHING * len(counts)
    order = np.argsort(-device.to_host(sizes), kind="stable")
    topics = device.xp.ascontiguousarray(counts.T[device.xp.asarray(order)], float)
    topics += SMOOTHING
    topics /= topics.sum(axis=1, keepdims=True)
    shares = np.maximum(device.to_host(sizes)[order] - SMOOTHING * len(counts), SMOOTHING)
    return device.to_host(topics), shares / shares.sum(), order


def _perplexities(device: Device, counts: sparse.csr_array, fits: list[Fit]) -> list[float]:
    """Of each fit on a sample of the documents, at the best of the fits' concentrations."""
    shown, hidden = split_tokens(counts[small_sample(counts)])
    concentrations = [fit.prior.sum() or 1 for fit in fits]

    def perplexity(fit: Fit) -> float:
        priors = (fit.shares * concentration for concentration in concentrations)
        proportions = (infer_proportions(device, shown, fit.topics, prior) for prior in priors)
        return min(predictive_perplexity(fit.topics, each, hidden) for each in proportions)

    return [perplexity(fit) if hidden.nnz else 1.0 for fit in fits]
