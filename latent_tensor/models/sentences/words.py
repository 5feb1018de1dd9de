"""What a corpus says of its words: how rare each is, and a short vector."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from latent_tensor.linalg import top_eigenpairs

_PRIOR_COUNT = 2  # added to every word's, so that one seen once or twice is like one never seen
_PASSES = 4  # the filters see only the subspace, whose edge is arbitrary in any case
_NEGLIGIBLE = 1e-5  # in float32


def describe_words(
    counts: sparse.csr_array, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's weight, and its vector of at most `rank` numbers, from (sentences, words) counts.

    A weight is an inverse document frequency, scaled to be 1 for a word never seen. A vector is
    a scaled row of the SVD. Over the corpus they have mean 0 and mean square norm 1, or are all 0.
    """
    presence, n_sentences = counts.sign(), counts.shape[0]
    holders = presence.sum(axis=0)
    weights = np.log1p(n_sentences / (holders + _PRIOR_COUNT))
    weights /= np.log1p(n_sentences / _PRIOR_COUNT)

    # Over the roots of their totals, or the commonest words would take a dimension each.
    scaled = (presence * holders**-0.5).astype(np.float32).tocsr()
    gram = aslinearoperator(scaled.T) @ aslinearoperator(scaled)
    pairs = top_eigenpairs(gram, min(rank, len(holders)), rng, _PASSES)
    vectors = pairs.vectors[:, : np.sum(pairs.spectrum > _NEGLIGIBLE * pairs.spectrum[0])]
    # A word seen once has only that sentence's direction, so it is kept close to an unseen one's 0.
    sizes = weights * holders / (holders + _PRIOR_COUNT)
    vectors = vectors * (sizes / np.linalg.norm(vectors, axis=1).clip(_NEGLIGIBLE))[:, None]
    shares = holders / holders.sum()
    vectors -= shares @ vectors
    spread = (shares @ (vectors**2).sum(axis=1)) ** 0.5
    return weights, (vectors / (spread if spread > _NEGLIGIBLE else np.inf)).astype(np.float32)
