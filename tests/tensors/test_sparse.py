import copy
import pickle
from collections import defaultdict

import numpy as np
import pytest
import scipy.sparse

import latent_tensor as lt
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.tensors.compressed import Compressed
from latent_tensor.tensors.entries import group_by_mode, sort_order


def random_entries(shape, n_entries, n_distinct=None):
    """Entries with many ties: each mode uses at most `n_distinct` of its indices."""
    rng = np.random.default_rng(0)
    pools = [rng.integers(size, size=n_distinct or n_entries) for size in shape]
    indices = np.column_stack([rng.choice(pool, n_entries) for pool in pools])
    return indices, rng.normal(size=n_entries)


def slow_contract(tensor, factors, mode):
    rows = np.tile(tensor.values[:, None], factors[0].shape[1])
    for m, factor in enumerate(factors):
        rows = rows if m == mode else rows * factor[tensor.indices[:, m]]
    return np.column_stack(
        [np.bincount(tensor.indices[:, mode], column, tensor.shape[mode]) for column in rows.T]
    )


SHAPES = [(9,), (1, 1), (7, 1, 5), (100_000,) * 4, (2**63 - 1, 3, 2**62), (2,) * 200, (2**40,) * 6]


@pytest.mark.parametrize("shape", SHAPES, ids=len)
def test_entries_are_sorted_summed_and_found_as_in_a_dictionary(shape):
    indices, values = random_entries(shape, 400, n_distinct=3)
    expected = defaultdict(float)
    for index, value in zip(indices[:300].tolist(), values, strict=False):
        expected[tuple(index)] += value
    tensor = lt.SparseTensor(indices[:300], values[:300], shape)
    assert list(map(tuple, tensor.indices.tolist())) == sorted(expected)
    assert tensor.at(indices).tolist() == [expected[tuple(index)] for index in indices.tolist()]
    assert np.array_equal(sort_order(indices, shape), np.lexsort(indices.T[::-1]))


def test_narrow_coordinates_and_values_do_not_overflow():
    indices = np.array([[30_000] * 3, [2, 1, 0], [30_000] * 3], np.int16)
    tensor = lt.SparseTensor(indices, np.array([200, 1, 200], np.uint8), (32_000,) * 3)
    assert tensor.at(indices).tolist() == [400, 1, 400]


def test_a_tensor_without_entries_is_zero():
    tensor = lt.SparseTensor([], [], (3, 4))
    assert tensor.norm() == 0 and tensor.at([[1, 2]]).tolist() == [0]
    assert np.array_equal(tensor.to_dense(), np.zeros((3, 4)))
    assert np.array_equal(tensor.contract([np.ones((3, 2)), np.ones((4, 2))], 1), np.zeros((4, 2)))


def test_nothing_changes_a_tensor_or_its_copies():
    indices, values = np.array([[0, 1], [1, 1]]), np.array([1.0, 2.0])
    tensor = lt.SparseTensor(indices, values, (2, 2))
    twins = [tensor, tensor.with_values(values), copy.deepcopy(tensor)]
    size = len(pickle.dumps(tensor))
    tensor.contract([np.ones((2, 1))] * 2, 0)
    assert len(pickle.dumps(tensor)) == size
    indices[:], values[:] = 0, 0
    for twin in [*twins, pickle.loads(pickle.dumps(tensor))]:
        assert twin.to_dense().tolist() == [[0, 1], [0, 2]]
        assert not twin.values.flags.writeable and not twin.indices.flags.writeable
        with pytest.raises(AttributeError):
            twin.values = values


@pytest.mark.parametrize(
    ("indices", "values", "shape", "message"),
    [
        ([[0, 2]], [1], (2, 2), "outside"),
        ([[0, -1]], [1], (2, 2), "outside"),
        ([[0, 0.5]], [1], (2, 2), "integers"),
        ([[0], [1]], [1], (2, 2), "2 columns"),
        ([[0, 1]], [1, 2], (2, 2), "as many values"),
        ([[0, 1]], [1j], (2, 2), "real"),
        ([[0, 1]], [np.inf], (2, 2), "infinity"),
        ([[0, 1]], [1], (2, 2.5), "size of a mode"),
        ([[0, 1]], [1], (2, 2**63), "size of a mode"),
        ([[0]], [1], 2, "shape must list"),
    ],
)
def test_bad_input_is_named(indices, values, shape, message):
    with pytest.raises(ValueError, match=message):
        lt.SparseTensor(indices, values, shape)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil", "dok", "dia", "bsr"])
