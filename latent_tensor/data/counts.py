"""Check any matrix of counts, and give it the one layout that kernels may trust."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.threads import map_blocks

# Far above any real corpus, and low enough that a damaged header cannot exhaust memory.
MAX_DOCUMENTS = MAX_WORDS = 100_000_000
MAX_COUNT = 2**31
# 2 MB an array: it stays in cache, and a call on it far outlasts the wait for the GIL.
BLOCK_ENTRIES = 2**19


def check_shape(n_documents: int, n_words: int) -> None:
    """Refuse a size past the limits, before anything is allocated for it."""
    if not (0 <= n_documents <= MAX_DOCUMENTS and 0 <= n_words <= MAX_WORDS):
        raise ValueError(
            f"A size of {n_documents:,} documents by {n_words:,} words is outside the limits of "
            f"{MAX_DOCUMENTS:,} by {MAX_WORDS:,}. Number both without gaps, from the start."
        )


def check_values(values: np.ndarray) -> None:
    """Raise unless all values are counts. The first words are those of scikit-learn's errors."""
    if not np.isfinite(values).all():
        raise ValueError("Input contains NaN or infinity, but counts are needed. Use 0 for none.")
    if (values < 0).any():
        raise ValueError(f"Negative values in data ({values.min():g}), but counts are needed.")
    if values.dtype.kind == "f" and (fractions := values[np.floor(values) != values]).size:
        raise ValueError(
            f"The data holds fractions ({fractions[0]:g}), as TF-IDF weights do, but counts are "
            "needed. Pass the text itself, or how often each word occurs."
        )
    if values.size and float(values.max()) > MAX_COUNT:
        raise ValueError(f"A count of {values.max():g} is above the limit of {MAX_COUNT:,}.")


def as_counts(matrix: Any, n_jobs: int | None = 1) -> sparse.csr_array:
    """A dense or SciPy matrix as canonical CSR of float32. The original is never written to."""
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported: counts are needed.")
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {matrix.ndim}D array instead. Reshape your data so that a "
            "row is a document and a column is a word."
        )
    check_shape(*matrix.shape)
    if not sparse.issparse(matrix):
        if matrix.dtype.kind not in "biufO":
            raise ValueError(f"Counts are needed, not values of type {matrix.dtype}.")
        if matrix.dtype in (object, np.float16) or not matrix.dtype.isnative:
            matrix = matrix.astype(np.float64)
        matrix = sparse.csr_array(matrix)
    elif matrix.format != "csr":
        matrix = _checked_conversion(matrix)
    return _canonical(matrix, n_jobs)


