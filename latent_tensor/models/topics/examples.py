"""The documents that show a topic best."""

import numbers

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data import Corpus

_TINY = 0.5  # times the median length
# A share counts as if its document had this many median lengths of other words too.
_PADDING = 0.25
_COPY = 0.7  # documents with more than this share of their distinct words in common
_CANDIDATES = 30  # looked at for each document wanted, once exact copies are out


def representative_documents(corpus: Corpus, proportions: np.ndarray, n: int = 3) -> pd.DataFrame:
    """`topic`, `document`, `share` and `text` of up to `n` documents a topic, by falling share."""
    if not isinstance(n, numbers.Integral) or n < 1:
        raise ValueError(f"n must be a whole number from 1 up, not {n!r}.")
    counts = corpus.counts
    lengths = counts @ np.ones(counts.shape[1])
    median = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    rows = np.flatnonzero(
        (lengths >= _TINY * median) & ~pd.Index(fingerprints(counts)).duplicated()
    )
    trust = lengths[rows] / (lengths[rows] + _PADDING * median)

    topics: list[int] = []
    chosen: list[int] = []
    for topic, shares in enumerate(proportions.T):
        scores = pd.Series(shares[rows] * trust, rows)
        found = _without_copies(counts, scores.nlargest(_CANDIDATES * n).index.to_numpy(), n)
        chosen += sorted(found, key=shares.__getitem__, reverse=True)
        topics += [topic] * len(found)
    columns = {
        "topic": np.array(topics, int),
        "document": corpus.index[chosen].to_flat_index(),
        "share": proportions[chosen, topics],
        "text": pd.Series([_text(corpus, row) for row in chosen], dtype=object),
    }
    return pd.DataFrame(columns)


def fingerprints(counts: sparse.csr_array) -> np.ndarray:
    """A number for each row of canonical counts, the same for copies."""
    return counts @ np.random.default_rng(0).random(counts.shape[1])


def _without_copies(counts: sparse.csr_array, rows: np.ndarray, n: int) -> list[int]:
    kept: dict[int, set[int]] = {}
    for row in rows.tolist():
        words = set(counts.indices[counts.indptr[row] : counts.indptr[row + 1]].tolist())
        if all(len(words & other) <= _COPY * len(words | other) for other in kept.values()):
            kept[row] = words
        if len(kept) == n:
            break
    return list(kept)


def _text(corpus: Corpus, row: int) -> str | None:
    if corpus.source is None or corpus.source.is_counts:
        return None
    content = corpus.source.content[row].as_py()
    return " ".join(filter(None, content)) if isinstance(content, list) else content
