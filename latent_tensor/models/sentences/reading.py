"""Sentences as words in order. Unlike a topic model's, they keep stop words and numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.counting import occurrences
from latent_tensor.data.documents import TEXT, TOKENS, as_documents
from latent_tensor.data.scripts import refuse_unspaced
from latent_tensor.data.tokens import COLOUR_CODE, LINK, find_words, fold_pieces, split_pieces

# Digits and the points, commas and colons between them, unless they continue a word such as B2B.
_NUMBER = r"(^|[^a-z_\p{Nd}])(\p{Nd}+(?:[.,:]\p{Nd}+)*)"
_STEM_LENGTH = 4
_PUNCTUATION = "\"'(),.:!?"


@dataclass(frozen=True)
class Sentences:
    """Tokens in order.

    Attributes:
        words: The distinct words, sorted.
        ids: Each token's position in `words`.
        starts: Where each sentence's tokens begin, and the last one's end.
        index: A label for each sentence.
    """

    words: pa.Array
    ids: np.ndarray
    starts: np.ndarray
    index: pd.Index

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each token's sentence."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def between(self, first: int, stop: int) -> tuple["Sentences", np.ndarray]:
        """These sentences with only their own words, and the positions of those in `words`."""
        starts = self.starts[first : stop + 1]
        used, ids = np.unique(self.ids[starts[0] : starts[-1]], return_inverse=True)
        return Sentences(
            self.words.take(used), ids, starts - starts[0], self.index[first:stop]
        ), used

    def count(self, items: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_array:
        """(sentences, items), given each token's item, and what it counts for if not 1."""
        entries = np.ones(len(items)) if weights is None else weights, items, self.starts
        shape = len(self), items.max(initial=0) + 1
        counts = sparse.csr_array(entries, shape=shape, dtype=float, copy=True)
        counts.eliminate_zeros()
        counts.sum_duplicates()
        return counts


def read_sentences(X: Any, vocabulary: pa.Array | None = None) -> Sentences:
    """Of texts or token lists in any container, for a fit or for a model with this `vocabulary`."""
    documents = as_documents(X)
    if not documents.is_counts:
        content = documents.content.combine_chunks()
    elif documents.content.shape[1] == 0:
        content = pa.array([[]] * len(documents), TOKENS)
    else:
        raise ValueError("Counts have no order of words. Pass texts or lists of tokens.")

    is_text = content.type == TEXT
    pieces, distinct = occurrences(split_pieces(content) if is_text else content)
    if is_text:
        found, owners = _words_and_numbers(distinct)
    else:
        owners = np.flatnonzero(pc.binary_length(distinct).to_numpy())
        found = distinct.take(owners)
    encoded = found.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    words, ranks = encoded.dictionary.take(order), np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))

    firsts = np.append(0, np.bincount(owners, minlength=len(distinct)).cumsum())
    spellings = pa.LargeListArray.from_arrays(firsts, ranks[encoded.indices.to_numpy()])
    tokens = spellings.take(pieces.indices)
    ids = tokens.flatten().to_numpy().astype(np.int64)
    if is_text:
        refuse_unspaced(words, np.bincount(ids, minlength=len(words)), vocabulary)
    return Sentences(words, ids, tokens.offsets.to_numpy()[pieces.indptr], documents.index)


def read_pairs(first: Any, second: Any, vocabulary: pa.Array) -> Sentences:
    """The first sentences of all pairs, and then the second ones."""
    a, b = read_sentences(first, vocabulary), read_sentences(second, vocabulary)
    if len(a) != len(b):
        raise ValueError(f"Pairs need as many second sentences as first: {len(b)} and {len(a)}.")
    words = pc.unique(pa.concat_arrays([a.words, b.words])).sort()
    ids = np.concatenate(
        [pc.index_in(x.words, words).to_numpy()[x.ids] for x in (a, b)], dtype=np.int64
    )
    starts = np.concatenate([a.starts, a.starts[-1] + b.starts[1:]])
    return Sentences(words, ids, starts, a.index.append(a.index))


def are_numbers(words: pa.Array) -> np.ndarray:
    """Which words start with a digit."""
    return pc.utf8_is_decimal(pc.utf8_slice_codeunits(words, 0, 1)).to_numpy(zero_copy_only=False)


def stems(words: pa.Array) -> pa.Array:
    """The first letters of each word, which its inflections share. A number stays whole."""
    return pc.if_else(are_numbers(words), words, pc.utf8_slice_codeunits(words, 0, _STEM_LENGTH))


def _words_and_numbers(pieces: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """As `find_words`, with the numbers in their places."""
    # Most pieces are ASCII letters, perhaps between punctuation, and need none of the patterns.
    trimmed = pc.ascii_trim(pieces, _PUNCTUATION)
    is_plain = pc.ascii_is_alpha(trimmed).to_numpy(zero_copy_only=False)
    plain, others = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
    if not len(others):
        return trimmed, plain
    words, owners = _split_unusual(pieces.take(others))
    return _in_order([trimmed.take(plain), words], [plain, others[owners]])


def _split_unusual(pieces: pa.Array) -> tuple[pa.Array, np.ndarray]:
    unlinked = pc.replace_substring_regex(fold_pieces(pieces), f"{LINK}|{COLOUR_CODE}", " ")
    lists = pc.ascii_split_whitespace(pc.replace_substring_regex(unlinked, _NUMBER, r"\1 \2 "))
    parts = lists.flatten()
    numeric = are_numbers(parts)
    numbers, others = np.flatnonzero(numeric), np.flatnonzero(~numeric)
    words, owners = find_words(parts.take(others), 1)
    found, places = _in_order([parts.take(numbers), words], [numbers, others[owners]])
    return found, pc.list_parent_indices(lists).to_numpy()[places]


def _in_order(words: list[pa.Array], places: list[np.ndarray]) -> tuple[pa.Array, np.ndarray]:
    order = np.argsort(joined := np.concatenate(places), kind="stable")
    return pa.concat_arrays(words).take(order), joined[order]
