"""Document completion: how well half of a document's tokens predict the other half."""

from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.data.counts import as_counts
from latent_tensor.kernels.device import Sweep
from latent_tensor.kernels.devices import open_device

_CONCENTRATIONS = (1, 2, 4, 8, 16, 32, 64)
_FOLD_IN_STEPS = 40
_BLOCK_CELLS = 2**20


def split_tokens(counts: Any) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Deal each token to a shown or a hidden half by a fair coin that only its document seeds.

    A document is therefore split in the same way alone and in any batch.
    """
    from scipy.special import bdtr

    counts = as_counts(counts)
    words, whole = counts.indices.astype(np.uint64), counts.data.astype(np.uint64)
    running = np.concatenate([[np.uint64(0)], np.cumsum(_scramble((words << 32) + whole))])
    seeds = np.repeat(np.diff(running[counts.indptr]), np.diff(counts.indptr))
    uniform = (_scramble(seeds + words) >> 11) * 2.0**-53

    # The binomial quantile of each draw, by bisection. Most counts are 1, and need no search.
    low, high = (uniform >= 0.5) * 1.0, counts.data.astype(float)
    low[high > 1] = 0
    unsettled = np.flatnonzero(high > 1)
    while len(unsettled):
        middle = (low[unsettled] + high[unsettled]) // 2
        above = uniform[unsettled] >= bdtr(middle, whole[unsettled].astype(np.int64), 0.5)
        low[unsettled[above]], high[unsettled[~above]] = middle[above] + 1, middle[~above]
        unsettled = unsettled[low[unsettled] < high[unsettled]]
    shown, hidden = (
        as_counts(sparse.csr_array((part, counts.indices, counts.indptr), shape=counts.shape))
        for part in (low, counts.data - low)
    )
    return shown, hidden


def _scramble(bits: np.ndarray) -> np.ndarray:
    for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):  # MurmurHash3's finaliser
        bits = (bits ^ (bits >> 33)) * np.uint64(multiplier)
    return bits ^ (bits >> 33)


def predictive_perplexity(
    topics: np.ndarray, proportions: np.ndarray, hidden: sparse.csr_array
) -> float:
    """exp(−mean log p) of hidden tokens under (documents, topics) @ (topics, words)."""
    if hidden.nnz == 0:
        raise ValueError("The documents have too few known words to hide any. Pass more of them.")
    by_word = np.ascontiguousarray(topics.T)
    rows = np.repeat(np.arange(hidden.shape[0]), np.diff(hidden.indptr))
    size, log_likelihood = max(1, _BLOCK_CELLS // len(topics)), 0.0
    for start in range(0, hidden.nnz, size):
        block = slice(start, start + size)
        p = np.einsum("nk,nk->n", proportions[rows[block]], by_word[hidden.indices[block]])
        log_likelihood += hidden.data[block] @ np.log(p + 1e-300)
    return float(np.exp(-log_likelihood / hidden.data.sum(dtype=float)))


def completion_perplexity(
    topics: np.ndarray, shown: Any, hidden: Any, *, n_jobs: int | None = -1
) -> float:
    """Score a (topics, words) matrix from any package; lower is better.

    Proportions are fitted to the shown halves by EM under the prior that suits these topics: its
    mean is fitted too, and the best of several concentrations counts.
    """
    shown, hidden = as_counts(shown, n_jobs), as_counts(hidden, n_jobs)
    topics = np.asarray(topics, float)
    if topics.ndim != 2 or shown.shape != hidden.shape or shown.shape[1] != topics.shape[1]:
        raise ValueError(
            f"Shapes disagree: topics {topics.shape}, shown {shown.shape}, hidden {hidden.shape}."
        )
    if not (np.isfinite(topics).all() and topics.min() >= 0 and topics.any(axis=1).all()):
        raise ValueError("A topic must be probabilities or counts: finite, from 0 up, not all 0.")
    topics, n_topics = topics / topics.sum(axis=1, keepdims=True), len(topics)
    scores = []
    with open_device("cpu", n_jobs) as device:
        table, ones = device.pad(topics.T), device.pad(np.ones(n_topics))
        shards = list(device.shards(shown, n_topics))
        for concentration in _CONCENTRATIONS:
            prior = ones
            for shard in shards:
                shard.reset(len(ones))
            for _ in range(_FOLD_IN_STEPS):
                for shard in shards:
                    shard.sweep(Sweep(table, ones, prior, discount=0))
                assigned = np.sum([shard.current.sum(axis=0, dtype=float) for shard in shards], 0)
                prior = device.pad(concentration * assigned / assigned.sum())
            mass = np.vstack([shard.current + prior for shard in shards])[:, :n_topics].astype(
                float
            )
            scores.append(predictive_perplexity(topics, mass / mass.sum(axis=1)[:, None], hidden))
    return min(scores)
