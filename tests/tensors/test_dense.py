import numpy as np
import pytest

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.tensors import CP, Dense, DenseSymmetric, SparseTensor
from latent_tensor.tensors.dense import SweptDense

SHAPES = [(7, 5), (1, 9), (300, 270), (4, 1, 6), (9, 50, 31), (3, 4, 2, 5), (2, 3, 1, 4, 2, 3)]


def by_einsum(array, factors, mode):
    n = array.ndim
    operands = [x for m in range(n) if m != mode for x in (factors[m], [m, n])]
    return np.einsum(array, range(n), *operands, [mode, n])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 11, 35])
def test_contractions_match_einsum_as_factors_are_replaced(shape, n):
    rng = np.random.default_rng(0)
    array, factors = rng.standard_normal(shape), [rng.standard_normal((d, n)) for d in shape]
    swept = SweptDense(Dense(array))
    for mode in [*range(len(shape))] * 2 + rng.integers(len(shape), size=6).tolist():
        expected = by_einsum(array, factors, mode)
        np.testing.assert_allclose(Dense(array).contract(factors, mode), expected, atol=1e-10)
        np.testing.assert_allclose(swept.contract(factors, mode), expected, atol=1e-10)
        factors[mode] = rng.standard_normal(factors[mode].shape)


def test_threads_share_a_large_contraction_without_changing_it():
    rng = np.random.default_rng(1)
    array = rng.standard_normal((101, 103, 107))
    factors = [rng.standard_normal((size, 9)) for size in array.shape]
    with open_cpu(3) as device:
        for mode in range(3):
            shared = Dense(array, device).contract(factors, mode)
            np.testing.assert_array_equal(shared, Dense(array).contract(factors, mode))
            np.testing.assert_allclose(shared, by_einsum(array, factors, mode), atol=1e-9)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_every_form_of_one_tensor_contracts_alike(order):
    rng = np.random.default_rng(2)
    factored = CP(rng.standard_normal(3), [rng.standard_normal((5, 3))] * order)
    array = factored.to_dense()
    factors = [rng.standard_normal((5, 2)) * 10.0**m for m in range(order)]
    for tensor in factored, DenseSymmetric(array), SparseTensor.from_dense(array):
        np.testing.assert_allclose(tensor.contract(factors, 1), by_einsum(array, factors, 1))


@pytest.mark.parametrize(
    "shapes", [[(2, 1), (3, 1)], [(2, 1), (4, 1), (4, 1)], [(2, 1), (3, 1), (4, 2)]]
)
def test_factors_of_the_wrong_shape_never_reach_a_kernel(shapes):
    with pytest.raises(ValueError, match=r"needed|needs"):
        Dense(np.ones((2, 3, 4))).contract([np.ones(shape) for shape in shapes], 0)
