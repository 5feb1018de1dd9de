import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_cp


@pytest.fixture
def cp():
    return make_cp((4, 5, 6), 3).truth


def test_lists_and_vectors_make_a_cp_and_no_weights_are_ones():
    np.testing.assert_array_equal(lt.CP([2], [[[1], [2]], [3, 4]]).to_dense(), [[6, 8], [12, 16]])
    assert lt.CP(None, [np.eye(2, dtype=bool)] * 3).weights.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("weights", "factors", "message"),
    [
        ([1, 1], [], "a .size, rank. factor"),
        ([1, 1], [np.ones((3, 2)), np.ones((3, 1))], "one rank"),
        ([1], [np.ones((3, 2))], "as many weights"),
        ([1j], [np.ones((3, 1))], "real numbers"),
        ([1], [[[np.nan]]], "finite"),
    ],
)
def test_parts_that_are_no_cp_are_refused(weights, factors, message):
    with pytest.raises(ValueError, match=message):
        lt.CP(weights, factors)


@pytest.mark.parametrize("scales", [(1e200, 1, 1), (1e-200, 1, 1), (1e-300, 1e250, 1e200)])
def test_the_norm_is_right_wherever_the_scale_lies(cp, scales):
    a, b, c = cp.factors
    scaled = lt.CP(cp.weights * scales[0], [a * scales[1], b * scales[2], c])
    expected = np.linalg.norm(cp.to_dense()) * scales[0] * scales[1] * scales[2]
    assert scaled.norm() == pytest.approx(expected, rel=1e-12, abs=0)


def test_the_norm_of_ones_of_order_1100_and_of_zeros():
    assert lt.CP(None, [np.ones((2, 1))] * 1100).norm() == pytest.approx(2.0**550)
    assert lt.CP([0, 1e300], [[[1, 0]], [[1, 1e300]]]).norm() == 0


def test_entries_match_the_dense_array_across_blocks(cp):
    indices = np.random.default_rng(0).integers(0, cp.shape, (30_000, 3))
    np.testing.assert_allclose(cp.at(indices), cp.to_dense()[tuple(indices.T)])


def test_a_factor_comes_with_its_labels_by_name_or_number(cp):
    labelled = replace(cp, labels={"who": list("abcd"), "day": range(1, 6), 0: range(6)})
    table = labelled.factor("who")
    assert table.index.name == "who" and table.loc["c", 1] == cp.factors[0][2, 1]
    assert table.equals(labelled.factor(0)) and table.equals(labelled.factor(-3))
    assert not np.shares_memory(table.to_numpy(), cp.factors[0])
    pd.testing.assert_index_equal(cp.factor("mode_1").index, pd.RangeIndex(5, name="mode_1"))
    with pytest.raises(ValueError, match=r"one of \['who', 'day'"):
        labelled.factor("where")


def test_labels_must_fit_the_shape(cp):
    with pytest.raises(ValueError, match="Mode 1 has size 5, and 4 labels"):
        replace(cp, labels=[range(4), range(4), range(6)])
    with pytest.raises(ValueError, match="2 modes, and 1 lists"):
        lt.SparseTensor([[0, 0]], [1], (1, 1), labels=[["a"]])


def test_copies_and_pickles_are_whole(cp):
    for twin in copy.deepcopy(cp), pickle.loads(pickle.dumps(cp)):
        np.testing.assert_array_equal(twin, cp.to_dense())


@pytest.mark.parametrize("given", [lambda cp: cp, lambda cp: (cp.weights, cp.factors)])
def test_tensorly_accepts_a_result_and_leaves_it_unchanged(cp, given):
    tl = pytest.importorskip("tensorly")
    from tensorly import cp_tensor

    before, dense, matrix = copy.deepcopy(cp), cp.to_dense(), np.arange(10.0).reshape(2, 5)
    assert cp_tensor.cp_norm(given(cp)) == pytest.approx(cp.norm())
    np.testing.assert_allclose(tl.cp_to_tensor(given(cp)), dense)
    np.testing.assert_allclose(tl.cp_to_tensor(given(cp), mask=np.ones(cp.shape)), dense)
    for function in cp_tensor.cp_normalize, cp_tensor.cp_flip_sign, cp_tensor.CPTensor:
        np.testing.assert_allclose(lt.CP(*function(given(cp))).to_dense(), dense)
    product = cp_tensor.cp_mode_dot(given(cp), matrix, 1, copy=True)
    np.testing.assert_allclose(product.to_tensor(), np.einsum("ijk,aj->iak", dense, matrix))
    cp_tensor.cp_mode_dot(cp_tensor.CPTensor(cp), matrix[0], 1)  # which works in place
    refitted = tl.decomposition.parafac(dense, 3, init=tuple(given(cp)), n_iter_max=1)
    assert tl.metrics.congruence_coefficient(cp.factors, refitted.factors)[0] == pytest.approx(1)
    for ours, kept in zip(
        [cp.weights, *cp.factors], [before.weights, *before.factors], strict=True
    ):
        np.testing.assert_array_equal(ours, kept)
