"""How much two sentences share, word for word. No feature depends on which of them comes first.

Counts are scaled, or their roots taken, so that a linear classifier can use them as they are.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.counting import occurrences
from latent_tensor.data.documents import TOKENS
from latent_tensor.kernels.alignment import align_pairs
from latent_tensor.models.sentences.reading import Sentences, are_numbers, stems

Features = dict[str, np.ndarray]

MAX_ALIGNED = 512  # tokens of a sentence; the time is quadratic
_NEGATION = r"^(?:no|not|never|none|nor|neither|nobody|nothing|cannot|without)$|n't$"
_LONGEST_RUN = 4
_RARE = 0.5  # the weight of a word in about √n of n sentences


def vector_features(name: str, u: np.ndarray, v: np.ndarray) -> Features:
    """Compare rows of non-negative numbers by their angle, and as bags."""
    uu, vv, uv = ((a * b).sum(axis=1, dtype=float) for a, b in [(u, u), (v, v), (u, v)])
    cosines = np.divide(uv, np.sqrt(uu * vv), out=1.0 * (uu + vv == 0), where=uv > 0)
    sizes = (x.sum(axis=1, dtype=float) for x in (u, v, np.minimum(u, v)))
    return {f"{name}_cosine": cosines} | _amounts(name, *sizes)


def overlap_features(pairs: Sentences, weights: np.ndarray) -> Features:
    """Compare sentence i of n pairs with sentence n + i, given a weight for each word."""
    # Numbered in the words' sorted order, so ties fall the same way in any batch.
    tokens = stems(pairs.words).dictionary_encode().indices.to_numpy()[pairs.ids].astype(np.int64)
    features: Features = {}
    for name, counts in _bags(pairs, tokens, weights):
        first, second = counts[: len(pairs) // 2], counts[len(pairs) // 2 :]
        features |= _amounts(name, *(x.sum(axis=1) for x in (first, second, first.minimum(second))))
    for name, values in _gaps(pairs, tokens, weights):
        features |= _both_sides(name, *np.split(values, 2))
    return features | _alignment(pairs, tokens)


def _amounts(name: str, first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> Features:
    """From the sizes of two bags and of their intersection: it, its shares, and what is left."""
    shares = (np.divide(shared, x, out=np.ones(len(x)), where=x > 0) for x in (first, second))
    return {
        f"{name}_shared": np.sqrt(shared),
        **_both_sides(f"{name}_share", *shares),
        **_both_sides(f"{name}_unshared", np.sqrt(first - shared), np.sqrt(second - shared)),
    }


def _both_sides(name: str, first: np.ndarray, second: np.ndarray) -> Features:
    return {f"{name}_min": np.minimum(first, second), f"{name}_max": np.maximum(first, second)}


def _bags(
    pairs: Sentences, tokens: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[str, sparse.csr_array]]:
    """Counts, (sentences, items), of several kinds of item."""
    numeric = are_numbers(pairs.words)
    negative = np.asarray(pc.match_substring_regex(pairs.words, _NEGATION))
    yield "stems", pairs.count(tokens)
    yield "rare", pairs.count(tokens, ((weights > _RARE) & ~numeric)[pairs.ids])
    yield "numbers", pairs.count(tokens, numeric[pairs.ids])
    yield "negations", pairs.count(np.zeros_like(tokens), negative[pairs.ids])

    runs, room = tokens, pairs.starts[1:][pairs.owners] - np.arange(len(tokens))
    for length in range(2, _LONGEST_RUN + 1):
        runs = pd.factorize(runs * len(pairs.words) + np.roll(tokens, 1 - length))[0]
        yield f"runs{length}", pairs.count(runs, room >= length)

    if len(tokens):
        letters = pa.array([list(word) for word in pairs.words.to_pylist()], TOKENS)
        yield "letters", pairs.count(pairs.ids) @ occurrences(letters)[0]
    else:
        yield "letters", pairs.count(tokens)


def _gaps(
    pairs: Sentences, tokens: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """For each sentence, figures of its gaps: runs of tokens whose stems the other one lacks."""
    n = len(pairs)

    def in_other(items: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return pd.Index(items * n + (owners + n // 2) % n).isin(items * n + owners)

    lacking = np.flatnonzero(~in_other(tokens, pairs.owners))
    weight, owners = weights[pairs.ids[lacking]], pairs.owners[lacking]
    opens = np.diff(lacking + owners, prepend=-2) > 1
    gaps, firsts, holders = np.cumsum(opens) - 1, lacking[opens], owners[opens]
    sizes, heft = np.bincount(gaps), np.bincount(gaps, weight)
    at_start, at_end = firsts == pairs.starts[holders], firsts + sizes == pairs.starts[holders + 1]
    before = np.where(at_start, 0, tokens[firsts - 1] + 1)
    after = np.where(at_end, 0, tokens.take(firsts + sizes, mode="clip") + 1)
    # The other sentence has a gap between the same neighbours: they say one thing in two ways.
    swapped = in_other(pd.factorize(before * (len(pairs.words) + 1) + after)[0], holders)
    np.maximum.at(rarest := np.zeros(n), owners, weight)

    yield "gaps", np.bincount(holders, minlength=n) / 2
    yield "gaps_of_one", np.bincount(holders, sizes == 1, n) / 2
    yield "gaps_weight", np.bincount(holders, heft, n) / 2
    yield "gaps_rarest", rarest
    for name, chosen in ("swapped", swapped), ("at_start", at_start), ("at_end", at_end):
        yield f"gaps_{name}", np.sqrt(np.bincount(holders, sizes * chosen, n))


def _alignment(pairs: Sentences, tokens: np.ndarray) -> Features:
    """Figures of a longest common subsequence."""
    lengths = np.minimum(np.diff(pairs.starts), MAX_ALIGNED)
    table = np.zeros((lengths.max(initial=0) + 1,) * 2, np.int32)
    figures = np.zeros((len(pairs) // 2, 4))
    align_pairs(tokens, pairs.starts, table, figures)
    aligned, runs, edits, edited = figures.T
    features = _amounts("aligned", lengths[: len(aligned)], lengths[len(aligned) :], aligned)
    return features | {"aligned_runs": runs / 2, "edits": edits / 2, "edited": np.sqrt(edited)}
