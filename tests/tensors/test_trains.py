import math
from functools import reduce

import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.tensors.networks.gauge import shift_left, shift_right
from latent_tensor.tensors.networks.ranks import train_ranks

SHAPES = [(5,), (4, 3), (3, 1, 4), (1, 1, 1), (2, 3, 4, 2), (2, 1, 3, 2, 2), (2, 3, 2, 2, 3, 1)]
KINDS = [lt.TensorTrain, lt.TensorRing]


def chain(kind, shape, rank=3, seed=0):
    rng, outer = np.random.default_rng(seed), 2 + seed if kind is lt.TensorRing else 1
    ranks = [outer, *[rank] * (len(shape) - 1), outer]
    return kind([rng.standard_normal(x) for x in zip(ranks, shape, ranks[1:], strict=False)])


def slow(x):
    return np.trace(reduce(lambda a, b: np.tensordot(a, b, 1), x.cores), axis2=-1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_entries_and_norm_match_the_product_of_the_cores(kind, shape):
    dense = slow(x := chain(kind, shape))
    np.testing.assert_allclose(x.to_dense(), dense, atol=1e-12)
    np.testing.assert_allclose(x.at(list(np.ndindex(shape))), dense.ravel(), atol=1e-12)
    assert x.at([np.subtract(shape, 1)]) == pytest.approx(dense.flat[-1])
    assert x.at([]).shape == (0,)
    assert x.norm() == pytest.approx(np.linalg.norm(dense), rel=1e-13)


def test_wide_cores_and_many_entries_match_too():
    dense = slow(x := chain(lt.TensorTrain, (20, 30, 20), 43))
    np.testing.assert_allclose(x.at(list(np.ndindex(x.shape))), dense.ravel(), atol=1e-11)
    assert x.norm() == pytest.approx(np.linalg.norm(dense), rel=1e-13)


@pytest.mark.parametrize("second", KINDS)
@pytest.mark.parametrize("first", KINDS)
@pytest.mark.parametrize("shape", SHAPES[:5])
def test_arithmetic_matches_that_of_arrays(first, second, shape):
    x, y = chain(first, shape), chain(second, shape, 2, seed=1)
    a, b = slow(x), slow(y)
    for found, wanted in (x + y, a + b), (x * y, a * b), (np.float32(2) * x - y / 4, 2 * a - b / 4):
        np.testing.assert_allclose(slow(found), wanted, atol=1e-10)
        assert type(found) is (first if first is second else lt.TensorRing)
    assert x.inner(y) == pytest.approx(np.vdot(a, b)) == x.inner(b)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_canonical_train_is_the_same_tensor_with_orthogonal_cores(shape):
    x = chain(lt.TensorTrain, shape)
    for centre in range(len(shape)):
        cores = (found := x.canonical(centre)).cores
        np.testing.assert_allclose(slow(found), slow(x), atol=1e-11)
        assert np.linalg.norm(cores[centre]) == pytest.approx(x.norm())
        sides = [c.reshape(-1, c.shape[2]).T for c in cores[:centre]]
        for rows in sides + [c.reshape(len(c), -1) for c in cores[centre + 1 :]]:
            np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-13)


@pytest.mark.parametrize("shift", [shift_left, shift_right])
def test_a_truncating_shift_returns_the_squared_distance(shift):
    x = chain(lt.TensorTrain, (5, 6, 7)).canonical(1)
    discarded = shift(cores := list(x.cores), 1, rank=2)
    assert np.sum((slow(lt.TensorTrain(cores)) - slow(x)) ** 2) == pytest.approx(discarded)
    assert discarded > 1


@pytest.mark.parametrize("order", [1100, 2200])
def test_the_train_of_ones_overflows_nowhere(order):
    ones = lt.TensorTrain([np.ones((1, 2, 1))] * order)
    assert ones.size == 2**order and len(repr(ones)) < 200
    assert ones.norm() == (pytest.approx(2.0**550) if order == 1100 else math.inf)
    twice = (ones + ones).round()
    assert max(twice.rank) == 1 and (twice * twice).at([[1] * order]) == pytest.approx(4)
    small = (ones + twice) * 2.0 ** (-order // 4) * 2.0 ** (-order // 4)
    assert small.norm() == pytest.approx(3) and small.inner(small) == pytest.approx(9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(4,) * 6, (60,) * 4])
def test_chains_that_nearly_agree_give_their_distance(kind, shape):
    x = chain(kind, shape, 6)
    x = x / x.norm()
    nudge = np.random.default_rng(5).standard_normal(x.cores[1].shape)
    nudge *= 1e-11 / kind([x.cores[0], nudge, *x.cores[2:]]).norm()
    near = kind([x.cores[0], x.cores[1] + nudge, *x.cores[2:]])
    assert (x - near).norm() == pytest.approx(1e-11, rel=1e-3, abs=0)
    assert (x - x).norm() < 1e-14


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1e-150, 1e150, 1e-300, 0])
def test_norm_and_inner_product_follow_any_scale(kind, scale):
    x = chain(kind, (3, 4, 5))
    for scaled in x * scale, kind([x.cores[0] * scale, *x.cores[1:]]):
        assert scaled.norm() == pytest.approx(scale * x.norm(), rel=1e-12, abs=0)
        assert scaled.inner(x) == pytest.approx(scale * x.norm() ** 2, rel=1e-12, abs=0)


def test_a_large_ring_has_its_norm_and_its_distance_from_a_near_one():
    x = lt.TensorRing(list(np.random.default_rng(0).standard_normal((3, 7, 14, 7))))
    assert (x + x).norm() == pytest.approx(2 * np.linalg.norm(slow(x)), rel=1e-12)
    assert (x - x * (1 + 1e-11)).norm() == pytest.approx(1e-11 * x.norm(), rel=1e-3, abs=0)


def test_tensorly_reads_the_cores():
    import tensorly

    train, ring = (chain(kind, (3, 4, 5)) for kind in KINDS)
    np.testing.assert_allclose(tensorly.tt_to_tensor(train.cores), train.to_dense())
    np.testing.assert_allclose(tensorly.tr_to_tensor(ring.cores), ring.to_dense())


def test_ranks_are_read_in_three_forms_and_clipped():
    for rank in 99, [99, 99], (1, 99, 99, 1):
        assert train_ranks(rank, (4, 5, 6)) == (1, 4, 6, 1)
    assert train_ranks([9, 1, 9], (9, 2, 2, 9)) == (1, 2, 1, 2, 1)
    for rank in 0, 1.5, "2", [2], [2, 2, 2, 2]:
        with pytest.raises(ValueError, match="rank"):
            train_ranks(rank, (4, 5, 6))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lt.TensorTrain([]), "cores is needed"),
        (lambda: lt.TensorTrain([np.ones((2, 3))]), "cores is needed"),
        (lambda: lt.TensorTrain([np.ones((2, 3, 2))]), "TensorRing"),
        (lambda: lt.TensorRing([np.ones((2, 3, 4)), np.ones((4, 3, 3))]), "Core 1 ends at rank 3"),
        (lambda: lt.TensorTrain([np.full((1, 3, 1), np.nan)]), "NaN"),
        (lambda: lt.TensorTrain([np.ones((1, 3, 1), complex)]), "real"),
        (lambda: chain(KINDS[0], (2, 3)) + chain(KINDS[0], (3, 2)), "differ"),
        (lambda: chain(KINDS[0], (2, 3)) * np.inf, "finite"),
        (lambda: chain(KINDS[0], (2, 3)).canonical(2), "centre"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
