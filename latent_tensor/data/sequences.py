"""A block of documents as words in order, with the places where a phrase may not go on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.counting import Tally, occurrences, tally
from latent_tensor.data.documents import TEXT
from latent_tensor.data.tokens import find_words, fold_pieces, split_pieces


@dataclass(frozen=True)
class Sequence:
    """Tokens in order.

    Attributes:
        words: The distinct words.
        counted: Which of them are long enough to count alone.
        ids: Each token's position in `words`.
        follows: Whether a token comes straight after the one before, in the same document and with
            only white space or a hyphen between.
        starts: Where each document's tokens begin, and the last one's end.
    """

    words: pa.Array
    counted: np.ndarray
    ids: np.ndarray
    follows: np.ndarray
    starts: np.ndarray

    def tally(self) -> Tally:
        """The counts of the words that count and still occur."""
        entries = np.ones(len(self.ids), np.int32), self.ids, self.starts.astype(np.int32)
        counts = sparse.csr_array(entries, shape=(len(self.starts) - 1, len(self.words)))
        used = np.flatnonzero(self.counted & (np.bincount(self.ids, None, len(self.words)) > 0))
        return tally(counts, self.words.take(used), used)


def read_sequence(block: pa.Array, min_length: int) -> Sequence:
    """Of texts, by the built-in tokenizer, or of token lists."""
    if block.type != TEXT:
        tokens, words = occurrences(block)
        counted = pc.binary_length(words).to_numpy() > 0
        return Sequence(words, counted, tokens.indices, _not_first(tokens), tokens.indptr)

    pieces, distinct = occurrences(split_pieces(block, mark_gaps=True))
    found, owners = find_words(distinct, 1)
    firsts = np.searchsorted(owners, np.arange(len(distinct) + 1))
    opens, closes, hyphenated = _edges(fold_pieces(distinct), found, firsts)

    sizes = np.diff(firsts)[pieces.indices]
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    # Each token's place in `found`.
    places = np.repeat(firsts[pieces.indices] - offsets[:-1], sizes) + np.arange(offsets[-1])
    follows = hyphenated[owners][places]
    touches = opens[pieces.indices] & np.roll(closes[pieces.indices], 1) & _not_first(pieces)
    follows[offsets[:-1][sizes > 0]] = touches[sizes > 0]

    encoded = found.dictionary_encode()
    counted = pc.utf8_length(encoded.dictionary).to_numpy() >= min_length
    ids = encoded.indices.to_numpy()[places]
    return Sequence(encoded.dictionary, counted, ids, follows, offsets[pieces.indptr])


def _not_first(entries: sparse.csr_array) -> np.ndarray:
    later = np.ones(len(entries.indices) + 1, bool)
    later[entries.indptr] = False
    return later[:-1]


def _edges(pieces: pa.Array, words: pa.Array, firsts: np.ndarray) -> np.ndarray:
    """Whether each piece starts with a word, ends with one, and has only hyphens between words."""
    joined = pc.binary_join(pa.LargeListArray.from_arrays(firsts, words), pa.scalar("-", TEXT))
    edges = np.tile(np.diff(firsts) > 0, (3, 1))
    unusual = np.flatnonzero(edges[0] & np.asarray(pc.not_equal(pieces, joined)))
    if not len(unusual):
        return edges
    whole, first, last, compound = (
        strings.take(at).to_numpy(zero_copy_only=False).astype(np.dtypes.StringDType())
        for strings, at in [
            (pieces, unusual),
            (words, firsts[unusual]),
            (words, firsts[unusual + 1] - 1),
            (joined, unusual),
        ]
    )
    edges[0, unusual] = np.strings.startswith(whole, first)
    edges[1, unusual] = np.strings.endswith(whole, last)
    # A space within a piece was a non-breaking one.
    edges[2, unusual] = np.strings.find(np.strings.replace(whole, " ", "-"), compound) >= 0
    return edges
