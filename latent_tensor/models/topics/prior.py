"""Learn the Dirichlet prior of documents from their topic counts."""

import numpy as np
from scipy.special import digamma

from latent_tensor.kernels.device import Array, Shard
from latent_tensor.moments import WeightedDocuments

# Documents looked at for each topic, spread evenly over the corpus.
_SAMPLE_PER_TOPIC, _LEAST_SAMPLE = 100, 2000
_LEAST_PRIOR = 1e-4


class PriorLearner:
    """Minka's fixed point, αₖ ← αₖ Σ [ψ(nₖ+αₖ) − ψ(αₖ)] / Σ [ψ(n+α₀) − ψ(α₀)] over documents."""

    def __init__(self, documents: WeightedDocuments, n_topics: int) -> None:
        self._device = documents.device
        self._step = max(
            1, documents.n_documents // max(_SAMPLE_PER_TOPIC * n_topics, _LEAST_SAMPLE)
        )
        self._weights = documents.weights
        lengths, weights = (
            self._device.to_host(array[:: self._step])
            for array in (documents.lengths, self._weights)
        )
        self._lengths, group = np.unique(lengths, return_inverse=True)
        self._frequencies = np.bincount(group, weights)

    def numerators(self, shard: Shard, prior: Array) -> Array:
        """A shard's part of the numerator. An expected count below one is the chance of one."""
        xp, first = self._device.xp, -shard.rows.start % self._step
        counts = shard.current[first :: self._step]
        weights = self._weights[shard.rows][first :: self._step]

        def part(rows: slice) -> Array:
            # ψ(x) ≈ log(x − ½) from the second token on.
            further = xp.log((xp.maximum(counts[rows], 1) + (prior - 0.5)) / (prior + 0.5))
            return weights[rows] @ (xp.minimum(counts[rows], 1) + prior * further)

        return self._device.sum_rows(part, counts.shape)

    def update(self, prior: np.ndarray, numerators: Array) -> np.ndarray:
        """The next prior, on the host."""
        total = prior.sum()
        denominator = self._frequencies @ (digamma(self._lengths + total) - digamma(total))
        if denominator == 0:
            return prior
        return np.maximum(
            self._device.to_host(numerators)[: len(prior)] / denominator, _LEAST_PRIOR
        )
