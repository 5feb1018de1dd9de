import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from latent_tensor.data import as_corpus, counts

DENSE = np.array([[0, 2, 1, 0], [0, 0, 0, 0], [3, 0, 1, 0]])


def assert_clean(matrix, dense):
    expected = sparse.csr_array(dense)
    assert isinstance(matrix, sparse.csr_array)
    assert (matrix.data.dtype, matrix.indices.dtype) == (np.float32, np.int32)
    assert matrix.shape == expected.shape
    for part in "data", "indices", "indptr":
        np.testing.assert_array_equal(getattr(matrix, part), getattr(expected, part))


def pydata(dense):
    import sparse

    return sparse.COO.from_numpy(dense)


@pytest.mark.parametrize(
    "convert",
    [
        *(getattr(sparse, f"{name}_array") for name in ["csr", "csc", "coo", "lil", "dok", "bsr"]),
        sparse.dia_array,
        sparse.csr_matrix,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        pydata,
        lambda dense: dense.astype(np.float16),
        lambda dense: dense.astype(object),
        lambda dense: pd.DataFrame(dense, dtype="Int64"),
        lambda dense: pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(dense * 1.0)),
        lambda dense: list(dense),
    ],
)
def test_every_layout_gives_the_same_unpruned_matrix(convert):
    corpus = as_corpus(convert(DENSE))
    assert_clean(corpus.counts, DENSE)
    assert corpus.vocabulary is None
    assert (corpus.summary.tokens, corpus.summary.empty_documents) == (7, 1)


def test_bags_of_words_add_up_repeated_ids():
    bags = [[(2, 1), (1, 1), (1, 1.0)], [], [(0, 3), (2, 1)]]
    assert_clean(as_corpus(iter(bags)).counts, DENSE[:, :3])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("seed", range(6))
def test_a_messy_read_only_matrix_equals_its_entries_added_by_hand(monkeypatch, seed, dtype):
    monkeypatch.setattr(counts, "BLOCK_ENTRIES", 7)
    rng = np.random.default_rng(seed)
    indptr = np.r_[0, np.cumsum(rng.integers(0, 4, 30) ** 2)]
    indices = rng.integers(0, 9, indptr[-1])
    data = rng.choice([0, 1, 200], indptr[-1]).astype(dtype)
    dense = np.zeros((30, 9))
    np.add.at(dense, (np.repeat(np.arange(30), np.diff(indptr)), indices), data)
    matrix = sparse.csr_array((data, indices, indptr), shape=dense.shape)
    for part in matrix.data, matrix.indices, matrix.indptr:
        part.flags.writeable = False
    corpus = as_corpus(matrix, n_jobs=2)
    assert_clean(corpus.counts, dense)
    assert corpus.summary.tokens == dense.sum()
    assert_clean(as_corpus(matrix.T).counts, dense.T)


@pytest.mark.parametrize("position", range(1, 12))
def test_one_repeated_index_is_found_anywhere_and_the_caller_keeps_it(monkeypatch, position):
    monkeypatch.setattr(counts, "BLOCK_ENTRIES", 5)
    matrix = sparse.csr_array(np.ones((3, 4), np.float32))
    matrix.indices[position] = matrix.indices[position - 1]
    before = matrix.indices.copy()
    assert_clean(as_corpus(matrix).counts, matrix.toarray())
    np.testing.assert_array_equal(matrix.indices, before)


def test_a_clean_matrix_is_not_copied():
    matrix = sparse.csr_array(DENSE.astype(np.float32))
    assert np.shares_memory(as_corpus(matrix).counts.data, matrix.data)


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_an_index_out_of_range_is_an_error(layout, index):
    matrix = sparse.csr_array(DENSE).asformat(layout)
    matrix.indices = matrix.indices.astype(np.int64)
    matrix.indices[1] = index
    with pytest.raises(ValueError, match="out of range"):
        as_corpus(matrix)


def test_a_damaged_indptr_is_an_error():
    matrix = sparse.csr_array(DENSE)
    matrix.indptr[1] = 99
    with pytest.raises(ValueError, match="indptr"):
        as_corpus(matrix)


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, sparse.coo_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("value", "message"),
    [(0.5, "TF-IDF"), (1 + 1e-9, "TF-IDF"), (-1, "Negative"), (np.nan, "NaN"), (np.inf, "inf")],
)
def test_what_is_not_a_count_is_an_error(convert, value, message):
    with pytest.raises(ValueError, match=f"{message}.*counts are needed"):
        as_corpus(convert(np.array([[1, value]])))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((2, 2), complex), "Complex"),
        (sparse.coo_array(np.ones((2, 2), complex)), "Complex"),
        (np.ones(3), "1D array"),
        (np.ones((3, 0)), "0 feature"),
        (np.full((1, 1), 1e40), "limit"),
        ([[(10**12, 1)]], "limits"),
        ([[(-1, 1)]], "out of range"),
        ([[("word", 1)]], "pairs"),
        ([[(1,)]], "pairs"),
        (sparse.coo_array((10**12, 5)), "limits"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns"),
    ],
)
def test_a_wrong_shape_or_size_is_an_error(X, message):
    with pytest.raises(ValueError, match=message):
        as_corpus(X)


def test_importing_loads_nothing_slow():
    slow = {"sparse", "sklearn", "numba", "python_calamine"}
    code = f"import sys, latent_tensor.data; print(sorted({slow} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
