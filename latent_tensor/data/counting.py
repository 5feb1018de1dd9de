"""Count every word of texts or token lists, a block of documents at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.documents import TEXT, as_token_lists
from latent_tensor.data.preparation import TextPreparation, Tokenizer
from latent_tensor.data.tokens import find_words, split_pieces
from latent_tensor.kernels.threads import count_threads, map_blocks

# Larger blocks repeat fewer distinct pieces, and need about eight times their size to work in.
MIN_BLOCK_BYTES, MAX_BLOCK_BYTES, MAX_BYTES_AT_ONCE = 2**18, 2**22, 2**24

Result = TypeVar("Result")
# A block's counts, their columns' words, and each word's tokens and documents.
Tally = tuple[sparse.csr_array, pa.Array, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class WordCounts:
    """Counts of all words, before any is dropped.

    Attributes:
        words: The distinct words, in an order that depends on the blocks.
        tokens: How often each occurs.
        documents: In how many documents each occurs.
        blocks: Per block, its counts and the position in `words` of each of their columns.
    """

    words: pa.Array
    tokens: np.ndarray
    documents: np.ndarray
    blocks: list[tuple[sparse.csr_array, np.ndarray]]

    def copies(self) -> tuple[np.ndarray, int]:
        """Which documents repeat an earlier one, and how many distinct ones have words."""
        # Equal rows have equal sums of random numbers, and others all but never.
        keys = np.random.default_rng(0).integers(1, 2**63, len(self.words), np.uint64)
        hashes = [row_hashes(counts, keys[positions]) for counts, positions in self.blocks]
        distinct, firsts = np.unique(np.concatenate(hashes), return_index=True)
        is_copy = np.ones(sum(map(len, hashes)), bool)
        is_copy[firsts] = False
        return is_copy, int(np.count_nonzero(distinct))

    def without_copies(self) -> tuple[np.ndarray, int]:
        """`documents`, and the size of the corpus, if empty documents and copies are left out."""
        is_copy, n_distinct = self.copies()
        documents, start = self.documents.copy(), 0
        for counts, positions in self.blocks:
            copies = counts[np.flatnonzero(is_copy[start : start + counts.shape[0]])]
            documents[positions] -= np.bincount(copies.indices, minlength=len(positions))
            start += counts.shape[0]
        return documents, n_distinct

    def select(self, columns: np.ndarray, n_columns: int, n_jobs: int | None) -> sparse.csr_array:
        """All counts, with word i in column `columns[i]`, or left out where that is negative."""
        parts = map_blocks(
            lambda block: move_columns(block[0], columns[block[1]], n_columns), self.blocks, n_jobs
        )
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def row_hashes(counts: sparse.csr_array, keys: np.ndarray) -> np.ndarray:
    """Each row's sum of its words' random uint64 `keys`."""
    entries = counts.data.astype(np.uint64), counts.indices, counts.indptr
    return sparse.csr_array(entries, shape=counts.shape) @ keys


def move_columns(counts: sparse.csr_array, columns: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Put column i at `columns[i]`, or leave it out where that is negative. Rows end up sorted."""
    kept = np.flatnonzero(columns >= 0)
    # Going through columns and back is a counting sort of every row.
    by_word = counts.tocsc()[:, kept[np.argsort(columns[kept])]].tocsr()
    indices = np.sort(columns[kept]).astype(np.int32)[by_word.indices]
    shape = counts.shape[0], n_columns
    data = by_word.data.astype(np.float32, copy=False)
    return sparse.csr_array((data, indices, by_word.indptr), shape=shape)


def count_words(
    content: pa.ChunkedArray, preparation: TextPreparation, n_jobs: int | None
) -> WordCounts:
    """Count texts or token lists. Blocks follow `n_jobs`; whole-number sums cannot."""

    def count(lists: pa.Array) -> Tally:
        built_in = lists.type == TEXT
        counts, words = occurrences(split_pieces(lists) if built_in else lists)
        if built_in:
            found, owners = find_words(words, preparation.min_length)
        else:
            found = words.filter(pc.not_equal(words, ""))
            owners = np.flatnonzero(pc.binary_length(words).to_numpy())
        return tally(counts, found, owners)

    return merge_tallies(map_documents(count, content, preparation.tokenizer, n_jobs))


