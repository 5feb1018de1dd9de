"""The moment estimator: whiten, decompose, unwhiten."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latent_tensor.decompose.symmetric.orthogonal import orthogonal_components
from latent_tensor.kernels.device import Array, Device
from latent_tensor.linalg import Whitening, whiten
from latent_tensor.linalg.operators import device_of
from latent_tensor.moments import WordMoments
from latent_tensor.tensors import CP, Contractible, DenseSymmetric, OuterSum, along

# Words are scaled by frequency to this power: between no scaling, which lets the commonest words
# rule, and -1/2, which lets the noise of the rarest.
_WORD_POWER = -0.25
_POWER_STEPS, _POWER_TOLERANCE = 30, 1e-4
# The third moment needs this many documents of three words for each topic, or most of the corpus.
_TRIPLES_PER_TOPIC = 20
# Eigenvalues look like noise below these multiples of the most negative ones, or of the block's
# smallest. Topics end where a gap of the last size leads down to such a value.
_NOISE_BY_NEGATIVE, _NOISE_BY_SMALLEST, _GAP = 2.0, 1.5, 1.5
_DOCUMENTS_TO_JUDGE = 100  # the spectrum of fewer has no bulk of noise to compare with
_FLAT = 2.0  # and noise is level: no more than this many times the last topic's value


@dataclass(frozen=True, repr=False)
class MomentDiagnostics:
    """What the moment step saw.

    Attributes:
        spectrum: The leading eigenvalues of the scaled second moment, some past the last topic.
        residual: How far the whitened third moment is from having the components found as
            eigenvectors: ‖T(I,v,v) − λv‖ / ‖T(I,v,v)‖ over all of them, 0 for an exact model.
        n_supported: How many of the topics stand clear of noise, where the spectrum shows an end.
        used_triples: False where documents were too short for the third moment.
    """

    spectrum: np.ndarray
    residual: float
    n_supported: int
    used_triples: bool

    def notes(self, n_topics: int) -> list[str]:
        """What a reader of the topics should be told."""
        notes = []
        if not self.used_triples:
            notes.append(
                "Too few documents have three words, so the fit rests on word pairs. They fix the "
                "topics only if each has words of its own."
            )
        if self.n_supported < n_topics:
            notes.append(
                f"Only {self.n_supported} of the {n_topics} topics stand clear of noise; the "
                "others may be splits or chance. Try fewer topics, or more documents."
            )
        return notes

    def __repr__(self) -> str:
        return (
            f"MomentDiagnostics(spectrum=<{len(self.spectrum)} values>, "
            f"residual={self.residual:.3f}, n_supported={self.n_supported}, "
            f"used_triples={self.used_triples})"
        )


@dataclass(frozen=True)
class Estimate:
    """Topics as columns of a (words, topics) array, and their shares of the corpus."""

    topics: Array
    shares: Array


class WhitenedMoments:
    """Moments in the leading `rank` directions, found with `n_passes` over the corpus.

    Fewer topics need only the first of those directions, so one whitening serves every number.
    """

    def __init__(
        self, moments: WordMoments, rank: int, rng: np.random.Generator, n_passes: int
    ) -> None:
        self._moments, self._device, first = moments, moments.second.device, moments.first
        scale = self._device.xp.where(first > 0, first, 1) ** np.float32(_WORD_POWER)
        self._whitening = whiten(moments.second, rank, rng, scale, n_passes)
        lengths = moments.second.documents.lengths
        self._n_long, self._n_pairs = int((lengths >= 3).sum()), int((lengths == 2).sum())

    def estimate(
        self, n_topics: int, rng: np.random.Generator
    ) -> tuple[Estimate, MomentDiagnostics]:
        """Recover `n_topics` topics."""
        device, first, whitening = self._device, self._moments.first, self._whitening
        if n_topics < whitening.rank:
            matrix, inverse = whitening.matrix[:, :n_topics], whitening.inverse[:, :n_topics]
            whitening = Whitening(matrix.copy(), inverse.copy(), whitening.spectrum)
        used_triples = self._n_long >= min(_TRIPLES_PER_TOPIC * n_topics, max(self._n_pairs, 1))
        tensor = (
            self._third(whitening) if used_triples else _anchor_tensor(device, whitening, first)
        )
        found = orthogonal_components(tensor, whitening.rank, _POWER_STEPS, _POWER_TOLERANCE, rng)
        estimate = _fill(
            device, to_topics(whitening.undo(found.factors[0]), first), first, n_topics, rng
        )

        spectrum = device.to_host(whitening.spectrum)
        n_supported = whitening.rank
        if self._n_long + self._n_pairs >= _DOCUMENTS_TO_JUDGE:
            n_supported = min(n_supported, _count_supported(spectrum, n_topics))
        return estimate, MomentDiagnostics(
            spectrum, _residual(tensor, found), n_supported, used_triples
        )

    @cached_property
    def _whole_third(self) -> Contractible:
        return self._moments.third(self._whitening)

    def _third(self, whitening: Whitening) -> Contractible:
        whole, part = self._whole_third, slice(whitening.rank)
        if whitening is self._whitening:
            return whole
        if isinstance(whole, DenseSymmetric):
            return DenseSymmetric(whole.array[part, part, part].copy(), self._device)
        return self._moments.third(whitening)


def to_topics(columns: Array, frequencies: Array) -> Estimate:
    """Turn unwhitened components, each √π μ but for noise and sign, into distributions.

    The negative part of a column measures its noise. It is cut off, and that share of the topic
    goes to the corpus's word frequencies, so that no word is ruled out by chance.
    """
    columns = columns * (2 * (columns.sum(axis=0) >= 0).astype(columns.dtype) - 1)
    positive = columns.clip(0, None)
    mass = positive.sum(axis=0, dtype=float)
    noise = (mass - columns.sum(axis=0, dtype=float)).clip(0, None) / (2 * mass)
    topics = positive * ((1 - noise) / mass).astype(columns.dtype)
    topics += frequencies[:, None] * noise.astype(columns.dtype)
    return Estimate(topics, mass**2 / (mass**2).sum())


def _anchor_tensor(device: Device, whitening: Whitening, frequencies: Array) -> OuterSum:
    """A stand-in for the third moment made from pairs: Σ p(word) E[whitened topic | word]^⊗3.

    It has the topics as components when each word belongs mostly to one of them.
    """
    scale = device.xp.where(frequencies > 0, frequencies, 1) ** np.float32(-2 / 3)
    return OuterSum(device.scale_rows(whitening.inverse, scale), None, device)


def _fill(
    device: Device, found: Estimate, frequencies: Array, n_topics: int, rng: np.random.Generator
) -> Estimate:
    """Where the moments have too low a rank, add small topics near the word frequencies."""
    xp, n_missing = device.xp, n_topics - len(found.shares)
    if n_missing == 0:
        return found
    jitter = xp.asarray(0.5 + rng.random((len(frequencies), n_missing), np.float32))
    extra = frequencies[:, None] * jitter
    shares = xp.concatenate([found.shares, xp.full(n_missing, 0.01 / n_topics)])
    return Estimate(xp.hstack([found.topics, extra / extra.sum(axis=0)]), shares / shares.sum())


def _residual(tensor: Contractible, found: CP) -> float:
    norm, vectors = device_of(tensor).xp.linalg.norm, found.factors[0]
    images = along(tensor, vectors)
    return float(norm(images - found.weights * vectors)) / (float(norm(images)) or 1.0)


def _count_supported(spectrum: np.ndarray, n_topics: int) -> int:
    # Not the very last value: a few pairs of words truly avoid each other.
    noise = -_NOISE_BY_NEGATIVE * spectrum[-1 - len(spectrum) // 16]
    if len(spectrum) > n_topics + 1:
        noise = max(noise, _NOISE_BY_SMALLEST * spectrum[-1])
    values = spectrum[:n_topics]
    noise = min(noise, _FLAT * values[-1])
    ends = np.flatnonzero((values[1:] <= noise) & (values[:-1] > _GAP * values[1:]))
    return int(ends[0]) + 1 if len(ends) else n_topics
