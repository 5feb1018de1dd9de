from itertools import permutations

import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors import CP, DenseSymmetric, OuterSum, Projected
from latent_tensor.tensors.symmetric import PackedSymmetric


@pytest.mark.parametrize("has_partners", [False, True])
def test_contractions_match_einsum(has_partners):
    rng = np.random.default_rng(0)
    a, b, vectors, basis = (rng.standard_normal(s) for s in [(40, 6), (40, 6), (6, 4), (6, 6)])
    raw = np.einsum("ni,nj,nk->ijk", a, a, b if has_partners else a)
    dense = sum(raw.transpose(order) for order in permutations(range(3))) / 6
    implicit = OuterSum(a, b if has_partners else None)
    np.testing.assert_allclose(implicit.to_dense(), dense)
    for tensor in implicit, DenseSymmetric(dense):
        np.testing.assert_allclose(
            tensor.along(vectors), np.einsum("ijk,jn,kn->in", dense, vectors, vectors)
        )
    projected = np.einsum("ijk,ia,jb,kc->abc", dense, basis, basis, basis)
    np.testing.assert_allclose(
        Projected(implicit, basis).along(vectors), DenseSymmetric(projected).along(vectors)
    )


def test_cp_matches_its_dense_array():
    rng = np.random.default_rng(0)
    cp = CP(rng.random(3), tuple(rng.standard_normal((size, 3)) for size in (4, 5, 6)))
    dense = np.einsum("r,ir,jr,kr->ijk", cp.weights, *cp.factors)
    np.testing.assert_allclose(cp.to_dense(), dense)
    np.testing.assert_allclose(cp.at([[0, 1, 2], [3, 4, 5]]), [dense[0, 1, 2], dense[3, 4, 5]])
    assert cp.norm() == pytest.approx(np.linalg.norm(dense))
    assert (cp.shape, cp.n_parameters) == ((4, 5, 6), 48)


@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_whole_and_packed_arrays_contract_as_their_factors_do(order):
    rng = np.random.default_rng(0)
    factor, vectors = rng.standard_normal((5, 7)), rng.standard_normal((5, 3))
    array = CP(None, [factor] * order).to_dense()
    for tensor in DenseSymmetric(array), PackedSymmetric(array, Cpu()):
        expected = factor @ (factor.T @ vectors) ** (order - 1)
        np.testing.assert_allclose(tensor.along(vectors), expected)