def map_documents(
    function: Callable[[pa.Array], Result],
    content: pa.ChunkedArray,
    tokenizer: Tokenizer | None,
    n_jobs: int | None,
) -> list[Result]:
    """Call `function` with each block of texts or token lists, after a user's tokenizer."""
    tokenizer = tokenizer if content.type == TEXT else None
    # Arrow keeps each thread's freed memory, which adds up to several times the text.
    release = content.nbytes > 2 * MAX_BYTES_AT_ONCE

    def call(block: pa.ChunkedArray) -> Result:
        lists = block.chunk(0) if block.num_chunks == 1 else block.combine_chunks()
        if tokenizer is not None:
            lists = apply_tokenizer(tokenizer, lists.to_pylist())
        result = function(lists)
        if release:
            pa.default_memory_pool().release_unused()
        return result

    # A user's tokenizer may not be safe to call from two threads.
    threads = count_threads(n_jobs) if tokenizer is None else 1
    return map_blocks(call, list(_blocks(content, threads)), threads)


def tally(counts: sparse.csr_array, found: pa.Array, owners: np.ndarray) -> Tally:
    """A block's counts of words, where column `owners[i]` of `counts` holds the word `found[i]`."""
    spelling, words = _incidence(found, np.searchsorted(owners, np.arange(counts.shape[1] + 1)))
    counts = counts @ spelling
    documents = np.bincount(counts.indices, minlength=len(words))
    return counts, words, np.bincount(counts.indices, counts.data, len(words)), documents


def merge_tallies(tallies: list[Tally]) -> WordCounts:
    """Bring the blocks' words into one list."""
    counts, words, tokens, documents = zip(*tallies, strict=True)
    merged = pa.concat_arrays(words).dictionary_encode()
    positions, size = merged.indices.to_numpy(), len(merged.dictionary)
    by_block = np.split(positions, np.cumsum([len(block) for block in words[:-1]], dtype=int))
    return WordCounts(
        merged.dictionary,
        np.bincount(positions, np.concatenate(tokens), size).astype(np.int64),
        np.bincount(positions, np.concatenate(documents), size).astype(np.int64),
        list(zip(counts, by_block, strict=True)),
    )


def apply_tokenizer(tokenizer: Tokenizer, texts: list[str]) -> pa.Array:
    """A user's tokens for each text, as Arrow lists."""
    return as_token_lists([tokenizer(text) if text else [] for text in texts])


def _blocks(content: pa.ChunkedArray, threads: int) -> Iterator[pa.ChunkedArray]:
    """Runs of documents of about equal size, as many for each thread."""
    size = content.nbytes
    rounds = -(-size // min(threads * MAX_BLOCK_BYTES, MAX_BYTES_AT_ONCE))
    n_blocks = min(rounds * threads, size // MIN_BLOCK_BYTES)
    if n_blocks <= 1:
        yield content
        return
    measure = pc.binary_length if content.type == TEXT else pc.list_value_length
    ends = np.cumsum(measure(content).to_numpy() + 1)
    cuts = np.searchsorted(ends, np.arange(1, n_blocks) * ends[-1] // n_blocks)
    for start, stop in pairwise(np.unique([0, *cuts, len(content)])):
        yield content.slice(start, stop - start)


def occurrences(lists: pa.Array) -> tuple[sparse.csr_array, pa.Array]:
    """Documents by distinct strings, an entry for each occurrence, and those strings."""
    strings, starts = lists.flatten(), lists.offsets.to_numpy()
    return _incidence(strings.fill_null("") if strings.null_count else strings, starts - starts[0])


def _incidence(strings: pa.Array, starts: np.ndarray) -> tuple[sparse.csr_array, pa.Array]:
    """The matrix whose row i marks `strings[starts[i]:starts[i + 1]]`, and its columns' names."""
    encoded = strings.dictionary_encode()
    entries = np.ones(len(strings), np.int32), encoded.indices.to_numpy(), starts.astype(np.int32)
    shape = len(starts) - 1, len(encoded.dictionary)
    return sparse.csr_array(entries, shape=shape), encoded.dictionary
