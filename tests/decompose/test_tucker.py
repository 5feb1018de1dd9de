import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorly as tl

import latent_tensor as lt
from latent_tensor.decompose.multilinear import inputs, projected


def planted(shape, ranks, noise=0.0):
    rng = np.random.default_rng(0)
    factors = [rng.standard_normal(pair) for pair in zip(shape, ranks, strict=True)]
    array = tl.tenalg.multi_mode_dot(rng.standard_normal(ranks), factors)
    return array + rng.standard_normal(shape) * noise * np.sqrt(np.mean(array**2))


def error(array, found):
    """The true error, after checking what every result promises."""
    for factor in found.factors:
        np.testing.assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-12)
    true = np.sqrt(np.nansum((array - found.to_dense()) ** 2) / np.nansum(array**2))
    assert found.error == pytest.approx(true, rel=1e-5, abs=1e-13)
    assert sorted(found.history, reverse=True) == list(found.history)
    return true


def slow_error(array, ranks):
    """Of orthogonal iteration from the HOSVD, by whole SVDs."""

    def leading(x, mode):
        return np.linalg.svd(tl.unfold(x, mode), full_matrices=False)[0][:, : ranks[mode]]

    factors = [leading(array, mode) for mode in range(array.ndim)]
    for mode in 30 * list(range(array.ndim)):
        rest = tl.tenalg.multi_mode_dot(array, factors, skip=mode, transpose=True)
        factors[mode] = leading(rest, mode)
    core = tl.tenalg.multi_mode_dot(array, factors, transpose=True)
    return np.sqrt(1 - (core**2).sum() / (array**2).sum())


@pytest.fixture
def never_dense(monkeypatch):
    monkeypatch.setattr(inputs, "_SMALL_CELLS", 0)
    monkeypatch.setattr(inputs, "_CELLS_PER_ENTRY", 0)


@pytest.mark.parametrize(
    ("shape", "ranks"),
    [((30, 20), (3, 3)), ((20, 30, 3), (4, 5, 3)), ((6, 1, 7, 5, 4, 3), (2, 1, 3, 2, 2, 2))],
)
def test_the_error_is_that_of_converged_iteration(shape, ranks):
    array = planted(shape, ranks, noise=1.0)
    assert error(array, lt.tucker(array, ranks)) <= slow_error(array, ranks) * (1 + 1e-5)


