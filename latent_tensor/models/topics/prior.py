"""Learn the Dirichlet prior of documents from their topic counts."""

import numpy as np
from scipy.special import digamma

from latent_tensor.data.sampling import sample_rows
from latent_tensor.kernels.device import Array, Shard
from latent_tensor.moments import WeightedDocuments

# Documents looked at for each topic, spread evenly over the corpus.
_SAMPLE_PER_TOPIC, _LEAST_SAMPLE = 100, 2000
_LEAST_PRIOR = 1e-4


class PriorLearner:
    """Minka's fixed point, αₖ ← αₖ Σ [ψ(nₖ+αₖ) − ψ(αₖ)] / Σ [ψ(n+α₀) − ψ(α₀)] over documents."""

    def __init__(self, documents: WeightedDocuments, n_topics: int) -> None:
        self._device = documents.device
        size = max(_SAMPLE_PER_TOPIC * n_topics, _LEAST_SAMPLE)
        self._rows = sample_rows(documents.n_documents, size)
        self._weights = documents.weights[self._rows]
        lengths, weights = map(self._device.to_host, (documents.lengths[self._rows], self._weights))
        self._lengths, group = np.unique(lengths, return_inverse=True)
        self._frequencies = np.bincount(group, weights)

    def numerators(self, shard: Shard, prior: Array) -> Array:
        """A shard's part of the numerator. An expected count below one is the chance of one."""
        xp, own = (
            self._device.xp,
            slice(*np.searchsorted(self._rows, [shard.rows.start, shard.rows.stop])),
        )
        sample, weights = self._rows[own] - shard.rows.start, self._weights[own]

        def part(rows: slice) -> Array:
            counts = shard.current[sample[rows]]
            # ψ(x) ≈ log(x − ½) from the second token on.
            further = xp.log((xp.maximum(counts, 1) + (prior - 0.5)) / (prior + 0.5))
            return weights[rows] @ (xp.minimum(counts, 1) + prior * further)

        return self._device.sum_rows(part, (len(sample), len(prior)))

    def update(self, prior: np.ndarray, numerators: Array) -> np.ndarray:
        """The next prior, on the host."""
        total = prior.sum()
        denominator = self._frequencies @ (digamma(self._lengths + total) - digamma(total))
        if denominator == 0:
            return prior
        return np.maximum(
            self._device.to_host(numerators)[: len(prior)] / denominator, _LEAST_PRIOR
        )
