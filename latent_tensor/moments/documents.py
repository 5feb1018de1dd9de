"""Counts placed on a device, with weights that keep a few documents from taking a topic."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Array, Device, Shard

# Documents with this many distinct words are not alike by chance.
_DISTINCTIVE = 10
# A document counts for at most this many times the 90th percentile of lengths, or this share of
# the corpus if that is more.
_LENGTH_MULTIPLE, _LENGTH_SHARE = 20, 0.01
# A document is a burst when its largest count per distinct word is above both of these: a number,
# and a multiple of the corpus's 90th percentile. Ordinary text of any length stays below one.
_LEAST_BURST, _BURST_MULTIPLE = 2.0, 4.0


class WeightedDocuments:
    """Canonical counts as shards on a device, with room for `width` floats a document.

    Attributes:
        lengths: Tokens in each document.
        distinct: Distinct words in each.
        weights: One for most documents. Copies of one document share a single weight, a book
            among notes gets less, and a document that repeats a word on and on gets next to none.
    """

    def __init__(
        self,
        counts: sparse.csr_array,
        device: Device,
        width: int = 0,
        on_pass: Callable[[], object] = lambda: None,
    ) -> None:
        self.device, self._on_pass = device, on_pass
        self.n_documents, self.n_words = counts.shape
        self.shards = device.shards(counts, width)
        xp = device.xp
        described = zip(*(shard.describe() for shard in self.shards), strict=True)
        self.lengths, peaks, hashes = (xp.concatenate(parts) for parts in described)
        self.distinct = distinct = xp.diff(xp.asarray(counts.indptr))
        self.weights = xp.ones(self.n_documents, np.float32)
        filled = xp.flatnonzero(distinct)
        if len(filled):
            distinct, peaks, hashes = distinct[filled], peaks[filled], hashes[filled]
            self.weights[filled] = xp.minimum(
                _burst_weights(xp, peaks / distinct), _length_weights(xp, self.lengths[filled])
            )
            self.weights[filled] *= _copy_weights(xp, hashes, distinct >= _DISTINCTIVE)

    @cached_property
    def word_totals(self) -> Array:
        """Weighted tokens of each word."""
        return self.word_sums(self.weights[:, None])[:, 0]

    @cached_property
    def n_tokens(self) -> float:
        """Weighted tokens in all."""
        return float(self.weights @ self.lengths)

    def add_up(self, statistic: Callable[[Shard], Array]) -> Array:
        """Take a statistic of each shard, and add them in order."""
        result = None
        for shard in self.shards:
            part = statistic(shard)
            result = part if result is None else result + part
        self._on_pass()
        return result

    def word_sums(self, weights: Array) -> Array:
        """Xᵀ @ weights, for a (documents, n) array."""
        return self.add_up(lambda shard: shard.transposed_times(weights[shard.rows]))


def quantile(xp: Any, values: Array, share: float) -> float:
    """The lower quantile, by a sort: that is the fastest way in both NumPy and CuPy."""
    return float(xp.sort(values)[int(share * (len(values) - 1))])


def _burst_weights(xp: Any, bursts: Array) -> Array:
    limit = max(_LEAST_BURST, _BURST_MULTIPLE * quantile(xp, bursts, 0.9))
    return xp.minimum(limit / bursts, 1) ** 2


def _length_weights(xp: Any, lengths: Array) -> Array:
    usual = _LENGTH_MULTIPLE * quantile(xp, lengths, 0.9)
    limit = max(usual, _LENGTH_SHARE * float(xp.minimum(lengths, usual).sum()))
    return xp.minimum(limit / lengths, 1)


def _copy_weights(xp: Any, hashes: Array, distinctive: Array) -> Array | float:
    ordered = xp.sort(hashes)
    if not (ordered[1:] == ordered[:-1]).any():
        return 1.0
    _, group, copies = xp.unique(hashes, return_inverse=True, return_counts=True)
    # Relative to the corpus, so that one in which every document is repeated keeps its size.
    # Where short documents are alike by chance many are, and the commonest far more than most.
    allowed = xp.where(distinctive, quantile(xp, copies, 0.5), quantile(xp, copies, 0.99) ** 2)
    return xp.minimum(allowed / copies[group], 1)