def test_a_large_array_is_fitted_alike_on_any_number_of_threads():
    array = planted((90, 80, 80), (3, 4, 5), noise=0.01)
    one, two = (lt.tucker(array, (3, 4, 5), n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.core, two.core)
    polished = tl.decomposition.tucker(array, [3, 4, 5], init=tuple(one), n_iter_max=2)
    best = np.linalg.norm(array - tl.tucker_to_tensor(polished)) / np.linalg.norm(array)
    assert error(array, one) <= best * (1 + 1e-7)


def test_a_component_that_a_sample_of_fibres_misses_is_found():
    array = np.zeros((90, 80, 80))
    array[:80, :70, :70], array[-1, -1, -1] = planted((80, 70, 70), (3, 3, 3), 0.01), 1e5
    assert error(array, lt.tucker(array, 3)) < 0.1


@pytest.mark.parametrize("shape", [(7,), (4, 5, 6), (2, 30), (1, 1, 1), (40, 3, 3, 40)])
def test_ranks_are_clipped_and_the_array_comes_back(shape):
    array = np.random.default_rng(0).random(shape)
    found = lt.tucker(array, 99)
    assert found.rank == tuple(min(n, array.size // n) for n in shape)
    assert error(array, found) < 1e-14


@pytest.mark.parametrize("tol", [0.1, 1e-3, 1e-8, 1e-12])
def test_a_tolerance_is_met_with_little_to_spare(tol):
    array = 1 / (1 + np.indices((30, 40, 20)).sum(axis=0))
    found = lt.tucker(array, tol=tol)
    assert error(array, found) <= tol < lt.tucker(array, min(found.rank) - 1).error


def test_a_tolerance_above_the_noise_finds_the_planted_ranks():
    array = planted((30, 40, 20), (3, 5, 4), noise=0.01)
    assert lt.tucker(array, tol=0.0102).rank == lt.tucker(array, 8, tol=0.0102).rank == (3, 5, 4)
    assert not lt.tucker(array, 2, tol=0.0102).converged


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_scale_changes_no_error(scale):
    array = planted((8, 9, 10), (2, 3, 4), noise=0.1)
    found, plain = lt.tucker(array * scale, tol=0.1), lt.tucker(array, tol=0.1)
    assert found.error == pytest.approx(plain.error, rel=1e-11)
    # The error is flat at its minimum, so it fixes the entries to half as many digits.
    np.testing.assert_allclose(found.to_dense() / scale, plain.to_dense(), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float32, float])
def test_any_type_and_layout_is_read_and_left_unchanged(dtype):
    array = np.asfortranarray(np.random.default_rng(0).integers(0, 3, (8, 9, 10)) * 100, dtype)
    array.flags.writeable = False
    for view in array, array[::2, :, ::-1]:
        found = lt.tucker(view, (2, 3, 4))
        assert found.rank == (2, 3, 4)
        assert error(view.astype(float), found) < 0.7


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.parametrize("options", [{"rank": 2}, {"tol": 1e-9}, {"tol": 0}])
def test_constant_arrays_come_back(value, options):
    found = lt.tucker(np.full((4, 5, 6), value), **options)
    np.testing.assert_allclose(found.to_dense(), value)
    assert found.error < 1e-14
    assert found.converged


@pytest.mark.parametrize("share", [0.01, 0.9])
def test_missing_entries_are_recovered(share):
    array = planted((36, 40, 30), (2, 3, 3))
    gaps = np.random.default_rng(1).random(array.shape) < share
    found = lt.tucker(np.ma.array(np.where(gaps, 1e9, array), mask=gaps), (2, 3, 3))
    np.testing.assert_allclose(found.to_dense(), array, atol=1e-8)
    noisy = np.where(gaps, np.nan, planted(array.shape, (2, 3, 3), noise=0.01))
    assert error(noisy, lt.tucker(noisy, tol=0.011)) <= 0.011


@pytest.mark.parametrize("seed", range(4))
def test_a_tolerance_holds_over_the_observed_entries(seed):
    array = planted((9, 14, 14), (2, 5, 3), noise=0.1)
    array[np.random.default_rng(seed).random(array.shape) < 0.6] = np.nan
    assert error(array, lt.tucker(array, tol=0.3)) <= 0.3


@pytest.mark.parametrize("held_cells", [1, 2**23])
@pytest.mark.parametrize("with_gaps", [False, True])
def test_sparse_and_dense_fits_agree(never_dense, monkeypatch, held_cells, with_gaps):
    monkeypatch.setattr(projected, "_HELD_CELLS", held_cells)
    rng, ranks = np.random.default_rng(0), (2, 3, 3, 2)
    array = planted((12, 9, 14, 5), ranks) * (rng.random((12, 9, 14, 5)) < 0.5)
    array[3] = 0
    array[5, 2, :3] = np.nan if with_gaps else 0
    tensor = lt.SparseTensor.from_dense(array)
    assert error(array, lt.tucker(tensor, ranks)) == pytest.approx(
        lt.tucker(array, ranks).error, 1e-4
    )
    assert error(array, lt.tucker(tensor, tol=0.6)) <= 0.6


def test_tied_entries_of_a_sparse_tensor_are_not_all_missed(never_dense):
    indices = np.column_stack([np.random.default_rng(m).permutation(50) for m in range(3)])
    found = lt.tucker(lt.SparseTensor(indices, np.ones(50), (50,) * 3), 3)
    assert found.norm() ** 2 == pytest.approx(3, rel=1e-2)


def test_a_vast_shape_with_two_entries_is_exact():
    indices = [[0, 5, 99_999, 7], [3, 5, 2, 80_000]]
    tensor = lt.SparseTensor(indices, [2.0, -3.0], (100_000,) * 4)
    for found, rank in (
        (lt.tucker(tensor, 3), (3,) * 4),
        (lt.tucker(tensor, tol=1e-12), (2, 1, 2, 2)),
    ):
        assert found.rank == rank
        np.testing.assert_allclose(found.at([*indices, [0] * 4]), [2, -3, 0], atol=1e-14)
    assert lt.tucker(lt.SparseTensor([], [], (9, 9, 9)), 2).norm() == 0


def test_labels_come_back_on_the_factors():
    table = pd.DataFrame({"who": list("aabc"), "what": list("xyxy"), "value": [1.5, 2, 3, 4]})
    found = lt.tucker(lt.SparseTensor.from_table(table), 2)
    assert list(found.factor("who").index) == ["a", "b", "c"]


@dataclass
class Opaque:
    shape: tuple
    contract: object


def test_formats_and_implicit_tensors_are_fitted_as_their_arrays():
    truth = lt.datasets.make_cp((9, 10, 11), 4).truth
    array = truth.to_dense()
    expected = lt.tucker(array, 3).error
    for tensor in truth, lt.tucker(array, 5):
        assert error(array, lt.tucker(tensor, 3)) == pytest.approx(expected, rel=1e-4)
        assert lt.tucker(tensor, tol=1e-12).rank == (4, 4, 4)
    found = lt.tucker(Opaque(truth.shape, truth.contract), 4)
    np.testing.assert_allclose(found.to_dense(), array, atol=1e-10)
    assert np.isnan(found.error)


@pytest.mark.parametrize(
    ("tensor", "options", "message"),
    [
        (np.ones((2, 3)), {}, "Give a rank"),
        (np.ones((2, 3)), {"rank": 0}, "whole number"),
        (np.ones((2, 3)), {"rank": [1, 1, 1]}, "each of the 2"),
        (np.ones((2, 3)), {"tol": -1}, "tol must"),
        (np.ones((2, 3)) * 1j, {"rank": 1}, "real"),
        (np.full((2, 3), np.nan), {"rank": 1}, "missing"),
        (Opaque((2, 3), lt.tensors.Dense(np.ones((2, 3))).contract), {"tol": 0.1}, "norm"),
    ],
)
def test_bad_input_is_refused(tensor, options, message):
    with pytest.raises(ValueError, match=message):
        lt.tucker(tensor, **options)


@pytest.mark.skipif(not os.environ.get("LATENT_TENSOR_DATA"), reason="LATENT_TENSOR_DATA is unset")
def test_real_spectra_are_fitted_and_their_cp_rank_is_found():
    folder = Path(os.environ["LATENT_TENSOR_DATA"]) / "tensors"
    amino, dorrit = (np.load(folder / f"{name}.npz")["X"] for name in ("amino", "dorrit"))
    assert error(amino, lt.tucker(amino, 3)) <= slow_error(amino, [3] * 3) * (1 + 1e-7)
    assert error(dorrit, lt.tucker(dorrit, 4)) < 0.32
    assert lt.decompose.sweep_ranks(amino, range(2, 5), n_seeds=2).suggested.idxmax() == 3


@pytest.mark.parametrize("fit", [lt.cp, lt.tucker])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_an_implicit_tensor_without_a_norm_may_have_any_scale(fit, scale):
    truth = lt.datasets.make_cp((6, 7, 8), 2).truth
    found = fit(Opaque(truth.shape, lambda *given: scale * truth.contract(*given)), 2)
    np.testing.assert_allclose(found.to_dense() / scale, truth.to_dense(), atol=1e-4)
