"""Implicit sums, outer products and symmetric parts against their arrays."""

from itertools import permutations

import numpy as np
import pytest
from scipy import sparse

from latent_tensor.tensors import CP, Dense, identity, implicit, outer, sym

RNG = np.random.default_rng(0)
U, A, T = (RNG.standard_normal((4,) * order) for order in (1, 2, 3))
FACTORED = CP(U[:2], (A[:, :2], A[:, 1:3], A[:, 2:]))
times = np.multiply.outer


def averaged(array):
    return np.mean([array.transpose(order) for order in permutations(range(array.ndim))], axis=0)


@pytest.mark.parametrize(
    ("tensor", "dense"),
    [
        (A - np.float64(2) * identity(4), A - 2 * np.eye(4)),
        (implicit(sparse.coo_array(A[:3])) / 4, A[:3] / 4),
        (outer(U, U[:2]), times(U, U[:2])),
        (outer(U[:3], A, U), times(U[:3], times(A, U))),
        (T - 3 * sym(identity(4), U), T - 3 * averaged(times(np.eye(4), U))),
        (sym(A, A) + outer(U, T), averaged(times(A, A)) + times(U, T)),
        (-implicit(FACTORED) + T, T - FACTORED.to_dense()),
        (implicit(T) - FACTORED, T - FACTORED.to_dense()),
        (sym(FACTORED), averaged(FACTORED.to_dense())),
    ],
)
def test_expressions_match_their_arrays(tensor, dense):
    rng = np.random.default_rng(1)
    np.testing.assert_allclose(tensor.to_dense(), dense, atol=1e-12)
    shared = {size: rng.standard_normal((size, 3)) for size in dense.shape}
    unequal = [rng.standard_normal((size, 3)) for size in dense.shape]
    for factors in (unequal, [shared[size] for size in dense.shape]):
        for mode in range(dense.ndim):
            given = [None if m == mode else factor for m, factor in enumerate(factors)]
            expected = Dense(dense).contract(factors, mode)
            np.testing.assert_allclose(tensor.contract(given, mode), expected, atol=1e-12)
        projected = dense
        for factor in factors:
            projected = np.tensordot(projected, factor, (0, 0))
        np.testing.assert_allclose(tensor.project(*factors), projected, atol=1e-11)


def test_a_correction_of_a_huge_dimension_stays_implicit():
    mean, basis = np.ones(10**5), np.eye(10**5, 2)
    correction = sym(identity(10**5), mean)
    np.testing.assert_allclose(correction.project(basis), averaged(times(np.eye(2), mean[:2])))
    with pytest.raises(ValueError, match="past the limit"):
        correction.to_dense()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: identity(3) + A, "one shape"),
        (lambda: identity(4) + 1, "array is needed"),
        (lambda: identity(4) * A, "finite number"),
        (lambda: identity(4) * np.nan, "finite number"),
        (lambda: sym(A, U[:2]), "one size"),
        (lambda: outer(U, U * np.nan), "NaN"),
        (lambda: outer(U, U * 1j), "real numbers"),
    ],
)
def test_bad_operands_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_projection_of_long_modes_is_formed_from_few_vectors_at_a_time():
    class Diagonal:
        shape = (20_000,) * 3

        def contract(self, factors, mode):
            assert factors[1].size < 2**19
            return factors[1] * factors[2]

    basis = np.random.default_rng(0).standard_normal((20_000, 6))
    expected = np.einsum("ni,nj,nk->ijk", basis, basis, basis)
    np.testing.assert_allclose(implicit(Diagonal()).project(basis).to_dense(), expected)