def test_every_scipy_format_is_read(layout):
    dense = np.triu(np.arange(12).reshape(3, 4))
    for kind in (scipy.sparse.coo_array, scipy.sparse.coo_matrix):
        tensor = lt.SparseTensor.from_coo(kind(dense).asformat(layout))
        assert np.array_equal(tensor.to_dense(), dense)


def test_arrays_of_the_sparse_package_come_and_go_unless_their_fill_is_not_zero():
    import sparse

    dense = np.arange(24.0).reshape(2, 3, 4) % 3
    coo = lt.SparseTensor.from_dense(dense).to_coo()
    assert coo.nnz == 16
    for array in (coo, sparse.DOK.from_coo(coo)):
        assert np.array_equal(lt.SparseTensor.from_coo(array).to_dense(), dense)
    for fill in (1.0, np.nan):
        with pytest.raises(ValueError, match="unlisted entries"):
            lt.SparseTensor.from_coo(sparse.COO(coo, fill_value=fill))
    with pytest.raises(ValueError, match="cannot hold"):
        lt.SparseTensor([], [], (100_000,) * 4).to_coo()


def test_masked_entries_are_listed_as_missing():
    tensor = lt.SparseTensor.from_dense(np.ma.array([0, 0, 3], mask=[0, 1, 0]))
    assert np.array_equal(tensor.values, [np.nan, 3], equal_nan=True)


def test_grouping_is_a_stable_sort():
    indices, values = random_entries((5, 40, 6), 50)
    starts, others, grouped = group_by_mode(indices, values, 1, 40)
    order = np.argsort(indices[:, 1], kind="stable")
    assert np.array_equal(np.repeat(np.arange(40), np.diff(starts)), indices[order, 1])
    assert np.array_equal(others, indices[order][:, [0, 2]])
    assert np.array_equal(grouped, values[order])


@pytest.mark.parametrize(
    ("shape", "width"),
    [
        ((9,), 3),
        ((30, 20), 1),
        ((40, 1, 30), 16),
        ((40, 9, 30), 43),
        ((70_000, 4, 3), 2),
        ((3, 4, 2, 5, 3, 2), 5),
        ((3,) * 70, 7),
    ],
)
def test_contraction_matches_a_sum_over_entries(shape, width):
    tensor = lt.SparseTensor(*random_entries(shape, 200), shape)
    rng = np.random.default_rng(1)
    factors = [rng.normal(size=(width, size)).astype(np.float32).T for size in shape]
    for mode in range(len(shape))[:6]:
        expected = slow_contract(tensor, factors, mode)
        found = tensor.contract(factors, mode)
        assert np.allclose(found, expected, rtol=0, atol=1e-13 * abs(expected).max())


def test_slices_cut_between_threads_give_the_same_bits():
    shape = (4, 3000, 500)
    indices, values = random_entries(shape, 160_000)
    indices[:150_000, 0], indices[150_000:, 0] = 1, 2
    tensor = lt.SparseTensor(indices, values, shape)
    factors = [np.random.default_rng(size).normal(size=(size, 11)) for size in shape]
    for mode in range(3):
        with open_cpu(3) as device:
            found = Compressed(tensor, device).contract(factors, mode)
        assert np.array_equal(found, tensor.contract(factors, mode))
        assert np.allclose(found, slow_contract(tensor, factors, mode))


def test_factors_of_the_wrong_shape_never_reach_the_kernel():
    tensor = lt.SparseTensor([[1, 2]], [1], (2, 3))
    with pytest.raises(ValueError, match=r"shape \(3, n\)"):
        tensor.contract([np.ones((2, 2))] * 2, 0)
