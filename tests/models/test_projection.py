import runpy
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import latent_tensor as lt
from latent_tensor.storage import read_archive, write_archive
from latent_tensor.tensors.networks.ranks import random_cores

KINDS = ["tt", "cp", "gaussian"]


def as_matrix(model):
    """The map as a (cells, k) matrix, one output at a time."""
    if model.kind == "gaussian":
        return model.cores_[0]
    rows = []
    for parts in zip(*model.cores_, strict=True):
        if model.kind == "tt":
            rows.append(reduce(lambda a, b: np.tensordot(a, b, 1), parts).ravel())
        else:
            rows.append(sum(reduce(np.kron, term).ravel() for term in zip(*parts, strict=True)))
    return np.transpose(rows)


def squares(kind, rank, tensor, count=200_000):
    """Independent draws of ‖f(x)‖² / ‖x‖² for k = 1."""
    model = lt.TensorProjection(count, kind=kind, rank=rank).fit(tensor)
    return count * (model.transform(tensor)[0] / tensor.norm()) ** 2, count * model.variance_


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(5,), (4, 3), (3, 1, 4), (2, 3, 2, 3, 2), (2,) * 7])
def test_every_format_gives_the_product_with_the_map(kind, shape):
    rng = np.random.default_rng(0)
    dense = rng.standard_normal((9, *shape)) * (rng.random((9, *shape)) < 0.5)
    dense[3] = 0
    factors = [rng.standard_normal((size, 2)) for size in shape]
    tensors = [
        lt.CP([3, -0.5], factors),
        lt.Tucker(rng.standard_normal((2,) * len(shape)), factors),
        lt.TensorTrain(random_cores(shape, 4, rng)),
        lt.TensorRing([rng.standard_normal((2, size, 2)) for size in shape]),
        lt.SparseTensor(rng.integers(0, shape, (5, len(shape))), np.arange(5), shape),
        dense[0],
    ]
    model = lt.TensorProjection(70, kind=kind, rank=3).fit(dense)
    matrix, flat = as_matrix(model), dense.reshape(9, -1)
    listed = [lt.SparseTensor.from_dense(x) for x in dense]
    for batch in dense, flat, sparse.coo_array(flat), lt.SparseTensor.from_dense(dense), listed:
        np.testing.assert_allclose(model.transform(batch), flat @ matrix, atol=1e-12)
    np.testing.assert_allclose(model.transform(dense[:2]), flat[:2] @ matrix, atol=1e-12)
    expected = np.array([np.asarray(x).ravel() for x in tensors]) @ matrix
    np.testing.assert_allclose(model.transform(tensors), expected, atol=1e-11)
    np.testing.assert_allclose(model.transform(tensors[0]), expected[:1], atol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_large_batches_agree_at_any_thread_count(kind):
    dense = np.random.default_rng(0).standard_normal((300, 10, 9, 8, 7))
    one, two = (lt.TensorProjection(130, kind=kind, n_jobs=n).fit(dense) for n in (1, 2))
    np.testing.assert_array_equal(one.transform(dense), two.transform(dense))
    for few in dense[:2], lt.SparseTensor.from_dense(dense[:2]):
        np.testing.assert_allclose(one.transform(few), two.transform(dense[:9])[:2], atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "rank", "bound"),
    [("tt", 2, 11), ("tt", 4, 5.75), ("cp", 2, 17), ("cp", 5, 11.6), ("gaussian", 1, 2)],
)
def test_squared_norms_are_unbiased_and_within_the_variance_bound(kind, rank, bound):
    """The scale 1/√(k R^N) would give a mean of 1/R, and 1/R² of the variance."""
    rng = np.random.default_rng(1)
    general = lt.TensorTrain(random_cores((2, 2, 2), 2, rng))
    simple = lt.CP(None, rng.standard_normal((3, 2, 1)))
    for tensor in general, simple:
        draws, stated = squares(kind, rank, tensor)
        assert stated == pytest.approx(bound) and draws.mean() == pytest.approx(1, abs=0.03)
        assert draws.var() < 1.1 * bound
    if kind == "cp":  # at rank one its variance is 3^N/R + 3(R − 1)/R − 1
        bound = 24 / rank + 2
    assert draws.var() == pytest.approx(bound, rel=0.12)


@pytest.mark.parametrize("scale", [1e150, 1e-150])
def test_nothing_overflows_at_high_order(scale):
    """R^(N−1) is 10³⁹⁹, and a product of the first half of the factors is 10⁶⁰⁰."""
    sizes = np.repeat([1e3, 1e-3], 200)
    cp = lt.CP([scale], [[size, 0] for size in sizes])
    train = lt.TensorTrain([np.reshape([size, 0], (1, 2, 1)) for size in sizes]) * scale
    entry = lt.SparseTensor([[0] * 400], [scale], cp.shape)
    for kind in "tt", "cp":
        images = lt.TensorProjection(4, kind=kind, rank=10).fit_transform([entry, cp, train])
        assert images.all()
        np.testing.assert_allclose(images[1:], images[[0, 0]], rtol=1e-8)


def test_a_gaussian_map_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"past the limit.*kind='tt'"):
        lt.TensorProjection(kind="gaussian", shape=(3,) * 25).fit()


def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(lt.TensorProjection(3), on_skip=None)


@pytest.mark.parametrize("kind", KINDS)
def test_a_clone_and_a_file_give_the_same_images(kind, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((4, 6)), columns=list("abcdef"))
    model = lt.TensorProjection(5, kind=kind, shape=(2, 3)).fit(frame)
    model.save(tmp_path / "map.lt")
    for twin in clone(model).fit(frame), lt.load(tmp_path / "map.lt"):
        np.testing.assert_array_equal(twin.transform(frame), model.transform(frame))
        with pytest.raises(ValueError, match="same order"):
            twin.transform(frame.iloc[:, ::-1])


def test_a_file_of_format_one_opens_and_a_damaged_one_does_not(tmp_path):
    path = Path(__file__).parents[1] / "storage" / "tensor_projection_v1.lt"
    images = lt.load(path).transform(np.arange(6)[None])
    np.testing.assert_allclose(images, [[-4.01189047, 3.60481854, 0.51075970]])
    (archive := read_archive(path)).values["shape"] = [2, 4]
    with (tmp_path / "x.lt").open("wb") as file:
        write_archive(archive, file)
    with pytest.raises(ValueError, match="damaged"):
        lt.load(tmp_path / "x.lt")


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (np.ones((4, 3, 2)), r"shape \(2, 3\), not \(3, 2\)"),
        ([lt.CP(None, [[1, 1], [1, 1]])], r"not \(2, 2\)"),
        (np.full((1, 2, 3), np.nan), "NaN"),
        (np.ma.masked_equal(np.eye(6), 1), "NaN"),
        (lt.SparseTensor([[0, 0]], [np.nan], (2, 3)), "NaN"),
        (np.ones((1, 2, 3), complex), "Complex"),
    ],
)
def test_bad_input_is_named(batch, cause):
    with pytest.raises(ValueError, match=cause):
        lt.TensorProjection(shape=(2, 3)).fit().transform(batch)


def test_the_recipe_keeps_distances():
    ratios = runpy.run_path(Path(__file__).parents[2] / "models/projection/recipe.py")["ratios"]
    assert abs(ratios - 1).max() < 0.2