def from_triples(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Canonical counts from entries in any order; repeated ones add up."""
    check_shape(*shape)
    check_values(values)
    for name, ids, size in ("document", rows, shape[0]), ("word", columns, shape[1]):
        if ids.dtype.kind == "f" and (np.floor(ids) != ids).any():
            raise ValueError(f"A {name} id is not a whole number.")
        if ids.size and not 0 <= ids.min() <= ids.max() < size:
            raise ValueError(f"A {name} id is out of range for {size:,} {name}s.")
    entries = values.astype(np.float32), (rows.astype(np.int32), columns.astype(np.int32))
    return as_counts(sparse.csr_array(entries, shape=shape))


def row_totals(counts: sparse.csr_array, n_jobs: int | None) -> np.ndarray:
    """Each document's number of tokens, exact up to 2²⁴."""
    totals = np.zeros(counts.shape[0], np.int64)

    def add(starts: np.ndarray, first: int) -> None:
        filled = np.flatnonzero(starts[1:] > starts[:-1])
        totals[first + filled] = np.add.reduceat(counts.data[: starts[-1]], starts[filled])

    _map_rows(add, counts.indptr, n_jobs)
    return totals


def _map_rows(
    function: Callable[[np.ndarray, int], Any], indptr: np.ndarray, n_jobs: int | None
) -> list[Any]:
    """Call `function` with each block's part of `indptr` and the number of its first row."""
    cuts = np.arange(BLOCK_ENTRIES, indptr[-1], BLOCK_ENTRIES).astype(indptr.dtype)
    blocks = list(pairwise([0, *np.searchsorted(indptr, cuts), len(indptr) - 1]))
    return map_blocks(lambda rows: function(indptr[rows[0] : rows[1] + 1], rows[0]), blocks, n_jobs)


def _checked_conversion(matrix: Any) -> sparse.csr_array:
    """SciPy's conversions write wherever an index points, so indices are checked first."""
    if matrix.format == "csc":
        return _canonical(matrix.T, 1).T.tocsr()
    entries = matrix.tocoo()
    return from_triples(entries.row, entries.col, entries.data, entries.shape)


def check_indptr(matrix: Any) -> int:
    """The number of entries of a CSR matrix, if its rows lie within them and in order."""
    indptr = matrix.indptr
    if (
        len(indptr) != matrix.shape[0] + 1
        or indptr[0] != 0
        or indptr[-1] > min(len(matrix.indices), len(matrix.data))
        or (indptr[1:] < indptr[:-1]).any()
    ):
        raise ValueError("The sparse matrix is damaged: its indptr does not match its entries.")
    return int(indptr[-1])


def _canonical(matrix: Any, n_jobs: int | None) -> sparse.csr_array:
    indptr, n_columns, size = matrix.indptr, matrix.shape[1], check_indptr(matrix)
    given_data, given_indices = matrix.data[:size], matrix.indices[:size]
    data, indices = _reuse(given_data, np.float32), _reuse(given_indices, np.int32)

    def check(starts: np.ndarray, first: int) -> bool:
        """Fill this block of `data` and `indices`, and say whether it is canonical."""
        span = slice(starts[0], starts[-1])
        if starts[0] == starts[-1]:
            return True
        columns, values = given_indices[span], given_data[span]
        # As unsigned numbers, negative indices are the largest.
        if columns.view(f"u{columns.itemsize}").max() >= n_columns:
            raise ValueError(f"The sparse matrix has an index out of range for size {n_columns:,}.")
        positive = values.min() >= 1 and float(values.max()) <= MAX_COUNT
        if not positive or (values.dtype.kind == "f" and (np.floor(values) != values).any()):
            check_values(values)
        if data is not given_data:
            data[span] = values
        if indices is not given_indices:
            indices[span] = columns
        rising = np.empty(len(columns) + 1, bool)
        np.greater(indices[span][1:], indices[span][:-1], out=rising[1:-1])
        rising[starts - starts[0]] = True
        return bool(positive and rising.all())

    def repair(starts: np.ndarray, first: int) -> sparse.csr_array:
        span = slice(starts[0], starts[-1])
        block = _wrap(data[span].copy(), indices[span].copy(), starts - starts[0], n_columns)
        block.sum_duplicates()
        block.eliminate_zeros()
        return block

    if not all(_map_rows(check, indptr, n_jobs)):
        whole = sparse.vstack(_map_rows(repair, indptr, n_jobs), format="csr")
        data, indices, indptr = whole.data, whole.indices.astype(np.int32, copy=False), whole.indptr
    counts = _wrap(data, indices, indptr, n_columns)
    counts.has_canonical_format = True
    return counts


def _reuse(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array itself if a kernel can take it, else room for a copy."""
    usable = array.dtype == dtype and array.flags.carray
    return array if usable else np.empty(len(array), dtype)


def _wrap(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """SciPy's constructor would widen `indices` to the type of `indptr`."""
    matrix = sparse.csr_array((len(indptr) - 1, n_columns), dtype=np.float32)
    matrix.data, matrix.indices = data, indices
    matrix.indptr = np.require(indptr, np.int32 if len(data) < 2**31 else np.int64, ["C", "A", "W"])
    return matrix
