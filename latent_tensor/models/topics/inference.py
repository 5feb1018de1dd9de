"""Topic proportions of documents under fixed topics. A document's answer depends on it alone."""

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Device, Sweep

# These steps bring proportions within about 0.01 of their limit, in total variation.
_STEPS, _MOMENTUM = 14, 0.65


def infer_proportions(
    device: Device, counts: sparse.csr_array, topics: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Posterior means (documents, topics), for canonical counts and (topics, words) topics."""
    counts, table = _table(device, counts, topics)
    n_topics, width = len(topics), table.shape[1]
    ones, prior = device.pad(np.ones(n_topics)), device.pad(prior)
    sweep = Sweep(table, ones, prior, discount=1.0, momentum=_MOMENTUM, n_steps=_STEPS)
    result = np.empty((counts.shape[0], n_topics))
    for shard in device.shards(counts, width):
        shard.reset(width)
        shard.sweep(sweep)
        mass = (shard.current[:, :n_topics] + prior[:n_topics]).astype(float)
        mass /= mass.sum(axis=1, keepdims=True)
        result[shard.rows] = device.to_host(mass)
    return result


def infer_single_topic(
    device: Device, counts: sparse.csr_array, topics: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The probability of each topic being a document's only one."""
    counts, table = _table(device, counts, topics)
    xp, n_topics = device.xp, len(topics)
    logarithms = xp.log(table[:, :n_topics])
    logarithms -= logarithms.max(
        axis=1, keepdims=True
    )  # keeps float32 sums of long documents small
    result = np.empty((counts.shape[0], n_topics))
    for shard in device.shards(counts, n_topics):
        scores = shard.times(logarithms) + xp.log(xp.asarray(shares))
        odds = xp.exp(scores - scores.max(axis=1, keepdims=True))
        result[shard.rows] = device.to_host(odds / odds.sum(axis=1, keepdims=True))
    return result


def _table(
    device: Device, counts: sparse.csr_array, topics: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Topics laid out for the kernels; for a few documents, only the words that they use."""
    if 0 < counts.nnz < counts.shape[1]:
        words, columns = np.unique(counts.indices, return_inverse=True)
        entries = counts.data, columns.astype(np.int32), counts.indptr
        counts = sparse.csr_array(entries, shape=(counts.shape[0], len(words)))
        topics = topics[:, words]
    return counts, device.pad(topics.T)
