"""Whether a topic comes back in two halves of the documents that share none."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data import Documents
from latent_tensor.data.counting import row_hashes
from latent_tensor.linalg.pairing import best_partners
from latent_tensor.models.stability import refit, stability_table, trust

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel


def topic_stability(model: "TopicModel", X: Any, n_resamples: int = 5) -> pd.DataFrame:
    """Each topic's `stability`, from 0 to 1, and whether it is `stable`.

    A resample splits the documents in two, fits each half, and pairs each fit's topics one to one
    with the model's. A topic scores the least similarity among itself and its two partners, as far
    as each partner's words also go together in the other half. Either half shares its noise with
    the model, but not with the other half: so noise scores near 0.
    """
    corpus = model.prepare(X)
    n_topics = len(model.components_)
    counts, originals = _with_originals(corpus.counts)
    n_distinct = originals.max(initial=-1) + 1
    if n_distinct < 2 * n_topics:
        raise ValueError(
            f"Stability fits {n_topics} topics to each half of the documents, so it needs "
            f"{2 * n_topics} different ones with known words, not {n_distinct}."
        )
    scale = (model.shares_ @ model.components_) ** -0.5
    own = _directions(model, scale)

    def partners(half: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
        documents = Documents(half, pd.RangeIndex(half.shape[0]), None, model.vocabulary_)
        found = _directions(refit(model, documents, rng, {"n_topics": n_topics}), scale)
        return found[best_partners(own @ found.T)[0]]

    def resample(rng: np.random.Generator) -> np.ndarray:
        side = (rng.permutation(n_distinct) % 2)[originals]
        left, right = (counts[np.flatnonzero(side == each)] for each in (0, 1))
        first, second = partners(left, rng), partners(right, rng)
        pairs = (own, first), (own, second), (first, second)
        similarity = np.min([np.einsum("kw,kw->k", *pair) for pair in pairs], axis=0)
        evidence = np.minimum(_evidence(first * scale, right), _evidence(second * scale, left))
        return similarity * trust(evidence)

    table = stability_table(model, resample, n_resamples, "topic")
    table.insert(0, "name", model.get_feature_names_out())
    return table


def _with_originals(counts: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """The documents with words, and a number that each shares with its copies.

    Copies on both sides of a split would confirm each other.
    """
    counts = counts[np.flatnonzero(np.diff(counts.indptr))]
    keys = np.random.default_rng(0).integers(1, 2**63, counts.shape[1], np.uint64)
    return counts, pd.factorize(row_hashes(counts, keys))[0]


def _directions(model: "TopicModel", scale: np.ndarray) -> np.ndarray:
    """How each topic departs from the corpus as a whole, as unit rows in the χ² metric.

    Topics themselves are alike in any two fits, since all favour the common words.
    """
    departures = (model.components_ - model.shares_ @ model.components_) * scale
    return departures / np.maximum(np.linalg.norm(departures, axis=1, keepdims=True), 1e-6)


def _evidence(values: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """For each row of word values, a z-score that two tokens of a document have like values.

    Among a few dozen words, directions agree by chance; but if tokens are independent, the product
    of two centred values has mean 0. Each document's sum of them is scaled to the same variance.
    """
    frequencies = counts.sum(axis=0, dtype=float) / counts.sum(dtype=float)
    centred = values - (values @ frequencies)[:, None]
    spreads = np.sqrt(np.maximum(centred**2 @ frequencies, 1e-12))
    standard = np.ascontiguousarray(centred.T / spreads, np.float32)
    lengths = counts.sum(axis=1, dtype=float)
    weights = (lengths > 1) / np.sqrt(2 * np.maximum(lengths * (lengths - 1), 1))
    products = weights @ (counts @ standard) ** 2 - (weights @ counts) @ standard**2
    return products / np.sqrt(max(int(np.count_nonzero(weights)), 1))
