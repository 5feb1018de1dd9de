from dataclasses import replace

import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.decompose.multilinear import hierarchical

SHAPES = [(5,), (4, 7), (1, 1), (4, 5, 6), (3, 1, 4, 2), (2, 3, 4, 3, 2), (3, 2, 3, 1, 4, 3)]


def noise(shape):
    return np.random.default_rng(0).standard_normal(shape)


def error(array, found):
    return np.linalg.norm(array - found.to_dense()) / np.linalg.norm(array)


def unfolding_rank(array, modes):
    front = np.moveaxis(array, modes, range(len(modes)))
    return np.linalg.matrix_rank(front.reshape(np.prod(front.shape[: len(modes)]), -1))


def planted(size=7):
    edges = {(0, 4): 2, (2, 4): 3, (1, 5): 4, (3, 5): 3, (4, 5): 5}
    return lt.datasets.make_network([size] * 4, edges)


def test_the_cores_mean_what_their_order_says():
    cores = [noise(shape) for shape in [(4, 2), (5, 3), (6, 4), (4, 2, 5), (3, 5)]]
    tensor = lt.HierarchicalTucker(cores, [1, [[2], 0]])
    np.testing.assert_allclose(tensor.to_dense(), np.einsum("ia,jb,kc,cad,bd->ijk", *cores))
    assert tensor.tree == (1, (2, 0)) and tensor.rank == {(0,): 2, (1,): 3, (2,): 4, (2, 0): 5}
    assert (
        repr(tensor) == "HierarchicalTucker(shape=(4, 5, 6), tree=(1, (2, 0)), rank=(2, 3, 4, 5))"
    )
    with pytest.raises(ValueError, match=r"Core 3 needs shape \(3, 4, rank\)"):
        lt.HierarchicalTucker(cores)
    with pytest.raises(ValueError, match="needs 5 cores"):
        lt.HierarchicalTucker(cores[:4], tensor.tree)


@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_are_clipped_to_those_of_the_unfoldings(shape):
    found = lt.hierarchical_tucker(array := noise(shape), 99)
    assert error(array, found) < 1e-13
    assert found.rank == {modes: unfolding_rank(array, modes) for modes in found.rank}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("limits", [{"rank": 2}, {"tol": 0.6}, {"rank": 3, "tol": 0.5}])
def test_the_reported_error_is_the_true_one_and_the_bases_are_orthonormal(shape, limits):
    found = lt.hierarchical_tucker(array := noise(shape), **limits)
    assert found.error == pytest.approx(error(array, found), abs=1e-12)
    assert found.converged == (found.error <= limits.get("tol", 1))
    for core in found.cores[:-1]:
        columns = core.reshape(-1, core.shape[-1])
        np.testing.assert_allclose(columns.T @ columns, np.eye(core.shape[-1]), atol=1e-12)
        assert (columns.max(axis=0) >= -columns.min(axis=0)).all()


@pytest.mark.parametrize("tree", [None, (4, (3, (2, (1, 0)))), ((3, 0, 2), 1, 4)])
def test_a_tolerance_holds_down_to_rounding(tree):
    array = 1 / (1 + np.indices((12, 11, 10, 9, 8)).sum(axis=0) / 4)
    counts = []
    for tol in 1e-2, 1e-7, 1e-12:
        found = lt.hierarchical_tucker(array, tol=tol, tree=tree)
        assert found.converged and tol / 100 < error(array, found) <= tol
        counts.append(found.n_parameters)
    assert counts == sorted(counts) and counts[-1] < array.size / 5


def test_planted_ranks_are_found_just_above_the_noise():
    array, tree = planted(12).to_dense(), ((0, 2), (1, 3))
    array += 1e-3 * array.std() * noise(array.shape)
    found = lt.hierarchical_tucker(array, tol=1.3e-3, tree=tree)
    assert found.rank == {(0,): 2, (1,): 4, (2,): 3, (3,): 3, (0, 2): 5, (1, 3): 5}
    assert lt.hierarchical_tucker(array, found.rank, tree=tree).error == pytest.approx(found.error)


@pytest.mark.parametrize("limits", [{"rank": 2}, {"tol": 1e-12}])
@pytest.mark.parametrize("value", [0, 1])
def test_a_constant_tensor_is_fitted_exactly(value, limits):
    found = lt.hierarchical_tucker(np.full((3, 4, 5, 2), value), **limits)
    np.testing.assert_allclose(found.to_dense(), value, atol=1e-14)
    assert found.error < 1e-14 and found.converged and max(found.rank.values()) <= 2


def test_type_layout_and_scale_change_no_error():
    array = np.random.default_rng(0).integers(256, size=(4, 5, 6, 3), dtype="uint8")
    listed, wanted = lt.SparseTensor.from_dense(array), lt.hierarchical_tucker(array * 1.0, 3)
    for data, scale in [
        (array, 1),
        (np.asfortranarray(array, "float32"), 1),
        (array * 1e150, 1e150),
        (listed.with_values(listed.values * 1e-150), 1e-150),
        (lt.TensorNetwork([array * 1e150], [range(4)]), 1e150),
    ]:
        found = lt.hierarchical_tucker(data, 3)
        assert found.error == pytest.approx(wanted.error)
        np.testing.assert_allclose(found.to_dense() / scale, wanted.to_dense())


def test_a_huge_sparse_tensor_is_never_formed():
    tensor = lt.SparseTensor([[0, 5, 9, 99_999], [7, 7, 7, 7]], [3.0, 4.0], [100_000] * 4)
    found = lt.hierarchical_tucker(tensor, tol=1e-12)
    np.testing.assert_allclose(found.at(tensor.indices), tensor.values)
    assert found.norm() == pytest.approx(5) and set(found.rank.values()) == {2}


@pytest.mark.parametrize("limits", [{"rank": 3}, {"tol": 0.6}])
def test_the_error_through_a_tucker_core_is_the_true_one(limits, monkeypatch):
    monkeypatch.setattr(hierarchical, "_SMALL_CELLS", 0)
    array = noise((6, 5, 7, 4)) * 0.7 ** np.indices((6, 5, 7, 4)).sum(axis=0)
    tensor = replace(
        lt.Tucker(array, [*map(np.eye, array.shape)]), labels=[*map(range, array.shape)]
    )
    found = lt.hierarchical_tucker(tensor, **limits)
    assert found.error == pytest.approx(error(array, found)) and found.converged and found.labels


def test_threads_change_nothing():
    array = noise((8,) * 6)
    one, two = (lt.hierarchical_tucker(array, 5, n_jobs=n).cores for n in (1, 2))
    assert all(map(np.array_equal, one, two))


def deep(depth):
    tree = (0, 1, 2)
    for _ in range(depth):
        tree = (tree,)
    return tree


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rank": None}, "Give a rank"),
        ({"rank": 0}, "rank must"),
        ({"rank": {0: 2}}, "each of the groups"),
        ({"tree": (0, 1)}, "each of the 3 modes once"),
        ({"tree": (0, 1, (1, 2))}, "each of the 3 modes once"),
        ({"tree": (0, 1, 2, ())}, "each of the 3 modes once"),
        ({"tree": (0, (1, 3))}, "A mode in the tree"),
        ({"tree": deep(2000)}, "nested at most"),
        ({"tensor": np.full((2, 2), 1j)}, "real numbers"),
        ({"tensor": [[1, np.nan]]}, "every entry"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        lt.hierarchical_tucker(**{"tensor": noise((2, 3, 4)), "rank": 2} | options)
