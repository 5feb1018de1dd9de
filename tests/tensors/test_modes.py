import tracemalloc

import numpy as np
import pytest
import tensorly as tl

import latent_tensor as lt
from latent_tensor.tensors import contract, fibres, fold, mode_product, mode_products, unfold

RNG = np.random.default_rng(0)
LAYOUTS = {
    "C": lambda x: x,
    "Fortran": np.asfortranarray,
    "permuted": lambda x: np.ascontiguousarray(x.swapaxes(0, 1)).swapaxes(0, 1),
    "strided": lambda x: x.repeat(2, axis=-1)[..., ::2],
    "uint8": lambda x: x.astype(np.uint8),
    "sparse": lambda x: lt.SparseTensor(np.argwhere(x), x[x != 0], x.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(4, 5), (3, 1, 9, 2), (40, 300, 3)])
def test_work_along_modes_matches_the_obvious_way(shape, layout):
    array = RNG.integers(0, 2, shape) * RNG.integers(1, 200, shape).astype(float)
    tensor, factors = LAYOUTS[layout](array), [RNG.standard_normal((n, 3)) for n in shape]
    close = lambda a, b: np.testing.assert_allclose(a, b, atol=1e-8, strict=True)  # noqa: E731
    for mode, factor in enumerate(factors):
        close(mode_product(tensor, factor.T, mode), tl.tenalg.mode_dot(array, factor.T, mode))
        close(
            mode_product(tensor, factor[:, 0], mode), np.tensordot(array, factor[:, 0], (mode, 0))
        )
        close(
            mode_products(tensor, [*factors[:mode], None, *factors[mode + 1 :]], transpose=True),
            tl.tenalg.multi_mode_dot(array, factors, skip=mode, transpose=True),
        )
        expected = tl.unfold(array, mode) @ tl.tenalg.khatri_rao(factors, skip_matrix=mode)
        close(contract(tensor, factors, mode), expected)
        close(contract(tensor, factors), (expected * factor).sum(axis=0))
        matrix = unfold(tensor, mode)
        close(
            matrix @ np.eye(matrix.shape[1], 5), tl.unfold(array, mode) @ np.eye(matrix.shape[1], 5)
        )
        assert np.array_equal(fold(matrix, mode, shape), array)
        last = [n - 1 for m, n in enumerate(shape) if m != mode]
        assert np.array_equal(fibres(tensor, mode, [last]), tl.unfold(array, mode)[:, -1:].T)
    close(
        mode_products(tensor, factors, transpose=True),
        tl.tenalg.multi_mode_dot(array, factors, transpose=True),
    )


@pytest.mark.parametrize("layout", ["C", "Fortran", "permuted", "strided"])
def test_products_and_contractions_do_not_copy_the_array(layout):
    array, factor = LAYOUTS[layout](np.ones((130, 130, 130))), np.ones((130, 2))
    contract(array, [factor] * 3, 0)
    tracemalloc.start()
    for mode in range(3):
        np.testing.assert_array_equal(mode_product(array, factor.T, mode), 130)
        np.testing.assert_array_equal(contract(array, [factor] * 3, mode), 130**2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 2


def test_outer_unfoldings_are_views():
    array = np.ones((3, 4, 5))
    assert all(np.shares_memory(fold(unfold(array, m), m, array.shape), array) for m in (0, -1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: unfold(x, 3), "mode must"),
        (lambda x: unfold(x * 1j, 0), "real numbers"),
        (lambda x: fold(x[0], 0, x.shape), "unfolding"),
        (lambda x: mode_product(x, np.ones((3, 2)), 0), "size 3"),
        (lambda x: mode_products(x, [None]), "each of the 3"),
        (lambda x: fibres(x, 0, [[4, 0]]), "outside"),
        (lambda x: contract(x, [np.ones((3, 2))] * 3), "shape"),
    ],
)
def test_misfits_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.ones((3, 4, 5)))


@pytest.mark.parametrize("shape", [(4,), (4, 5), (4, 1, 3, 6)])
def test_the_tucker_format_agrees_with_its_array_and_its_file(shape, tmp_path):
    core = RNG.standard_normal([2, 3, 4, 2][: len(shape)])
    tensor = lt.Tucker(core, [RNG.standard_normal(s) for s in zip(shape, core.shape, strict=True)])
    array = tl.tenalg.multi_mode_dot(core, tensor.factors)
    np.testing.assert_allclose(tensor.to_dense(), array)
    np.testing.assert_allclose(tensor.at(np.argwhere(array)), array.ravel())
    assert tensor.norm() == pytest.approx(np.linalg.norm(array))
    vectors = [RNG.standard_normal((n, 2)) for n in shape]
    for mode in range(1, len(shape)):
        np.testing.assert_allclose(tensor.contract(vectors, mode), contract(array, vectors, mode))
    tensor.save(tmp_path / "tucker.lt")
    np.testing.assert_array_equal(lt.load(tmp_path / "tucker.lt").to_dense(), tensor.to_dense())
    with pytest.raises(ValueError, match="factor for each"):
        lt.Tucker(core, [factor.T for factor in tensor.factors])


def test_tensorly_accepts_a_tucker_tensor_and_leaves_it_unchanged():
    array = RNG.standard_normal((5, 6, 7))
    found = lt.tucker(array, 3)
    before, matrix = found.to_dense(), np.ones((2, 6))
    np.testing.assert_allclose(tl.tucker_to_tensor(found), before)
    np.testing.assert_allclose(tl.tucker_to_unfolded(found, 1), unfold(before, 1))
    product = tl.tucker_to_tensor(tl.tucker_mode_dot(found, matrix, 1))
    np.testing.assert_allclose(product, mode_product(before, matrix, 1))
    assert tl.tucker_tensor.TuckerTensor(found).rank == found.rank
    tl.decomposition.tucker(array, [3, 3, 3], init=tuple(found), n_iter_max=1)
    np.testing.assert_array_equal(found.to_dense(), before)
