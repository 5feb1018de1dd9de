"""Decide which words a corpus keeps."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latent_tensor.data.counting import WordCounts
from latent_tensor.data.documents import TEXT
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.stopwords import guess_language, stop_words_of
from latent_tensor.data.tokens import fold

LANGUAGE_SAMPLE_WORDS = 300
# By default a word in over half the documents goes, but only where that marks it as filler: a
# small corpus or vocabulary is made of such words, and so is much of a corpus of whole books.
COMMON_SHARE, COMMON_FROM_DOCUMENTS, COMMON_FROM_WORDS, COMMON_AT_MOST = 0.5, 100, 1000, 0.02


def rank(words: pa.Array, frequency: np.ndarray, among: np.ndarray, size: int) -> np.ndarray:
    """The positions of the `size` most frequent words `among` a mask; ties go by spelling."""
    positions = np.flatnonzero(among)
    if len(positions) > size > 0:
        floor = np.partition(frequency[positions], -size)[-size]
        positions = positions[frequency[positions] >= floor]
    positions = positions[pc.sort_indices(words.take(positions)).to_numpy()]
    return positions[np.argsort(-frequency[positions], kind="stable")[:size]]


def choose_language(counted: WordCounts) -> str | None:
    """Guess the language from the most frequent words."""
    top = rank(counted.words, counted.tokens, counted.tokens > 0, LANGUAGE_SAMPLE_WORDS)
    shares: dict[str, float] = {}
    total = counted.tokens.sum()
    for word, tokens in zip(counted.words.take(top).to_pylist(), counted.tokens[top], strict=True):
        shares[fold(word)] = shares.get(fold(word), 0) + tokens / total
    return guess_language(shares)


def is_among(words: pa.Array, listed: Collection[str]) -> np.ndarray:
    """Which of the words are listed."""
    return pc.is_in(words, pa.array(list(listed), TEXT)).to_numpy(zero_copy_only=False)


def find_stop_words(words: pa.Array, preparation: TextPreparation) -> np.ndarray:
    """Which of the words are stop words, in any letter case."""
    listed = {*preparation.stop_words, *map(fold, preparation.stop_words)}
    if preparation.language not in (None, "auto"):
        listed |= stop_words_of(preparation.language)
    return is_among(words, listed) | is_among(pc.utf8_lower(words), listed)


def prune(
    counted: WordCounts, candidates: np.ndarray, n_documents: int, preparation: TextPreparation
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `candidates` are too rare, and which too common.

    The automatic rules count each distinct document once, so that copies cannot sway them.
    """
    words, (documents, n_distinct) = counted.words, counted.without_copies()
    if preparation.min_documents is None:
        least = _suitable_minimum(documents[candidates], counted.tokens[candidates], n_distinct)
        kept = candidates & (documents >= least)
    else:
        kept = candidates & (counted.documents >= preparation.min_documents)

    if preparation.max_share is None:
        can_spare = n_distinct >= COMMON_FROM_DOCUMENTS and kept.sum() >= COMMON_FROM_WORDS
        common = kept & (documents > COMMON_SHARE * n_distinct)
        common = _top(words, documents, common, int(can_spare * COMMON_AT_MOST * kept.sum()))
    else:
        common = kept & (counted.documents / max(n_documents, 1) > preparation.max_share)
    kept &= ~common

    if preparation.max_words is not None and kept.sum() > preparation.max_words:
        kept = _top(words, documents, kept, preparation.max_words)
    return candidates & ~kept & ~common, common


def _top(words: pa.Array, frequency: np.ndarray, among: np.ndarray, size: int) -> np.ndarray:
    mask = np.zeros(len(words), bool)
    mask[rank(words, frequency, among, size)] = True
    return mask


def usual_minimum(n_documents: int) -> int:
    """The fewest documents for a word: 1 up to 91 documents, 4 at 2,000, 15 at 100,000."""
    return max(1, round(n_documents ** (1 / 3) / 3))


def _suitable_minimum(documents: np.ndarray, tokens: np.ndarray, n_documents: int) -> int:
    """The usual minimum, or less if it would cost half the tokens."""
    lost = np.cumsum(np.bincount(documents, tokens, 1))
    affordable = int(np.searchsorted(lost, lost[-1] / 2))
    return max(1, min(usual_minimum(n_documents), affordable))
